"""Following one of the gateway's feeds, from the cursor that was last committed."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, aclosing
from datetime import datetime
from typing import Any

from opentelemetry.trace import SpanKind, StatusCode

from oarlock import times
from oarlock.cluster.gateway_client import GatewayClient
from oarlock.errors import OarlockError, describe
from oarlock.host.liveness import Health
from oarlock.host.tracing import parent_from, tracer
from oarlock.objects import is_newer
from oarlock.util.backoff import Backoff
from oarlock.v1 import gateway_pb2 as pb
from oarlock_observer import metrics
from oarlock_observer.feed.subject_lookup import Name
from oarlock_observer.model.changes import Entry, decode
from oarlock_observer.model.records import Subject
from oarlock_observer.recording.recorder import Batch, Recorder, is_behind
from oarlock_observer.recording.writer import Journal
from oarlock_observer.store.database import StorageError
from oarlock_observer.store.summaries import Position, load_position

_READ_AHEAD_BYTES = 1 << 20
"""What arrives during one commit goes into the next, up to this. The gateway keeps the rest."""

_DISK_SECONDS = 1.0

Lookup = Callable[[Iterable[Entry]], Awaitable[Mapping[Name, Subject]]]


class _Inbox:
    """Responses that are read and not yet stored."""

    def __init__(self) -> None:
        self._responses: list[pb.WatchResponse] = []
        self._bytes = 0
        self._closed = False
        self._filled, self._emptied = asyncio.Event(), asyncio.Event()

    async def put(self, response: pb.WatchResponse) -> None:
        self._responses.append(response)
        self._bytes += response.ByteSize()
        self._filled.set()
        if self._bytes >= _READ_AHEAD_BYTES:
            self._emptied.clear()
            await self._emptied.wait()

    def close(self, _: object = None) -> None:
        self._filled.set()
        self._closed = True

    async def take(self) -> list[pb.WatchResponse]:
        """Empty once it is closed and drained."""
        if not self._closed:
            await self._filled.wait()
        responses, self._responses, self._bytes = self._responses, [], 0
        self._filled.clear()
        self._emptied.set()
        return responses


class Follower:
    def __init__(
        self,
        recorder: type[Recorder[Any]],
        journal: Journal,
        gateways: GatewayClient,
        covers: Callable[[str], bool],
        lookup: Lookup | None = None,
    ) -> None:
        self.recorder = recorder
        self.kind = recorder.kind
        self.position = Position()
        self.problem = "it has not answered yet"
        """Why the feed is not being followed."""
        self.last_contact: datetime | None = None
        self.latest_version = ""
        self.caught_up = asyncio.Event()
        self._journal = journal
        self._gateways = gateways
        self._covers = covers
        self._lookup = lookup
        self._backoff = Backoff(0.1, 2)
        self._health = Health(f"the feed of {self.kind}s")
        self._behind_since = time.monotonic()
        self._advanced = asyncio.Event()
        metrics.lag.labels(self.kind.name).set_function(self.lag_seconds)

    @property
    def state(self) -> str:
        if self.problem:
            return "waiting"
        if not self.position.cursor:
            return "listing"
        return "synced" if self.caught_up.is_set() else "catching up"

    def lag_seconds(self) -> float:
        return 0 if self.caught_up.is_set() else time.monotonic() - self._behind_since

    async def reach(self, version: str) -> None:
        """Returns once everything up to this resourceVersion is stored."""
        while not (self.position.cursor and is_behind(version, self.position.version)):
            await self._advanced.wait()

    async def load(self) -> None:
        read = self._journal.database.read
        self.position = await read(lambda db: load_position(db, self.kind.name))

    async def run(self) -> None:
        while True:
            try:
                await self._follow()
            except Exception as error:
                self._stall(error)
            await asyncio.sleep(self._backoff.next())

    async def _follow(self) -> None:
        inbox = _Inbox()
        listed: set[str] = set()
        reading = asyncio.create_task(self._read(inbox))
        reading.add_done_callback(inbox.close)
        try:
            while responses := await inbox.take():
                await self._store(responses, listed)
            await reading
        finally:
            reading.cancel()
            await asyncio.gather(reading, return_exceptions=True)

    async def _read(self, inbox: _Inbox) -> None:
        async with aclosing(self._gateways.watch(self.kind, self.position.cursor)) as feed:
            async for response in feed:
                self.last_contact = times.now()
                self.latest_version = response.latest_resource_version
                await inbox.put(response)

    async def _store(self, responses: Sequence[pb.WatchResponse], listed: set[str]) -> None:
        changes = [change for response in responses for change in response.changes]
        last, scope = responses[-1], set(responses[-1].namespaces)
        position = self.position
        versions = [change.resource_version for change in changes if change.resource_version]
        reached = (versions or [position.version])[-1]
        caught_up = bool(reached) and not is_newer(last.latest_resource_version, reached)
        if any(c.type != pb.CHANGE_TYPE_BOOKMARK or c.cursor != position.cursor for c in changes):
            batch = Batch(
                [decode(change) for change in changes],
                times.now(),
                listed,
                lambda namespace: self._covers(namespace) and (not scope or namespace in scope),
                caught_up,
            )
            await self._traced(responses, batch)
        if last.stale:
            self._stall(OarlockError(last.stale))
        else:
            self.problem = ""
            self._health.worked()
            self._set_caught_up(caught_up and bool(self.position.cursor))
        self._backoff.reset()
        self._advanced.set()
        self._advanced = asyncio.Event()

    async def _traced(self, responses: Sequence[pb.WatchResponse], batch: Batch) -> None:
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
        if self._lookup:
            batch.subjects = await self._lookup(
                entry
                for entry in batch.entries
                if entry.change.type != pb.CHANGE_TYPE_DELETED and batch.covers(entry.namespace)
            )
        try:
            stored = await self._journal.store(self.recorder, batch)
        except StorageError as error:
            self._stall(error)
            # Until there is room, asking the gateway for the same changes again only loads it.
            await asyncio.sleep(_DISK_SECONDS)
            while self._journal.lack_of_space():
                await asyncio.sleep(_DISK_SECONDS)
            raise
        self.position = stored.position
        return len(stored.records)

    def _stall(self, error: Exception) -> None:
        self._health.failed(error)
        self.problem = describe(error)
        self._set_caught_up(False)

    def _set_caught_up(self, caught_up: bool) -> None:
        if caught_up:
            self.caught_up.set()
        elif self.caught_up.is_set():
            self.caught_up.clear()
            self._behind_since = time.monotonic()
