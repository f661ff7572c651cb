"""The objects that a plan has changed, over its snapshot."""

import asyncio
from collections.abc import Callable, Sequence
from typing import TypeVar

import msgspec

from oarlock import limits, times
from oarlock.errors import NotServed
from oarlock.keys import Key, Kind, Object
from oarlock.offline import schema
from oarlock.offline.kinds import Served
from oarlock.offline.store import Change as Stored
from oarlock.offline.store import Store
from oarlock.queries import Query
from oarlock.v1.gateway_pb2 import ANSWER_STATE_UNREADABLE
from oarlock_gateway.cache.cache import CacheReadError
from oarlock_gateway.cache.change import Change
from oarlock_gateway.cache.entry import Entry, parse_entry
from oarlock_gateway.plan.objects.layer import Layer
from oarlock_gateway.plan.objects.snapshot import Snapshot

T = TypeVar("T")

_FIRST_VERSION = 1 << 62
"""Above any real resourceVersion, so that what a plan writes is always the newer."""
_LARGE_BYTES = 128 << 10
"""Work on more could hold the event loop for longer than a time slice."""


class LimitMet(Exception):
    """The plan ends here, and says why."""


class Overlay:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.new_kinds: dict[Kind, Served] = {}
        """Those that only a CRD among the inputs defines."""
        self._layers: dict[Kind, Layer] = {}
        self._sizes: dict[Key, int] = {}
        self._bytes = 0
        self._server = Store(times.now)
        """Has the API server's rules. It holds objects only during `edit`."""
        self._server.version = _FIRST_VERSION

    def __contains__(self, key: Key) -> bool:
        return key in self._sizes

    @property
    def known_kinds(self) -> set[Kind]:
        """Those of which `find_known` can find anything."""
        return {*self.snapshot.cached_kinds, *self._layers}

    @property
    def deleted_uids(self) -> set[str]:
        return self._server.deleted_uids

    async def served(self, kind: Kind) -> Served:
        if served := self.new_kinds.get(kind) or await self.snapshot.served(kind):
            return served
        raise NotServed(f"the API server does not serve {kind}")

    async def find(self, query: Query, *, whole: bool) -> list[Entry]:
        """`whole` asks for more than metadata. Raises CacheReadError."""
        layer = self._layers.get(query.kind)
        if query.kind in self.new_kinds or (layer and layer.covers(query.namespace, query.name)):
            beneath = []
        else:
            beneath = await self.snapshot.find(query, whole=whole)
        return layer.over(beneath, query) if layer else beneath

    def find_known(self, query: Query) -> list[Entry]:
        """Only what is cached or planned, and perhaps only its metadata."""
        cached, layer = self.snapshot.find_cached(query), self._layers.get(query.kind)
        return layer.over(cached, query) if layer else cached

    def known(self, key: Key) -> Entry | None:
        found = self.find_known(Query(key.kind, key.namespace, key.name))
        return next((entry for entry in found if entry.namespace == key.namespace), None)

    async def get(self, key: Key, *, whole: bool = True) -> Entry | None:
        found = await self.find(Query(key.kind, key.namespace, key.name), whole=whole)
        return next((entry for entry in found if entry.namespace == key.namespace), None)

    async def add(self, key: Key, obj: Object) -> Change:
        """Lay an object down unchecked, as new."""
        self._server.version += 1
        obj["metadata"]["resourceVersion"] = str(self._server.version)
        return self._put(Stored(key, None, obj), await self.served(key.kind))

    async def edit(
        self,
        keys: Sequence[Key],
        work: Callable[[Store], object],
        *,
        size: int = 0,
        applier: str = "",
    ) -> list[Change]:
        """Let `work` write to an API server in memory that holds these objects.

        size: of what it writes, in bytes.
        applier: the manager of an apply, which depends on `managedFields` that the cache may drop.
        """
        server, stored = self._server, list[Stored]()
        server.objects, server.listeners = {}, [stored.append]
        for key in keys:
            served = server.kinds[key.kind] = await self.served(key.kind)
            if found := await self._to_edit(key, served, applier):
                server.objects[key], stored_size = found
                size += stored_size
        # The garbage collector looks at every object again after each change.
        await in_thread_if_large(size * len(keys), lambda: work(server))
        return [
            self._put(each, server.kinds[each.key.kind])
            for each in stored
            if content(each.old) != content(each.new)
        ]

    async def _to_edit(self, key: Key, served: Served, applier: str) -> tuple[Object, int] | None:
        """The object, in the form that a write leaves so that only the write makes a difference."""
        if not (key.name and (entry := await self.get(key))):
            return None
        if entry.unreadable:
            message = f"{key} cannot be decoded: {entry.unreadable}"
            raise CacheReadError(ANSWER_STATE_UNREADABLE, message)
        obj = schema.as_stored(entry.decode(), served)
        metadata = obj["metadata"]
        if served.has_generation:
            metadata.setdefault("generation", 1)
        lacks_owners = applier and self.snapshot.lacks_manager(key.kind, applier)
        if lacks_owners and not any(m["manager"] == applier for m in _owners(obj)):
            for live in await self.snapshot.find_live(Query(key.kind, key.namespace, key.name)):
                own = [m for m in _owners(live.decode()) if m["manager"] == applier]
                metadata["managedFields"] = [*_owners(obj), *own]
        return obj, len(entry.json)

    def _put(self, stored: Stored, served: Served) -> Change:
        key = stored.key
        old, new = (
            parse_entry(msgspec.json.encode(obj), served.resource, self.snapshot.managers)
            if obj
            else None
            for obj in (stored.old, stored.new)
        )
        size = max(len(entry.json) for entry in (old, new) if entry)
        self._bytes += size - self._sizes.get(key, 0)
        self._sizes[key] = size
        if len(self._sizes) > limits.PLAN_OBJECTS:
            raise LimitMet(f"a plan may change at most {limits.PLAN_OBJECTS:,} objects")
        if self._bytes > limits.PLAN_BYTES:
            raise LimitMet(f"a plan may change at most {limits.PLAN_BYTES >> 20} MiB of objects")
        if key.kind not in self._layers:
            self._layers[key.kind] = Layer(key.kind)
        self._layers[key.kind].put(key, new)
        self.snapshot.release(key)
        return Change(key.kind, old, new, str(self._server.version))


async def in_thread_if_large(size: int, work: Callable[[], T]) -> T:
    """`size` is that of the JSON on which it works."""
    return await asyncio.to_thread(work) if size > _LARGE_BYTES else work()


def content(obj: Object | None) -> Object | None:
    """Without what the API server changes at every write."""
    if obj is None:
        return None
    dropped = ("resourceVersion", "managedFields")
    return {**obj, "metadata": {k: v for k, v in obj["metadata"].items() if k not in dropped}}


def _owners(obj: Object) -> list[Object]:
    return list(obj["metadata"].get("managedFields") or ())
