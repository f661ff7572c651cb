"""Sprig's functions for dates. The local zone is UTC."""

from datetime import UTC
from functools import cache, partial
from zoneinfo import ZoneInfo, available_timezones

from oarlock_observer.templates.calls import Function
from oarlock_observer.templates.errors import TemplateError
from oarlock_observer.templates.functions.time_methods import between, rounded
from oarlock_observer.templates.limits import Run
from oarlock_observer.templates.values.kinds import int64, is_int
from oarlock_observer.templates.values.layouts import parse_time
from oarlock_observer.templates.values.numbers import to_int
from oarlock_observer.templates.values.times import SECOND, UNITS, Duration, Time

_DAY = 24 * UNITS["h"]
_ROUND_UNITS = {"y": 365 * _DAY, "mo": 30 * _DAY, "d": _DAY} | {unit: UNITS[unit] for unit in "hms"}


@cache
def _zone_names() -> set[str]:
    """Only these are loaded, so that a template never names a file."""
    return available_timezones()


def _time(run: Run, value: object) -> Time:
    """An integer counts seconds since 1970. What is no time, or is not set, stands for now."""
    if isinstance(value, Time) and not (value.is_zero and type(value) is not Time):
        return value
    return Time(to_int(value) * SECOND) if is_int(value) else Time.of(run.now)


def _date(run: Run, layout: str, value: object, zone: str = "UTC") -> str:
    """Sprig takes a zone that it does not know for UTC. West of UTC, the zero time overflows."""
    time = _time(run, value)
    in_utc = time.is_zero or zone == "UTC" or zone not in _zone_names()
    return Time(time.nanos, UTC if in_utc else ZoneInfo(zone)).format(layout)


def _modify(change: str, time: Time, *, must: bool = False) -> Time:
    duration = Duration.parse(change)
    if duration is None and must:
        raise TemplateError("the text is not a duration such as -1h30m")
    return Time(time.nanos + (duration or 0), time.zone)


def _to_date(run: Run, layout: str, text: str, *, must: bool = False) -> Time:
    run.spend(len(layout) * 4)
    try:
        moment, nanos = parse_time(layout, text)
    except (ValueError, OverflowError):
        if must:
            raise TemplateError("the text is not a time in that layout") from None
        return Time()
    return Time(Time.of(moment).nanos + nanos, moment.tzinfo or UTC)


def _since(run: Run, value: object) -> Duration:
    return between(Time.of(run.now), _time(run, value))


def _duration_round(run: Run, value: object) -> str:
    if isinstance(value, Time):
        value = _since(run, value)
    nanos = abs(to_int(Duration.parse(value) if isinstance(value, str) else value))
    fitting = (f"{nanos // size}{unit}" for unit, size in _ROUND_UNITS.items() if nanos > size)
    return next(fitting, "0s")


FUNCTIONS = {
    "now": Function(lambda run: Time.of(run.now), needs_run=True),
    "date": Function(_date, str, object, needs_run=True),
    "dateInZone": Function(_date, str, object, str, needs_run=True),
    "htmlDate": Function(lambda run, time: _date(run, "2006-01-02", time), object, needs_run=True),
    "htmlDateInZone": Function(
        lambda run, time, zone: _date(run, "2006-01-02", time, zone), object, str, needs_run=True
    ),
    "dateModify": Function(_modify, str, Time),
    "mustDateModify": Function(partial(_modify, must=True), str, Time),
    "toDate": Function(_to_date, str, str, needs_run=True),
    "mustToDate": Function(partial(_to_date, must=True), str, str, needs_run=True),
    "unixEpoch": Function(lambda time: str(time.nanos // SECOND), Time),
    "ago": Function(
        lambda run, time: str(rounded(_since(run, time), SECOND)), object, needs_run=True
    ),
    "duration": Function(lambda seconds: str(Duration(int64(to_int(seconds) * SECOND))), object),
    "durationRound": Function(_duration_round, object, needs_run=True),
}
