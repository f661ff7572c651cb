// What every page does: it updates itself, opens actions, copies commands and knows the key "/".
// The listeners are on the document, since the elements come and go.

import { openAction } from "./dialog.js";
import { startUpdates, visit } from "./live.js";
import { withFields } from "./request.js";

const COPIED_MILLISECONDS = 1500;

document.addEventListener("click", (event) => {
  const copyButton = event.target.closest("[data-copy]");
  if (copyButton) return copy(copyButton);

  const link = event.target.closest("a[href]");
  const wantsAnotherTab = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
  if (!link || wantsAnotherTab || event.defaultPrevented) return;
  if (link.matches("[data-action]")) {
    event.preventDefault();
    openAction(link);
  } else if (link.closest("[data-in-place]")) {
    event.preventDefault();
    visit(link.getAttribute("href")); // in SVG, `href` is not text
  }
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || !form.closest("[data-in-place]") || form.matches("[method=post]")) {
    return;
  }
  event.preventDefault();
  visit(withFields(form.getAttribute("action") ?? location.pathname, form, event.submitter));
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.target.closest("input, select, textarea")) return;
  if (event.key === "/") {
    event.preventDefault();
    const search = document.getElementById("search");
    search.focus();
    search.select();
  } else if (event.key === " " && event.target.matches("a[role=button]")) {
    event.preventDefault();
    event.target.click();
  }
});

async function copy(button) {
  const code = button.parentElement.querySelector("code");
  const announcement = document.getElementById("announcement");
  try {
    await navigator.clipboard.writeText(code.textContent);
  } catch {
    getSelection().selectAllChildren(code); // the browser refused, so leave it to Ctrl+C
    return;
  }
  button.classList.add("copied");
  announcement.textContent = "Copied";
  setTimeout(() => {
    button.classList.remove("copied");
    announcement.textContent = "";
  }, COPIED_MILLISECONDS);
}

startUpdates();
