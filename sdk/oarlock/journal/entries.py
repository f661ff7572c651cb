"""A write, as a journal keeps it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

import msgspec

from oarlock import limits
from oarlock.errors import describe
from oarlock.host.logs import log
from oarlock.journal.changes import Change, changes_of, first_values
from oarlock.journal.reasons import without_private_values
from oarlock.keys import SECRET, Key, Object
from oarlock.objects import controller_of

_BOOKKEEPING = ("status", "metadata.annotations", "metadata.finalizers")


@dataclass(slots=True, kw_only=True)
class Written:
    """All that is known of a write that was sent and not refused."""

    controller: str
    key: str
    """The one that it was made for."""
    verb: str
    target: Key
    subresource: str
    reason: str
    trace_id: str
    sent: Object
    before: Object | None
    """The object as the controller had read it. None if that is not known."""
    stored: Object | None
    """The object as the API server answered with it, if it did."""
    subject: Object
    """The object in any version, for its identity and its owner."""
    own_object: Object | None
    """The key's, which the reason may quote."""
    unconfirmed: bool = False


class Entry(msgspec.Struct, omit_defaults=True, kw_only=True, gc=False):
    """The fields of the message JournalEntry, which would take several times as long to make."""

    time: datetime
    controller: str
    key: str
    verb: str
    object: dict[str, str]
    owner: dict[str, str] | None = None
    subresource: str = ""
    reason: str = ""
    trace_id: str
    changes: list[Change] = []
    more_changes: bool = False
    routine: bool = False
    folded: int = 0
    unconfirmed: bool = False

    def absorb(self, earlier: "Entry") -> None:
        """Stand for an earlier routine write too."""
        changes = list({each.path: each for each in (*earlier.changes, *self.changes)}.values())
        self.changes = changes[: limits.CHANGES_PER_WRITE]
        self.more_changes |= earlier.more_changes or len(changes) > len(self.changes)
        self.folded = earlier.folded + 1


def entry_of(write: Written, now: datetime) -> Entry:
    """If its content cannot be described, it has no reason and says that it lacks its changes."""
    subject, metadata = write.subject, write.subject.get("metadata", {})
    entry = Entry(
        time=now,
        controller=write.controller,
        key=write.key,
        verb=write.verb,
        object=_as_text(
            api_version=subject.get("apiVersion"),
            kind=write.target.kind.name,
            namespace=metadata.get("namespace"),
            name=write.target.name or metadata.get("name"),
            uid=metadata.get("uid"),
        ),
        subresource=write.subresource,
        trace_id=write.trace_id,
        more_changes=True,
        routine=write.subresource == "status",
        unconfirmed=write.unconfirmed,
    )
    try:
        _add_content(entry, write)
    except Exception as error:
        log.warning("write not described", object=str(write.target), error=describe(error))
    return entry


def _add_content(entry: Entry, write: Written) -> None:
    names = f"{write.key} {write.target} {entry.object['name']}"
    entry.reason = without_private_values(write.reason, _quotable(write), public=names)
    changes = list(islice(_changes(write), limits.CHANGES_PER_WRITE + 1))
    entry.changes = changes[: limits.CHANGES_PER_WRITE]
    entry.more_changes = len(changes) > limits.CHANGES_PER_WRITE
    entry.routine |= bool(changes) and all(each.path.startswith(_BOOKKEEPING) for each in changes)
    entry.owner = _owner(write.subject)


def _quotable(write: Written) -> Iterator[Object]:
    """The objects that the controller may have quoted in its reason."""
    # A patch does not say what kind it is for.
    yield write.sent | {"kind": write.target.kind.name}
    yield write.before or write.subject
    if write.own_object and write.own_object is not write.before:
        yield write.own_object


def _changes(write: Written) -> Iterator[Change]:
    if write.verb == "delete" or write.target.kind == SECRET:
        return iter(())
    if write.verb == "create":
        return first_values(write.subject)
    after = write.stored if write.stored and write.before else write.sent
    return changes_of(write.sent, write.before, after, applied=write.verb == "apply")


def _owner(obj: Object) -> dict[str, str] | None:
    owner = controller_of(obj)
    if not owner:
        return None
    return _as_text(
        api_version=owner.get("apiVersion"),
        kind=owner.get("kind"),
        name=owner.get("name"),
        uid=owner.get("uid"),
    )


def _as_text(**fields: object) -> dict[str, str]:
    """A body that no server has checked may hold other types, which no message could carry."""
    return {name: str(value or "") for name, value in fields.items()}
