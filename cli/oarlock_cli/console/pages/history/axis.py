"""The ticks of the time axis, at round times on the reader's clock."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import count, takewhile
from typing import NamedTuple

from oarlock_cli.console.pages.history.window import Window
from oarlock_cli.output.local_time import LocalTime

_STEPS = (
    *(timedelta(seconds=n) for n in (1, 2, 5, 10, 15, 30)),
    *(timedelta(minutes=n) for n in (1, 2, 5, 10, 15, 30)),
    *(timedelta(hours=n) for n in (1, 2, 3, 6, 12)),
    *(timedelta(days=n) for n in (1, 2, 7, 14, 28, 56)),
)
_MOST_TICKS = 7
_MINUTE, _HOUR = timedelta(minutes=1), timedelta(hours=1)
_A_MONDAY = datetime(2001, 1, 1, tzinfo=UTC)
_EDGE_PERCENT = 4
"""Closer to an end than this, a label would be cut off."""


class Tick(NamedTuple):
    percent: float
    label: str
    """Empty where there is no room for it."""


def ticks(window: Window, times: LocalTime) -> list[Tick]:
    step = next((each for each in _STEPS if window.length / each <= _MOST_TICKS), _STEPS[-1])
    found = []
    for moment in takewhile(lambda each: each <= window.end, _round_times(window, step, times)):
        if moment >= window.start:
            percent = window.percent(moment)
            fits = _EDGE_PERCENT <= percent <= 100 - _EDGE_PERCENT
            found.append(Tick(percent, _label(times.local(moment), step) if fits else ""))
    return found


def _round_times(window: Window, step: timedelta, times: LocalTime) -> Iterator[datetime]:
    """Long steps keep to the clock when it is changed, and short ones stay evenly spaced."""
    wall = times.local(window.start).replace(tzinfo=UTC)
    past_round = (wall - _A_MONDAY) % step
    for number in count():
        ahead = number * step - past_round
        if step <= _HOUR:
            yield window.start + ahead
        else:
            yield (wall + ahead).replace(tzinfo=times.zone).astimezone(UTC)


def _label(local: datetime, step: timedelta) -> str:
    if step < _MINUTE:
        return f"{local:%H:%M:%S}"
    return f"{local:%H:%M}" if local.hour or local.minute else f"{local:%b} {local.day}"
