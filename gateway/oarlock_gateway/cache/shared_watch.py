"""The one watch on a kind, and everything that follows from its events."""

import asyncio
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import msgspec

from oarlock.host.tasks import Tasks, wait_for
from oarlock.keys import Key, Kind
from oarlock.kube import Kube, Resource
from oarlock.kube.reflector import Reflector, State
from oarlock.kube.watch import EventType
from oarlock.objects import version_number
from oarlock_gateway.cache.dependencies import Dependencies
from oarlock_gateway.cache.entries import Change, Entry, compact
from oarlock_gateway.cache.event_buffer import Journal
from oarlock_gateway.cache.store import Store
from oarlock_gateway.causes import Cause, Source
from oarlock_gateway.settings import GatewaySettings


class Waker(Protocol):
    def wake(self, key: Key, cause: Cause) -> None: ...


class Reader(NamedTuple):
    owner: Waker
    key: Key


@dataclass(frozen=True)
class Needs:
    """What the users of a kind need of its watch."""

    whole: bool = False
    """More than metadata."""
    managers: frozenset[str] = frozenset()
    version: str = ""

    def __or__(self, other: "Needs") -> "Needs":
        return Needs(
            self.whole or other.whole, self.managers | other.managers, self.version or other.version
        )


class SharedWatch:
    def __init__(
        self, kind: Kind, needs: Needs, kube: Kube, settings: GatewaySettings, tasks: Tasks
    ) -> None:
        self.kind = kind
        self.store = Store(kind)
        self.dependencies: Dependencies[Reader] = Dependencies()
        self.listeners: list[Callable[[Change], None]] = []
        self.users: set[object] = set()
        """Whoever needs it to run, beside those with listeners or dependencies."""
        self.last_used = time.monotonic()
        self.lists = 0
        self._needs = needs
        self._kube = kube
        self._settings = settings
        self._tasks = tasks
        self._journal: Journal | None = None
        self._settled = asyncio.Event()
        self._answer: State | None = None
        self._awaited: dict[tuple[str, str], list[Callable[[], None]]] = {}
        self._start()

    def require(self, needs: Needs) -> None:
        """Widen the watch if need be, which takes a new list. It never narrows while in use."""
        self.last_used = time.monotonic()
        if needs != self._needs and (wider := self._needs | needs) != self._needs:
            self._needs = wider
            self.stop()
            self._start()

    def stop(self) -> None:
        self._task.cancel()

    @property
    def synced(self) -> bool:
        return self.reflector.synced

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
    def journal(self) -> Journal:
        """Kept from the first time that anyone follows the kind."""
        if not self._journal:
            self._journal = Journal(self._settings.feed_buffer_bytes, self.reflector.version)
        return self._journal

    async def settle(self, seconds: float) -> None:
        """Give a new watch a moment to load, or to find out why it cannot."""
        if not self._settled.is_set():
            await wait_for(self._settled, seconds)

    async def catch_up(self, key: Key, uid: str, version: str) -> None:
        """Return once a write is in the cache. One with no version is a finished deletion."""
        while not self._has_seen(key, uid, version):
            changed = asyncio.Event()
            waiters = self._awaited.setdefault((key.namespace, key.name), [])
            waiters.append(changed.set)
            try:
                await changed.wait()
            finally:
                waiters.remove(changed.set)
                if not waiters:
                    del self._awaited[key.namespace, key.name]

    def _has_seen(self, key: Key, uid: str, version: str) -> bool:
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
            Kind(self.kind.name, self.kind.group, self._needs.version),
            self,
            # Several namespaces share a cluster-wide watch, which keeps its events in one order.
            namespace=namespaces[0] if len(namespaces) == 1 else "",
            metadata_only=not self._needs.whole,
            watch_seconds=int(self._settings.watch_timeout.total_seconds()),
            set_aside=_set_aside,
        )
        self._settled.clear()
        self._task = self._tasks.keep_running(self.reflector.run, f"watch on {self.kind}")

    # The reflector's sink

    def parse(self, raw: msgspec.Raw, resource: Resource) -> Entry | None:
        entry = compact(raw, resource, self._needs.managers)
        return entry if self._settings.covers(entry.namespace) else None

    def replace(self, items: list[Entry], version: str) -> None:
        first = not self.lists
        self.lists += bool(version)
        for change in self.store.replace(items, "" if first else version or "0"):
            self._publish(change)
        if self._journal:
            self._journal.restart(version)
        _call(waiter for waiters in self._awaited.values() for waiter in waiters)

    def update(self, type_: EventType, item: Entry | None, version: str) -> None:
        if self._journal:
            self._journal.append(type_, item, version)
        if item is None:
            return
        if type_ != "DELETED":
            self._publish(self.store.put(item, version))
        elif change := self.store.remove(item.namespace, item.name, version):
            self._publish(change)
        _call(self._awaited.get((item.namespace, item.name), ()))

    def state_changed(self) -> None:
        self._settled.set()
        if self._journal:
            self._journal.wake_readers()
        answer = State.WATCHING if self.synced else self.reflector.state
        if answer is self._answer:
            return
        self._answer = answer
        if answer in (State.WATCHING, State.NOT_SERVED):
            now = "can be read" if self.synced else "is not served"
            cause = Cause(Source.REQUEST, f"{self.kind} {now}")
            for reader in self.dependencies.all_readers():
                reader.owner.wake(reader.key, cause)

    def _publish(self, change: Change) -> None:
        for listener in self.listeners:
            listener(change)
        for reader in self.dependencies.affected_by(change):
            reader.owner.wake(reader.key, change.cause)


def _set_aside(entry: Entry, cause: str) -> None:
    entry.unreadable = cause


def _call(callbacks: Iterable[Callable[[], None]]) -> None:
    for callback in callbacks:
        callback()
