"""Every function by its name, and what to say of a name that is not among them."""

from difflib import get_close_matches

from oarlock_observer.templates.calls import Function
from oarlock_observer.templates.functions import builtin, encodings

FUNCTIONS: dict[str, Function] = {**builtin.FUNCTIONS, **encodings.FUNCTIONS}


def why_unknown(name: str) -> str:
    nearest = get_close_matches(name, FUNCTIONS, n=1)
    return f"unknown function {name}" + (f"; did you mean {nearest[0]}?" if nearest else "")
