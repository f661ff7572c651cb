"""The bounds on a template, and what one rendering has left of them."""

from dataclasses import dataclass
from datetime import datetime

from oarlock_observer.templates.errors import TemplateError
from oarlock_observer.templates.values.structs import Struct

MAX_SOURCE = 128 * 1024
"""Characters in a template."""
MAX_DEPTH = 50
"""Levels of blocks and parentheses in a template, and of lists and maps in a value."""
MAX_STEPS = 100_000
MAX_TEXT = 1024 * 1024
"""Characters in the output, and in any string on the way to it."""
CHARACTERS_PER_STEP = 32


@dataclass(slots=True)
class Run:
    """One rendering: the time that it takes for now, and its remaining steps."""

    now: datetime
    steps: int = MAX_STEPS

    def spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise TemplateError(f"the template takes more than {MAX_STEPS:,} steps")

    def spend_on(self, value: object, depth: int = 0) -> None:
        """Pay for reading all of a value. A list that holds another twice pays for it twice."""
        if isinstance(value, str):
            self.spend(len(value) // CHARACTERS_PER_STEP)
            return
        if isinstance(value, Struct):
            value = list(value.values.values())
        elif isinstance(value, dict):
            value = [*value, *value.values()]
        if isinstance(value, list):
            if depth >= MAX_DEPTH:
                raise TemplateError(f"a value is nested more than {MAX_DEPTH} levels deep")
            self.spend(len(value))
            for item in value:
                self.spend_on(item, depth + 1)


def check_length(characters: int) -> None:
    """Call it before making a string that can be many times longer than its sources."""
    if characters > MAX_TEXT:
        raise TemplateError(f"the template makes a text of more than {MAX_TEXT:,} characters")
