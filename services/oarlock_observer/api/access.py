"""What a caller may see of the history: what it may list in the cluster."""

import asyncio
from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import compress

from oarlock.keys import EVENT, POD, Kind
from oarlock.rpc.access import PermissionDenied, current_caller
from oarlock.v1 import observer_pb2 as pb
from oarlock_observer.api.messages import filter_of, to_proto
from oarlock_observer.decide.subjects import SubjectKey
from oarlock_observer.model.records import Record
from oarlock_observer.store import history
from oarlock_observer.store.database import Database
from oarlock_observer.store.history import Filter


async def readable_kinds(
    database: Database, namespace: str, include: Collection[str] = ()
) -> frozenset[Kind]:
    """Of the kinds in the history, those that the caller may list. Raises PermissionDenied if none.

    Kinds beside Pod and Event count only with `include`. One that has no namespace, such as Node,
    needs the right across the cluster.
    """
    caller = current_caller()
    readable = {kind for kind in (POD, EVENT) if await caller.may_read(kind, namespace)}
    if include:
        kinds = await database.read(history.kinds)
        # `may_know`, since the history of a kind outlives its CRD.
        allowed = await asyncio.gather(*(caller.may_know(kind, namespace) for kind in kinds))
        readable.update(compress(kinds, allowed))
    if not readable:
        others = " nor any other recorded kind" if include else ""
        scope = f"in the namespace {namespace}" if namespace else "across the cluster"
        raise PermissionDenied(f"{caller.name} may list neither Pods nor Events{others} {scope}")
    return frozenset(readable)


async def narrowed(database: Database, where: Filter) -> Filter:
    """The filter, limited to what the caller may see. Raises PermissionDenied."""
    caller, namespace = current_caller(), where.namespace
    readable = await readable_kinds(database, namespace, where.include)
    if where.source == "event":
        await caller.require_read(EVENT, namespace)
    if where.source == "pod":
        await caller.require_read(POD, namespace)
    # Events bear their pod's owner and node, and a filter would give those away.
    if (where.owner or where.node) and POD not in readable:
        readable -= {EVENT}
        if not readable:
            await caller.require_read(POD, namespace)
    return replace(where, readable=readable)


async def allowed_filter(database: Database, request: pb.QueryRequest | pb.FollowRequest) -> Filter:
    return await narrowed(database, filter_of(request))


async def redacted(records: Iterable[Record]) -> list[pb.Record]:
    """As messages, without what was copied from an Event's subject that the caller may not read."""
    return [to_proto(await redact(record)) for record in records]


async def redact(record: Record) -> Record:
    """Changes the record itself."""
    event = record.event
    copied = event and (
        record.labels or record.annotations or record.owner or record.node != event.host
    )
    if event and copied and not await may_read_subject(record):
        record.labels, record.annotations, record.details = {}, {}, {}
        record.owner, record.node = None, event.host
    # A write can be made for a key of another kind, or in another namespace.
    key = record.source == "write" and record.details.get("key")
    if key and not await current_caller().may_see(str(key)):
        del record.details["key"]
    return record


async def may_read_subject(record: Record) -> bool:
    subject = SubjectKey.of(record.object)
    # `may_know`, since what was copied from a subject outlives its CRD.
    return await current_caller().may_know(subject.kind, subject.namespace)
