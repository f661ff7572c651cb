"""One period of a window or a freeze, and the spans of time in which it is open.

Times are Unix seconds, so that no comparison depends on the zone's clocks.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from oarlock.errors import InvalidInput
from oarlock.keys import Object
from oarlock.times import parse_duration
from oarlock_transition_rule.model.policy.cron import cron_fault, first_start, starts

_LONGEST_CRON = 400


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
        # Starts fall on whole minutes, so one cached answer serves for a minute.
        start = first_start(self.cron, self.zone, (after - self.seconds) // 60 * 60)
        return None if start is None else Span(start, start + self.seconds)

    def spans(self, after: float) -> Iterator[Span]:
        for start in starts(self.cron, self.zone, after - self.seconds):
            yield Span(start, start + self.seconds)


Period = SinglePeriod | RepeatingPeriod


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
    if fault := cron_fault(cron, zone):
        raise InvalidInput(f"cron {cron[:60]!r} {fault}")
    minute, *rest = cron.split()
    if minute in ("*", "*/1") and seconds >= 60:
        # The same times in fewer spans. All zones change their clocks on a quarter of an hour.
        minute, seconds = "*/15", seconds + 14 * 60
    return RepeatingPeriod(" ".join([minute, *rest]), seconds, zone)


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
