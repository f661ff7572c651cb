"""The outline of `plan --all`: the writes of each controller, by their reason."""

import re
from collections import defaultdict
from collections.abc import Iterator

from oarlock_cli.output.page import BOLD, COMMAND, DIM, Part
from oarlock_cli.output.wording import count, kind_name, kind_plural
from oarlock_cli.plan.drawing import rows
from oarlock_cli.plan.drawing.changes import changes
from oarlock_cli.plan.drawing.rows import STYLES, Row
from oarlock_cli.plan.facts import Plan, Step, Write

_MOST_NAMED = 5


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
            found += [Row([(rows.actor(controller), COMMAND), (mode, DIM)]), *lines, Row()]
    return found


def _by_reason(steps: list[Step]) -> list[list[Write]]:
    """The largest group first, and those of statuses last."""
    groups: dict[tuple[str, ...], list[Write]] = defaultdict(list)
    for step in steps:
        for write in step.writes:
            reason = "" if rows.is_status(write) else _pattern(write.reason, step.key, write.object)
            groups[_kind(write), write.subresource, rows.deed(write), reason].append(write)
    return sorted(groups.values(), key=lambda group: (rows.is_status(group[0]), -len(group)))


def _pattern(reason: str, *keys: str) -> str:
    """Reasons that differ only in names and numbers are one reason."""
    names = [re.escape(key.rpartition("/")[2]) for key in keys]
    return re.sub(rf"\S*(\d|\w[/-]\w)\S*|\b({'|'.join(names)})\b", "*", reason)


def _kind(write: Write) -> str:
    return write.object.split("/")[1]


def _group(writes: list[Write], full: bool) -> Iterator[Row]:
    first, deed = writes[0], rows.deed(writes[0])
    objects = list(dict.fromkeys(write.object for write in writes))
    kinds = kind_name(_kind(first)) if len(objects) == 1 else kind_plural(_kind(first))
    part = f"the {first.subresource} of " if first.subresource else ""
    parts: list[Part] = [(f"{deed}s ", STYLES[deed]), part, (f"{len(objects)} {kinds}", BOLD)]
    if len({write.reason for write in writes}) == 1:
        parts.append(f": {first.reason}" if first.reason else "")
    elif not rows.is_status(first):
        parts.append(f", for reasons such as: {first.reason}")
    yield Row(parts, "  ", "    ")
    if full:
        for write in writes:
            yield Row([(_name(write.object), BOLD), (f": {write.reason}", DIM)], "    ", "      ")
            yield from _diff(write, full)
        return
    yield Row([(_some_of(list(map(_name, objects))), DIM)], "    ", "    ")
    if not rows.is_status(first):
        yield from _diff(first, full)


def _diff(write: Write, full: bool) -> Iterator[Row]:
    for sign, text in changes(write.before, write.after, full=full):
        yield Row([text], "    ", "    ", sign)


def _effects(steps: list[Step], full: bool) -> Iterator[Row]:
    effects = [r for step in steps if step.final for r in step.remarks if r.type == "effect"]
    for remark in effects if full else effects[:_MOST_NAMED]:
        yield Row(["on ", (rows.title(remark.object), BOLD), f": {remark.message}"], "  ", "    ")
    if not full and len(effects) > _MOST_NAMED:
        yield Row([(f"and {count(len(effects) - _MOST_NAMED, 'more effect')}", DIM)], "  ")


def _name(key: str) -> str:
    namespace, _, name = key.split("/", 2)
    return f"{namespace}/{name}".removeprefix("/")


def _some_of(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
