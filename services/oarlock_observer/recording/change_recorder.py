"""Recording the feed of a kind of workload, of HPAs or of nodes."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import ClassVar

import msgspec

from oarlock.keys import Kind, Object
from oarlock.v1 import gateway_pb2 as pb
from oarlock_observer.decide.changes import Hasher, Version, deleted, observe_object
from oarlock_observer.decide.subjects import describe_subject
from oarlock_observer.model.changes import FeedEntry
from oarlock_observer.model.facts import Fact
from oarlock_observer.model.summaries import ObjectSummary
from oarlock_observer.recording.recorder import Recorder
from oarlock_observer.store import history
from oarlock_observer.store.summaries import Summaries


class ChangeRecorder(Recorder[ObjectSummary]):
    hasher: ClassVar[Hasher]

    _seen_at: datetime | None = None
    """When the gateway learnt of the change in hand."""

    @staticmethod
    def of(kind: Kind, hasher: Hasher) -> type["ChangeRecorder"]:
        return type(f"{kind.name}Recorder", (ChangeRecorder,), {"kind": kind, "hasher": hasher})

    def _load(self, entries: Sequence[FeedEntry]) -> None:
        self.summaries = Summaries(self._db, ObjectSummary, self.kind)
        self.summaries.load({entry.uid for entry in entries})

    def _key(self, entry: FeedEntry) -> str:
        return entry.uid

    def _read_object(self, entry: FeedEntry) -> None:
        change = entry.change
        self._seen_at = change.time.ToDatetime(UTC) if change.HasField("time") else None
        super()._read_object(entry)
        self._seen_at = None

    def _observe(self, entry: FeedEntry, obj: Object) -> None:
        type_, known = entry.change.type, self.summaries.get(entry.uid)
        # A summary that was damaged has no version, and that of a deleted object no fields.
        before = known.summary if known and known.summary.version and not known.gone else None
        none_missed = not before.missed if before else type_ == pb.CHANGE_TYPE_ADDED
        backfilled = type_ == pb.CHANGE_TYPE_LISTED or not none_missed
        subject = describe_subject(obj, self._policy.annotation_keys)
        subject.node = entry.name if self.kind == Kind("Node") else ""
        seen = Version(obj, subject, entry.change.managed_fields, backfilled)
        summary, facts = observe_object(before, seen, self.hasher)
        # A version that changes nothing else is not worth a write.
        if not before or msgspec.structs.replace(before, version=entry.version) != summary:
            self.summaries.put(entry.uid, entry.path, summary)
        for fact in facts:
            self._add_change(summary, fact, backfilled=backfilled)

    def _observe_deletion(self, key: str, *, observed: bool) -> None:
        summary = self.summaries.mark_gone(key, self._now)
        summary.fields, summary.managers = {}, {}
        fact = deleted(summary, final_state_unknown=not observed)
        self._add_change(summary, fact, backfilled=not observed)

    def _add_change(self, summary: ObjectSummary, fact: Fact, *, backfilled: bool) -> None:
        fact = fact._replace(time=fact.time or self._seen_at)
        self._add("change", summary.about, summary.subject, fact, backfilled=backfilled)

    def _declare_unreadable(self, entry: FeedEntry, problem: str) -> None:
        super()._declare_unreadable(entry, problem)
        if (known := self.summaries.get(entry.uid)) and not known.gone:
            known.summary.missed = True
            self.summaries.put(entry.uid, entry.path, known.summary)

    def _dead_letter(self, entry: FeedEntry) -> pb.Change | None:
        """None, since it may hold secrets. The object's next version shows what has changed."""
        return None

    def _end_list(self, end: pb.Change) -> None:
        position = self._result.position
        # A kind that is not served is listed as empty, with no version, at each reconnection.
        if not (end.resource_version or position.gap):
            return
        if position.key not in ("", self.hasher.id):
            position.gap = position.gap or "the key for hashing values was replaced"
        position.key = self.hasher.id
        history.add_kinds(self._db, [str(self.kind)])
        super()._end_list(end)
