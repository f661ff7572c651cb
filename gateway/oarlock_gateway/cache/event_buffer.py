"""The recent events of one kind, from which feeds are served."""

import asyncio
import bisect
import time
from typing import NamedTuple

from oarlock.kube.watch import EventType
from oarlock.objects import version_number
from oarlock_gateway.cache.entry import Entry

_OVERHEAD_BYTES = 1000
"""About what an event costs beside its JSON."""


class BufferedEvent(NamedTuple):
    type: EventType
    entry: Entry
    version: str
    time_ns: int


class EventBuffer:
    """Bounded in bytes. Positions count events from the first ever, so they survive trimming.

    A reader that falls behind finds its position gone; it never holds the watch back.
    """

    def __init__(self, capacity: int, version: str) -> None:
        self.latest_version = version
        self.changed = asyncio.Event()
        """Set, and replaced, whenever readers should look again."""
        self._capacity = capacity
        self._events: list[BufferedEvent] = []
        self._bytes = 0
        self._start = 0
        self._base_version = version
        """The version just before the first event."""

    @property
    def end(self) -> int:
        return self._start + len(self._events)

    def append(self, type_: EventType, entry: Entry | None, version: str) -> None:
        """With no entry, only the version has moved."""
        self.latest_version = version
        if entry is None:
            return
        if self._bytes > self._capacity:
            self._drop(len(self._events) // 4 + 1)
        self._events.append(BufferedEvent(type_, entry, version, time.time_ns()))
        self._bytes += _size(entry)
        self.wake_readers()

    def restart(self, version: str) -> None:
        """A list has replaced the cache, so nothing leads from the old events to the new."""
        self._start = self.end + 1  # even a reader at the end loses its position
        self._events, self._bytes = [], 0
        self._base_version = self.latest_version = version
        self.wake_readers()

    def seek(self, version: str) -> int | None:
        """The position of the first event after this version, if none since is missing."""
        wanted, base = version_number(version), version_number(self._base_version)
        if wanted is not None and base is not None:
            if wanted < base:
                return None
            return self._start + bisect.bisect(self._events, wanted, key=lambda e: int(e.version))
        # Versions that have no order can only be matched exactly.
        if version == self.latest_version:
            return self.end
        versions = [self._base_version, *(event.version for event in self._events)]
        return self._start + versions.index(version) if version in versions else None

    def after(self, position: int, limit: int) -> list[BufferedEvent] | None:
        """The next events; None if the position is gone."""
        offset = position - self._start
        return self._events[offset : offset + limit] if offset >= 0 else None

    def wake_readers(self) -> None:
        self.changed.set()
        self.changed = asyncio.Event()

    def _drop(self, count: int) -> None:
        dropped, self._events = self._events[:count], self._events[count:]
        self._start += len(dropped)
        self._bytes -= sum(_size(event.entry) for event in dropped)
        self._base_version = dropped[-1].version


def _size(entry: Entry) -> int:
    return len(entry.json) + len(entry.packed_owners) + _OVERHEAD_BYTES
