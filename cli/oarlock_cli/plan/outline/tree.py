"""The outline of `plan -f`: each write under the change that causes it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from oarlock.keys import SECRET, Object
from oarlock_cli.output.diff import Line
from oarlock_cli.output.wording import kind_plural
from oarlock_cli.plan.checking.dry_run import Action
from oarlock_cli.plan.facts import Input, Plan, Step, Write
from oarlock_cli.plan.outline import words
from oarlock_cli.plan.outline.changes import changes
from oarlock_cli.plan.outline.words import DEEDS, Phrase, Tone

_MOST_ALIKE = 3
_DEEPEST = 10
"""Further causes are not indented, so that a loop stays on the screen."""
_ACTIONS = {
    Action.CREATE: Phrase("Create", DEEDS["create"]),
    Action.UPDATE: Phrase("Change", DEEDS["change"]),
    Action.DELETE: Phrase("Delete", DEEDS["delete"]),
    Action.REFUSED: Phrase("Refused", Tone.BAD),
    Action.UNCHANGED: Phrase("Unchanged", Tone.ASIDE),
    Action.ABSENT: Phrase("Already gone", Tone.ASIDE),
    Action.SUPERSEDED: Phrase("Superseded", Tone.ASIDE),
}


class Branch(NamedTuple):
    """A change or a remark, and what follows from it."""

    phrases: list[Phrase]
    diff: Callable[[], list[Line]]
    """It is costly, and a page shows only some branches."""
    children: list["Branch"]


class _Sort(NamedTuple):
    """What writes share if they are alike."""

    controller: str
    deed: str
    kind: str
    reason: str
    pending: bool


@dataclass
class _Node:
    phrases: list[Phrase]
    home: str
    """The namespace that goes without saying below it."""
    before: Object | None = None
    after: Object | None = None
    children: list["_Node"] = field(default_factory=list)
    depth: int = 0
    sort: _Sort | None = None
    """Of a write."""

    def add(self, phrases: list[Phrase], write: Write | None = None) -> "_Node":
        child = _Node(phrases, self.home, depth=self.depth + 1)
        if write:
            child.before, child.after = write.before, write.after
        self.children.append(child)
        return child if child.depth < _DEEPEST else self


def branches(plan: Plan, *, full: bool) -> list[Branch]:
    """One for each manifest that has something to show."""
    return [
        _branch(root, full)
        for given, root in zip(plan.inputs, _Tree(plan, full).roots, strict=True)
        if full or root.children or given.action is not Action.UNCHANGED
    ]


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
            if self._full or not words.is_status(write):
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
            self._say(step, key, Phrase(" on "), f": {message}", under)

    def _add_findings(self, step: Step) -> None:
        """What a step says beside its writes. The summary has the details of what is wrong."""
        for key in dict.fromkeys(each.object for each in step.remarks if each.type == "refusal"):
            self._say(step, key, Phrase(" refuses ", Tone.BAD))
        if step.paused:
            self._say(step, step.key, Phrase(" is paused for ", Tone.WARN))
        elif step.outcome == "retry":
            self._say(step, step.key, Phrase(" fails on ", Tone.BAD))

    def _say(
        self, step: Step, key: str, verb: Phrase, message: str = "", under: _Node | None = None
    ) -> None:
        node = under or self._first.get(key) or self._places[step.id, ""]
        who = Phrase(words.actor(step.controller), Tone.ACTOR)
        what = Phrase(words.title(key, node.home), Tone.OBJECT, key)
        node.add([who, verb, what, Phrase(message)])

    def _add_write(self, parent: _Node, step: Step, write: Write) -> _Node:
        deed = words.deed(write)
        # The garbage collector's reason is the owner, which is the line above.
        reason = words.reason(write) if step.controller else ""
        sort = _Sort(step.controller, deed, words.kind_of(write.object), reason, write.pending)
        latest = self._latest.get(write.object)
        if latest and not self._full and _continues(latest, sort):
            latest.after = write.after
            return latest
        part = f" ({write.subresource})" if write.subresource else ""
        phrases = [
            Phrase(words.actor(step.controller), Tone.ACTOR),
            Phrase(f" {deed}s ", DEEDS[deed]),
            Phrase(words.title(write.object, parent.home) + part, Tone.OBJECT, write.object),
            Phrase(f": {reason}" if reason else "", Tone.ASIDE),
            Phrase(" (due anyway)" if write.pending else "", Tone.ASIDE),
        ]
        place = parent.add(phrases, write)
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
    phrases = [
        _ACTIONS[given.action],
        Phrase(" "),
        Phrase(words.title(given.object), Tone.OBJECT, given.object),
        Phrase(f"  {given.file}:{given.line}", Tone.ASIDE),
    ]
    if given.not_checked:
        phrases.append(Phrase("  not checked", Tone.WARN))
    if given.action is Action.UPDATE and f"/{SECRET}/" in given.object:
        phrases.append(Phrase("  its content is never shown", Tone.ASIDE))
    # A new object is as its manifest says, apart from defaults.
    shown = given.after if full or given.before else None
    return _Node(phrases, words.namespace_of(given.object), given.before, shown)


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
            kept += [node, _Node([Phrase(more, Tone.ASIDE)], node.home)]
    return kept


def _branch(node: _Node, full: bool) -> Branch:
    children = node.children if full else _without_repeats(node.children)
    diff = partial(changes, node.before, node.after, full=full)
    return Branch(node.phrases, diff, [_branch(child, full) for child in children])
