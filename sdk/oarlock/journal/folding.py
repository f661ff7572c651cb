"""Keeps an object whose status or annotations are written all the time from filling the history."""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from oarlock.journal.entries import Entry

WINDOW = timedelta(minutes=1)
KEPT_APART = 3
"""The routine writes to one object in a window that each get an entry. The rest share one."""
_MOST_WINDOWS = 2048


@dataclass(slots=True)
class _Window:
    start: datetime
    count: int = 0
    held: Entry | None = None


class RoutineWrites:
    def __init__(self) -> None:
        self._windows: OrderedDict[tuple[str, ...], _Window] = OrderedDict()
        """Oldest first."""

    def hold(self, entry: Entry) -> bool:
        """Whether it has taken the entry, to release it when its window ends."""
        key = (entry.controller, entry.subresource, *entry.object.values())
        window = self._windows.setdefault(key, _Window(entry.time))
        window.count += 1
        if window.count <= KEPT_APART:
            return False
        if window.held:
            entry.absorb(window.held)
        window.held = entry
        return True

    def release(self, now: datetime | None) -> Iterator[Entry]:
        """What the windows that have ended hold. With no time, they all end."""
        windows = self._windows
        while windows:
            oldest = next(iter(windows.values()))
            if now and now < oldest.start + WINDOW and len(windows) < _MOST_WINDOWS:
                return
            windows.popitem(last=False)
            if oldest.held:
                yield oldest.held

    def held_since(self) -> datetime | None:
        return next((window.start for window in self._windows.values() if window.held), None)
