"""Go's times and durations, which count nanoseconds."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Self

from oarlock_observer.templates.errors import TemplateError
from oarlock_observer.templates.values.layouts import format_time

SECOND = 10**9
UNITS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": SECOND, "m": 60 * SECOND, "h": 3600 * SECOND}
OUT_OF_RANGE = "a time must be in the years 1 to 9999"

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ZERO = -62135596800 * SECOND  # The start of the year 1.
_MAX_DURATION_TEXT = 100
_DURATION_PART = re.compile(r"(?=\.?\d)(\d{0,19})(?:\.(\d{0,30}))?(ns|us|ms|s|m|h)", re.ASCII)


@dataclass(frozen=True)
class Time:
    """A `time.Time`. With no arguments it is Go's zero time."""

    nanos: int = _ZERO
    """Since 1970."""
    zone: tzinfo = UTC

    @classmethod
    def of(cls, moment: datetime | None) -> Self:
        if moment is None:
            return cls()
        return cls((moment - _EPOCH) // timedelta(microseconds=1) * 1000)

    @property
    def is_zero(self) -> bool:
        return self.nanos == _ZERO

    @property
    def local(self) -> datetime:
        """In its zone, to the second."""
        try:
            return (_EPOCH + timedelta(seconds=self.nanos // SECOND)).astimezone(self.zone)
        except OverflowError:
            raise TemplateError(OUT_OF_RANGE) from None

    def format(self, layout: str) -> str:
        return format_time(self.local, self.nanos % SECOND, layout)

    def json(self) -> str | None:
        return self.format("2006-01-02T15:04:05.999999999Z07:00")

    def __str__(self) -> str:
        return self.format("2006-01-02 15:04:05.999999999 -0700 MST")


class KubeTime(Time):
    """A `metav1.Time`."""

    def json(self) -> str | None:
        return None if self.is_zero else self.format("2006-01-02T15:04:05Z07:00")


class KubeMicroTime(Time):
    """A `metav1.MicroTime`."""

    def json(self) -> str | None:
        return None if self.is_zero else self.format("2006-01-02T15:04:05.000000Z07:00")


class Duration(int):
    """A `time.Duration`."""

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """Read a text such as `-1h30m`."""
        rest = text[1:] if text.startswith(("+", "-")) else text
        rest = rest.replace("\N{MICRO SIGN}", "u").replace("\N{GREEK SMALL LETTER MU}", "u")
        if rest == "0":
            return cls(0)
        total = position = 0
        while position < _MAX_DURATION_TEXT and (part := _DURATION_PART.match(rest, position)):
            whole, fraction, unit = part.groups("")
            total += int(whole + fraction) * UNITS[unit] // 10 ** len(fraction)
            position = part.end()
        if not rest or position < len(rest) or total >= 2**63:
            return None
        return cls(-total if text[0] == "-" else total)

    def __str__(self) -> str:
        sign, nanos = "-" if self < 0 else "", abs(self)
        if 0 < nanos < SECOND:
            unit = "ns" if nanos < UNITS["us"] else "us" if nanos < UNITS["ms"] else "ms"
            return sign + _decimal(nanos, UNITS[unit]) + unit.replace("u", "\N{MICRO SIGN}")
        minutes, nanos = divmod(nanos, UNITS["m"])
        hours, minutes = divmod(minutes, 60)
        larger = f"{hours}h{minutes}m" if hours else f"{minutes}m" if minutes else ""
        return f"{sign}{larger}{_decimal(nanos, SECOND)}s"


def _decimal(nanos: int, unit: int) -> str:
    whole, rest = divmod(nanos, unit)
    return f"{whole}.{rest * SECOND // unit:09}".rstrip("0").rstrip(".")
