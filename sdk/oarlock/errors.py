"""Errors that Oarlock reports to people as one line, with no traceback."""

import difflib
from collections.abc import Iterable
from typing import Self


class OarlockError(Exception):
    """A failure whose message names its cause."""


class InvalidInput(OarlockError, ValueError):
    """A key, selector, setting or other input is malformed."""


class Retry(OarlockError):
    """Raise from `reconcile` to have the key run again after a back-off."""


class Terminal(OarlockError):
    """Raise from `reconcile` when only a change to something it read can help."""


class NotOwned(Retry):
    """A child's name is taken by an object that is not this owner's."""


class NotServed(OarlockError):
    """The API server has no such kind."""


def one_line(text: object, limit: int = 1000) -> str:
    """Text that is safe in a summary, a gRPC status or a terminal: printable, and bounded."""
    line = str(text)[: limit + 1]
    if not line.isprintable():
        line = "".join(c if c.isprintable() else repr(c)[1:-1] for c in line.replace("\n", " "))
    return line if len(line) <= limit else line[: limit - 3] + "..."


class Lines(str):
    """An explanation in several lines. A line break within one of them starts no new line."""

    def __new__(cls, lines: Iterable[str]) -> Self:
        return super().__new__(cls, "\n".join(line.replace("\n", " ") for line in lines))


def describe(error: BaseException) -> str:
    """An error in one line. Ours speak for themselves; others need their type to make sense."""
    if isinstance(error, BaseExceptionGroup):
        return describe(error.exceptions[0])
    if isinstance(error, OarlockError):
        return one_line(error)
    return one_line(f"{type(error).__name__}: {error}".removesuffix(": "))


def suggestion(word: str, known: Iterable[str]) -> str:
    """`; did you mean X?` for a misspelt word, or nothing."""
    close = difflib.get_close_matches(word.lower(), list(known), n=1)
    return f"; did you mean {close[0]}?" if close else ""
