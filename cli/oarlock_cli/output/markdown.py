"""A comment for a pull request. Everything put in it stays text, and the whole fits the limit."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from oarlock.errors import one_line
from oarlock_cli.output.wording import count

COMMENT_BYTES = 60_000
"""GitHub takes 65,536 characters. The rest is left for what a workflow adds."""

_LONGEST_LINE = 1000
_ROOM_FOR_NOTICE = 200
_WORD = re.compile(r"`[^`]+`[.,;:]?(?!\S)|\S+")
_CODE_SPAN = re.compile(r"`[^`]+`[.,;:]?")
_PLAIN_WORD = re.compile(
    r"""(?!.*(www\.|gh-\d))[("']?(--)?[a-z0-9][a-z0-9.,'/-]*[)"']?[.,;:]?""", re.IGNORECASE
)
"""Any other may be markup, a link, a mention or a bot's command, which only a code span stops."""


class Code(str):
    """Text that is shown as code, whatever it holds."""


class _Block(NamedTuple):
    """Lines, of which the last may be cut, between an opening and a closing that stay."""

    opening: list[str]
    lines: list[str]
    closing: list[str]


class Markdown:
    """Each method adds a block. The end is cut if need be, so add what matters most first."""

    def __init__(self) -> None:
        self._blocks: list[_Block] = []

    def heading(self, *parts: str, level: int = 3) -> Self:
        return self._add([], [f"{'#' * level} {_inline(parts)}"])

    def paragraph(self, *parts: str) -> Self:
        return self._add([], [_inline(parts)])

    def bullets(self, items: Iterable[Sequence[str]]) -> Self:
        """Each item is a sequence of parts."""
        return self._add([], [f"- {_inline(parts)}" for parts in items])

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Self:
        return self._add([_row(headings), "|" + "---|" * len(headings)], list(map(_row, rows)))

    def block(self, lines: Iterable[str], language: str = "text", *, folded: str = "") -> Self:
        """Lines as they are. With `folded`, they open on a click on those words."""
        shown = [one_line(line, _LONGEST_LINE) for line in lines]
        fence = "`" * max(_longest_backticks("\n".join(shown)) + 1, 3)
        opening, closing = [fence + language], [fence]
        if folded:
            opening = ["<details><summary>", "", _inline([folded]), "", "</summary>", "", *opening]
            closing += ["", "</details>"]
        return self._add(opening, shown, closing)

    def text(self, limit: int = COMMENT_BYTES) -> str:
        room = limit - _ROOM_FOR_NOTICE
        kept: list[str] = []
        cut = 0
        for opening, lines, closing in self._blocks:
            room -= _size([*opening, *closing, ""])
            fitting = [line for line in lines if (room := room - _size([line])) >= 0]
            cut += len(lines) - len(fitting)
            if fitting:
                kept += [*opening, *fitting, *closing, ""]
        if cut:
            kept.append(
                f"**Cut to fit a comment:** the last {count(cut, 'line')}. "
                "`-o text` and `-o json` have everything."
            )
        return "\n".join(kept).rstrip()

    def _add(self, opening: list[str], lines: list[str], closing: Sequence[str] = ()) -> Self:
        self._blocks.append(_Block(opening, lines, list(closing)))
        return self


def _size(lines: Iterable[str]) -> int:
    return sum(len(line.encode()) + 1 for line in lines)


def _row(cells: Sequence[str]) -> str:
    # A table is split into cells before its code spans are read.
    return "| " + " | ".join(re.sub(r"\\*\|", r"\\|", _inline([cell])) for cell in cells) + " |"


def _inline(parts: Sequence[str]) -> str:
    """The parts, with a space between them."""
    words = []
    for part in parts:
        line = one_line(part, _LONGEST_LINE)
        if isinstance(part, Code) and line.strip():
            words.append(_code(line))
        else:
            words += map(_harmless, _WORD.findall(line))
    return " ".join(words)


def _harmless(word: str) -> str:
    return word if _PLAIN_WORD.fullmatch(word) or _CODE_SPAN.fullmatch(word) else _code(word)


def _code(text: str) -> str:
    if "`" not in text:
        return f"`{text}`"
    ticks = "`" * (_longest_backticks(text) + 1)
    return f"{ticks} {text} {ticks}"


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
