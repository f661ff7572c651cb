"""Records with what was stored beside them, from which a client can make each sink's payload."""

from collections.abc import Iterable

from oarlock.v1 import observer_pb2 as pb
from oarlock_observer.api import access
from oarlock_observer.model.records import to_line
from oarlock_observer.store.extras import Stored


async def redacted(stored: Iterable[Stored]) -> list[pb.Payload]:
    """As messages, without what was copied from an Event's subject that the caller may not read."""
    messages = []
    for record, extras, _ in stored:
        await access.redact(record)
        copied = extras and (extras.owners or extras.deleted)
        if extras and copied and not await access.may_read_subject(record):
            extras.owners, extras.deleted = None, False
        beside = to_line(extras) if extras else ""
        messages.append(pb.Payload(record=to_line(record), extras=beside))
    return messages
