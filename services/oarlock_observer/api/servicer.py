"""ObserverService."""

import asyncio
import re
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from functools import partial
from typing import TypeVar

import grpc
from google.protobuf.message import DecodeError

from oarlock import times
from oarlock.errors import InvalidInput
from oarlock.host.logs import log
from oarlock.keys import EVENT, POD
from oarlock.rpc.access import PermissionDenied, current_caller
from oarlock.rpc.handlers import Call, RpcError
from oarlock.v1 import observer_pb2 as pb
from oarlock.v1.gateway_pb2 import CHANGE_TYPE_DELETED, CHANGE_TYPE_MODIFIED, Change
from oarlock_observer.api import messages
from oarlock_observer.feed.subject_lookup import name_of
from oarlock_observer.model.changes import decode
from oarlock_observer.model.records import Record, from_stored
from oarlock_observer.recording.recorder import Batch, EventRecorder, PodRecorder, Stored
from oarlock_observer.recording.writer import Journal
from oarlock_observer.store import history, outbox
from oarlock_observer.store.database import READERS
from oarlock_observer.store.history import LAST, Filter, Page

T = TypeVar("T")

_ID = re.compile(r"([0-9a-f]{32})?")


class ObserverApi:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._database = journal.database
        self._readers = asyncio.Semaphore(READERS - 1)

    async def Query(self, request: pb.QueryRequest, call: Call) -> pb.QueryResponse:
        where, newest = await _allowed(request), request.newest_first
        order = b"D" if newest else b"A"
        seq, _ = messages.read_token(order, request.page_token, LAST if newest else 0)
        after, before = (0, seq) if newest else (seq, LAST)
        size = messages.page_size(request.page_size)
        page = await self._read(
            lambda db: history.find(
                db, where, size, after=after, before=before, newest_first=newest
            )
        )
        records = await _shown(page.records)
        token = messages.make_token(order, records[-1].seq) if page.more else ""
        return pb.QueryResponse(records=records, next_page_token=token)

    async def Follow(
        self, request: pb.FollowRequest, call: Call
    ) -> AsyncIterator[pb.FollowResponse]:
        seq = await self._read(history.head)
        if request.after_seq > seq:
            message = f"after_seq is {request.after_seq}, but the history ends at {seq}"
            raise RpcError(grpc.StatusCode.OUT_OF_RANGE, message)
        seq, first = request.after_seq if request.HasField("after_seq") else seq, True
        while True:
            grown = self._journal.grown
            where = await _allowed(request)  # each time, since a stream outlives permissions
            page, head = await self._read(partial(_after, where=where, seq=seq))
            records = await _shown(page.records)
            seq = records[-1].seq if page.more else head
            if records or first:
                yield pb.FollowResponse(records=records, last_seq=seq)
            first = False
            if not page.more:
                await grown.wait()

    async def Timeline(self, request: pb.TimelineRequest, call: Call) -> pb.TimelineResponse:
        if not (request.namespace and request.name):
            raise InvalidInput("a timeline needs the pod's namespace and name")
        pod = Filter(
            namespace=request.namespace,
            name=request.name,
            uid=request.uid,
            only_feed=await _only_feed(request.namespace),
        )
        after = messages.read_token(b"T", request.page_token, -LAST)
        size = messages.page_size(request.page_size, messages.LARGEST_PAGE)
        uid, others, page = await self._read(lambda db: history.timeline(db, pod, size, after))
        return pb.TimelineResponse(
            records=await _shown(page.records),
            next_page_token=_next_token(b"T", page),
            uid=uid,
            other_uids=others,
        )

    async def ListDeadLetters(
        self, request: pb.ListDeadLettersRequest, call: Call
    ) -> pb.ListDeadLettersResponse:
        where = Filter(namespace=request.namespace, only_feed=await _only_feed(request.namespace))
        after = messages.read_token(b"L", request.page_token, 0)
        size = messages.page_size(request.page_size)
        page = await self._read(
            lambda db: outbox.dead_letters(db, where, request.receiver, size, after)
        )
        response = pb.ListDeadLettersResponse(next_page_token=_next_token(b"L", page))
        for record, row in zip(await _shown(page.records), page.rows, strict=True):
            receiver, error, time, *_ = row
            time = from_stored(time)
            response.dead_letters.add(record=record, receiver=receiver, error=error, time=time)
        return response

    async def ReplayDeadLetters(
        self, request: pb.ReplayDeadLettersRequest, call: Call
    ) -> pb.ReplayDeadLettersResponse:
        where = Filter(namespace=request.namespace, only_feed=await _only_feed(request.namespace))
        workers = self._journal.workers
        if request.receiver and request.receiver not in workers:
            known = ", ".join(workers) or "none"
            message = f"unknown receiver {request.receiver[:80]!r}: the configured ones are {known}"
            raise RpcError(grpc.StatusCode.NOT_FOUND, message)
        if not _ID.fullmatch(request.id):
            raise InvalidInput("id must be a record's id, 32 hex digits")
        id_ = bytes.fromhex(request.id)
        names = [request.receiver] if request.receiver else list(workers)

        def replay(db: sqlite3.Connection) -> tuple[int, Sequence[Stored]]:
            stored = () if request.receiver else self._read_again(db, where, id_)
            return outbox.requeue(db, where, names, id_) + len(stored), stored

        async def replay_and_wake() -> int:
            count, stored = await self._database.write(replay)
            for one in stored:
                self._journal.announce(one)
            for name in names:
                workers[name].wake.set()
            return count

        # The write goes through even if the caller hangs up, so the workers must hear of it.
        return pb.ReplayDeadLettersResponse(replayed=await asyncio.shield(replay_and_wake()))

    async def _read(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Leaves a reader free, so that slow queries hold up neither feeds nor deliveries."""
        async with self._readers:
            return await self._database.read(work)

    def _read_again(self, db: sqlite3.Connection, where: Filter, id_: bytes) -> list[Stored]:
        stored = []
        for kind, data in outbox.take_unread(db, where, id_):
            try:
                change = Change.FromString(data)
            except DecodeError:  # nothing can bring it back, and its gap stays in the history
                log.warning("damaged dead letter dropped", kind=kind)
                continue
            # Out of its place in the feed, it must neither move the cursor nor count as a list.
            type_ = change.type if change.type == CHANGE_TYPE_DELETED else CHANGE_TYPE_MODIFIED
            batch = Batch([decode(Change(type=type_, object=change.object))], times.now())
            recorder = PodRecorder if kind == POD.name else EventRecorder
            stored.append(recorder(db, self._journal.policy, batch).store())
        return stored


def _after(db: sqlite3.Connection, where: Filter, seq: int) -> tuple[Page, int]:
    return history.find(db, where, messages.LARGEST_PAGE, after=seq), history.head(db)


def _next_token(order: bytes, page: Page) -> str:
    return messages.make_token(order, *page.rows[-1][-2:]) if page.more else ""


async def _only_feed(namespace: str) -> str:
    """The one kind whose records the caller may see, or nothing if it may see both."""
    caller = current_caller()
    kinds = [kind.name for kind in (POD, EVENT) if await caller.may_read(kind, namespace)]
    if not kinds:
        scope = f"in the namespace {namespace}" if namespace else "across the cluster"
        raise PermissionDenied(f"{caller.name} may list neither Pods nor Events {scope}")
    return kinds[0] if len(kinds) == 1 else ""


async def _allowed(request: pb.QueryRequest | pb.FollowRequest) -> Filter:
    where = messages.filter_of(request, await _only_feed(request.namespace))
    if request.source == "event":
        await current_caller().require_read(EVENT, request.namespace)
    # Events bear their pod's owner and node, and a filter would give those away.
    if request.source == "pod" or request.owner or request.node:
        await current_caller().require_read(POD, request.namespace)
    return where


async def _shown(records: Iterable[Record]) -> list[pb.Record]:
    """Without what an Event's record has from a subject that the caller may not read."""
    caller, shown = current_caller(), []
    for record in records:
        if (event := record.event) and (
            record.labels or record.annotations or record.owner or record.node != event.host
        ):
            kind, namespace, *_ = name_of(record.object)
            if not await caller.may_read(kind, namespace):
                record.labels, record.annotations = {}, {}
                record.owner, record.node, record.details = None, event.host, {}
        shown.append(messages.to_proto(record))
    return shown
