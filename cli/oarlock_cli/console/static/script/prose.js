// In a message, what is between backticks is code, as in the templates' `prose`.

export function readProse(element) {
  const textOf = (node) => (node.nodeName === "CODE" ? `\`${node.textContent}\`` : node.textContent);
  return [...element.childNodes].map(textOf).join("");
}

export function writeProse(element, text) {
  const parts = text.split("`");
  const code = (part) => Object.assign(document.createElement("code"), { textContent: part });
  if (parts.length % 2 === 0) element.textContent = text;
  else element.replaceChildren(...parts.map((part, index) => (index % 2 ? code(part) : part)));
}
