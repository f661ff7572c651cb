"""What a service asks of a gateway, answered from the store in memory."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Collection
from datetime import timedelta

import msgspec

from oarlock.cluster.gateway_client import GatewayClient
from oarlock.fields import project
from oarlock.keys import Key, Kind, Object
from oarlock.offline.store import Change, Store
from oarlock.queries import Query
from oarlock.v1 import gateway_pb2 as pb


class MemoryGateway(GatewayClient):
    """Its cache is never behind."""

    def __init__(  # it has no addresses for the base to dial
        self,
        store: Store,
        managers: Callable[[], Collection[str]],
        enqueue: Callable[[Key, timedelta], None],
    ) -> None:
        """`managers` names those whose `managedFields` the cache keeps."""
        self._store = store
        self._managers = managers
        self._enqueue = enqueue

    def cached(self, obj: Object | None) -> str:
        """An object as the cache would have it."""
        if obj:
            metadata, managers = dict(obj["metadata"]), self._managers()
            managed = metadata.pop("managedFields", ())
            if managers:
                metadata["managedFields"] = [e for e in managed if e["manager"] in managers]
            obj = {**obj, "metadata": metadata}
        return msgspec.json.encode(obj).decode()

    async def read(self, query: Query, run_id: str) -> list[Object]:
        await asyncio.sleep(0)  # other tasks run during a read
        self._store.served(query.kind)
        named = self._store.objects.get(Key(query.namespace, query.kind, query.name))
        matches = filter(query.matches, [named] if named else self._store.of_kind(query.kind))
        found = [msgspec.json.decode(self.cached(obj)) for obj in matches]
        return [project(obj, query.fields) for obj in found] if query.fields else found

    async def enqueue(self, request: pb.EnqueueRequest) -> None:
        self._enqueue(Key.parse(request.key), request.after.ToTimedelta())

    def enqueue_soon(self, controller: str, key: Key, *, reason: str, after: timedelta) -> None:
        self._enqueue(key, after)

    async def watch(
        self, kind: Kind, cursor: str = "", *, metadata_only: bool = False, attributed: bool = False
    ) -> AsyncGenerator[pb.WatchResponse, None]:
        """Begins with a list, whatever the cursor."""
        store = self._store
        responses: asyncio.Queue[pb.WatchResponse] = asyncio.Queue()

        def send(*changes: pb.Change) -> None:
            version = changes[-1].cursor = changes[-1].resource_version = str(store.version)
            responses.put_nowait(pb.WatchResponse(changes=changes, latest_resource_version=version))

        def follow(change: Change) -> None:
            if change.key.kind == kind:
                exists = pb.CHANGE_TYPE_MODIFIED if change.old else pb.CHANGE_TYPE_ADDED
                type_ = exists if change.new else pb.CHANGE_TYPE_DELETED
                send(pb.Change(type=type_, object=self.cached(change.new or change.old)))

        texts = map(self.cached, store.of_kind(kind))
        listed = [pb.Change(type=pb.CHANGE_TYPE_LISTED, object=text) for text in texts]
        begin, end = pb.CHANGE_TYPE_LIST_BEGIN, pb.CHANGE_TYPE_LIST_END
        send(pb.Change(type=begin), *listed, pb.Change(type=end))
        store.listeners.append(follow)
        try:
            while True:
                yield await responses.get()
        finally:
            store.listeners.remove(follow)

    async def close(self) -> None:
        pass
