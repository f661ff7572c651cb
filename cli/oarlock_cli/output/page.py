"""Text for a person. Everything put on a Page is escaped, and wrapped to the terminal's width."""

import shutil
from collections.abc import Sequence
from typing import Self

from rich.console import Console
from rich.text import Text

from oarlock.errors import one_line

GOOD, WARN, BAD, DIM, BOLD, COMMAND = "green", "yellow", "red", "dim", "bold", "cyan"

Part = str | tuple[str, str]
"""Text, perhaps with a style."""

_LONGEST_PART = 4000
_NARROWEST = 16
"""Columns that wrapped text gets, however far it is indented."""


class Page:
    """Lines of styled text. Each method adds some and returns the page, so calls can be chained."""

    def __init__(self) -> None:
        self.width = shutil.get_terminal_size().columns
        self._console = Console()
        self._lines: list[Text] = []

    def line(self, *parts: Part, indent: int = 0) -> Self:
        return self.wrap([" " * indent], *parts)

    def blank(self) -> Self:
        """An empty line, but never at the top or after another."""
        if self._lines and self._lines[-1].plain:
            self._lines.append(Text())
        return self

    def field(self, label: str, *parts: Part) -> Self:
        return self.wrap([(f"  {label:<10}", DIM)], *parts)

    def unwrapped(self, *parts: Part) -> Self:
        """A line that the caller has made to fit."""
        self._lines.append(_text(parts))
        return self

    def command(self, purpose: str, command: str) -> Self:
        """Never broken, so that it can be pasted."""
        lead, rest = _text([f"{purpose}: "]), _text([(command, COMMAND)])
        if lead.cell_len + rest.cell_len > self.width:
            self.line(f"{purpose}:")
            lead = Text("  ")
        self._lines.append(lead + rest)
        return self

    def wrap(self, lead: Sequence[Part], *parts: Part, continuation: Sequence[Part] = ()) -> Self:
        """Wrap `parts` to the right of `lead`. Further lines begin with `continuation`, padded."""
        first = _text(lead)
        further = _text(continuation)
        further.pad_right(max(first.cell_len - further.cell_len, 0))
        room = max(self.width - further.cell_len, _NARROWEST)
        for number, piece in enumerate(_text(parts).wrap(self._console, room)):
            line = (further if number else first) + piece
            line.rstrip()
            self._lines.append(line)
        return self

    def table(
        self, headings: Sequence[str], rows: Sequence[Sequence[Part]], left_aligned: int = 1
    ) -> Self:
        """`left_aligned` counts columns. The first column is cut short if the rest need room."""
        heading_row = [(heading, DIM) for heading in headings]
        cells = [[_text([part]) for part in row] for row in (heading_row, *rows)]
        widths = [max(cell.cell_len for cell in column) for column in zip(*cells, strict=True)]
        room = self.width - sum(width + 2 for width in widths[1:])
        widths[0] = min(widths[0], max(room, _NARROWEST))
        for row in cells:
            for index, (cell, width) in enumerate(zip(row, widths, strict=True)):
                cell.truncate(width, overflow="ellipsis")
                cell.align("left" if index < left_aligned else "right", width)
            line = Text("  ").join(row)
            line.rstrip()
            self._lines.append(line)
        return self

    def text(self) -> Text:
        return Text("\n").join(self._lines)


def bar(start: float, end: float, total: float, columns: int) -> str:
    """The stretch from `start` to `end`, on a scale from 0 to `total`. Never invisible."""
    scale = columns / total if total > 0 else 0
    left = max(round(start * scale), 0)
    length = min(round(end * scale), columns) - left
    return " " * min(left, columns - 1) + ("█" * length if length > 0 else "▏")


def _text(parts: Sequence[Part]) -> Text:
    text = Text()
    for part in parts:
        words, style = (part, "") if isinstance(part, str) else part
        text.append(one_line(words, _LONGEST_PART), style or None)
    return text
