"""The RPCs of ObserverService."""

import asyncio
import re
import sqlite3
from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial
from typing import TypeVar

import grpc
from google.protobuf.message import DecodeError

from oarlock.errors import InvalidInput
from oarlock.host.logs import log
from oarlock.keys import POD
from oarlock.rpc.handlers import Call, RpcError
from oarlock.times import Clock
from oarlock.v1 import observer_pb2 as pb
from oarlock.v1.gateway_pb2 import CHANGE_TYPE_DELETED, CHANGE_TYPE_MODIFIED, Change
from oarlock_observer.api import access, paging, payloads
from oarlock_observer.api.lanes import Lanes
from oarlock_observer.api.messages import included
from oarlock_observer.api.paging import LARGEST_PAGE, Order
from oarlock_observer.api.stories import Stories
from oarlock_observer.model.changes import decode
from oarlock_observer.model.records import ON_REQUEST
from oarlock_observer.model.timestamps import time_from_column
from oarlock_observer.recording.batch import Batch, BatchResult
from oarlock_observer.recording.event_recorder import EventRecorder
from oarlock_observer.recording.pod_recorder import PodRecorder
from oarlock_observer.recording.writer import HistoryWriter
from oarlock_observer.store import extras, history, outbox
from oarlock_observer.store.database import READERS
from oarlock_observer.store.history import MAX_INTEGER, Filter, Page
from oarlock_observer.store.timeline import timeline

T = TypeVar("T")

_OPTIONAL_ID = re.compile(r"([0-9a-f]{32})?")


