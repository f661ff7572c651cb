"""The outline of `plan -f`: each write under the change that causes it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from oarlock.keys import SECRET, Object
from oarlock_cli.output.page import BAD, BOLD, COMMAND, DIM, WARN, Part
from oarlock_cli.plan.checking.dry_run import Action
from oarlock_cli.plan.drawing import rows
from oarlock_cli.plan.drawing.changes import changes
from oarlock_cli.plan.drawing.rows import STYLES, Row
from oarlock_cli.plan.facts import Input, Plan, Step, Write

_DEEPEST = 10
"""Further causes are not indented, so that a loop stays on the screen."""
_ACTIONS = {
    Action.CREATE: ("Create", STYLES["create"]),
    Action.UPDATE: ("Change", STYLES["change"]),
    Action.DELETE: ("Delete", STYLES["delete"]),
    Action.REFUSED: ("Refused", BAD),
    Action.UNCHANGED: ("Unchanged", DIM),
    Action.ABSENT: ("Already gone", DIM),
    Action.SUPERSEDED: ("Superseded", DIM),
}


@dataclass
class _Node:
    parts: list[Part]
    home: str
    """The namespace that goes without saying below it."""
    before: Object | None = None
    after: Object | None = None
    children: list["_Node"] = field(default_factory=list)
    depth: int = 0

    def add(self, parts: list[Part], write: Write | None = None) -> "_Node":
        child = _Node(parts, self.home, depth=self.depth + 1)
        if write:
            child.before, child.after = write.before, write.after
        self.children.append(child)
        return child if child.depth < _DEEPEST else self


def outline(plan: Plan, *, full: bool) -> list[Row]:
    tree = _Tree(plan, full)
    found: list[Row] = []
    for given, root in zip(plan.inputs, tree.roots, strict=True):
        if full or root.children or given.action is not Action.UNCHANGED:
            lines = list(_rows(root, "", "", full))
            found += [Row(), *lines, Row()] if len(lines) > 1 else lines
    return found


class _Tree:
    """Unless it is full, a status is left out, and one controller's writes in a row are one."""

    def __init__(self, plan: Plan, full: bool) -> None:
        self._full = full
        self.roots = [_root(each, full) for each in plan.inputs]
        self._places: dict[tuple[int | None, str], _Node] = {}
        """Where the consequences of a step's write go, by its object. With none, the step's own."""
        self._latest: dict[str, tuple[str, _Node]] = {}
        """By object: who wrote it last, and where that is shown."""
        for step in plan.steps:
            self._add(step)

    def _add(self, step: Step) -> None:
        cause = step.cause
        parent = (
            self._places.get((cause.step, cause.object))
            or self._places.get((cause.step, ""))
            or self.roots[cause.input or 0]
        )
        self._places[step.id, ""] = parent
        for write in step.writes:
            if self._full or not rows.is_status(write):
                self._places[step.id, write.object] = self._add_write(parent, step, write)
            elif write.object in self._latest:
                self._places.setdefault((step.id, write.object), self._latest[write.object][1])
        if step.final:
            for parts in _findings(step, parent.home):
                parent.add(parts)

    def _add_write(self, parent: _Node, step: Step, write: Write) -> _Node:
        deed = rows.deed(write)
        writer, latest = self._latest.get(write.object, (None, parent))
        if writer == step.controller and deed == "change" and latest.after and not self._full:
            latest.after = write.after
            return latest
        part = f" ({write.subresource})" if write.subresource else ""
        parts: list[Part] = [
            (rows.actor(step.controller), COMMAND),
            (f" {deed}s ", STYLES[deed]),
            (rows.title(write.object, parent.home) + part, BOLD),
            (f": {write.reason}" if write.reason else "", DIM),
            (" (due anyway)" if write.pending else "", DIM),
        ]
        place = parent.add(parts, write)
        self._latest[write.object] = step.controller, parent.children[-1]
        return place


def _root(given: Input, full: bool) -> _Node:
    parts: list[Part] = [_ACTIONS[given.action], " ", (rows.title(given.object), BOLD)]
    parts.append((f"  {given.file}:{given.line}", DIM))
    if given.not_checked:
        parts.append(("  not checked", WARN))
    if given.action is Action.UPDATE and f"/{SECRET}/" in given.object:
        parts.append(("  its content is never shown", DIM))
    # A new object is as its manifest says, apart from defaults.
    shown = given.after if full or given.before else None
    return _Node(parts, rows.namespace_of(given.object), given.before, shown)


def _findings(step: Step, home: str) -> Iterator[list[Part]]:
    """What a step says beside its writes. The summary has the details of what is wrong."""
    who = (rows.actor(step.controller), COMMAND)
    for remark in step.remarks:
        if remark.type == "effect":
            yield [who, " on ", (rows.title(remark.object, home), BOLD), f": {remark.message}"]
    for refused in dict.fromkeys(each.object for each in step.remarks if each.type == "refusal"):
        yield [who, (" refuses ", BAD), (rows.title(refused, home), BOLD)]
    if step.paused:
        yield [who, (" is paused for ", WARN), (rows.title(step.key, home), BOLD)]
    elif step.outcome == "retry":
        yield [who, (" fails on ", BAD), (rows.title(step.key, home), BOLD)]


def _rows(node: _Node, branch: str, trunk: str, full: bool) -> Iterator[Row]:
    below = trunk + ("│  " if node.children else "   ")
    yield Row(node.parts, branch, below)
    for sign, text in changes(node.before, node.after, full=full):
        yield Row([text], below, below, sign)
    for child in node.children:
        fork, line = ("└─ ", "   ") if child is node.children[-1] else ("├─ ", "│  ")
        yield from _rows(child, trunk + fork, trunk + line, full)
