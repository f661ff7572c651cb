"""The recent events of one kind, from which feeds are served."""

import asyncio
import bisect
import time
from typing import NamedTuple

from oarlock.kube.watch import EventType
from oarlock.objects import version_number
from oarlock_gateway.cache.entries import Entry

_OVERHEAD_BYTES = 1000
"""About what an event costs beside its JSON."""


class Record(NamedTuple):
    type: EventType
    entry: Entry
    version: str
    time_ns: int


class Journal:
    """A bounded buffer. Positions count records from the first ever, so they survive trimming.

    A reader that falls behind finds its position gone; it never holds the watch back.
    """

    def __init__(self, capacity: int, version: str) -> None:
        self.latest = version
        self.grown = asyncio.Event()
        self._capacity = capacity
        self._records: list[Record] = []
        self._bytes = 0
        self._start = 0
        self._base = version
        """The version just before the first record."""

    @property
    def end(self) -> int:
        return self._start + len(self._records)

    def append(self, type_: EventType, entry: Entry | None, version: str) -> None:
        self.latest = version
        if entry is None:
            return
        if self._bytes > self._capacity:
            self._drop(len(self._records) // 4 + 1)
        self._records.append(Record(type_, entry, version, time.time_ns()))
        self._bytes += len(entry.json) + _OVERHEAD_BYTES
        self.wake_readers()

    def restart(self, version: str) -> None:
        """A list has replaced the cache, so nothing leads from the old records to the new."""
        self._start = self.end + 1
        self._records, self._bytes = [], 0
        self._base = self.latest = version
        self.wake_readers()

    def seek(self, version: str) -> int | None:
        """The position of the first record after this version, if none since is missing."""
        wanted, base = version_number(version), version_number(self._base)
        if wanted is not None and base is not None:
            if wanted < base:
                return None
            return self._start + bisect.bisect(self._records, wanted, key=lambda r: int(r.version))
        if version == self.latest:
            return self.end
        versions = [self._base, *(record.version for record in self._records)]
        return self._start + versions.index(version) if version in versions else None

    def after(self, position: int, most: int) -> list[Record] | None:
        """The next records; None if the position is gone."""
        offset = position - self._start
        return self._records[offset : offset + most] if offset >= 0 else None

    def wake_readers(self) -> None:
        self.grown.set()
        self.grown = asyncio.Event()

    def _drop(self, count: int) -> None:
        dropped, self._records = self._records[:count], self._records[count:]
        self._start += len(dropped)
        self._bytes -= sum(len(record.entry.json) + _OVERHEAD_BYTES for record in dropped)
        self._base = dropped[-1].version
