"""The cluster as it was when a plan began. It starts no watch, and widens none."""

import asyncio
import dataclasses
import re
from collections.abc import Collection
from contextlib import aclosing

import msgspec

from oarlock import limits
from oarlock.errors import NotServed, OarlockError, describe
from oarlock.keys import SECRET, Key, Kind
from oarlock.kube import Forbidden, Resource, decode_item
from oarlock.offline import kinds
from oarlock.offline.kinds import Served
from oarlock.queries import Query
from oarlock.util.time_slices import TimeSlice
from oarlock.v1.gateway_pb2 import ANSWER_STATE_NOT_SERVED, ANSWER_STATE_REFUSED
from oarlock_gateway.cache.cache import CacheReadError
from oarlock_gateway.cache.change import Change
from oarlock_gateway.cache.entry import Entry, parse_entry
from oarlock_gateway.cache.shared_watch import SharedWatch
from oarlock_gateway.cache.store import Store
from oarlock_gateway.gateway import Gateway
from oarlock_gateway.plan.objects.layer import Layer

_BUILT_IN = kinds.built_in()
_MOST_INDEXES = 16
"""The cache keeps an index for good, and inputs choose selectors. The rest is for real runs."""


class _HeldWatch:
    """Nothing is copied: it keeps the old version of each object that changes from now on."""

    def __init__(self, watch: SharedWatch) -> None:
        self.watch = watch
        self.whole = not watch.reflector.metadata_only
        self.managers = watch.managers
        self.stale = watch.stale
        self.earlier = Layer(watch.kind)

    def keep_old(self, change: Change) -> None:
        if not self.earlier.covers(change.key.namespace, change.key.name):
            self.earlier.put(change.key, change.old.entry if change.old else None)

    def find(self, query: Query) -> list[Entry]:
        return self.earlier.over(self.watch.store.find(query, _MOST_INDEXES), query)


class Snapshot:
    """What the cache lacks is listed from the API server, once. Call `close` at the end."""

    def __init__(self, gateway: Gateway, managers: Collection[str]) -> None:
        self.managers = managers
        """Whose `managedFields` to keep."""
        self.gaps: set[str] = set()
        """Why the plan may have missed something, in words."""
        self._gateway = gateway
        self._closed = False
        self._held = {watch.kind: _HeldWatch(watch) for watch in gateway.cache if watch.synced}
        self._served: dict[Kind, Served | None] = {}
        self._lists: dict[tuple[Kind, str, str], Store | str] = {}
        """By kind, namespace and name: what the API server gave, or why it gave nothing."""
        self._listed_bytes = 0
        self._listing = asyncio.Lock()
        for held in self._held.values():
            held.watch.listeners.append(held.keep_old)

    def close(self) -> None:
        self._closed = True
        for held in self._held.values():
            held.watch.listeners.remove(held.keep_old)

    @property
    def cached_kinds(self) -> Collection[Kind]:
        return self._held.keys()

    def lacks_manager(self, kind: Kind, manager: str) -> bool:
        """Whether `find` gives whole objects without this manager's `managedFields`."""
        held = self._held.get(kind)
        return bool(held and held.whole and manager not in held.managers)

    async def served(self, kind: Kind) -> Served | None:
        """At the version that its watch speaks. None if the API server has no such kind."""
        if kind not in self._served:
            watch = self._gateway.cache.existing(kind)
            exact = watch.reflector.kind if watch else Kind(kind.name, kind.group)
            try:
                self._served[kind] = _served_as(await self._gateway.kube.discovery.resolve(exact))
            except NotServed:
                self._served[kind] = None
        return self._served[kind]

    async def find(self, query: Query, *, whole: bool) -> list[Entry]:
        """`whole` asks for more than metadata. Raises CacheReadError."""
        held = self._held.get(query.kind)
        if held and (held.whole or not whole) and self._gateway.settings.covers(query.namespace):
            if held.stale:
                self.gaps.add(held.stale)
            return held.find(query)
        return await self.find_live(query)

    def find_cached(self, query: Query) -> list[Entry]:
        held = self._held.get(query.kind)
        return held.find(query) if held else []

    async def find_live(self, query: Query) -> list[Entry]:
        if query.kind == SECRET:
            raise CacheReadError(ANSWER_STATE_REFUSED, "a plan never reads Secrets")
        if not self._gateway.settings.covers(query.namespace):
            message = f"{query.namespace} is outside the gateway's setting `namespaces`"
            raise CacheReadError(ANSWER_STATE_REFUSED, message)
        if not (served := await self.served(query.kind)):
            message = f"the API server does not serve {query.kind}"
            raise CacheReadError(ANSWER_STATE_NOT_SERVED, message)
        scope = (query.kind, query.namespace, "")
        async with self._listing:
            if not isinstance(self._lists.get(scope), Store):
                scope = (query.kind, query.namespace, query.name)
            if scope not in self._lists:
                try:
                    self._lists[scope] = await self._list(served.resource, *scope[1:])
                except OarlockError as error:
                    problem = f"the gateway cannot list {query.kind}: {describe(error)}"
                    self._lists[scope] = problem
                    # A right that the gateway lacks is a lasting end of the forecast.
                    if not isinstance(error, Forbidden):
                        self.gaps.add(problem)
        if isinstance(found := self._lists[scope], str):
            raise CacheReadError(ANSWER_STATE_REFUSED, found)
        return found.find(query)

    def release(self, key: Key) -> None:
        """The overlay has the object now, so a copy that was listed by name counts no more."""
        if isinstance(listed := self._lists.pop((key.kind, key.namespace, key.name), None), Store):
            self._listed_bytes -= sum(len(entry.json) for entry in listed)

    async def _list(self, resource: Resource, namespace: str, name: str) -> Store:
        """A list even for one object, since the gateway has no right to `get`."""
        self._check_may_list()
        settings, store, time_slice = self._gateway.settings, Store(resource.kind), TimeSlice()
        if len(settings.namespaces) == 1:
            namespace = namespace or settings.namespaces[0]
        escaped = re.sub(r"[\\,=]", r"\\\g<0>", name)
        params = {"fieldSelector": name and f"metadata.name={escaped}"}
        async with aclosing(self._gateway.kube.pages(resource, namespace, params)) as pages:
            async for page in pages:
                for raw in page.items or ():
                    obj, unreadable = decode_item(raw, resource)
                    entry = parse_entry(msgspec.json.encode(obj), resource, self.managers)
                    entry.unreadable = unreadable
                    self._listed_bytes += len(entry.json)
                    self._check_may_list()
                    if settings.covers(entry.namespace):
                        store.put(entry, "")
                    if time_slice.is_over():
                        await time_slice.give_way()
        return store

    def _check_may_list(self) -> None:
        if self._closed:  # a service's Read can outlast the plan
            raise OarlockError("the plan has ended")
        if self._listed_bytes > limits.PLAN_LISTED_BYTES:
            raise OarlockError(f"a plan may list at most {limits.PLAN_LISTED_BYTES >> 20} MiB")


def _served_as(resource: Resource) -> Served:
    known = _BUILT_IN.get(resource.kind)
    return dataclasses.replace(known, resource=resource) if known else Served(resource)
