"""The outline of `plan -f`: each write under the change that causes it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from oarlock.keys import SECRET, Object
from oarlock_cli.output.page import BAD, BOLD, COMMAND, DIM, WARN, Part
from oarlock_cli.output.wording import kind_plural
from oarlock_cli.plan.checking.dry_run import Action
from oarlock_cli.plan.drawing import rows
from oarlock_cli.plan.drawing.changes import changes
from oarlock_cli.plan.drawing.rows import STYLES, Row
from oarlock_cli.plan.facts import Input, Plan, Step, Write

_MOST_ALIKE = 3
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


class _Sort(NamedTuple):
    """What writes share if they are alike."""

    controller: str
    deed: str
    kind: str
    reason: str
    pending: bool


@dataclass
class _Node:
    parts: list[Part]
    home: str
    """The namespace that goes without saying below it."""
    before: Object | None = None
    after: Object | None = None
    children: list["_Node"] = field(default_factory=list)
    depth: int = 0
    sort: _Sort | None = None
    """Of a write."""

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
        self._latest: dict[str, _Node] = {}
        """By object: where its last write is shown."""
        self._first = {
            each.object: root
            for each, root in zip(plan.inputs, self.roots, strict=True)
            if each.action in (Action.CREATE, Action.UPDATE)
        }
        """By object: where it first changes."""
        self._inputs = dict(self._first)
        for step in plan.steps:
            self._add(step)
        finals = [step for step in plan.steps if step.final]
        self._add_effects(finals)
        for step in finals:
            self._add_findings(step)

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
                self._places.setdefault((step.id, write.object), self._latest[write.object])

    def _add_effects(self, steps: list[Step]) -> None:
        """Each once, though a boost and a workload both tell of it. The workload's run counts."""
        told: dict[tuple[str, str], Step] = {}
        for step in steps:
            for remark in step.remarks:
                effect = remark.object, remark.message
                if remark.type == "effect" and (effect not in told or step.key == remark.object):
                    told[effect] = step
        for (key, message), step in told.items():
            under = self._inputs.get(key) or self._inputs.get(step.key)
            self._say(step, key, " on ", f": {message}", under)

    def _add_findings(self, step: Step) -> None:
        """What a step says beside its writes. The summary has the details of what is wrong."""
        for key in dict.fromkeys(each.object for each in step.remarks if each.type == "refusal"):
            self._say(step, key, (" refuses ", BAD))
        if step.paused:
            self._say(step, step.key, (" is paused for ", WARN))
        elif step.outcome == "retry":
            self._say(step, step.key, (" fails on ", BAD))

    def _say(
        self, step: Step, key: str, words: Part, message: str = "", under: _Node | None = None
    ) -> None:
        node = under or self._first.get(key) or self._places[step.id, ""]
        who, what = (rows.actor(step.controller), COMMAND), (rows.title(key, node.home), BOLD)
        node.add([who, words, what, message])

    def _add_write(self, parent: _Node, step: Step, write: Write) -> _Node:
        deed = rows.deed(write)
        # The garbage collector's reason is the owner, which is the line above.
        reason = rows.reason(write) if step.controller else ""
        sort = _Sort(step.controller, deed, rows.kind_of(write.object), reason, write.pending)
        latest = self._latest.get(write.object)
        if latest and not self._full and _continues(latest, sort):
            latest.after = write.after
            return latest
        part = f" ({write.subresource})" if write.subresource else ""
        parts: list[Part] = [
            (rows.actor(step.controller), COMMAND),
            (f" {deed}s ", STYLES[deed]),
            (rows.title(write.object, parent.home) + part, BOLD),
            (f": {reason}" if reason else "", DIM),
            (" (due anyway)" if write.pending else "", DIM),
        ]
        place = parent.add(parts, write)
        node = self._latest[write.object] = parent.children[-1]
        node.sort = sort
        self._first.setdefault(write.object, place)
        return place


def _continues(earlier: _Node, sort: _Sort) -> bool:
    """Whether a write can be shown as part of an earlier one to the same object."""
    if not (earlier.sort and earlier.after) or "delete" in (earlier.sort.deed, sort.deed):
        return False
    return (earlier.sort.controller, earlier.sort.pending) == (sort.controller, sort.pending)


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


def _without_repeats(nodes: list[_Node]) -> list[_Node]:
    """Of many writes that are alike and cause nothing, as to a workload's pods, one is shown."""
    totals = Counter(node.sort for node in nodes if not node.children)
    kept, seen = [], set()
    for node in nodes:
        if not node.sort or node.children or totals[node.sort] <= _MOST_ALIKE:
            kept.append(node)
        elif node.sort not in seen:
            seen.add(node.sort)
            more = f"and likewise {totals[node.sort] - 1} more {kind_plural(node.sort.kind)}"
            kept += [node, _Node([(more, DIM)], node.home)]
    return kept


def _rows(node: _Node, branch: str, trunk: str, full: bool) -> Iterator[Row]:
    below = trunk + ("│  " if node.children else "   ")
    yield Row(node.parts, branch, below)
    for sign, text in changes(node.before, node.after, full=full):
        yield Row([text], below, below, sign)
    children = node.children if full else _without_repeats(node.children)
    for child in children:
        fork, line = ("└─ ", "   ") if child is children[-1] else ("├─ ", "│  ")
        yield from _rows(child, trunk + fork, trunk + line, full)
