"""The reader and the writer of a running service, with a note taken of all that passes."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta

import msgspec

from oarlock.context import Reader, Write, Writer
from oarlock.errors import NotServed
from oarlock.keys import SECRET, Key, Kind, Object
from oarlock.offline.store import Change, Store
from oarlock.queries import Query
from oarlock.testing.harness.results import Changes, Event, Read, Run, Written, differences

_GUARDS = ("uid", "resourceVersion")
BOOKKEEPING = (*_GUARDS, "generation", "managedFields")
"""The metadata that tells how an object came to be, and not what it is."""


@dataclass
class Journal:
    """All that the controller has done, over its restarts, and in the background too."""

    runs: list[Run] = field(default_factory=list)
    writes: list[Written] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    added: set[Key] = field(default_factory=set)
    """The objects that the test has given or the controller has made."""
    crash_after: int = 0
    """The number of the write after which the controller dies. 0 means none."""
    crashed: bool = False
    """Nothing more leaves the present instance."""


class ObservedReader:
    def __init__(self, reader: Reader, run: Run, depend: Callable[[Query], None]) -> None:
        self.cached = reader.cached
        self._reader = reader
        self._run = run
        self._depend = depend

    async def read(self, query: Query, *, live: bool = False) -> list[Object]:
        live, found = live or query.kind == SECRET, []
        try:
            found = await self._reader.read(query, live=live)
            return found
        finally:
            self._run.reads.append(Read(query, live, tuple(map(Key.of, found))))
            if not live:
                self._depend(query)

    async def serves(self, kind: Kind) -> bool:
        if not self.cached:
            return await self._reader.serves(kind)
        key = self._run.key
        try:
            await self.read(Query(kind, key.namespace, key.name, fields=(("kind",),)))
        except NotServed:
            return False
        return True


class ObservedWriter:
    def __init__(self, writer: Writer, store: Store, journal: Journal, run: Run) -> None:
        self.has_queue = writer.has_queue
        self.echoes: list[Change] = []
        self._writer = writer
        self._store = store
        self._journal = journal
        self._run = run
        self._one_at_a_time = asyncio.Lock()

    async def write(self, write: Write) -> Object:
        journal = self._journal
        async with self._one_at_a_time:  # so that a crash can fall between any two
            self._stop_if_crashed()
            changes: list[Change] = []
            self._store.listeners.append(changes.append)
            try:
                stored = await self._writer.write(write)
            finally:
                self._store.listeners.remove(changes.append)
            key = Key.of(stored) if write.verb == "create" else write.key
            own = [change for change in changes if change.key == key][-1:]
            self.echoes += own
            journal.added.update(change.key for change in own if not change.old)
            note = written(write.verb, key, write.body, write.reason, write.subresource, *own)
            self._run.writes.append(note)
            journal.writes.append(note)
            journal.crashed |= len(journal.writes) == journal.crash_after
            self._stop_if_crashed()
            return stored

    def event(self, obj: Object, type_: str, reason: str, message: str) -> None:
        event = Event(Key.of(obj), type_, reason, message)
        self._run.events.append(event)
        self._journal.events.append(event)

    def enqueue(self, key: Key, *, reason: str, after: timedelta) -> None:
        self._run.enqueued.append(key)
        self._writer.enqueue(key, reason=reason, after=after)

    def _stop_if_crashed(self) -> None:
        if self._journal.crashed:
            raise asyncio.CancelledError  # which passes the controller's `except Exception`


def written(
    verb: str, key: Key, body: Object, reason: str, subresource: str, change: Change | None = None
) -> Written:
    changes: Changes = {}
    if change and change.old and verb != "delete":
        # An object that goes with its last finalizer has no new version.
        new = change.new or without(change.old, "finalizers")
        changes = differences(without(change.old, *BOOKKEEPING), without(new, *BOOKKEEPING))
    return Written(verb, key, without(body, *_GUARDS), reason, subresource, changes)


def without(obj: Object, *metadata_fields: str) -> Object:
    """A deep copy."""
    copy: Object = msgspec.json.decode(msgspec.json.encode(obj))
    for name in metadata_fields:
        copy.get("metadata", {}).pop(name, None)
    return {name: value for name, value in copy.items() if (name, value) != ("metadata", {})}