class ObserverServicer:
    def __init__(self, writer: HistoryWriter, clock: Clock) -> None:
        self._writer = writer
        self._database = writer.database
        self._clock = clock
        self._readers = asyncio.Semaphore(READERS - 1)
        self._stories = Stories(self._database, self._read, clock)
        self._lanes = Lanes(self._database, self._read, self._stories, clock)

    async def Query(self, request: pb.QueryRequest, call: Call) -> pb.QueryResponse:
        page, order = await self._find(request)
        token = paging.make_token(order, page.records[-1].seq) if page.more else ""
        return pb.QueryResponse(records=await access.redacted(page.records), next_page_token=token)

    async def QueryPayloads(
        self, request: pb.QueryPayloadsRequest, call: Call
    ) -> pb.QueryPayloadsResponse:
        request.query.namespace = request.namespace  # the one that the call was authorised in
        page, order = await self._find(request.query)
        stored = await self._read(lambda db: extras.load(db, page.records))
        more = page.more or len(stored) < len(page.records)
        return pb.QueryPayloadsResponse(
            payloads=await payloads.redacted(stored),
            next_page_token=paging.make_token(order, stored[-1].record.seq) if more else "",
        )

    async def Follow(
        self, request: pb.FollowRequest, call: Call
    ) -> AsyncIterator[pb.FollowResponse]:
        last_seq = await self._read(history.last_seq)
        if request.after_seq > last_seq:
            message = f"after_seq is {request.after_seq}, but the history ends at {last_seq}"
            raise RpcError(grpc.StatusCode.OUT_OF_RANGE, message)
        seq = request.after_seq if request.HasField("after_seq") else last_seq
        first = True
        while True:
            records_added = self._writer.records_added  # before the read, so that none is missed
            # The end comes first, since a later record may be of a kind that the filter lacks.
            last_seq = await self._read(history.last_seq)
            where = await access.allowed_filter(self._database, request)  # permissions can change
            page = await self._read(partial(self._page, where=where, after=seq, through=last_seq))
            records = await access.redacted(page.records)
            seq = records[-1].seq if page.more else last_seq
            if records or first:
                yield pb.FollowResponse(records=records, last_seq=seq)
            first = False
            if not page.more:
                await records_added.wait()

    async def Timeline(self, request: pb.TimelineRequest, call: Call) -> pb.TimelineResponse:
        if not (request.namespace and request.name):
            raise InvalidInput("a timeline needs the pod's namespace and name")
        pod = Filter(
            namespace=request.namespace,
            name=request.name,
            uid=request.uid,
            readable=await access.readable_kinds(self._database, request.namespace),
        )
        after = paging.read_token(Order.TIMELINE, request.page_token, -MAX_INTEGER)
        size = paging.page_size(request.page_size, LARGEST_PAGE)
        found = await self._read(lambda db: timeline(db, pod, size, after, now=self._clock()))
        return pb.TimelineResponse(
            records=await access.redacted(found.page.records),
            next_page_token=paging.next_token(Order.TIMELINE, found.page),
            uid=found.uid,
            other_uids=found.other_uids,
        )

    async def Story(self, request: pb.StoryRequest, call: Call) -> pb.StoryResponse:
        return await self._stories.answer(request)

    async def ListLanes(self, request: pb.ListLanesRequest, call: Call) -> pb.ListLanesResponse:
        return await self._lanes.answer(request)

    async def ListDeadLetters(
        self, request: pb.ListDeadLettersRequest, call: Call
    ) -> pb.ListDeadLettersResponse:
        where = Filter(namespace=request.namespace, include=included(request.include))
        where = await access.narrowed(self._database, where)
        after = paging.read_token(Order.DEAD_LETTERS, request.page_token, 0)
        size, now = paging.page_size(request.page_size), self._clock()
        page = await self._read(
            lambda db: outbox.dead_letters(db, where, request.receiver, size, after, now=now)
        )
        token = paging.next_token(Order.DEAD_LETTERS, page)
        response = pb.ListDeadLettersResponse(next_page_token=token)
        records = await access.redacted(page.records)
        for record, (receiver, error, time, *_) in zip(records, page.extras, strict=True):
            response.dead_letters.add(
                record=record, receiver=receiver, error=error, time=time_from_column(time)
            )
        return response

    async def ReplayDeadLetters(
        self, request: pb.ReplayDeadLettersRequest, call: Call
    ) -> pb.ReplayDeadLettersResponse:
        where = Filter(namespace=request.namespace, include=ON_REQUEST)
        where = await access.narrowed(self._database, where)
        workers = self._writer.workers
        if request.receiver and request.receiver not in workers:
            known = ", ".join(workers) or "none"
            message = f"unknown receiver {request.receiver[:80]!r}: the configured ones are {known}"
            raise RpcError(grpc.StatusCode.NOT_FOUND, message)
        if not _OPTIONAL_ID.fullmatch(request.id):
            raise InvalidInput("id must be a record's id, 32 hex digits")
        id_ = bytes.fromhex(request.id)
        names = [request.receiver] if request.receiver else list(workers)

        def replay(db: sqlite3.Connection) -> tuple[int, Sequence[BatchResult]]:
            results = () if request.receiver else self._replay_unreadable(db, where, id_)
            return outbox.requeue(db, where, names, id_) + len(results), results

        async def replay_and_wake() -> int:
            count, results = await self._database.write(replay)
            for result in results:
                self._writer.announce(result)
            self._writer.wake(names)
            return count

        # The write goes through even if the caller hangs up, so the workers must hear of it.
        return pb.ReplayDeadLettersResponse(replayed=await asyncio.shield(replay_and_wake()))

    async def _find(self, request: pb.QueryRequest) -> tuple[Page, Order]:
        where = await access.allowed_filter(self._database, request)
        after, before = 0, MAX_INTEGER
        if request.newest_first:
            order = Order.NEWEST_FIRST
            before, _ = paging.read_token(order, request.page_token, before)
        else:
            order = Order.OLDEST_FIRST
            after, _ = paging.read_token(order, request.page_token, after)
        page = await self._read(
            lambda db: history.find(
                db,
                where,
                paging.page_size(request.page_size),
                now=self._clock(),
                after=after,
                before=before,
                newest_first=request.newest_first,
            )
        )
        return page, order

    async def _read(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Leaves a reader free, so that slow queries hold up neither feeds nor deliveries."""
        async with self._readers:
            return await self._database.read(work)

    def _page(self, db: sqlite3.Connection, where: Filter, after: int, through: int) -> Page:
        now = self._clock()
        return history.find(db, where, LARGEST_PAGE, now=now, after=after, before=through + 1)

    def _replay_unreadable(
        self, db: sqlite3.Connection, where: Filter, id_: bytes
    ) -> list[BatchResult]:
        """Try again to record the changes that could not be read."""
        results = []
        for kind, data in outbox.take_unreadable(db, where, id_):
            try:
                change = Change.FromString(data)
            except DecodeError:  # nothing can bring it back, and its gap stays in the history
                log.warning("damaged dead letter dropped", kind=kind)
                continue
            # Out of its place in the feed, it must neither move the cursor nor count as a list.
            type_ = change.type if change.type == CHANGE_TYPE_DELETED else CHANGE_TYPE_MODIFIED
            batch = Batch([decode(Change(type=type_, object=change.object))], self._clock())
            recorder = PodRecorder if kind == POD.name else EventRecorder
            results.append(recorder(db, self._writer.policy, batch).store())
        return results
