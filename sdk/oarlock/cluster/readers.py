"""The readers of a running service: the API server, a gateway's cache, and a plan's view of it."""

from typing import Protocol

from oarlock.errors import NotServed, Retry, Terminal, describe
from oarlock.fields import project
from oarlock.keys import SECRET, Key, Kind, Object
from oarlock.kube import Kube, Unreadable, decode_item
from oarlock.queries import Query
from oarlock.util.planned_run import ForecastEnds, end_if_planned, planned


class GatewayCache(Protocol):
    """A way to the cache of the gateway that began a run."""

    async def read(self, query: Query, run_id: str) -> list[Object]: ...


class LiveReader:
    """Asks the API server, so it needs no gateway."""

    cached = False

    def __init__(self, kube: Kube) -> None:
        self._kube = kube

    async def read(self, query: Query, *, live: bool = False) -> list[Object]:
        if query.name:
            one = await self._kube.get(Key(query.namespace, query.kind, query.name))
            return [_selected(one, query)] if one and query.matches(one) else []
        resource = await self._kube.discovery.resolve(query.kind)
        params = {"labelSelector": str(query.selector)}
        found: list[Object] = []
        # A page at a time, so that only the fields in use are ever held for all objects.
        pages = self._kube.pages(
            resource, query.namespace, params, metadata_only=_needs_only_metadata(query)
        )
        async for page in pages:
            listed = (decode_item(item, resource) for item in page.items or ())
            found += [_selected(one.whole(), query) for one in listed if query.matches(one.object)]
        return sorted(found, key=Key.of)

    async def serves(self, kind: Kind) -> bool:
        return await self._kube.discovery.serves(kind)


class CachedReader:
    """Asks the gateway that began a run, which makes each query a dependency of the run's key."""

    cached = True

    def __init__(self, cache: GatewayCache, live: LiveReader, key: Key, run_id: str) -> None:
        self._cache = cache
        self._live = live
        self._key = key
        self._run_id = run_id

    async def read(self, query: Query, *, live: bool = False) -> list[Object]:
        if live or query.kind == SECRET:
            return await self._live.read(query)
        return await self._cache.read(query, self._run_id)

    async def serves(self, kind: Kind) -> bool:
        # Any read will do. It also wakes the key when the kind comes or goes.
        try:
            await self.read(Query(kind, self._key.namespace, self._key.name, fields=(("kind",),)))
        except NotServed:
            return False
        return True


class PlannedReader(CachedReader):
    """Sends live reads to the gateway too, since only that knows the objects of the plan."""

    async def read(self, query: Query, *, live: bool = False) -> list[Object]:
        if query.kind == SECRET:
            end_if_planned("read a Secret")
        try:
            with planned(False):  # the connection to the gateway has background work of its own
                return await self._cache.read(query, self._run_id)
        except (Terminal, Retry, Unreadable) as error:
            # A real run would meet neither a plan's refusal nor, when it reads live, the cache.
            if live or isinstance(error, Terminal):
                raise ForecastEnds(f"a plan cannot read {query.kind}: {describe(error)}") from None
            raise


def _needs_only_metadata(query: Query) -> bool:
    used = [*query.fields, query.where[0]] if query.where else query.fields
    return bool(query.fields) and all(path[0] == "metadata" for path in used)


def _selected(obj: Object, query: Query) -> Object:
    return project(obj, query.fields) if query.fields else obj
