"""The two limits of an availablePolicy, each a number or a percentage."""

import re

from oarlock.errors import InvalidInput
from oarlock.keys import Object

MAX_UNAVAILABLE = "maxUnavailableValue"
MIN_AVAILABLE = "minAvailableValue"

_PERCENTAGE = re.compile(r"[+-]?[0-9]{1,18}%")


def resolve_limits(policy: Object, base: int) -> tuple[int, int]:
    """The most that may be unavailable, and the least that must be available, out of `base`."""
    most, least = policy.get(MAX_UNAVAILABLE), policy.get(MIN_AVAILABLE)
    if most is None and least is None:
        raise InvalidInput(f"the policy has neither {MAX_UNAVAILABLE} nor {MIN_AVAILABLE}")
    return (
        base if most is None else _pods(MAX_UNAVAILABLE, most, base, round_up=True),
        0 if least is None else _pods(MIN_AVAILABLE, least, base, round_up=False),
    )


def _pods(field: str, value: int | str, base: int, *, round_up: bool) -> int:
    if isinstance(value, int):
        return value
    if not _PERCENTAGE.fullmatch(value):
        raise InvalidInput(f"{field} is {value[:40]!r}, not an integer or a percentage such as 25%")
    whole, remainder = divmod(int(value[:-1]) * base, 100)
    return whole + 1 if round_up and remainder else whole
