"""The lines of a plan's outline, before they are text or Markdown."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from oarlock_cli.output.page import BAD, BOLD, COMMAND, DIM, GOOD, WARN, Part
from oarlock_cli.plan.outline.tree import Branch
from oarlock_cli.plan.outline.words import Tone

STYLES = {
    Tone.PLAIN: "",
    Tone.GOOD: GOOD,
    Tone.WARN: WARN,
    Tone.BAD: BAD,
    Tone.ASIDE: DIM,
    Tone.ACTOR: COMMAND,
    Tone.OBJECT: BOLD,
}


class Row(NamedTuple):
    parts: Sequence[Part] = ()
    lead: str = ""
    """The tree's branches before it."""
    further: str = ""
    """Those before its further lines, if it is wrapped."""
    sign: str = ""
    """`+`, `-` or a space, for a line of a diff."""


def of_tree(roots: Sequence[Branch]) -> list[Row]:
    found: list[Row] = []
    for root in roots:
        lines = list(_rows(root, "", ""))
        found += [Row(), *lines, Row()] if len(lines) > 1 else lines
    return found


def _rows(branch: Branch, lead: str, trunk: str) -> Iterator[Row]:
    below = trunk + ("│  " if branch.children else "   ")
    yield Row([(phrase.text, STYLES[phrase.tone]) for phrase in branch.phrases], lead, below)
    for sign, text in branch.diff():
        yield Row([text], below, below, sign)
    for child in branch.children:
        fork, line = ("└─ ", "   ") if child is branch.children[-1] else ("├─ ", "│  ")
        yield from _rows(child, trunk + fork, trunk + line)
