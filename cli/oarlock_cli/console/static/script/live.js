// Keeps <main> up to date, and says so when it cannot. There is one request at a time.

import { patch } from "./patch.js";
import { request } from "./request.js";

const SLOW_SECONDS = 12;

const main = document.getElementById("main");
const freshness = document.getElementById("freshness");
const toggle = document.getElementById("toggle-updates");

let shownAddress = withoutFragment(location);
let updatedAt = new Date();
let staleCause = "";
let stopped = false;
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
export function refresh() {
  if (interval()) load(shownAddress);
}

// Shows another address of the same page, without losing the reader's place.
export function visit(address, { replace = false } = {}) {
  const url = new URL(address, location.href);
  const namespaceOf = (each) => new URLSearchParams(each.search).get("namespace") || "";
  // What is around <main> depends on these two.
  if (url.pathname !== location.pathname || namespaceOf(url) !== namespaceOf(location)) {
    return location.assign(url);
  }
  history[replace ? "replaceState" : "pushState"](null, "", url);
  return load(url, { navigating: true });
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
  patch(main, fresh);
  if (navigating) main.querySelectorAll("form:not([method=post])").forEach((form) => form.reset());
  document.title = page.title;
  updatedAt = new Date();
  staleCause = "";
  document.dispatchEvent(new Event("oarlock:updated"));
}

function settle() {
  clearTimeout(timer);
  if (isDue() && !underWay) timer = setTimeout(refresh, interval() * 1000);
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
  if (element.textContent !== text) element.textContent = text;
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
