"""Converting a request to a filter, and a record to its message."""

from collections.abc import Iterable

import msgspec

from oarlock.errors import InvalidInput
from oarlock.v1 import observer_pb2 as pb
from oarlock_observer.model.records import ON_REQUEST, Record, Reference
from oarlock_observer.model.timestamps import to_micros
from oarlock_observer.store.history import MAX_INTEGER, Filter

_SOURCES = ("pod", "event", "gap", *ON_REQUEST)


def included(sources: Iterable[str]) -> frozenset[str]:
    """A request's `include`. Raises InvalidInput."""
    include = frozenset(sources)
    if unknown := include.difference(ON_REQUEST):
        raise InvalidInput(f"cannot include {min(unknown)[:40]!r}: use {', '.join(ON_REQUEST)}")
    return include


def filter_of(request: pb.QueryRequest | pb.FollowRequest) -> Filter:
    if request.source not in ("", *_SOURCES):
        raise InvalidInput(f"unknown source {request.source[:40]!r}: use {', '.join(_SOURCES)}")
    try:
        since = request.since.ToMicroseconds() if request.HasField("since") else None
        until = request.until.ToMicroseconds() if request.HasField("until") else None
    except ValueError:
        raise InvalidInput("since and until must lie in the years 1 to 9999") from None
    if since is not None and until is not None and since > until:
        raise InvalidInput("since is later than until")
    owner_kind, _, owner = request.owner.rpartition("/")
    return Filter(
        namespace=request.namespace,
        kind=request.kind,
        name=request.name,
        uid=request.uid,
        owner_kind=owner_kind,
        owner=owner,
        node=request.node,
        reason=request.reason,
        type=request.type,
        source=request.source,
        name_contains=request.name_contains if isinstance(request, pb.QueryRequest) else "",
        since=since,
        until=until,
        include=included(request.include) | {request.source}.intersection(ON_REQUEST),
    )


def period_of(request: pb.StoryRequest | pb.ListLanesRequest) -> tuple[int, int]:
    bounds = {name: getattr(request, name) for name in ("since", "until") if request.HasField(name)}
    where = filter_of(pb.QueryRequest(**bounds))
    return (
        -MAX_INTEGER if where.since is None else where.since,
        MAX_INTEGER if where.until is None else where.until,
    )


def to_proto(record: Record) -> pb.Record:
    message = pb.Record(
        schema=record.schema,
        id=record.id,
        seq=record.seq,
        cluster=record.cluster,
        env=record.env,
        source=record.source,
        reason=record.reason,
        type=record.type,
        message=record.message,
        object=_reference(record.object),
        node=record.node,
        container=record.container,
        owner=_reference(record.owner) if record.owner else None,
        labels=record.labels,
        annotations=record.annotations,
        pod_status=record.pod_status,
        details={
            key: value if isinstance(value, str) else str(value).lower()
            for key, value in record.details.items()
        },
        backfilled=record.backfilled,
        manager=record.manager,
        changes=[pb.FieldChange(**msgspec.structs.asdict(change)) for change in record.changes],
    )
    message.time.FromMicroseconds(to_micros(record.time))
    message.observed_time.FromMicroseconds(to_micros(record.observed_time))
    if record.event:
        message.event.MergeFrom(pb.EventOccurrence(**msgspec.structs.asdict(record.event)))
    return message


def _reference(reference: Reference) -> pb.ObjectReference:
    return pb.ObjectReference(**msgspec.structs.asdict(reference))
