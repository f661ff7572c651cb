// The Plan page's editor, and the button that folds its tree. The page works without them.

const form = document.getElementById("plan-form");
const editor = document.getElementById("manifest");
const numbers = document.getElementById("line-numbers");

function numberLines() {
  const length = editor.value.split("\n").length;
  numbers.textContent = Array.from({ length }, (_, index) => index + 1).join("\n");
  numbers.scrollTop = editor.scrollTop;
}

function selectLine(number) {
  const lines = editor.value.split("\n");
  const start = lines.slice(0, number - 1).reduce((sum, line) => sum + line.length + 1, 0);
  editor.focus({ preventScroll: true });
  editor.setSelectionRange(start, start + (lines[number - 1] ?? "").length);
  const lineHeight = parseFloat(getComputedStyle(editor).lineHeight);
  editor.scrollTop = number * lineHeight - editor.clientHeight / 2;
}

// The form's defaults are what was planned.
function markEdits() {
  const notice = document.getElementById("edited");
  if (!notice) return;
  const fields = [editor, document.getElementById("default-namespace")];
  const deletion = form.querySelector("option[value=delete]");
  notice.hidden =
    fields.every((field) => field.value === field.defaultValue) &&
    deletion.selected === deletion.defaultSelected;
}

form.addEventListener("input", markEdits);
document.addEventListener("oarlock:updated", markEdits);
editor.addEventListener("input", numberLines);
editor.addEventListener("scroll", () => (numbers.scrollTop = editor.scrollTop));
// Going back restores the text, with no event of its own.
addEventListener("pageshow", () => {
  setTimeout(numberLines);
  setTimeout(markEdits);
});

editor.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
});

form.addEventListener("submit", (event) => {
  const isTooLarge = new Blob([editor.value]).size > Number(editor.dataset.mostBytes);
  document.getElementById("too-large").hidden = !isTooLarge;
  if (isTooLarge) event.preventDefault();
});

const branches = () => [...document.querySelectorAll(".effects details")];
const isUnfolded = () => document.querySelector(".effects > li > details[open]") !== null;

function labelFoldButton() {
  const button = document.getElementById("fold-all");
  if (button) button.textContent = isUnfolded() ? "Collapse all" : "Expand all";
}

document.addEventListener("click", (event) => {
  if (!event.target.closest("#fold-all")) return;
  const open = !isUnfolded();
  for (const branch of branches()) branch.open = open;
});
document.addEventListener("toggle", labelFoldButton, { capture: true });
document.addEventListener("oarlock:updated", labelFoldButton);

numberLines();
if (editor.dataset.line) selectLine(Number(editor.dataset.line));
// A refusal is the answer to a POST, which the browser would want to send again on going back.
if (document.getElementById("plan-problem")) history.replaceState(history.state, "", location.href);
