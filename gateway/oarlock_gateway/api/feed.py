"""One subscriber's ordered feed of a kind, which answers Watch.

The changes after its cursor come from the first of these that has them: the event buffer, a watch
of its own on the API server, or else a list of the store, marked as a gap.
"""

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
from oarlock.objects import is_newer, version_number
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
_EVENTS_AT_ONCE = 500

_CHANGE_TYPES = {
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
        self._loop = asyncio.get_running_loop()
        self._namespace = request.namespace
        self._attributed = request.attributed
        self._covered_namespaces = [request.namespace] if request.namespace else namespaces
        self._version = request.cursor.removeprefix(_CURSOR_PREFIX)
        """All up to here has been sent."""
        self._told_of_lag = False
        """The last response named a later version than its own last change."""
        self._told_stale = ""

    async def responses(self) -> AsyncIterator[pb.WatchResponse]:
        """Never ends. Raises CacheReadError, or the error of a catch-up that may be retried."""
        gap = ""
        while True:
            await self._watch.wait_until_loaded(LOAD_SECONDS)
            self._require_readable()
            if not gap and await self._is_ahead_of_cluster():
                gap = "the cursor is ahead of the cluster, as after a restore from a backup"
            await self._watch.wait_for_list_in_progress()
            self._require_readable()
            position = self._watch.event_buffer.seek(self._version)
            if gap or not self._version:
                position = self._watch.event_buffer.end
                for response in self._list(gap):
                    yield response
            elif position is not None:
                yield self._bookmark()
            source = self._catch_up() if position is None else self._follow_buffer(position)
            try:
                async for response in source:
                    yield response
                gap = ""
            except _Gap as error:
                gap = str(error)

    def _require_readable(self) -> None:
        """A kind that is not served reads as an empty list."""
        if self._watch.reflector.state is not State.NOT_SERVED:
            require_synced(self._watch)

    async def _is_ahead_of_cluster(self) -> bool:
        """A cursor from another gateway may be ahead of this one, but never of the API server."""
        reflector = self._watch.reflector
        if not (reflector.resource and is_newer(self._version, reflector.version)):
            return False
        return is_newer(self._version, await reflector.cluster_version())

    # From the store

    def _list(self, gap: str) -> Iterator[pb.WatchResponse]:
        entries = [entry for entry in self._watch.store if self._namespace in ("", entry.namespace)]
        self._version = self._watch.reflector.version

        def changes() -> Iterator[pb.Change]:
            yield pb.Change(type=pb.CHANGE_TYPE_LIST_BEGIN, gap=gap)
            for entry in entries:
                change = pb.Change(type=pb.CHANGE_TYPE_LISTED, object=entry.json.decode())
                if self._attributed:
                    change.managed_fields = entry.managed_fields()
                yield change
            yield _change(pb.CHANGE_TYPE_LIST_END, self._version)

        return self._traced_responses(changes(), None)

    # From the event buffer

    async def _follow_buffer(self, position: int) -> AsyncIterator[pb.WatchResponse]:
        """Ends when the buffer no longer holds our position."""
        buffer = self._watch.event_buffer
        last_sent = self._loop.time()
        while (events := buffer.after(position, _EVENTS_AT_ONCE)) is not None:
            position += len(events)
            if events:
                for response in self._responses_for(events):
                    last_sent = self._loop.time()
                    yield response
            elif self._owes_bookmark() or await self._stays_quiet(last_sent + _BOOKMARK_SECONDS):
                if self._watch.reflector.state is State.FORBIDDEN:
                    require_synced(self._watch)
                if not is_newer(self._version, buffer.latest_version):
                    self._version = buffer.latest_version
                last_sent = self._loop.time()
                yield self._bookmark()
                self._told_of_lag = False

    def _owes_bookmark(self) -> bool:
        """Whether the subscriber wrongly believes that it lags, or is wrong about an outage."""
        return self._told_of_lag or self._told_stale != self._watch.stale

    async def _stays_quiet(self, until: float) -> bool:
        """Waits until then, or until the buffer changes."""
        seconds = until - self._loop.time()
        return seconds <= 0 or not await wait_for(self._watch.event_buffer.changed, seconds)

    # From the API server

    async def _catch_up(self) -> AsyncIterator[pb.WatchResponse]:
        """Follow a short watch of our own, until the buffer reaches back far enough."""
        reflector = self._watch.reflector
        resource = reflector.resource
        if not resource:
            raise _Gap(reflector.problem or f"{self._watch.kind} is not served")
        started, cache_version = self._loop.time(), reflector.version
        silent = True
        own_watch = watch_once(
            reflector.kube,
            resource,
            reflector.namespace,
            {},
            after=self._version,
            seconds=_CATCH_UP_SECONDS,
            metadata_only=reflector.metadata_only,
        )
        try:
            async with aclosing(own_watch):
                async for batch in own_watch:
                    for response in self._responses_for(self._parse(batch, resource)):
                        yield response
                    if batch:
                        self._version, silent = batch[-1].version, False
                    if self._watch.event_buffer.seek(self._version) is not None:
                        break
        except ApiError as error:
            if isinstance(error, Expired | NotFound) or error.code in (400, 500):
                raise _Gap(describe(error)) from None
            raise
        if silent and self._loop.time() - started < _CATCH_UP_SECONDS - 1:
            await asyncio.sleep(_RETRY_SECONDS)  # the server may close every watch at once
        elif silent and self._watch.kind == EVENT and not self._store_is_ahead():
            # Events get no bookmarks, so a quiet feed of them would never reach the buffer.
            self._version = cache_version
        yield self._bookmark()

    def _store_is_ahead(self) -> bool:
        return any(is_newer(entry.version, self._version) for entry in self._watch.store)

    def _parse(self, batch: Iterable[WatchEvent], resource: Resource) -> list[BufferedEvent]:
        return [
            BufferedEvent(type_, entry, version, time.time_ns())
            for type_, version, raw in batch
            if type_ != "BOOKMARK" and (entry := self._watch.reflector.parse(raw, resource))
        ]

    # Making responses

    def _responses_for(self, events: Sequence[BufferedEvent]) -> Iterator[pb.WatchResponse]:
        """Moves the feed past these events."""
        # A subscriber that came from a gateway ahead of this one has had some of them.
        unsent = [event for event in events if not _is_at_most(event.version, self._version)]
        if not unsent:
            return iter(())
        self._version = unsent[-1].version
        wanted = (event for event in unsent if self._namespace in ("", event.entry.namespace))
        return self._traced_responses(map(self._change_of, wanted), unsent[0].time_ns)

    def _change_of(self, event: BufferedEvent) -> pb.Change:
        change = _change(_CHANGE_TYPES[event.type], event.version, event.entry.json)
        if self._attributed:
            change.managed_fields = event.entry.managed_fields()
            change.time.FromNanoseconds(event.time_ns)
        return change

    def _traced_responses(
        self, changes: Iterable[pb.Change], since_ns: int | None
    ) -> Iterator[pb.WatchResponse]:
        for batch in batches(changes):
            attributes = {"oarlock.kind": str(self._watch.kind), "oarlock.changes": str(len(batch))}
            with tracer.start_as_current_span(
                "feed", Context(), SpanKind.PRODUCER, attributes, start_time=since_ns
            ):
                response = self._response(batch, trace_headers().get("traceparent", ""))
            yield response

    def _bookmark(self) -> pb.WatchResponse:
        return self._response([_change(pb.CHANGE_TYPE_BOOKMARK, self._version)])

    def _response(self, changes: list[pb.Change], traceparent: str = "") -> pb.WatchResponse:
        latest = self._watch.reflector.version
        self._told_of_lag = is_newer(latest, changes[-1].resource_version)
        self._told_stale = self._watch.stale
        return pb.WatchResponse(
            changes=changes,
            traceparent=traceparent,
            namespaces=self._covered_namespaces,
            latest_resource_version=latest,
            stale=self._told_stale,
        )


def _change(type_: pb.ChangeType.ValueType, version: str, json: bytes = b"") -> pb.Change:
    cursor = _CURSOR_PREFIX + version if version else ""
    return pb.Change(type=type_, object=json.decode(), cursor=cursor, resource_version=version)


def _is_at_most(version: str, other: str) -> bool:
    """False for versions that have no order, as `is_newer` is."""
    first, second = version_number(version), version_number(other)
    return first is not None and second is not None and first <= second
