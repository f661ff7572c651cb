// Asks the console's server for a page.

import { readProse } from "./prose.js";

const NOT_RUNNING = "The console does not answer. Check that `oarlock ui` is still running.";

// Gives the page and its final address. `problem` says why it is not the page that was asked for.
// With no answer there is only a problem, and after an abort there is nothing.
export async function request(address, options = {}) {
  try {
    const response = await fetch(address, { ...options, headers: { "Oarlock-Script": "1" } });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const failed = !response.ok || response.headers.has("Oarlock-Problem");
    return { page, address: response.url, problem: failed ? problemIn(page, response) : "" };
  } catch {
    return options.signal?.aborted ? null : { problem: NOT_RUNNING };
  }
}

function problemIn(page, response) {
  const element = page.querySelector("[data-problem]");
  if (!element) return `The console answered with the status ${response.status}.`;
  return [element.dataset.problem, readProse(element).trim()].filter(Boolean).join(": ");
}

// The address with the form's fields laid over its query.
export function withFields(address, form, submitter = null) {
  const url = new URL(address, location.href);
  const fields = new FormData(form, submitter);
  for (const name of fields.keys()) url.searchParams.delete(name);
  for (const [name, value] of fields) url.searchParams.append(name, value);
  return url;
}
