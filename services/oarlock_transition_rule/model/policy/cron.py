"""The times at which a cron fires, in Unix seconds.

cronsim parses it and says which days match. Its own search is not used: where the clocks change
at midnight or between full hours, that misses starts and can loop for ever (Pacific/Chatham).
"""

import bisect
import calendar
import functools
import math
from array import array
from collections.abc import Iterator
from datetime import date, datetime, time
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

_CACHED_CRONS = 4096
_YEARS_AHEAD = 41
"""Within these, every date falls on every day of the week."""
_FUTURE = datetime.fromisoformat("2040-01-01T00:00Z")
"""By then, a zone's clocks change by its present rule."""
_DAY = 86400
_VALUES = {
    "minute": "* or 0 to 59",
    "hour": "* or 0 to 23",
    "day-of-month": "*, L or 1 to 31",
    "month": "*, 1 to 12 or jan to dec",
    "day-of-week": "*, 0 to 7 or sun to sat",
}


@functools.lru_cache(_CACHED_CRONS)  # every request parses every policy of its namespace
def cron_fault(cron: str, zone: ZoneInfo) -> str:
    """Empty if it has none."""
    if len(cron.split()) != 5:
        return "must have five fields: minute, hour, day of month, month and day of week"
    try:
        fires = first_start(cron, zone, _FUTURE.timestamp()) is not None
    except CronSimError as error:
        field = str(error).removeprefix("Bad ")
        if field == "day-of-week" and "-sun" in cron.lower():
            return "has a range that ends with sun, the week's first day: write 7, as in sat-7"
        never = ", or never fires" if field == "day-of-month" else ""
        hint = f": write {_VALUES[field]}, and a range from low to high" if field in _VALUES else ""
        return f"has a bad {field}{never}{hint}"
    return "" if fires else "never fires"


@functools.lru_cache(_CACHED_CRONS)
def first_start(cron: str, zone: ZoneInfo, after: float) -> int | None:
    return next(starts(cron, zone, after), None)


def starts(cron: str, zone: ZoneInfo, after: float) -> Iterator[int]:
    """Those after this time, in order."""
    parsed, searched_from = _parse(cron), None
    while after != searched_from:  # each search covers only so many years
        searched_from = after
        for day in parsed.days_from(datetime.fromtimestamp(after, zone).date()):
            for start in parsed.starts_on(day, zone, math.floor(searched_from) + 1):
                yield start
                after = start


class _Cron:
    def __init__(self, text: str) -> None:
        self._fields = fields = CronSim(text, _FUTURE)
        self._months = sorted(fields.months)
        hours, minutes = sorted(fields.hours), sorted(fields.minutes)
        self._minutes_of_day = array("H", [60 * h + m for h in hours for m in minutes])
        self._is_fixed_time = not any(field.startswith("*") for field in text.split()[:2])
        self._days_of_month: dict[tuple[int, int], list[int]] = {}
        """By the month's first weekday and its length, on which alone they depend."""

    def days_from(self, first: date) -> Iterator[date]:
        for year in range(first.year, first.year + _YEARS_AHEAD):
            for month in self._months:
                if (year, month) >= (first.year, first.month):
                    for number in self._days_of(year, month):
                        if (day := date(year, month, number)) >= first:
                            yield day

    def _days_of(self, year: int, month: int) -> list[int]:
        shape = calendar.monthrange(year, month)
        if shape not in self._days_of_month:
            days = (date(year, month, number + 1) for number in range(shape[1]))
            self._days_of_month[shape] = [day.day for day in days if self._fields.match_day(day)]
        return self._days_of_month[shape]

    def starts_on(self, day: date, zone: ZoneInfo, since: int) -> Iterator[int]:
        """Those of this local day, from `since` on."""
        # When the day began, reckoned by the clocks at its start and by those at its end.
        old = int(datetime.combine(day, time(), zone).timestamp())
        new = int(datetime.combine(day, time(23, 59, fold=1), zone).timestamp()) - _DAY + 60
        if old == new:
            yield from self._starts_within(old, since, old + _DAY)
            return
        change = _clock_change(day, zone)
        yield from self._starts_within(old, since, change)
        if self._is_fixed_time:
            if since <= change and any(self._starts_within(old, change, change + old - new)):
                yield change  # it was due in the time that is skipped
            change += max(new - old, 0)  # it has fired in the first pass of a repeated time
        yield from self._starts_within(new, max(since, change), new + _DAY)

    def _starts_within(self, midnight: int, since: int, until: int) -> Iterator[int]:
        minutes = self._minutes_of_day
        first = bisect.bisect_left(minutes, (since - midnight) / 60)
        end = bisect.bisect_left(minutes, (until - midnight) / 60)
        return (midnight + 60 * minute for minute in minutes[first:end])


_parse = functools.lru_cache(_CACHED_CRONS)(_Cron)


@functools.lru_cache(256)
def _clock_change(day: date, zone: ZoneInfo) -> int:
    """For a day that has one."""
    midnight = datetime.combine(day, time(), zone)
    minutes = range(int(midnight.timestamp()), int(midnight.timestamp()) + 2 * _DAY, 60)

    def has_changed(seconds: int) -> bool:
        return datetime.fromtimestamp(seconds, zone).utcoffset() != midnight.utcoffset()

    return minutes[bisect.bisect_left(minutes, True, key=has_changed)]
