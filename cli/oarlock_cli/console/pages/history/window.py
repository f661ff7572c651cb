"""The period that the chart shows, and the periods that its buttons lead to."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Self

from oarlock.errors import InvalidInput
from oarlock.times import format_time
from oarlock_cli.output.local_time import LocalTime, Period

PRESETS = {
    "5m": timedelta(minutes=5),
    "15m": timedelta(minutes=15),
    "1h": timedelta(hours=1),
    "6h": timedelta(hours=6),
    "24h": timedelta(hours=24),
    "7d": timedelta(days=7),
}
SHORTEST, LONGEST = timedelta(seconds=5), timedelta(days=366)

_LONGEST_DEFAULT = "1h"
_AROUND = timedelta(minutes=1)
_EARLIEST = datetime(1971, 1, 1, tzinfo=UTC)
_SECOND = timedelta(seconds=1)

Query = dict[str, str | None]
"""The values of `from` and `to` in an address."""


@dataclass(frozen=True)
class Window:
    start: datetime
    end: datetime
    now: datetime
    follows: bool = False
    """It ends now, and so moves."""

    @classmethod
    def parse(cls, start: str, end: str, times: LocalTime) -> Self:
        """As `--since` and `--until` are read. With no end, it follows."""
        try:
            since, until = times.period(start, end)
        except InvalidInput as error:
            text = str(error).replace("--since", "`from`").replace("--until", "`to`")
            raise InvalidInput(text) from None
        last = until or times.now
        if last < _EARLIEST or last > times.now + LONGEST:
            raise InvalidInput(f"`to` ({times.full(last)}) is too far from now")
        first = since or last - PRESETS[_LONGEST_DEFAULT]
        if last - first > LONGEST:
            raise InvalidInput(f"the period is over {LONGEST.days} days: choose a later `from`")
        return cls(min(first, last - SHORTEST), last, times.now, follows=not until)

    @property
    def length(self) -> timedelta:
        return self.end - self.start

    @property
    def period(self) -> Period:
        return Period(self.start, None if self.follows else self.end)

    def percent(self, moment: datetime) -> float:
        """How far across it this is. What lies outside is put at its edge."""
        return round(min(max((moment - self.start) / self.length, 0), 1) * 100, 2)

    def zoomed_in(self) -> Query:
        return self._centred(max(self.length / 2, SHORTEST))

    def zoomed_out(self) -> Query:
        length = min(self.length * 2, LONGEST)
        return _following(length) if self.follows else self._centred(length)

    def earlier(self) -> Query:
        return _fixed(self.start - self.length / 2, self.length)

    def later(self) -> Query:
        """One that reaches the present follows it."""
        start = self.start + self.length / 2
        return self.following() if start + self.length >= self.now else _fixed(start, self.length)

    def following(self) -> Query:
        return _following(self.length)

    def fixed(self) -> Query:
        return _fixed(self.start + _SECOND, self.length)  # rounded up, to keep the latest records

    def around(self, moment: datetime) -> Query:
        """An Event can claim any time, even the year 9999, and no period may begin after now."""
        return _fixed(min(max(moment, _EARLIEST), self.now) - _AROUND, 2 * _AROUND)

    def _centred(self, length: timedelta) -> Query:
        start = self.start + (self.length - length) / 2
        return _fixed(min(start, self.now - length), length)


def default_preset(history_start: datetime | None, now: datetime) -> str:
    """An hour, or less if the history is so young that most of an hour would be empty."""
    age = now - history_start if history_start else timedelta.max
    wanted = min(age, PRESETS[_LONGEST_DEFAULT])
    return next(name for name, length in PRESETS.items() if length >= wanted)


def _fixed(start: datetime, length: timedelta) -> Query:
    return {"from": format_time(start), "to": format_time(start + length)}


def _following(length: timedelta) -> Query:
    names = (name for name, preset in PRESETS.items() if preset == length)
    return {"from": next(names, f"{round(length.total_seconds())}s"), "to": None}
