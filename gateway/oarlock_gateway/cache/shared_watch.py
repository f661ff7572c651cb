"""The one watch on a kind, and everything that follows from its events."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import msgspec

from oarlock.host.tasks import Tasks, wait_for
from oarlock.keys import Key, Kind
from oarlock.kube import Kube, Resource, decoding
from oarlock.kube.reflector import Reflector, State
from oarlock.kube.watch import EventType
from oarlock.objects import version_number
from oarlock.util.time_slices import TimeSlice
from oarlock_gateway.cache.change import Change
from oarlock_gateway.cache.dependencies import Dependencies
from oarlock_gateway.cache.entry import Entry, parse_entry
from oarlock_gateway.cache.event_buffer import EventBuffer
from oarlock_gateway.cache.store import Store
from oarlock_gateway.causes import Cause, Source
from oarlock_gateway.settings import GatewaySettings


class Waker(Protocol):
    def wake(self, key: Key, cause: Cause) -> None: ...

    def wake_for(self, key: Key, change: Change) -> None: ...


class Dependent(NamedTuple):
    """One controller's key, whose last reconcile read something."""

    owner: Waker
    key: Key


@dataclass(frozen=True)
class WatchOptions:
    """What the users of a kind need of its watch."""

    whole_objects: bool = False
    """More than metadata."""
    managers: frozenset[str] = frozenset()
    """Whose `managedFields` to keep."""
    api_version: str = ""
    """Empty means the one that the server prefers."""
    owners: bool = False
    """Keep every manager's `managedFields` beside the object, for feeds."""

    def __or__(self, other: "WatchOptions") -> "WatchOptions":
        return WatchOptions(
            self.whole_objects or other.whole_objects,
            self.managers | other.managers,
            self.api_version or other.api_version,
            self.owners or other.owners,
        )


