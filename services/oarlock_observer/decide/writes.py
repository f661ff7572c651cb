"""The records that the controllers' journals give: writes, and gaps where some are missing."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from google.protobuf.timestamp_pb2 import Timestamp
from msgspec.structs import replace

from oarlock.errors import InvalidInput
from oarlock.keys import Kind
from oarlock.times import format_time
from oarlock.v1 import observer_pb2
from oarlock.v1.journal_pb2 import JournalBatch, JournalEntry
from oarlock_observer.model.facts import Fact, make_record
from oarlock_observer.model.journals import JournalPosition, Journals
from oarlock_observer.model.records import (
    WRITES,
    Cluster,
    Details,
    FieldChange,
    Record,
    Reference,
    Subject,
)

MOST_GIVEN_UP = 50


class JournalReader:
    """Collects the records of one transaction, and the positions that go with them."""

    def __init__(
        self, journals: Journals, cluster: Cluster, covers: Callable[[str], bool], now: datetime
    ) -> None:
        self.journals = dict(journals)
        self.records: list[Record] = []
        self._cluster = cluster
        self._covers = covers
        self._now = now

    def read(self, batch: JournalBatch) -> None:
        start = JournalPosition(batch.controller, 0, self._time(batch.start_time))
        known = self.journals.pop(batch.journal, start)
        if batch.missed:
            until = self._time(batch.entries[0].time if batch.entries else batch.complete_time)
            cause = f"the journal was full, and dropped {batch.missed} of them"
            self._add_gap(batch.journal, known, until, cause)
        for seq, entry in enumerate(batch.entries, batch.last_seq - len(batch.entries) + 1):
            about = _reference(entry.object)
            if not _has_kind(about):
                damaged = JournalPosition(batch.controller, seq - 1, self._time(entry.time))
                self._add_gap(
                    batch.journal, damaged, damaged.complete_at, "one of them names no kind"
                )
            elif not about.namespace or self._covers(about.namespace):
                self._add_write(entry, about, f"{batch.journal}:{seq}")
        if not batch.ended:
            complete_at = self._time(batch.complete_time)
            self.journals[batch.journal] = JournalPosition(
                batch.controller, batch.last_seq, complete_at
            )

    def give_up(self, journal: str) -> None:
        """It was not read to its end, so its process may have written more."""
        known = self.journals.pop(journal)
        process = "a replica" if known.controller else "a gateway"
        cause = f"the observer lost touch with {process}, as it can in an upgrade or a crash"
        self._add_gap(journal, known, self._now, cause)
        self.journals[journal] = replace(known, given_up=True)
        given_up = [each for each, position in self.journals.items() if position.given_up]
        for oldest in given_up[:-MOST_GIVEN_UP]:
            del self.journals[oldest]

    def _add_write(self, entry: JournalEntry, about: Reference, place: str) -> None:
        details: Details = {
            "key": entry.key,
            "traceId": entry.trace_id,
            "subresource": entry.subresource,
        }
        flags = {
            "routine": entry.routine,
            "moreChanges": entry.more_changes,
            "unconfirmed": entry.unconfirmed,
        }
        details |= {name: True for name, is_set in flags.items() if is_set}
        if entry.folded:
            details["count"] = entry.folded + 1
        fact = Fact(
            entry.verb,
            entry.reason,
            self._time(entry.time),
            details=details,
            discriminator=place,
            manager=entry.controller,
            changes=tuple(map(_field_change, entry.changes)),
        )
        subject = Subject(owner=_reference(entry.owner) if entry.HasField("owner") else None)
        self.records.append(
            make_record(self._cluster, "write", about, subject, fact, now=self._now)
        )

    def _add_gap(self, journal: str, known: JournalPosition, end: datetime, cause: str) -> None:
        began = min(known.complete_at, end)  # the two come from different clocks
        since, until = format_time(began), format_time(end)
        who = known.controller or "controllers that keep no journal"
        fact = Fact(
            "changes_missed",
            f"Writes by {who} from {since} to {until} may be missing: {cause}",
            began,
            "Warning",
            details={
                "since": since,
                "until": until,
                "cause": cause,
                "controller": known.controller,
            },
            discriminator=f"{journal}:{known.seq}:{cause}",
        )
        about = Reference(kind=WRITES)
        self.records.append(
            make_record(self._cluster, "gap", about, Subject(), fact, now=self._now)
        )

    def _time(self, timestamp: Timestamp) -> datetime:
        try:
            return timestamp.ToDatetime(UTC) if timestamp.seconds > 0 else self._now
        except ValueError:
            return self._now


def _reference(message: observer_pb2.ObjectReference) -> Reference:
    return Reference(
        message.api_version, message.kind, message.namespace, message.name, message.uid
    )


def _has_kind(about: Reference) -> bool:
    """The kind decides who may see the record."""
    try:
        Kind.parse(about.group_kind)
    except InvalidInput:
        return False
    return True


def _field_change(message: observer_pb2.FieldChange) -> FieldChange:
    action: Any = message.action if message.action in ("added", "changed", "removed") else "set"
    return FieldChange(message.path, action, message.before, message.after)
