"""Container name patterns, within a budget.

RE2 matches in linear time, but a few characters can compile to a very large program, and the
compiler runs on the loop that answers admission.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import re2

from oarlock.errors import InvalidInput

NameMatcher = Callable[[str], object]
"""Returns something true for a container name that matches."""

_MAX_LENGTH = 8000
_LENGTH_PER_PATTERN = 10
_LENGTH_PER_EXPANSION = 100
"""RE2 spells out a Unicode class or a counted repetition before its own bound applies."""
_MAX_INSTRUCTIONS = 5000
_MAX_BYTES = 128 << 10
"""For one program and its cache of states. Enough for more than `_MAX_INSTRUCTIONS`."""

_TOO_LONG = (
    f"is too costly: a boost's patterns may have {_MAX_LENGTH} characters in all, "
    f"and each {{ or \\p counts as {_LENGTH_PER_EXPANSION}"
)
_TOO_MANY_INSTRUCTIONS = (
    f"is too costly: a boost's patterns may compile to {_MAX_INSTRUCTIONS} RE2 "
    "instructions in all, so use fewer counted repetitions and Unicode classes"
)


class PatternBudget:
    """What the patterns of one boost may cost together."""

    def __init__(self) -> None:
        self._length = 0
        self._instructions = 0

    def compile(self, pattern: str) -> NameMatcher:
        """An unanchored search. Raises InvalidInput if it is malformed or over the budget."""
        expansions = pattern.count("{") + pattern.count(r"\p") + pattern.count(r"\P")
        self._length += len(pattern) + _LENGTH_PER_PATTERN + _LENGTH_PER_EXPANSION * expansions
        if self._length > _MAX_LENGTH:
            raise InvalidInput(_TOO_LONG)
        if self._instructions > _MAX_INSTRUCTIONS:  # spent already, so compile no more
            raise InvalidInput(_TOO_MANY_INSTRUCTIONS)

        compiled = _compile(pattern)
        if compiled.syntax_error:
            raise InvalidInput(f"is not an RE2 regular expression: {compiled.syntax_error}")
        self._instructions += compiled.instructions
        if compiled.search is None or self._instructions > _MAX_INSTRUCTIONS:
            raise InvalidInput(_TOO_MANY_INSTRUCTIONS)
        return compiled.search


class _Compiled(NamedTuple):
    search: NameMatcher | None = None
    """None if the pattern is malformed or too large."""
    instructions: int = 0
    syntax_error: str = ""


@lru_cache(maxsize=512)
def _compile(pattern: str) -> _Compiled:
    """Returns a failure rather than raising it, so that it is cached too."""
    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    options.max_mem = _MAX_BYTES
    try:
        program = re2.compile(pattern, options)
    except re2.error as error:
        cause = error.args[0]
        text = cause.decode(errors="replace") if isinstance(cause, bytes) else str(cause)
        if text.startswith("pattern too large"):
            return _Compiled(instructions=_MAX_INSTRUCTIONS + 1)
        return _Compiled(syntax_error=text)
    return _Compiled(program.search, program.programsize)
