// Shows an action in the dialog: its confirmation, and then its outcome or its error.
// The server words all of it, so the command is quoted by the same code as in a terminal.

import { refreshAfterWrite } from "./live.js";
import { patch } from "./patch.js";
import { writeProse } from "./prose.js";
import { request, withFields } from "./request.js";

const TYPING_MILLISECONDS = 120;
const MAY_HAVE_HAPPENED = "The change may have been made all the same.";

const dialog = document.getElementById("dialog");

let address = "";
let opener = null;
let reading = null;
let typing = null;
let submitting = false;

export async function openAction(link) {
  if (submitting) return;
  address = link.href;
  if (!dialog.open) {
    opener = link;
    dialog.showModal();
  }
  const title = link.getAttribute("aria-label") ?? link.textContent;
  show(message(title, "Asking the cluster…"));
  const answer = await read(address);
  if (answer) show(answer.page?.getElementById("action") ?? message(title, answer.problem));
}

dialog.addEventListener("input", ({ target }) => {
  clearTimeout(typing);
  typing = setTimeout(updateCommand, TYPING_MILLISECONDS, target.form);
});

// The Enter that opened the dialog must not confirm it too, if it is held down.
dialog.addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter") event.preventDefault();
});

dialog.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (submitting) return;
  const form = event.target;
  const body = new URLSearchParams(new FormData(form, event.submitter));
  stopReading();
  setSubmitting(form, true);
  const { page, problem } = await request(address, { method: "POST", body });
  setSubmitting(form, false);
  const action = page?.getElementById("action");
  if (!dialog.open) dialog.showModal(); // a second Escape closes it, whatever the page says
  if (!action) showError(page ? problem : `${problem} ${MAY_HAVE_HAPPENED}`);
  else if (action.matches("form")) patch(form, action);
  else show(action);
  refreshAfterWrite();
});

dialog.addEventListener("click", (event) => {
  if (!event.target.closest("[data-close]")) return;
  event.preventDefault();
  if (!submitting) dialog.close();
});

dialog.addEventListener("cancel", (event) => {
  if (submitting) event.preventDefault();
});

dialog.addEventListener("close", () => {
  if (dialog.open) return; // this event comes late, and it has been opened again
  stopReading();
  (opener.isConnected ? opener : document.getElementById("main")).focus({ preventScroll: true });
});

async function updateCommand(form) {
  const answer = await read(withFields(address, form));
  if (!answer) return;
  const command = form.querySelector("#action-command");
  const fresh = answer.page?.getElementById("action-command");
  if (fresh) patch(command, fresh);
  else command.replaceChildren(); // no command is better than one for other values
  const caveats = form.querySelector("#action-caveats");
  const freshCaveats = answer.page?.getElementById("action-caveats");
  if (caveats && freshCaveats) patch(caveats, freshCaveats);
}

function read(url) {
  stopReading();
  reading = new AbortController();
  return request(url, { signal: reading.signal });
}

function stopReading() {
  clearTimeout(typing);
  reading?.abort();
}

// Not `disabled`, which would take the focus from the button.
function setSubmitting(form, value) {
  submitting = value;
  for (const button of form.querySelectorAll(".action-buttons .button")) {
    button.setAttribute("aria-disabled", value);
  }
}

// The focus never starts on the button that writes.
function show(action) {
  dialog.replaceChildren(action);
  const field = action.querySelector("input:not([type=hidden]), select, textarea");
  (field ?? action.querySelector("[data-close]")).focus({ preventScroll: true });
}

function showError(text) {
  const error = dialog.querySelector("#action-error");
  writeProse(error.querySelector("p"), text);
  error.hidden = false;
}

function message(title, text) {
  const action = document.getElementById("dialog-message").content.firstElementChild.cloneNode(true);
  action.querySelector("h2").textContent = title;
  writeProse(action.querySelector("[data-message]"), text);
  return action;
}
