// The History page's dragging, keys, filter and tips. The server draws, and the address holds all.

import { visit } from "./live.js";

const LEAST_DRAG_PIXELS = 5;
const TYPING_MILLISECONDS = 300;
const TIP_OFFSET_PIXELS = 14;
const BUTTONS_BY_KEY = {
  "+": "zoom-in",
  "=": "zoom-in",
  "-": "zoom-out",
  ArrowLeft: "earlier",
  ArrowRight: "later",
  f: "follow",
  F: "follow",
};

const tip = floating("lane-tip");
const selection = floating("lane-selection");
let drag = null;
let typing = null;

document.addEventListener("pointerdown", (event) => {
  const track = event.target.closest(".track");
  if (!track || event.button !== 0) return;
  // The window is taken now, since one that follows moves during the drag.
  const { from, to, shortest } = document.getElementById("lanes").dataset;
  drag = {
    from: Number(from),
    length: to - from,
    shortest: Number(shortest),
    box: track.getBoundingClientRect(),
    startX: event.clientX,
    moves: event.shiftKey || Boolean(track.closest(".axis")),
  };
  event.preventDefault();
});

document.addEventListener("pointermove", (event) => {
  if (drag) showSelection(event);
  showTip(event);
});

document.addEventListener("pointerup", (event) => {
  if (drag && Math.abs(event.clientX - drag.startX) >= LEAST_DRAG_PIXELS) {
    showPeriod(...draggedPeriod(event));
  }
  endDrag();
});

document.addEventListener("pointercancel", endDrag);
document.addEventListener("scroll", () => (tip.hidden = true));

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") return endDrag();
  const isModified = event.ctrlKey || event.metaKey || event.altKey;
  if (isModified || event.target.closest("input, select, textarea, dialog")) return;
  const button = document.getElementById(BUTTONS_BY_KEY[event.key]);
  if (button) {
    event.preventDefault();
    button.click();
  }
});

document.addEventListener("input", (event) => {
  const form = event.target.closest("#filter");
  if (!form) return;
  clearTimeout(typing);
  const delay = event.target.type === "search" ? TYPING_MILLISECONDS : 0;
  typing = setTimeout(() => {
    typing = null;
    form.requestSubmit();
  }, delay);
});

// The answer to an earlier filter resets the form, which would undo what was typed since.
document.addEventListener("reset", (event) => {
  if (typing && event.target.id === "filter") event.preventDefault();
});

document.addEventListener("click", (event) => {
  if (event.target.closest("[data-shows-chart]")) scrollTo({ top: 0 });
});

function floating(className) {
  const element = Object.assign(document.createElement("div"), { className, hidden: true });
  document.body.append(element);
  return element;
}

function endDrag() {
  drag = null;
  selection.hidden = tip.hidden = true;
}

// Its two ends, in seconds since 1970.
function draggedPeriod(event) {
  const { from, length, shortest, box, startX, moves } = drag;
  const timeAt = (x) => from + ((x - box.left) / box.width) * length;
  if (moves) {
    const end = Math.min(from + length + timeAt(startX) - timeAt(event.clientX), Date.now() / 1000);
    return [Math.round(end) - Math.round(length), Math.round(end)];
  }
  const [first, last] = selectedEdges(event).map(timeAt);
  return [Math.floor(first), Math.max(Math.ceil(last), Math.floor(first) + shortest)];
}

function selectedEdges(event) {
  const x = Math.min(Math.max(event.clientX, drag.box.left), drag.box.right);
  return [Math.min(drag.startX, x), Math.max(drag.startX, x)];
}

function showPeriod(from, to) {
  const address = new URL(location.href);
  const text = (seconds) => new Date(seconds * 1000).toISOString().replace(".000", "");
  address.searchParams.set("from", text(from));
  address.searchParams.set("to", text(to));
  address.searchParams.delete("lines");
  visit(address);
}

function showSelection(event) {
  const [left, right] = selectedEdges(event);
  const lanes = document.getElementById("lanes").getBoundingClientRect();
  const { top, height } = drag.moves ? drag.box : lanes;
  place(selection, { left, top, height, width: right - left });
}

function showTip(event) {
  const text = drag ? "" : event.target.closest?.("[data-tip]")?.dataset.tip;
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  const { clientWidth, clientHeight } = document.documentElement;
  const below = event.clientY + TIP_OFFSET_PIXELS;
  const above = event.clientY - TIP_OFFSET_PIXELS - tip.offsetHeight;
  place(tip, {
    left: Math.min(event.clientX, clientWidth - tip.offsetWidth - TIP_OFFSET_PIXELS),
    top: below + tip.offsetHeight < clientHeight ? below : above,
  });
}

function place(element, pixels) {
  for (const [name, value] of Object.entries(pixels)) element.style[name] = `${value}px`;
  element.hidden = false;
}
