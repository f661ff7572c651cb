"""The periods of a window or a freeze."""

from dataclasses import dataclass

from oarlock.keys import Object


@dataclass(frozen=True)
class Schedule:
    time_zone: str


def parse_schedule(spec: Object) -> Schedule:
    """Raises InvalidInput."""
    return Schedule(spec.get("timeZone", ""))