class SharedWatch:
    def __init__(
        self, kind: Kind, options: WatchOptions, kube: Kube, settings: GatewaySettings, tasks: Tasks
    ) -> None:
        self.kind = kind
        self.store = Store(kind)
        self.dependencies: Dependencies[Dependent] = Dependencies()
        self.listeners: list[Callable[[Change], None]] = []
        self.users: set[object] = set()
        """Whoever needs it to run, beside those with listeners or dependencies."""
        self.lists = 0
        """How many complete lists it has had."""
        self._loop = asyncio.get_running_loop()
        self._last_used = self._loop.time()
        self._options = options
        self._kube = kube
        self._settings = settings
        self._tasks = tasks
        self._event_buffer: EventBuffer | None = None
        self._load_attempted = asyncio.Event()
        self._list_taken_in = asyncio.Event()
        self._list_taken_in.set()
        self._announced_state: State | None = None
        self._write_waiters: dict[tuple[str, str], list[asyncio.Event]] = {}
        """By namespace and name."""
        self._start()

    def require(self, options: WatchOptions) -> None:
        """Widen the watch if need be, which takes a new list. It never narrows while in use."""
        self._last_used = self._loop.time()
        if options == self._options:
            return
        wider = self._options | options
        if wider != self._options:
            self._options = wider
            self.stop()
            self._start()

    def stop(self) -> None:
        self._task.cancel()

    @property
    def synced(self) -> bool:
        return self.reflector.synced

    @property
    def managers(self) -> frozenset[str]:
        """Whose `managedFields` its objects have."""
        return self._options.managers

    @property
    def stale(self) -> str:
        """Why the store may be behind the cluster."""
        if self.reflector.state is State.NOT_SERVED or not self.reflector.problem:
            return ""
        return f"the gateway's watch on {self.kind} is interrupted: {self.reflector.problem}"

    @property
    def in_use(self) -> bool:
        return bool(self.users or self.listeners or len(self.dependencies))

    @property
    def is_forbidden_extra(self) -> bool:
        """Only a feed of changes wants it. That subscriber is told, and can do without it."""
        return self._options.owners and self.reflector.state is State.FORBIDDEN and not self.in_use

    @property
    def seconds_since_use(self) -> float:
        return self._loop.time() - self._last_used

    @property
    def event_buffer(self) -> EventBuffer:
        """Kept from the first time that anyone follows the kind."""
        if not self._event_buffer:
            self._event_buffer = EventBuffer(
                self._settings.feed_buffer_bytes, self.reflector.version
            )
        return self._event_buffer

    async def wait_until_loaded(self, seconds: float) -> None:
        """Give a new watch a moment to load, or to find out why it cannot."""
        if not self._load_attempted.is_set():
            await wait_for(self._load_attempted, seconds)

    async def wait_for_list_in_progress(self) -> None:
        """Meanwhile the store is part old and part new. If it stays so, it is not `synced`."""
        while not self._list_taken_in.is_set():
            await self._list_taken_in.wait()

    async def wait_for_write(self, key: Key, uid: str, version: str) -> None:
        """Return once a write is in the cache. One with no version is a finished deletion."""
        while not self._has_write(key, uid, version):
            changed = asyncio.Event()
            waiters = self._write_waiters.setdefault((key.namespace, key.name), [])
            waiters.append(changed)
            try:
                await changed.wait()
            finally:
                waiters.remove(changed)
                if not waiters:
                    del self._write_waiters[key.namespace, key.name]

    def _has_write(self, key: Key, uid: str, version: str) -> bool:
        entry = self.store.get(key.namespace, key.name)
        if not version:
            return not entry or entry.uid != uid
        wanted, reached = version_number(version), version_number(self.reflector.version)
        if wanted is not None and reached is not None:
            return reached >= wanted
        return bool(entry and entry.version == version)

    def _start(self) -> None:
        namespaces = self._settings.namespaces
        self.reflector: Reflector[Entry] = Reflector(
            self._kube,
            Kind(self.kind.name, self.kind.group, self._options.api_version),
            self,
            # Several namespaces share a cluster-wide watch, which keeps its events in one order.
            namespace=namespaces[0] if len(namespaces) == 1 else "",
            metadata_only=not self._options.whole_objects,
            watch_seconds=int(self._settings.watch_timeout.total_seconds()),
            set_aside=_mark_unreadable,
            unchanged=self._unchanged,
        )
        self._load_attempted.clear()
        self._task = self._tasks.keep_running(self.reflector.run, f"watch on {self.kind}")

    # The reflector's sink

    def parse(self, raw: msgspec.Raw, resource: Resource) -> Entry | None:
        entry = parse_entry(raw, resource, self._options.managers, self._options.owners)
        return entry if self._settings.covers(entry.namespace) else None

    def _unchanged(self, raw: msgspec.Raw, resource: Resource) -> Entry | None:
        """A new list is held beside the store, so the two share all that is the same."""
        if not self.lists:
            return None
        try:
            entry = parse_entry(raw, resource, self._options.managers, self._options.owners)
        except decoding.FAILURES:
            return None
        stored = self.store.get(entry.namespace, entry.name)
        return stored if stored == entry else None

    async def replace(self, items: list[Entry], version: str) -> None:
        # The changes that a later list finds are events, which need a version. The empty list of
        # a kind that is not served has none.
        event_version = (version or "0") if self.lists else ""
        self._list_taken_in.clear()
        time_slice = TimeSlice()
        try:
            for change in self.store.replace(items, event_version):
                if change:
                    self._publish(change)
                if time_slice.is_over():
                    await time_slice.give_way()
        finally:
            self._list_taken_in.set()
        if version:
            self.lists += 1
        if self._event_buffer:
            self._event_buffer.restart(version)
        for waiters in self._write_waiters.values():
            for waiter in waiters:
                waiter.set()

    def update(self, type_: EventType, item: Entry | None, version: str) -> None:
        if self._event_buffer:
            self._event_buffer.append(type_, item, version)
        if item is None:
            return
        if type_ != "DELETED":
            self._publish(self.store.put(item, version))
        elif change := self.store.remove(item.namespace, item.name, version):
            self._publish(change)
        for waiter in self._write_waiters.get((item.namespace, item.name), ()):
            waiter.set()

    def state_changed(self) -> None:
        self._load_attempted.set()
        if self._event_buffer:
            self._event_buffer.wake_readers()
        # Dependents care only whether their reads can be answered, not about a passing outage.
        state = State.WATCHING if self.synced else self.reflector.state
        if state is self._announced_state:
            return
        self._announced_state = state
        if state in (State.WATCHING, State.NOT_SERVED):
            news = "can be read" if self.synced else "is not served"
            cause = Cause(Source.REQUEST, f"{self.kind} {news}")
            for dependent in self.dependencies.everyone():
                dependent.owner.wake(dependent.key, cause)

    def _publish(self, change: Change) -> None:
        for listener in self.listeners:
            listener(change)
        for dependent in self.dependencies.affected_by(change):
            dependent.owner.wake_for(dependent.key, change)


def _mark_unreadable(entry: Entry, cause: str) -> None:
    entry.unreadable = cause
