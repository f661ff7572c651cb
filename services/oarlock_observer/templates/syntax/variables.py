"""Telling a template's variables from the environment's, in a text that is not yet parsed.

The text may still be YAML, with its own quotes and escapes, so this only looks for the shapes.
"""

import re
from collections.abc import Iterator

_DECLARATION = re.compile(r"\$(\w+)\s*(?:,\s*\$(\w+)\s*)?:=")
_VARIABLE = re.compile(r"\$(\w+)")


def _declared_variables(text: str) -> set[str]:
    """The names, without their `$`, that the actions in the text declare."""
    found = (names for span in _actions(text) for names in _DECLARATION.findall(text, *span))
    return {name for names in found for name in names if name}


def variable_offsets(text: str) -> set[int]:
    """The offset of each `$` that is in an action and starts a declared name."""
    declared = _declared_variables(text)
    uses = (use for span in _actions(text) for use in _VARIABLE.finditer(text, *span))
    return {use.start() for use in uses if use[1] in declared}


def _actions(text: str) -> Iterator[tuple[int, int]]:
    end = 0
    while (start := text.find("{{", end)) >= 0 and (end := text.find("}}", start)) >= 0:
        yield start, end
