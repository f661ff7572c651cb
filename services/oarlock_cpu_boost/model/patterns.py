"""Container name patterns, within a budget.

RE2 matches in linear time, but a few characters can compile to a very large program, and the
compiler runs on the loop that answers admission.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import re2

from oarlock.errors import InvalidInput

_MOST_LENGTH = 8000
_EXTRA_FOR_A_PATTERN = 10
_EXTRA_FOR_AN_EXPANSION = 100
"""RE2 spells out a Unicode class or a counted repetition before its own bound applies."""
_MOST_INSTRUCTIONS = 5000
_MOST_BYTES = 128 << 10
"""For one program and its cache of states. It holds more than the most instructions."""


class _Compiled(NamedTuple):
    search: Callable[[str], object]
    instructions: int


class PatternBudget:
    """What the patterns of one boost may cost together."""

    def __init__(self) -> None:
        self._length = 0
        self._instructions = 0

    def compile(self, pattern: str) -> Callable[[str], object]:
        """An unanchored search. Raises InvalidInput if it is malformed or over the budget."""
        expansions = sum(map(pattern.count, ("{", r"\p", r"\P")))
        self._length += len(pattern) + _EXTRA_FOR_A_PATTERN + _EXTRA_FOR_AN_EXPANSION * expansions
        if self._length > _MOST_LENGTH:
            raise InvalidInput(
                f"is too costly: a boost's patterns may have {_MOST_LENGTH} characters in all, "
                f"and each {{ or \\p counts as {_EXTRA_FOR_AN_EXPANSION}"
            )
        if self._instructions <= _MOST_INSTRUCTIONS:
            compiled = _compile(pattern)
            if isinstance(compiled, str):
                raise InvalidInput(f"is not an RE2 regular expression: {compiled}")
            self._instructions += compiled.instructions if compiled else _MOST_INSTRUCTIONS + 1
            if compiled and self._instructions <= _MOST_INSTRUCTIONS:
                return compiled.search
        raise InvalidInput(
            f"is too costly: a boost's patterns may compile to {_MOST_INSTRUCTIONS} RE2 "
            "instructions in all, so use fewer counted repetitions and Unicode classes"
        )


@lru_cache(maxsize=512)
def _compile(pattern: str) -> _Compiled | str | None:
    """The program, its syntax error, or None if it is too large. A failure is cached too."""
    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    options.max_mem = _MOST_BYTES
    try:
        program = re2.compile(pattern, options)
    except re2.error as error:
        cause = error.args[0]
        text = cause.decode(errors="replace") if isinstance(cause, bytes) else str(cause)
        return None if text.startswith("pattern too large") else text
    return _Compiled(program.search, program.programsize)
