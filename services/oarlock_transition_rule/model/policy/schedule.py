"""When a window or a freeze is open: at any time that one of its periods is."""

import functools
import heapq
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from oarlock.errors import InvalidInput
from oarlock.keys import Object
from oarlock_transition_rule.model.policy.periods import Period, RepeatingPeriod, parse_period

MOST_PERIODS = 50
LOOKAHEAD_STEPS = 5_000
"""How far to follow periods that run into each other. A step takes up to about 5 µs."""

_WEEK_SECONDS = 7 * 86400
_END_OF_TIME = datetime(9000, 1, 1, tzinfo=UTC).timestamp()
"""Python's dates end soon after. People write such years to mean "for good"."""


class ScheduleState(NamedTuple):
    is_open: bool
    until: float | None
    """It stays so at least until then. None means for good."""
    changes: bool = True
    """It is known to change at `until`. If not, looking further ahead would take too long."""


@dataclass(frozen=True)
class Schedule:
    zone: ZoneInfo
    periods: tuple[Period, ...]

    def at(self, now: float, steps: int = LOOKAHEAD_STEPS) -> ScheduleState:
        """`is_open` is exact, whatever the number of `steps`."""
        spans = [span for period in self.periods if (span := period.first_span(now))]
        if ends := [span.end for span in spans if span.start <= now]:
            return _open_through(self, max(ends), steps)
        starts = (span.start for span in spans if span.start < _END_OF_TIME)
        return ScheduleState(False, min(starts, default=None))

    def local_time(self, seconds: float) -> str:
        """Such as `2027-01-11 22:00 Europe/Berlin`."""
        local = datetime.fromtimestamp(seconds, self.zone)
        return f"{local:%Y-%m-%d %H:%M:%S}".removesuffix(":00") + f" {self.zone.key}"


@functools.lru_cache(1024)
def _open_through(schedule: Schedule, since: float, steps: int) -> ScheduleState:
    """For a schedule that is open up to `since`: follow the spans that overlap or adjoin."""
    end = since
    if end >= _END_OF_TIME:
        return ScheduleState(True, None)
    crons = sum(isinstance(period, RepeatingPeriod) for period in schedule.periods)
    spans = heapq.merge(*(period.spans(since) for period in schedule.periods))
    for count, span in enumerate(spans):
        if span.start > end:
            break
        end = max(end, span.end)
        if end >= _END_OF_TIME:
            return ScheduleState(True, None)
        # Searching the calendar costs too, even where it finds no start.
        if count + crons * max(span.start - since, 0) / _WEEK_SECONDS > steps:
            return ScheduleState(True, end, changes=False)
    return ScheduleState(True, end)


def parse_schedule(spec: Object) -> Schedule:
    """Raises InvalidInput."""
    zone, specs = _parse_zone(spec.get("timeZone") or ""), spec.get("periods") or ()
    if not 1 <= len(specs) <= MOST_PERIODS:
        raise InvalidInput(f"periods must have 1 to {MOST_PERIODS} items, not {len(specs)}")
    periods = []
    for index, period in enumerate(specs):
        try:
            periods.append(parse_period(period, zone))
        except InvalidInput as error:
            raise InvalidInput(f"periods[{index}]: {error}") from None
    return Schedule(zone, tuple(periods))


def _parse_zone(name: str) -> ZoneInfo:
    try:
        if name != "localtime":  # a file on some machines, and not the same on every replica
            return ZoneInfo(name)
    except (KeyError, ValueError, OSError, ImportError, TypeError, RecursionError):
        pass  # zoneinfo takes the name for a path, and then for a package
    raise InvalidInput(f"timeZone {name[:60]!r} is not a time zone such as Europe/Berlin or UTC")
