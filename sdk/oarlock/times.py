"""Durations and timestamps as Kubernetes and Go write them."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from oarlock.errors import InvalidInput

Clock = Callable[[], datetime]
"""Tells the time in UTC. Measure how long something takes with the event loop's `time`."""

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = re.compile(r"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d)")
_LONGEST = timedelta(days=36500)
_LONGEST_TEXT = 100


def parse_duration(text: str) -> timedelta:
    """From `90s`, `1m30s`, `1.5h`, `14d` or `0`. Any other bare number is ambiguous."""
    text = text.strip()
    if text == "0":
        return timedelta()
    if not 0 < len(text) <= _LONGEST_TEXT or _PART.sub("", text):
        raise InvalidInput(
            f"{text[:40]!r} is not a duration: write a number and a unit, such as 90s or 1m30s"
        )
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in _PART.findall(text))
    if seconds > _LONGEST.total_seconds():
        raise InvalidInput(f"the duration {text[:40]!r} is over 100 years")
    return timedelta(seconds=seconds)


def format_duration(duration: timedelta) -> str:
    """The form that `parse_duration` reads, to the millisecond: `1m30s`, `250ms`."""
    milliseconds = round(abs(duration.total_seconds()) * 1000)
    if 0 < milliseconds < 1000:
        text = f"{milliseconds}ms"
    else:
        minutes, milliseconds = divmod(milliseconds, 60_000)
        parts = zip((*divmod(minutes, 60), milliseconds / 1000), "hms", strict=True)
        text = "".join(f"{amount:g}{unit}" for amount, unit in parts if amount) or "0s"
    return f"-{text}" if duration < timedelta() else text


def parse_time(text: str) -> datetime:
    """From RFC 3339, with up to nine fractional digits."""
    try:
        moment = datetime.fromisoformat(text)
        if moment.tzinfo:
            return moment.astimezone(UTC)
    except (ValueError, TypeError, OverflowError):
        pass
    raise InvalidInput(f"{str(text)[:40]!r} is not a time such as 2026-01-31T10:00:00Z")


def format_time(moment: datetime, *, micro: bool = False) -> str:
    """RFC 3339 in UTC: Kubernetes's Time or, with `micro`, its MicroTime."""
    text = moment.astimezone(UTC).isoformat(timespec="microseconds" if micro else "seconds")
    return text.replace("+00:00", "Z")


def now() -> datetime:
    """The real clock. A controller asks `ctx.clock` or `service.clock`, which a test can set."""
    return datetime.now(UTC)
