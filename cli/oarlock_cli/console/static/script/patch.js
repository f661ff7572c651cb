// Makes one element look like another, by changing as little as it can. A node that stays keeps
// its focus, its selection, its scroll position and what was typed into it.

export function patch(current, fresh) {
  if (current.isEqualNode(fresh)) return;
  if (current instanceof CharacterData) {
    patchText(current, fresh.data);
  } else if (!current.hasAttribute("data-keep")) {
    patchAttributes(current, fresh);
    patchChildren(current, fresh);
  }
}

// Replaces only the part that differs, so that a selection in the rest stays.
function patchText(node, text) {
  const old = node.data;
  const shorter = Math.min(old.length, text.length);
  let start = 0;
  let end = 0;
  while (start < shorter && old[start] === text[start]) start++;
  while (end < shorter - start && old.at(-1 - end) === text.at(-1 - end)) end++;
  node.replaceData(start, old.length - start - end, text.slice(start, text.length - end));
}

function patchAttributes(current, fresh) {
  for (const name of new Set([...current.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue; // the reader decides which <details> are open
    const value = fresh.getAttribute(name);
    if (value === null) current.removeAttribute(name);
    else if (value !== current.getAttribute(name)) current.setAttribute(name, value);
  }
}

function patchChildren(current, fresh) {
  const unused = Map.groupBy(current.childNodes, identity);
  const wanted = [...fresh.childNodes].map((child) => {
    const match = unused.get(identity(child))?.shift();
    if (match) patch(match, child);
    return match ?? child;
  });
  for (const child of [...unused.values()].flat()) child.remove();
  arrange(current, wanted);
}

// To move a node is to lose its focus and selection, so the others move around the one in use.
function arrange(parent, children) {
  const fixed =
    children.find((child) => child.contains(document.activeElement)) ??
    children.find((child) => child.contains(getSelection().anchorNode));
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next || child === fixed) next = child.nextSibling;
    else parent.insertBefore(child, next);
  }
}

// Siblings with the same identity are matched in their order.
function identity(node) {
  return `${node.nodeName} ${node.getAttribute?.("id") ?? node.classList?.[0]}`;
}
