"""The outline of `plan --all`: the writes of each controller, by their reason."""

import re
from collections import defaultdict
from collections.abc import Iterator

from oarlock_cli.output.page import BOLD, COMMAND, DIM, Part
from oarlock_cli.output.wording import count, kind_name, kind_plural
from oarlock_cli.plan.drawing.rows import STYLES, Row
from oarlock_cli.plan.facts import Plan, Step, Write
from oarlock_cli.plan.outline import words
from oarlock_cli.plan.outline.changes import changes

_MOST_NAMED = 5
_PARTICULARS = re.compile(r"\b[A-Z][A-Za-z]*[a-z] \S+|\S*(\d|\w[/-]\w)\S*")
"""A kind with the name after it, and any word that looks like a number or a name."""


def outline(plan: Plan, *, full: bool) -> list[Row]:
    by_controller: dict[str, list[Step]] = defaultdict(list)
    for step in plan.steps:
        by_controller[step.controller].append(step)
    observing = {each.name for each in plan.controllers if each.part == "observe-only"}
    found: list[Row] = []
    for controller, steps in sorted(by_controller.items()):
        lines = [row for group in _by_reason(steps) for row in _group(group, full)]
        lines += _effects(steps, full)
        if lines:
            mode = "  only observes, and would do this once it may" * (controller in observing)
            found += [Row([(words.actor(controller), COMMAND), (mode, DIM)]), *lines, Row()]
    return found


def _by_reason(steps: list[Step]) -> list[list[Write]]:
    """The largest group first, and those of statuses last."""
    groups: dict[tuple[str, ...], list[Write]] = defaultdict(list)
    for step in steps:
        for write in step.writes:
            reason = "" if words.is_status(write) else _pattern(words.reason(write))
            kind, deed = words.kind_of(write.object), words.deed(write)
            groups[kind, write.subresource, deed, reason].append(write)
    return sorted(groups.values(), key=lambda group: (words.is_status(group[0]), -len(group)))


def _pattern(reason: str) -> str:
    """Reasons that differ only in names and numbers are one reason."""
    return _PARTICULARS.sub("*", reason)


def _group(writes: list[Write], full: bool) -> Iterator[Row]:
    first, deed = writes[0], words.deed(writes[0])
    objects = list(dict.fromkeys(write.object for write in writes))
    kinds = (kind_name if len(objects) == 1 else kind_plural)(words.kind_of(first.object))
    part = "the status of " if words.is_status(first) else ""
    parts: list[Part] = [
        (f"{deed}s ", STYLES[words.DEEDS[deed]]),
        part,
        (f"{len(objects)} {kinds}", BOLD),
    ]
    if len(set(map(words.reason, writes))) == 1:
        parts.append(f": {first.reason}" if words.reason(first) else "")
    elif not words.is_status(first):
        parts.append(f", for reasons such as: {first.reason}")
    yield Row(parts, "  ", "    ")
    if full:
        for write in writes:
            yield Row([(_name(write.object), BOLD), (f": {write.reason}", DIM)], "    ", "      ")
            yield from _diff(write, full)
        return
    yield Row([(_some_of(list(map(_name, objects))), DIM)], "    ", "    ")
    if not words.is_status(first):
        yield from _diff(first, full)


def _diff(write: Write, full: bool) -> Iterator[Row]:
    for sign, text in changes(write.before, write.after, full=full):
        yield Row([text], "    ", "    ", sign)


def _effects(steps: list[Step], full: bool) -> Iterator[Row]:
    effects = [r for step in steps if step.final for r in step.remarks if r.type == "effect"]
    for remark in effects if full else effects[:_MOST_NAMED]:
        yield Row(["on ", (words.title(remark.object), BOLD), f": {remark.message}"], "  ", "    ")
    if not full and len(effects) > _MOST_NAMED:
        yield Row([(f"and {count(len(effects) - _MOST_NAMED, 'more effect')}", DIM)], "  ")


def _name(key: str) -> str:
    namespace, _, name = key.split("/", 2)
    return f"{namespace}/{name}".removeprefix("/")


def _some_of(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
