"""The methods of times and durations, as in `.LastTimestamp.Format "15:04"`."""

from collections.abc import Mapping
from datetime import timedelta

from oarlock_observer.templates.calls import Function
from oarlock_observer.templates.errors import TemplateError
from oarlock_observer.templates.values.kinds import int64
from oarlock_observer.templates.values.layouts import MONTHS, WEEKDAYS
from oarlock_observer.templates.values.times import OUT_OF_RANGE, SECOND, UNITS, Duration, Time


class _Month(int):
    def __str__(self) -> str:
        return MONTHS[self - 1]


class _Weekday(int):
    """Sunday is 0."""

    def __str__(self) -> str:
        return WEEKDAYS[self - 1]


def between(later: Time, earlier: Time) -> Duration:
    return Duration(max(-(2**63), min(later.nanos - earlier.nanos, 2**63 - 1)))


def rounded(duration: int, unit: int) -> Duration:
    """To the nearest multiple of the unit. A half goes away from zero."""
    return _truncated(duration + (unit // 2 if duration > 0 else -(unit // 2)) * (unit > 0), unit)


def _truncated(duration: int, unit: int) -> Duration:
    size = abs(duration) - (abs(duration) % unit if unit > 0 else 0)
    return Duration(size if duration > 0 else -size)


def _add_date(time: Time, years: int, months: int, days: int) -> Time:
    """As in Go, a day past the end of a month runs into the next."""
    start = time.local
    year, month = divmod((start.year + years) * 12 + start.month - 1 + months, 12)
    try:
        end = start.replace(year, month + 1, 1) + timedelta(days=start.day - 1 + days)
    except (OverflowError, ValueError):
        raise TemplateError(OUT_OF_RANGE) from None
    return Time(Time.of(end).nanos + time.nanos % SECOND, time.zone)


def _truncated_time(time: Time, unit: int) -> Time:
    return Time(time.nanos - ((time.nanos - Time().nanos) % unit if unit > 0 else 0), time.zone)


_OF_TIMES = {
    "Time": Function(lambda time: Time(time.nanos, time.zone)),
    "UTC": Function(lambda time: Time(time.nanos)),
    "Local": Function(lambda time: Time(time.nanos)),
    "Format": Function(Time.format, str),
    "String": Function(str),
    "IsZero": Function(lambda time: time.is_zero),
    "Unix": Function(lambda time: time.nanos // SECOND),
    "UnixMilli": Function(lambda time: time.nanos // UNITS["ms"]),
    "UnixMicro": Function(lambda time: time.nanos // UNITS["us"]),
    "UnixNano": Function(lambda time: int64(time.nanos)),
    "Year": Function(lambda time: time.local.year),
    "Month": Function(lambda time: _Month(time.local.month)),
    "Day": Function(lambda time: time.local.day),
    "YearDay": Function(lambda time: time.local.timetuple().tm_yday),
    "Weekday": Function(lambda time: _Weekday(time.local.isoweekday() % 7)),
    "Hour": Function(lambda time: time.local.hour),
    "Minute": Function(lambda time: time.local.minute),
    "Second": Function(lambda time: time.local.second),
    "Nanosecond": Function(lambda time: time.nanos % SECOND),
    "Add": Function(lambda time, nanos: Time(time.nanos + nanos, time.zone), int),
    "AddDate": Function(_add_date, int, int, int),
    "Sub": Function(between, Time),
    "Truncate": Function(_truncated_time, int),
    "Before": Function(lambda time, other: time.nanos < other.nanos, Time),
    "After": Function(lambda time, other: time.nanos > other.nanos, Time),
    "Equal": Function(lambda time, other: time.nanos == other.nanos, Time),
}
_OF_DURATIONS = {
    "String": Function(str),
    "Hours": Function(lambda nanos: nanos // UNITS["h"] + nanos % UNITS["h"] / UNITS["h"]),
    "Minutes": Function(lambda nanos: nanos // UNITS["m"] + nanos % UNITS["m"] / UNITS["m"]),
    "Seconds": Function(lambda nanos: nanos / SECOND),
    "Milliseconds": Function(lambda nanos: _truncated(nanos, UNITS["ms"]) // UNITS["ms"]),
    "Nanoseconds": Function(int),
    "Round": Function(rounded, int),
    "Truncate": Function(_truncated, int),
}
_BY_TYPE: dict[type, Mapping[str, Function]] = {
    Duration: _OF_DURATIONS,
    _Month: {"String": Function(str)},
    _Weekday: {"String": Function(str)},
}


def methods_of(value: object) -> Mapping[str, Function]:
    return _OF_TIMES if isinstance(value, Time) else _BY_TYPE.get(type(value), {})
