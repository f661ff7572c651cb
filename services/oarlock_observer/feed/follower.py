"""Following one of the gateway's feeds, from the cursor that was last committed."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, aclosing
from datetime import datetime
from typing import Any

from opentelemetry.trace import SpanKind, StatusCode

from oarlock.cluster.gateway_client import GatewayClient
from oarlock.errors import OarlockError, describe
from oarlock.host.liveness import Health
from oarlock.host.tracing import parent_from, tracer
from oarlock.objects import is_newer
from oarlock.times import Clock
from oarlock.util.backoff import Backoff
from oarlock.v1 import gateway_pb2 as pb
from oarlock_observer import metrics
from oarlock_observer.decide.subjects import SubjectKey
from oarlock_observer.feed.read_ahead import ReadAheadBuffer
from oarlock_observer.model.changes import FeedEntry, decode, is_at_or_before
from oarlock_observer.model.records import Subject
from oarlock_observer.recording.batch import Batch
from oarlock_observer.recording.recorder import Recorder
from oarlock_observer.recording.writer import HistoryWriter
from oarlock_observer.store import positions
from oarlock_observer.store.database import StorageError

_FULL_DISK_RETRY_SECONDS = 1.0

Lookup = Callable[[Iterable[FeedEntry]], Awaitable[Mapping[SubjectKey, Subject]]]


class FeedFollower:
    def __init__(
        self,
        recorder: type[Recorder[Any]],
        writer: HistoryWriter,
        gateways: GatewayClient,
        covers: Callable[[str], bool],
        clock: Clock,
        lookup: Lookup | None = None,
    ) -> None:
        """covers: whether a namespace is watched.
        lookup: finds what a batch's Events are about.
        """
        self.recorder = recorder
        self.kind = recorder.kind
        self.position = positions.FeedPosition()
        self.problem = "it has not answered yet"
        """Why the feed is not being followed."""
        self.last_contact: datetime | None = None
        self.latest_version = ""
        self.caught_up = asyncio.Event()
        self._writer = writer
        self._gateways = gateways
        self._covers = covers
        self._clock = clock
        self._lookup = lookup
        self._loop = asyncio.get_running_loop()
        self._backoff = Backoff(0.1, 2)
        self._health = Health(f"the feed of {self.kind}s")
        self._behind_since = self._loop.time()
        self._advanced = asyncio.Event()
        """Set, and then replaced, when responses have been stored."""
        metrics.lag.labels(str(self.kind)).set_function(self.lag_seconds)

    @property
    def state(self) -> str:
        if self.problem:
            return "waiting"
        if not self.position.cursor:
            return "listing"
        return "synced" if self.caught_up.is_set() else "catching up"

    @property
    def holds_up_readiness(self) -> bool:
        return not self.position.listed

    def lag_seconds(self) -> float:
        return 0 if self.caught_up.is_set() else self._loop.time() - self._behind_since

    async def wait_for_version(self, version: str) -> None:
        """Returns once everything up to this resourceVersion is stored."""
        while not (self.position.cursor and is_at_or_before(version, self.position.version)):
            await self._advanced.wait()

    async def load_position(self) -> None:
        read = self._writer.database.read
        self.position = await read(lambda db: positions.load_position(db, str(self.kind)))

    async def run(self) -> None:
        while True:
            try:
                await self._follow()
            except Exception as error:
                self._note_failure(error)
            await asyncio.sleep(self._backoff.next())

    async def _follow(self) -> None:
        buffer = ReadAheadBuffer()
        listed: set[str] = set()
        reading = asyncio.create_task(self._read(buffer))
        reading.add_done_callback(lambda _: buffer.close())
        try:
            while responses := await buffer.take():
                await self._store(responses, listed)
            await reading
        finally:
            reading.cancel()
            await asyncio.gather(reading, return_exceptions=True)

    def _open_feed(self) -> AsyncGenerator[pb.WatchResponse, None]:
        return self._gateways.watch(self.kind, self.position.cursor)

    async def _read(self, buffer: ReadAheadBuffer) -> None:
        async with aclosing(self._open_feed()) as feed:
            async for response in feed:
                self.last_contact = self._clock()
                self.latest_version = response.latest_resource_version
                await buffer.put(response)

    async def _store(self, responses: Sequence[pb.WatchResponse], listed: set[str]) -> None:
        changes = [change for response in responses for change in response.changes]
        last, scope = responses[-1], set(responses[-1].namespaces)
        position = self.position
        versions = [change.resource_version for change in changes if change.resource_version]
        reached = versions[-1] if versions else position.version
        caught_up = bool(reached) and not is_newer(last.latest_resource_version, reached)
        nothing_new = all(
            change.type == pb.CHANGE_TYPE_BOOKMARK and change.cursor == position.cursor
            for change in changes
        )

        def is_watched(namespace: str) -> bool:
            return self._covers(namespace) and (not scope or not namespace or namespace in scope)

        if not nothing_new:
            batch = Batch(
                entries=[decode(change) for change in changes],
                now=self._clock(),
                listed=listed,
                covers=is_watched,
                caught_up=caught_up,
            )
            await self._commit_with_spans(responses, batch)
        if last.stale:
            self._note_failure(OarlockError(last.stale))
        else:
            self.problem = ""
            self._health.worked()
            self._set_caught_up(caught_up and bool(self.position.cursor))
        self._backoff.reset()
        self._advanced.set()
        self._advanced = asyncio.Event()

    async def _commit_with_spans(self, responses: Sequence[pb.WatchResponse], batch: Batch) -> None:
        """One commit may end several of the gateway's traces."""
        with ExitStack() as stack:
            spans = [
                tracer.start_span(
                    "store batch",
                    parent_from([("traceparent", response.traceparent)]),
                    SpanKind.CONSUMER,
                    {"oarlock.kind": self.kind.name, "oarlock.changes": len(response.changes)},
                )
                for response in responses
                if any(change.type != pb.CHANGE_TYPE_BOOKMARK for change in response.changes)
            ]
            for span in spans:
                stack.callback(span.end)
            try:
                records = await self._commit(batch)
            except Exception as error:
                for span in spans:
                    span.set_status(StatusCode.ERROR, describe(error))
                raise
            for span in spans:
                span.set_attribute("oarlock.records", records)

    async def _commit(self, batch: Batch) -> int:
        """Returns how many records it added."""
        if self._lookup:
            batch.subjects = await self._lookup(
                entry
                for entry in batch.entries
                if entry.change.type != pb.CHANGE_TYPE_DELETED and batch.covers(entry.namespace)
            )
        try:
            result = await self._writer.store(self.recorder, batch)
        except StorageError as error:
            self._note_failure(error)
            # Until there is room, asking the gateway for the same changes again only loads it.
            await asyncio.sleep(_FULL_DISK_RETRY_SECONDS)
            while self._writer.pruner.lack_of_space():
                await asyncio.sleep(_FULL_DISK_RETRY_SECONDS)
            raise
        self.position = result.position
        return len(result.records)

    def _note_failure(self, error: Exception) -> None:
        self._report_failure(error)
        self.problem = describe(error)
        self._set_caught_up(False)

    def _report_failure(self, error: Exception) -> None:
        self._health.failed(error)

    def _set_caught_up(self, caught_up: bool) -> None:
        if caught_up:
            self.caught_up.set()
        elif self.caught_up.is_set():
            self.caught_up.clear()
            self._behind_since = self._loop.time()
