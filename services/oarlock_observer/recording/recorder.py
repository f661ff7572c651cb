"""Turns a batch of a feed into records, summaries, deliveries and a cursor, in one transaction."""

import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Generic

from oarlock.errors import describe
from oarlock.host.logs import log
from oarlock.keys import Kind, Object
from oarlock.times import format_time
from oarlock.v1 import gateway_pb2 as pb
from oarlock_observer.decide.subjects import select_keys
from oarlock_observer.model.changes import FeedEntry, is_at_or_before
from oarlock_observer.model.extras import Annotations, Extras
from oarlock_observer.model.facts import Fact, make_record
from oarlock_observer.model.records import Details, Record, Reference, Source, Subject, digest
from oarlock_observer.recording.batch import Batch, BatchResult, RecordingPolicy
from oarlock_observer.recording.deliveries import Routable, queue_deliveries
from oarlock_observer.store import history, outbox
from oarlock_observer.store.extras import add_extras
from oarlock_observer.store.positions import load_position, save_position
from oarlock_observer.store.summaries import S, Summaries


class Recorder(ABC, Generic[S]):
    """What the recorders of all kinds share. An instance serves one transaction."""

    kind: ClassVar[Kind]
    summaries: Summaries[S]

    def __init__(self, db: sqlite3.Connection, policy: RecordingPolicy, batch: Batch) -> None:
        self._db = db
        self._policy = policy
        self._batch = batch
        self._now = batch.now
        self._result = BatchResult(load_position(db, str(self.kind)))
        self._drafts: list[Record] = []
        self._routable: dict[str, Routable] = {}
        """For each record that may be delivered, by id."""
        self._extras: dict[str, Extras] = {}
        self._unreadable: list[tuple[Record, FeedEntry]] = []
        """Each with the gap that declares it."""
        self._in_first_list = False

    @abstractmethod
    def _load(self, entries: Sequence[FeedEntry]) -> None:
        """Set `summaries`, with those that these entries need."""

    @abstractmethod
    def _key(self, entry: FeedEntry) -> str:
        """The key of its summary."""

    @abstractmethod
    def _observe(self, entry: FeedEntry, obj: Object) -> None:
        """Update the summary and `_add` what is new. Must change nothing if it raises."""

    @abstractmethod
    def _observe_deletion(self, key: str, *, observed: bool) -> None:
        """An object has been deleted. `observed` is false if that is only inferred."""

    def _dead_letter(self, entry: FeedEntry) -> pb.Change | None:
        """What to keep of a change that could not be read."""
        return entry.change

    def preview(self) -> list[Record]:
        """The records that `store` would add. It writes nothing, so give it no list markers."""
        self._read_entries()
        return self._drafts

    def store(self) -> BatchResult:
        self._read_entries()
        self.summaries.flush()
        self._result.records = records = history.append(self._db, self._drafts)
        add_extras(self._db, ((r.seq, self._extras[r.id]) for r in records if r.id in self._extras))
        routable = ((r, self._routable[r.id]) for r in records if r.id in self._routable)
        self._result.receivers = queue_deliveries(self._db, self._policy, routable)
        for gap, entry in self._unreadable:
            if change := self._dead_letter(entry):
                seq, data = gap.seq or history.seq_of(self._db, gap.id), change.SerializeToString()
                outbox.add_dead_letter(self._db, seq, "", gap.message, self._now, data)
        save_position(self._db, str(self.kind), self._result.position)
        return self._result

    def _read_entries(self) -> None:
        position, batch = self._result.position, self._batch
        old_version = position.version
        self._load([entry for entry in batch.entries if entry.uid])
        for entry in batch.entries:
            change = entry.change
            if change.type == pb.CHANGE_TYPE_LIST_BEGIN:
                batch.listed.clear()
                # A list that is cut short leaves summaries that the old cursor does not fit.
                position.cursor, position.gap = "", position.gap or change.gap
            elif change.type == pb.CHANGE_TYPE_LIST_END:
                self._end_list(change)
            elif not entry.is_marker and (not entry.namespace or batch.covers(entry.namespace)):
                self._read_object(entry)
            position.cursor = change.cursor or position.cursor
            position.version = change.resource_version or position.version
        # A gateway cut off from the API server still sends bookmarks, but with the same version.
        if batch.caught_up and position.cursor and position.version != old_version:
            position.complete_at = self._now

    def _read_object(self, entry: FeedEntry) -> None:
        type_, key = entry.change.type, self._key(entry)
        listed = type_ == pb.CHANGE_TYPE_LISTED
        self._in_first_list = listed and not self._result.position.listed
        if listed:
            self._batch.listed.add(key)
        problem = entry.problem
        # A list always counts: a cluster restored from a backup has gone back in time.
        if entry.object and (listed or not self._is_recorded(entry)):
            try:
                self._observe(entry, entry.object)
            except Exception as error:
                problem = describe(error)
        if problem:
            self._declare_unreadable(entry, problem)
        known = self.summaries.get(key)
        if type_ == pb.CHANGE_TYPE_DELETED and known and known.gone is None:
            self._observe_deletion(key, observed=not problem)
        self._in_first_list = False

    def _is_recorded(self, entry: FeedEntry) -> bool:
        """Whether this version of the object, or a later one, has been observed."""
        known = self.summaries.get(self._key(entry))
        if not known or known.summary.uid != entry.uid:
            return False
        return is_at_or_before(entry.version, known.summary.version)

    def _end_list(self, end: pb.Change) -> None:
        """Any list but the first means that changes were missed. What it lacks is deleted."""
        position, batch = self._result.position, self._batch
        if position.listed:
            self._declare_missed_changes()
        missing = [
            key
            for key, path in self.summaries.living()
            if key not in batch.listed and batch.covers(path.partition("/")[0])
        ]
        self.summaries.load(missing)
        for key in filter(self.summaries.get, missing):  # a damaged key finds nothing
            self._observe_deletion(key, observed=False)
        batch.listed.clear()
        position.lists += 1
        position.gap, position.complete_at = "", self._now

    def _declare_missed_changes(self) -> None:
        position, kind = self._result.position, self.kind.name
        began, cause = position.complete_at or self._now, position.gap or "the feed began again"
        since, until = format_time(began), format_time(self._now)
        details: Details = {"since": since, "until": until, "cause": cause}
        fact = Fact(
            "changes_missed",
            f"Changes to {kind}s from {since} to {until} were not observed: {cause}",
            began,
            "Warning",
            details=details,
            discriminator=digest(str(self.kind), position.version, position.lists),
        )
        self._add("gap", Reference.to(self.kind), Subject(), fact)

    def _declare_unreadable(self, entry: FeedEntry, problem: str) -> None:
        log.warning("change not read", kind=str(self.kind), object=entry.path, error=problem)
        about = Reference.to(self.kind, entry.namespace, entry.name, entry.uid)
        message = f"A change to the {self.kind.name} could not be read: {problem}"
        discriminator = entry.version or digest(entry.change.object)
        fact = Fact("change_unreadable", message, None, "Warning", discriminator=discriminator)
        self._unreadable.append((self._add("gap", about, Subject(), fact), entry))

    def _add(
        self,
        source: Source,
        about: Reference,
        subject: Subject,
        fact: Fact,
        *,
        backfilled: bool = False,
        extras: Extras | None = None,
        annotations: Annotations | None = None,
    ) -> Record:
        policy = self._policy
        record = make_record(
            policy.cluster, source, about, subject, fact, now=self._now, backfilled=backfilled
        )
        record.annotations = select_keys(subject.annotations, policy.record_annotations)
        self._drafts.append(record)
        if extras:
            self._extras.setdefault(record.id, extras)
        if policy.routes.receivers and (policy.deliver_backfill or not self._in_first_list):
            self._routable.setdefault(record.id, Routable(subject.annotations, extras, annotations))
        return record
