"""How long a StartupCPUBoost says that its boosts last."""

import contextlib
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple, Self

from oarlock.errors import InvalidInput
from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import annotations
from oarlock.times import parse_duration

HOLD_AFTER = "oarlock.dev/hold-after"

MAX_DURATION = timedelta(days=100 * 365)
"""The schema allows durations that a datetime cannot hold."""
_MAX_HOLD_LENGTH = 64


def parse_hold(text: str) -> timedelta:
    if len(text) > _MAX_HOLD_LENGTH:
        raise InvalidInput(f"is over {_MAX_HOLD_LENGTH} characters: write a duration such as 10s")
    return parse_duration(text)


class PodCondition(NamedTuple):
    type: str
    status: str


@dataclass(frozen=True)
class DurationPolicy:
    fixed: timedelta | None = None
    """The boost ends this long after the pod is scheduled."""
    condition: PodCondition | None = None
    """The boost ends when the pod has this."""
    hold: timedelta = timedelta()
    """How long the boost outlasts the condition."""

    @classmethod
    def of(cls, boost: Object) -> Self:
        """The usable parts. A fault elsewhere in a boost must not keep its pods boosted."""
        spec = dig(boost, "spec", "durationPolicy", default={})
        hold = timedelta()
        with contextlib.suppress(InvalidInput):
            hold = parse_hold(annotations(boost).get(HOLD_AFTER, "0"))
        return cls(_fixed_duration(spec), _pod_condition(spec), hold)

    @property
    def can_end(self) -> bool:
        return bool(self.fixed or self.condition)


def _fixed_duration(spec: Object) -> timedelta | None:
    given = spec.get("fixedDuration")
    if not given:
        return None
    seconds = given["value"] * (60 if given["unit"] == "Minutes" else 1)
    return timedelta(seconds=min(seconds, MAX_DURATION.total_seconds()))


def _pod_condition(spec: Object) -> PodCondition | None:
    given = spec.get("podCondition") or {}
    if given.get("type") and given.get("status"):
        return PodCondition(given["type"], given["status"])
    return None
