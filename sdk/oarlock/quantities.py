"""Kubernetes quantities, in exact arithmetic."""

import math
import re
from fractions import Fraction

from oarlock.errors import InvalidInput

_DECIMAL = {"E": 18, "P": 15, "T": 12, "G": 9, "M": 6, "k": 3, "": 0, "m": -3, "u": -6, "n": -9}
_BINARY = {"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}
_QUANTITY = re.compile(
    r"([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))(?:[eE]([+-]?[0-9]{1,3})|([KMGTPE]i|[numkMGTPE]?))"
)


def parse_quantity(value: str | int | float) -> Fraction:
    """From `500m`, `1.5`, `2Gi` or `1e3`."""
    text = str(value).strip()
    match = _QUANTITY.fullmatch(text) if len(text) <= 100 else None
    if not match:
        raise InvalidInput(f"{text[:40]!r} is not a quantity such as 500m, 2 or 1Gi")
    number, exponent, suffix = match.groups()
    if suffix in _BINARY:
        return Fraction(number) * (1 << _BINARY[suffix])
    return Fraction(number) * Fraction(10) ** (int(exponent) if exponent else _DECIMAL[suffix])


def format_quantity(value: Fraction) -> str:
    """The canonical decimal form, as the API server would store it: `1500m`, `3`, `2k`."""
    nanos = math.ceil(value * 10**9)
    if not nanos:
        return "0"
    suffix = next(suffix for suffix, power in _DECIMAL.items() if nanos % 10 ** (power + 9) == 0)
    return f"{nanos // 10 ** (_DECIMAL[suffix] + 9)}{suffix}"
