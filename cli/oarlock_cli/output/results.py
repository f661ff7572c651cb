"""Draws the parts of a reconcile's result that both `reconcile` and `replay` show."""

from collections.abc import Sequence

from oarlock_cli.output.diff import Line
from oarlock_cli.output.page import BAD, GOOD, WARN, Page

_STYLES = {"+": GOOD, "-": BAD, " ": ""}


def draw_diff(page: Page, lines: list[Line]) -> None:
    for sign, line in lines:
        text, style = line.lstrip(), _STYLES[sign]
        indent = line.removesuffix(text)
        lead = f"{sign} {indent}"
        page.wrap([(lead, style)], (text, style), continuation=[(f"{lead}    ", style)])


def draw_left_out(page: Page, left_out: Sequence[str]) -> None:
    if left_out:
        page.line(("Left out of the recording:", WARN))
    for what in left_out:
        page.wrap(["  - "], what)
