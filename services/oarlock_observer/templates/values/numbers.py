"""Reading numbers as Go does, and Sprig's conversions, which give 0 for what is not a number."""

import math
import re

from oarlock_observer.templates.values.kinds import int64

_INT = re.compile(r"[-+]?[0-9][0-9a-fA-FxXoO_]{0,130}")
_OLD_OCTAL = re.compile(r"[-+]?0[0-9_]+")
_FLOAT = re.compile(r"[-+]?[0-9a-zA-Z_.][-+0-9a-zA-Z_.]*")


def parse_int(text: str) -> int | None:
    """In any of Go's bases, if it fits in 64 bits."""
    if not _INT.fullmatch(text):
        return None
    try:
        number = int(text, 8 if _OLD_OCTAL.fullmatch(text) else 0)
    except ValueError:
        return None
    return number if number == int64(number) else None


def parse_float(text: str) -> float | None:
    if not _FLOAT.fullmatch(text):
        return None
    try:
        return float.fromhex(text.replace("_", "")) if "p" in text.lower() else float(text)
    except (ValueError, OverflowError):
        return None


def to_int(value: object) -> int:
    if isinstance(value, str):
        whole, point, fraction = value.partition(".")
        return parse_int(whole if point and fraction and not fraction.strip("0") else value) or 0
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return int64(int(value))
    return 0


def to_float(value: object) -> float:
    if isinstance(value, str):
        return parse_float(value) or 0.0
    return float(value) if isinstance(value, int | float) else 0.0
