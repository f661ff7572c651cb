// Keeps <main> up to date, and says so when it cannot. There is one request at a time.

import { patch } from "./patch.js";
import { readProse, writeProse } from "./prose.js";
import { request } from "./request.js";

const SLOW_SECONDS = 12;
const QUICK_UPDATES = 4;
const QUICK_SECONDS = 0.4;

const main = document.getElementById("main");
const freshness = document.getElementById("freshness");
const toggle = document.getElementById("toggle-updates");

let shownAddress = withoutFragment(location);
let updatedAt = new Date();
let staleCause = "";
let stopped = false;
let quickUpdatesLeft = 0;
let timer = null;
let underWay = null;

export function startUpdates() {
  toggle.addEventListener("click", () => {
    stopped = !stopped;
    if (stopped) underWay?.abort();
    else refresh();
    settle();
  });
  document.addEventListener("visibilitychange", () => {
    if (isDue() && !underWay) refresh();
    else settle();
  });
  addEventListener("popstate", () => {
    if (withoutFragment(location) !== shownAddress) load(location.href, { navigating: true });
  });
  settle();
}

// A page that never updates by itself, such as a plan, is not fetched again.
function refresh() {
  quickUpdatesLeft = Math.max(quickUpdatesLeft - 1, 0);
  if (interval()) load(shownAddress);
}

// A controller needs a moment to act on a write, so the first update may not show it yet.
export function refreshAfterWrite() {
  refresh();
  quickUpdatesLeft = QUICK_UPDATES;
}

// Shows another address of the same page, without losing the reader's place.
export function visit(address, { replace = false } = {}) {
  const url = new URL(address, location.href);
  if (frameOf(url) !== frameOf(location)) return location.assign(url);
  history[replace ? "replaceState" : "pushState"](null, "", url);
  return load(url, { navigating: true });
}

// What is around <main> depends on these.
function frameOf(url) {
  const query = new URLSearchParams(url.search);
  return [url.pathname, query.get("namespace") || "", Boolean(query.get("name"))].join(" ");
}

async function load(address, { navigating = false } = {}) {
  underWay?.abort();
  clearTimeout(timer);
  const mine = (underWay = new AbortController());
  const slow = setTimeout(() => {
    staleCause ||= `The cluster has not answered for ${SLOW_SECONDS} seconds.`;
    showFreshness();
  }, SLOW_SECONDS * 1000);
  shownAddress = withoutFragment(new URL(address));
  if (navigating) main.setAttribute("aria-busy", "true");
  try {
    const answer = await request(address, { signal: mine.signal });
    if (answer && !mine.signal.aborted) take(answer, navigating);
  } finally {
    clearTimeout(slow);
    if (underWay === mine) {
      underWay = null;
      main.removeAttribute("aria-busy");
      settle();
    }
  }
}

function take({ page, address, problem }, navigating) {
  const fresh = page?.getElementById("main");
  const hasContentToKeep = !navigating && !showsProblem();
  if (!fresh || (problem && hasContentToKeep)) {
    staleCause = problem;
    return;
  }
  if (withoutFragment(new URL(address)) !== shownAddress) {
    history.replaceState(null, "", address); // it was redirected
    shownAddress = withoutFragment(location);
  }
  // A page that began as an error lacks the style and the script of the real one.
  if (!filesOf(page).every((file) => filesOf(document).includes(file))) return location.reload();
  const focused = document.activeElement;
  patch(main, fresh);
  if (!focused.isConnected) main.focus({ preventScroll: true });
  if (navigating) main.querySelectorAll("form:not([method=post])").forEach((form) => form.reset());
  document.title = page.title;
  updatedAt = new Date();
  staleCause = "";
  document.dispatchEvent(new Event("oarlock:updated"));
}

function settle() {
  clearTimeout(timer);
  const seconds = quickUpdatesLeft ? QUICK_SECONDS : interval();
  if (isDue() && !underWay) timer = setTimeout(refresh, seconds * 1000);
  showFreshness();
}

function showFreshness() {
  freshness.hidden = !interval();
  freshness.dataset.state = state();
  main.classList.toggle("is-stale", Boolean(staleCause));
  document.getElementById("stale").hidden = !staleCause;
  setText("toggle-updates", stopped ? "Start updates" : "Stop updates");
  setText("stopped-since", shortTime(updatedAt));
  setText("stale-since", shortTime(updatedAt));
  setText("stale-cause", staleCause);
}

function state() {
  if (staleCause) return "stale";
  if (stopped) return "stopped";
  return showsProblem() ? "retrying" : "live";
}

function showsProblem() {
  return main.querySelector("[data-problem]") !== null;
}

// Only if it differs, or a screen reader would repeat the alert at each try.
function setText(id, text) {
  const element = document.getElementById(id);
  if (readProse(element) !== text) writeProse(element, text);
}

function shortTime(moment) {
  const isToday = moment.toDateString() === new Date().toDateString();
  const options = { hourCycle: "h23" };
  return isToday ? moment.toLocaleTimeString([], options) : moment.toLocaleString([], options);
}

function interval() {
  return Number(main.dataset.refreshSeconds);
}

function isDue() {
  return interval() > 0 && !stopped && !document.hidden;
}

function withoutFragment(url) {
  return url.origin + url.pathname + url.search;
}

function filesOf(page) {
  const elements = page.querySelectorAll("link[rel=stylesheet], script[src]");
  return [...elements].map((each) => each.getAttribute("href") ?? each.getAttribute("src"));
}
