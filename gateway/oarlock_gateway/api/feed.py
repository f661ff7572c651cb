"""One subscriber's ordered feed of a kind: from the journal, else the API server, else a list."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import aclosing

from opentelemetry.context import Context
from opentelemetry.trace import SpanKind

from oarlock.errors import InvalidInput, describe
from oarlock.host.tasks import wait_for
from oarlock.host.tracing import trace_headers, tracer
from oarlock.keys import EVENT
from oarlock.kube import ApiError, Expired, NotFound, Resource
from oarlock.kube.reflector import State
from oarlock.kube.watch import WatchEvent
from oarlock.kube.watch import watch as watch_once
from oarlock.objects import version_number
from oarlock.v1 import gateway_pb2 as pb
from oarlock_gateway.api.batching import batches
from oarlock_gateway.cache.cache import LOAD_SECONDS, require_synced
from oarlock_gateway.cache.event_buffer import BufferedEvent
from oarlock_gateway.cache.shared_watch import SharedWatch

_CURSOR_PREFIX = "v1:"
_BOOKMARK_SECONDS = 10.0
_CATCH_UP_SECONDS = 4
"""The API server sends a bookmark two seconds before a watch ends, which ends a quiet catch-up."""
_RETRY_SECONDS = 0.1
_BATCH = 500

_TYPES = {
    "ADDED": pb.CHANGE_TYPE_ADDED,
    "MODIFIED": pb.CHANGE_TYPE_MODIFIED,
    "DELETED": pb.CHANGE_TYPE_DELETED,
}


class _Gap(Exception):
    """The changes after the subscriber's version cannot be had."""


