"""What a caller may see of the history: what it may list in the cluster."""

from collections.abc import Iterable

from oarlock.keys import EVENT, POD
from oarlock.rpc.access import PermissionDenied, current_caller
from oarlock.v1 import observer_pb2 as pb
from oarlock_observer.api.messages import filter_of, to_proto
from oarlock_observer.decide.subjects import SubjectKey
from oarlock_observer.model.records import Record
from oarlock_observer.store.history import Filter


async def only_kind(namespace: str) -> str:
    """The one kind whose records the caller may see, or empty if it may see both."""
    caller = current_caller()
    kinds = [kind.name for kind in (POD, EVENT) if await caller.may_read(kind, namespace)]
    if not kinds:
        scope = f"in the namespace {namespace}" if namespace else "across the cluster"
        raise PermissionDenied(f"{caller.name} may list neither Pods nor Events {scope}")
    return kinds[0] if len(kinds) == 1 else ""


async def allowed_filter(request: pb.QueryRequest | pb.FollowRequest) -> Filter:
    """The request's filter, narrowed to what the caller may see. Raises PermissionDenied."""
    where = filter_of(request, await only_kind(request.namespace))
    if request.source == "event":
        await current_caller().require_read(EVENT, request.namespace)
    # Events bear their pod's owner and node, and a filter would give those away.
    if request.source == "pod" or request.owner or request.node:
        await current_caller().require_read(POD, request.namespace)
    return where


async def redacted(records: Iterable[Record]) -> list[pb.Record]:
    """As messages, without what was copied from an Event's subject that the caller may not read."""
    caller, messages = current_caller(), []
    for record in records:
        event = record.event
        if event and (
            record.labels or record.annotations or record.owner or record.node != event.host
        ):
            subject = SubjectKey.of(record.object)
            if not await caller.may_read(subject.kind, subject.namespace):
                record.labels, record.annotations, record.details = {}, {}, {}
                record.owner, record.node = None, event.host
        messages.append(to_proto(record))
    return messages
