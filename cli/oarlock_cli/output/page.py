"""Text for a person. Everything put on a Page is escaped, and wrapped to the terminal's width."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, timedelta
from typing import Any, Self

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp
from rich.console import Console
from rich.text import Text

from oarlock import times
from oarlock.errors import one_line

GOOD, WARN, BAD, DIM, BOLD, COMMAND = "green", "yellow", "red", "dim", "bold", "cyan"

Part = str | tuple[str, str]
"""Text, perhaps with a style."""

_LONGEST_PART = 4000
_NARROWEST = 16
"""Columns that wrapped text gets, however far it is indented."""


class Page:
    def __init__(self) -> None:
        self.width = shutil.get_terminal_size().columns
        self._console = Console()
        self._lines: list[Text] = []

    def line(self, *parts: Part, indent: int = 0) -> Self:
        return self.hang([" " * indent], *parts)

    def blank(self) -> Self:
        if self._lines and self._lines[-1].plain:
            self._lines.append(Text())
        return self

    def field(self, label: str, *parts: Part) -> Self:
        return self.hang([(f"  {label:<10}", DIM)], *parts)

    def picture(self, *parts: Part) -> Self:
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

    def hang(self, lead: Sequence[Part], *parts: Part, again: Sequence[Part] = ()) -> Self:
        """Wrap `parts` to the right of `lead`. Further lines begin with `again`, padded."""
        first = _text(lead)
        further = _text(again)
        further.pad_right(max(first.cell_len - further.cell_len, 0))
        room = max(self.width - further.cell_len, _NARROWEST)
        for number, piece in enumerate(_text(parts).wrap(self._console, room)):
            line = (further if number else first) + piece
            line.rstrip()
            self._lines.append(line)
        return self

    def table(self, heads: Sequence[str], rows: Sequence[Sequence[Part]], left: int = 1) -> Self:
        """The first `left` columns are aligned left. The first gives way if the rest need room."""
        cells = [[_text([part]) for part in row] for row in ([(h, DIM) for h in heads], *rows)]
        widths = [max(cell.cell_len for cell in column) for column in zip(*cells, strict=True)]
        widths[0] = min(widths[0], max(self.width - sum(w + 2 for w in widths[1:]), _NARROWEST))
        for row in cells:
            for index, (cell, width) in enumerate(zip(row, widths, strict=True)):
                cell.truncate(width, overflow="ellipsis")
                cell.align("left" if index < left else "right", width)
            self._lines.append(Text("  ").join(row))
            self._lines[-1].rstrip()
        return self

    def text(self) -> Text:
        return Text("\n").join(self._lines)


@dataclass(frozen=True)
class Report:
    data: Any
    """What `-o json` prints."""
    page: Page
    failed: bool = False
    """The command worked, and what it found is bad."""


def as_json(message: Message) -> dict[str, Any]:
    """As grpcurl prints it, but with zeros and empty lists, which spare a script its guesses."""
    return MessageToDict(message, always_print_fields_with_no_presence=True)


def brief(duration: timedelta) -> str:
    """A duration in at most two units."""
    seconds = abs(duration.total_seconds())
    if 0 < seconds < 0.00995:
        return f"{seconds * 1000:.1f}ms"
    if seconds < 10:
        return times.format_duration(timedelta(seconds=round(seconds, 3 if seconds < 1 else 1)))
    if seconds >= 86400:
        days, hours = divmod(round(seconds / 3600), 24)
        return f"{days}d{hours}h" if hours else f"{days}d"
    unit = 1 if seconds < 3600 else 60
    return times.format_duration(timedelta(seconds=round(seconds / unit) * unit))


def ago(moment: Timestamp) -> str:
    seconds = int((times.now() - moment.ToDatetime(UTC)).total_seconds())
    return f"{brief(timedelta(seconds=seconds))} ago" if seconds > 0 else "just now"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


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