class Feed:
    def __init__(
        self, watch: SharedWatch, request: pb.WatchRequest, namespaces: Sequence[str]
    ) -> None:
        if request.cursor and not request.cursor.startswith(_CURSOR_PREFIX):
            raise InvalidInput("malformed cursor: pass one that Watch returned, or none")
        self._watch = watch
        self._namespace = request.namespace
        self._scope = [request.namespace] if request.namespace else namespaces
        self._version = request.cursor.removeprefix(_CURSOR_PREFIX)
        """All up to here has been sent."""
        self._announced = ""
        """The latest version that the subscriber was told of."""
        self._told_stale = ""

    async def responses(self) -> AsyncIterator[pb.WatchResponse]:
        gap = ""
        while True:
            await self._readable()
            gap = gap or await self._from_the_future()
            position = self._watch.event_buffer.seek(self._version)
            if gap or not self._version:
                position = self._watch.event_buffer.end
                for response in self._list(gap):
                    yield response
            elif position is not None:
                yield self._bookmark()
            try:
                async for response in (
                    self._catch_up() if position is None else self._tail(position)
                ):
                    yield response
                gap = ""
            except _Gap as error:
                gap = str(error)

    async def _readable(self) -> None:
        await self._watch.wait_until_loaded(LOAD_SECONDS)
        if self._watch.reflector.state is not State.NOT_SERVED:
            require_synced(self._watch)

    async def _from_the_future(self) -> str:
        """A cursor may be ahead of this gateway. Ahead of the cluster, it is another cluster's."""
        reflector = self._watch.reflector
        if not (reflector.resource and _is_after(self._version, reflector.version)):
            return ""
        if _is_after(self._version, await reflector.cluster_version()):
            return "the cursor is ahead of the cluster, as after a restore from a backup"
        return ""

    def _list(self, gap: str) -> Iterator[pb.WatchResponse]:
        entries = [e for e in self._watch.store if self._namespace in ("", e.namespace)]
        self._version = self._watch.reflector.version

        def changes() -> Iterator[pb.Change]:
            yield pb.Change(type=pb.CHANGE_TYPE_LIST_BEGIN, gap=gap)
            for entry in entries:
                yield pb.Change(type=pb.CHANGE_TYPE_LISTED, object=entry.json.decode())
            yield _change(pb.CHANGE_TYPE_LIST_END, self._version)

        return self._batches(changes(), None)

    async def _tail(self, position: int) -> AsyncIterator[pb.WatchResponse]:
        """Follow the journal until it no longer holds our place."""
        journal = self._watch.event_buffer
        quiet_since = asyncio.get_running_loop().time()
        while (records := journal.after(position, _BATCH)) is not None:
            position += len(records)
            # A subscriber that was told of a later version believes itself behind until it has it.
            owed = _is_after(self._announced, self._version)
            owed |= self._told_stale != self._watch.stale
            if not records and (
                owed or asyncio.get_running_loop().time() - quiet_since >= _BOOKMARK_SECONDS
            ):
                if self._watch.reflector.state is State.FORBIDDEN:
                    require_synced(self._watch)
                if not _is_after(self._version, journal.latest_version):
                    self._version = journal.latest_version
                quiet_since = asyncio.get_running_loop().time()
                yield self._bookmark()
                self._announced = ""
            elif not records:
                await wait_for(
                    journal.changed,
                    quiet_since + _BOOKMARK_SECONDS - asyncio.get_running_loop().time(),
                )
            for response in self._send(records):
                quiet_since = asyncio.get_running_loop().time()
                yield response

    async def _catch_up(self) -> AsyncIterator[pb.WatchResponse]:
        """Follow a watch of our own, until the journal reaches back far enough."""
        reflector = self._watch.reflector
        resource = reflector.resource
        if not resource:
            raise _Gap(reflector.problem or f"{self._watch.kind} is not served")
        started, reached, silent = asyncio.get_running_loop().time(), reflector.version, True
        events = watch_once(
            reflector.kube,
            resource,
            reflector.namespace,
            {},
            after=self._version,
            seconds=_CATCH_UP_SECONDS,
            metadata_only=reflector.metadata_only,
        )
        try:
            async with aclosing(events):
                async for batch in events:
                    for response in self._send(self._records(batch, resource)):
                        yield response
                    if batch:
                        self._version, silent = batch[-1].version, False
                    if self._watch.event_buffer.seek(self._version) is not None:
                        break
        except ApiError as error:
            if isinstance(error, Expired | NotFound) or error.code in (400, 500):
                raise _Gap(describe(error)) from None
            raise
        if silent and asyncio.get_running_loop().time() - started < _CATCH_UP_SECONDS - 1:
            await asyncio.sleep(_RETRY_SECONDS)  # the server may close every watch at once
        elif silent and self._watch.kind == EVENT and not self._store_is_ahead():
            # Events get no bookmarks, so a quiet feed of them would never reach the journal.
            self._version = reached
        yield self._bookmark()

    def _store_is_ahead(self) -> bool:
        return any(_is_after(entry.version, self._version) for entry in self._watch.store)

    def _records(self, batch: Iterable[WatchEvent], resource: Resource) -> list[BufferedEvent]:
        return [
            BufferedEvent(type_, entry, version, time.time_ns())
            for type_, version, raw in batch
            if type_ != "BOOKMARK" and (entry := self._watch.reflector.parse(raw, resource))
        ]

    def _send(self, records: Sequence[BufferedEvent]) -> Iterator[pb.WatchResponse]:
        # A subscriber that came from a gateway ahead of this one has had some of these.
        fresh = [record for record in records if _is_after(record.version, self._version, True)]
        if not fresh:
            return iter(())
        self._version = fresh[-1].version
        changes = (
            _change(_TYPES[record.type], record.version, record.entry.json)
            for record in fresh
            if self._namespace in ("", record.entry.namespace)
        )
        return self._batches(changes, fresh[0].time_ns)

    def _batches(
        self, changes: Iterable[pb.Change], since_ns: int | None
    ) -> Iterator[pb.WatchResponse]:
        return (self._traced(batch, since_ns) for batch in batches(changes))

    def _traced(self, changes: list[pb.Change], since_ns: int | None) -> pb.WatchResponse:
        attributes = {"oarlock.kind": str(self._watch.kind), "oarlock.changes": str(len(changes))}
        with tracer.start_as_current_span(
            "feed", Context(), SpanKind.PRODUCER, attributes, start_time=since_ns
        ):
            return self._response(changes, trace_headers().get("traceparent", ""))

    def _bookmark(self) -> pb.WatchResponse:
        return self._response([_change(pb.CHANGE_TYPE_BOOKMARK, self._version)])

    def _response(self, changes: list[pb.Change], traceparent: str = "") -> pb.WatchResponse:
        self._announced, self._told_stale = self._watch.reflector.version, self._watch.stale
        return pb.WatchResponse(
            changes=changes,
            traceparent=traceparent,
            namespaces=self._scope,
            latest_resource_version=self._announced,
            stale=self._told_stale,
        )


def _change(type_: pb.ChangeType.ValueType, version: str, json: bytes = b"") -> pb.Change:
    cursor = version and _CURSOR_PREFIX + version
    return pb.Change(type=type_, object=json.decode(), cursor=cursor, resource_version=version)


def _is_after(version: str, other: str, if_unordered: bool = False) -> bool:
    first, second = version_number(version), version_number(other)
    return if_unordered if first is None or second is None else first > second
