"""As much of a plan's outline as one page shows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from oarlock.errors import OarlockError
from oarlock_cli.output.diff import Line
from oarlock_cli.output.wording import count
from oarlock_cli.plan import verdict
from oarlock_cli.plan.checking.dry_run import Action
from oarlock_cli.plan.facts import Plan
from oarlock_cli.plan.outline import notes, tree, words

ROOTS_PER_PAGE = 25
MOST_BRANCHES = 200
"""Under one manifest."""
MOST_DIFF_LINES = 300

_ABSENT = (Action.CREATE, Action.REFUSED, Action.ABSENT)


@dataclass(frozen=True)
class Shown:
    """A branch of the tree."""

    phrases: list[words.Phrase]
    diff: list[Line]
    repeats_diff: bool
    """Its diff is that of the branch above, so the summary leaves it out."""
    children: list["Shown"]
    left_out: int
    """The branches below it, at any depth, for which there is no room."""


@dataclass(frozen=True)
class Result:
    summary: notes.Summary
    fails: bool
    """A plan that is only incomplete neither passes nor fails."""
    roots: list[Shown]
    page: int
    pages: int
    root_count: int
    absent: set[str]
    """The keys of the objects that may not exist, and so have no page."""


def result_of(plan: Plan, error: OarlockError | None, *, full: bool, page: int) -> Result:
    """A page past the end is the last."""
    roots = tree.branches(plan, full=full)
    pages = max(math.ceil(len(roots) / ROOTS_PER_PAGE), 1)
    page = min(page, pages)
    on_page = roots[(page - 1) * ROOTS_PER_PAGE :][:ROOTS_PER_PAGE]
    writes = (write for step in plan.steps for write in step.writes)
    return Result(
        summary=notes.summary(plan, error or verdict.gap(plan), full=full),
        fails=bool(verdict.faults(plan)),
        roots=[_Pruner(full).shown(root, []) for root in on_page],
        page=page,
        pages=pages,
        root_count=len(roots),
        absent={each.object for each in plan.inputs if each.action in _ABSENT}
        | {write.object for write in writes if words.deed(write) == "create"},
    )


class _Pruner:
    """Takes branches from the top down, for as long as there is room."""

    def __init__(self, full: bool) -> None:
        self._full = full
        self._room = MOST_BRANCHES

    def shown(self, branch: tree.Branch, diff_above: list[Line]) -> Shown:
        self._room -= 1
        diff = branch.diff()
        # A diff that is cut short may differ further down.
        is_whole = bool(diff) and not diff[-1][1].startswith("... and ")
        repeats = not self._full and is_whole and diff == diff_above
        children = [self.shown(child, diff) for child in branch.children if self._room > 0]
        left_out = _size(branch.children[len(children) :])
        return Shown(branch.phrases, _cut(diff), repeats, children, left_out)


def _size(branches: Sequence[tree.Branch]) -> int:
    return sum(1 + _size(branch.children) for branch in branches)


def _cut(diff: list[Line]) -> list[Line]:
    if (more := len(diff) - MOST_DIFF_LINES) <= 0:
        return diff
    return [*diff[:MOST_DIFF_LINES], (" ", f"... and {count(more, 'more line')}")]
