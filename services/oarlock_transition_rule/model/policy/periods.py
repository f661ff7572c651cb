"""One period of a window or a freeze, and the spans of time in which it is open.

Times are Unix seconds, so that no comparison depends on the zone's clocks.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from oarlock.errors import InvalidInput
from oarlock.keys import Object
from oarlock.times import parse_duration

_LONGEST_CRON = 400
_CACHED_CRONS = 4096
_ANY_DAY = datetime.fromisoformat("2001-01-01")
"""cronsim looks 50 years ahead, in which every date falls on every day of the week."""


class Span(NamedTuple):
    """It includes its start and not its end."""

    start: float
    end: float


@dataclass(frozen=True)
class SinglePeriod:
    span: Span

    def first_span(self, after: float) -> Span | None:
        """The first that ends after this time."""
        return self.span if self.span.end > after else None

    def spans(self, after: float) -> Iterator[Span]:
        """All that end after this time, in order."""
        if span := self.first_span(after):
            yield span


@dataclass(frozen=True)
class RepeatingPeriod:
    cron: str
    seconds: float
    zone: ZoneInfo

    def first_span(self, after: float) -> Span | None:
        # A cron that seldom fires takes long to search, so try the day's cached answer first.
        earliest = after - self.seconds
        start = _first_start(self.cron, self.zone, earliest // 86400 * 86400)
        if start is not None and start <= earliest:
            start = _first_start(self.cron, self.zone, earliest // 60 * 60)
        return None if start is None else Span(start, start + self.seconds)

    def spans(self, after: float) -> Iterator[Span]:
        for start in _starts(self.cron, self.zone, after - self.seconds):
            yield Span(start, start + self.seconds)


Period = SinglePeriod | RepeatingPeriod


@functools.lru_cache(_CACHED_CRONS)
def _first_start(cron: str, zone: ZoneInfo, after: float) -> float | None:
    return next(_starts(cron, zone, after), None)


def _starts(cron: str, zone: ZoneInfo, after: float) -> Iterator[float]:
    for local in CronSim(cron, datetime.fromtimestamp(after, zone)):
        # From the second pass through a repeated hour, cronsim finds the starts of the first.
        if (start := local.timestamp()) > after:
            yield start


def parse_period(spec: Object, zone: ZoneInfo) -> Period:
    """Raises InvalidInput."""
    given = {field for field, value in spec.items() if value is not None}
    if given == {"cron", "duration"}:
        return _parse_repeating(spec["cron"], positive_seconds(spec, "duration"), zone)
    if given != {"from", "until"}:
        raise InvalidInput("needs either cron and duration, or from and until")
    span = Span(_local_time(spec, "from", zone), _local_time(spec, "until", zone))
    if span.end <= span.start:
        raise InvalidInput(f"until {spec['until']!r} is not after from {spec['from']!r}")
    return SinglePeriod(span)


def positive_seconds(spec: Object, field: str) -> float:
    """Of a duration such as `4h`. Raises InvalidInput."""
    text = str(spec.get(field, "")).strip()
    try:
        seconds = 0 if text.startswith("-") else parse_duration(text).total_seconds()
    except InvalidInput as error:
        raise InvalidInput(f"{field}: {error}") from None
    if not seconds:
        raise InvalidInput(f"{field} must be more than zero, not {text[:40]!r}")
    return seconds


def _parse_repeating(cron: str, seconds: float, zone: ZoneInfo) -> RepeatingPeriod:
    if len(cron) > _LONGEST_CRON:
        raise InvalidInput(f"cron has more than {_LONGEST_CRON} characters")
    if fault := _cron_fault(cron):
        raise InvalidInput(f"cron {cron[:60]!r} {fault}")
    minute, *rest = cron.split()
    if minute in ("*", "*/1") and seconds >= 60:
        # The same times in fewer spans. All zones change their clocks on a quarter of an hour.
        minute, seconds = "*/15", seconds + 14 * 60
    return RepeatingPeriod(" ".join([minute, *rest]), seconds, zone)


@functools.lru_cache(_CACHED_CRONS)  # every request parses every policy of its namespace
def _cron_fault(cron: str) -> str:
    if len(cron.split()) != 5:
        return "must have five fields: minute, hour, day of month, month and day of week"
    try:
        next(CronSim(cron, _ANY_DAY))
    except CronSimError as error:
        field = str(error).removeprefix("Bad ")
        if field == "day-of-week" and "-sun" in cron.lower():
            return "has a range that ends with sun, the week's first day: write 7, as in sat-7"
        never = ", or never fires" if field == "day-of-month" else ""
        return f"has a bad {field}{never}"
    except StopIteration:
        return "never fires"
    return ""


def _local_time(spec: Object, field: str, zone: ZoneInfo) -> float:
    try:
        local = datetime.fromisoformat(spec[field])
    except ValueError:
        raise InvalidInput(
            f"{field} {spec[field][:40]!r} is not a local time such as 2026-12-20T00:00"
        ) from None
    if local.tzinfo:
        raise InvalidInput(f"{field} {spec[field][:40]!r} must have no offset: timeZone gives that")
    return local.replace(tzinfo=zone).timestamp()
