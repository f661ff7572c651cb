"""Turns a batch of a feed into records, summaries, deliveries and a cursor, in one transaction."""

import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import ClassVar, Generic

from oarlock.errors import describe
from oarlock.host.logs import log
from oarlock.keys import EVENT, POD, Kind, Object
from oarlock.objects import version_number
from oarlock.times import format_time
from oarlock.v1 import gateway_pb2 as pb
from oarlock_observer.decide.events import EventSummary, observe_event, subject_of
from oarlock_observer.decide.pod_status import pod_status
from oarlock_observer.decide.pods import PodSummary, deleted, observe_pod
from oarlock_observer.feed.subject_lookup import Name, describe_subject, name_of, pick
from oarlock_observer.model.changes import Entry
from oarlock_observer.model.records import (
    Cluster,
    Details,
    Fact,
    Record,
    Reference,
    Source,
    Subject,
    digest,
    make_record,
)
from oarlock_observer.routing.routes import Routes
from oarlock_observer.store import history, outbox
from oarlock_observer.store.summaries import Position, S, Summaries, load_position, save_position

_NAMESAKES_REMEMBERED = 8
"""A change loads every summary of its name, and a controller can reuse one each second."""


@dataclass(frozen=True)
class Policy:
    """The settings that shape records and deliveries."""

    cluster: Cluster
    routes: Routes
    record_annotations: Sequence[str] = ()
    deliver_backfill: bool = False

    @cached_property
    def annotation_keys(self) -> frozenset[str]:
        return self.routes.annotation_keys.union(self.record_annotations)


@dataclass
class Batch:
    entries: Sequence[Entry]
    now: datetime
    listed: set[str] = field(default_factory=set)
    """The keys in the list so far. The batches of one list share this."""
    covers: Callable[[str], bool] = lambda namespace: True
    caught_up: bool = True
    """The gateway has nothing newer."""
    subjects: Mapping[Name, Subject] = field(default_factory=dict)


@dataclass
class Stored:
    position: Position
    records: list[Record] = field(default_factory=list)
    receivers: set[str] = field(default_factory=set)
    """Those that have new work."""
    pod_updates: list[str] = field(default_factory=list)
    """The status of each."""


class Recorder(ABC, Generic[S]):
    """Lives for one transaction."""

    kind: ClassVar[Kind]
    summaries: Summaries[S]

    def __init__(self, db: sqlite3.Connection, policy: Policy, batch: Batch) -> None:
        self._db = db
        self._policy = policy
        self._batch = batch
        self._now = batch.now
        self._stored = Stored(load_position(db, self.kind.name))
        self._drafts: list[Record] = []
        self._routable: dict[str, Mapping[str, str]] = {}
        """By id, the records to deliver: their objects' annotations."""
        self._unread: list[tuple[Record, Entry]] = []
        self._in_first_list = False

    @abstractmethod
    def _load(self, entries: Sequence[Entry]) -> None:
        """Set `summaries`, with those that these entries need."""

    @abstractmethod
    def _key(self, entry: Entry) -> str: ...

    @abstractmethod
    def _observe(self, entry: Entry, obj: Object) -> None:
        """Must change nothing if it raises."""

    @abstractmethod
    def _gone(self, key: str, *, observed: bool) -> None:
        """An object that was living has been deleted."""

    def preview(self) -> list[Record]:
        """The records that `store` would add. It writes nothing, and reads no list markers."""
        self._read_entries()
        return self._drafts

    def store(self) -> Stored:
        self._read_entries()
        self.summaries.flush()
        self._stored.records = history.append(self._db, self._drafts)
        self._queue_deliveries()
        for gap, entry in self._unread:
            change = entry.change.SerializeToString()
            seq = gap.seq or history.seq_of(self._db, gap.id)
            outbox.add_dead_letter(self._db, seq, "", gap.message, self._now, change)
        save_position(self._db, self.kind.name, self._stored.position)
        return self._stored

    def _read_entries(self) -> None:
        position, batch = self._stored.position, self._batch
        version = position.version
        self._load([entry for entry in batch.entries if entry.uid])
        for entry in batch.entries:
            change = entry.change
            if change.type == pb.CHANGE_TYPE_LIST_BEGIN:
                batch.listed.clear()
                # A list that is cut short leaves summaries that the old cursor does not fit.
                position.cursor, position.gap = "", position.gap or change.gap
            elif change.type == pb.CHANGE_TYPE_LIST_END:
                self._end_list()
            elif not entry.is_marker and (not entry.namespace or batch.covers(entry.namespace)):
                self._take(entry)
            position.cursor = change.cursor or position.cursor
            position.version = change.resource_version or position.version
        # A gateway cut off from the API server still sends bookmarks, but with the same version.
        if batch.caught_up and position.cursor and position.version != version:
            position.complete_at = self._now

    def _take(self, entry: Entry) -> None:
        type_, key = entry.change.type, self._key(entry)
        listed = type_ == pb.CHANGE_TYPE_LISTED
        self._in_first_list = listed and not self._stored.position.listed
        if listed:
            self._batch.listed.add(key)
        known = self.summaries.get(key)
        # A list always counts: a cluster restored from a backup has gone back in time.
        seen = known and known.summary.uid == entry.uid and not listed
        problem = entry.problem
        if entry.object and not (
            seen and known and is_behind(entry.version, known.summary.version)
        ):
            try:
                self._observe(entry, entry.object)
            except Exception as error:
                problem = describe(error)
        if problem:
            self._declare_unread(entry, problem)
        known = self.summaries.get(key)
        if type_ == pb.CHANGE_TYPE_DELETED and known and known.gone is None:
            self._gone(key, observed=not problem)
        self._in_first_list = False

    def _end_list(self) -> None:
        position, batch = self._stored.position, self._batch
        if position.listed:
            since, cause = position.complete_at or self._now, position.gap or "the feed began again"
            interval = {"since": format_time(since), "until": format_time(self._now)}
            words = "from {since} to {until} were not observed".format_map(interval)
            details: Details = {**interval, "cause": cause}
            message = f"Changes to {self.kind.name}s {words}: {cause}"
            which = digest(self.kind.name, position.version, position.lists)
            fact = Fact("changes_missed", message, since, "Warning", "", details, which)
            self._add("gap", Reference("v1", self.kind.name), Subject(), fact)
        missing = [
            key
            for key, path in self.summaries.living()
            if key not in batch.listed and batch.covers(path.partition("/")[0])
        ]
        self.summaries.load(missing)
        for key in filter(self.summaries.get, missing):  # a damaged key finds nothing
            self._gone(key, observed=False)
        batch.listed.clear()
        position.lists, position.gap, position.complete_at = position.lists + 1, "", self._now

    def _declare_unread(self, entry: Entry, problem: str) -> None:
        log.warning("change not read", kind=self.kind.name, object=entry.path, error=problem)
        about = Reference("v1", self.kind.name, entry.namespace, entry.name, entry.uid)
        message = f"A change to the {self.kind.name} could not be read: {problem}"
        which = entry.version or digest(entry.change.object)
        fact = Fact("change_unreadable", message, None, "Warning", discriminator=which)
        self._unread.append((self._add("gap", about, Subject(), fact), entry))

    def _add(
        self, source: Source, about: Reference, subject: Subject, fact: Fact, late: bool = False
    ) -> Record:
        policy = self._policy
        record = make_record(
            policy.cluster, source, about, subject, fact, now=self._now, backfilled=late
        )
        record.annotations = pick(subject.annotations, policy.record_annotations)
        self._drafts.append(record)
        if policy.deliver_backfill or not self._in_first_list:
            self._routable[record.id] = subject.annotations
        return record

    def _queue_deliveries(self) -> None:
        routes, deliveries = self._policy.routes, []
        throttles = {receiver.name: receiver.throttle for receiver in routes.receivers}
        for record in self._stored.records if throttles else ():
            if record.id not in self._routable:
                continue
            for name in routes.receivers_of(record, self._routable[record.id]):
                self._stored.receivers.add(name)
                if not (throttles[name] and outbox.hold(self._db, name, record, throttles[name])):
                    deliveries.append((name, record.seq))
        outbox.enqueue(self._db, deliveries)


class PodRecorder(Recorder[PodSummary]):
    kind = POD

    def _load(self, entries: Sequence[Entry]) -> None:
        self.summaries = Summaries(self._db, PodSummary)
        self.summaries.load({entry.path for entry in entries}, by="path")

    def _key(self, entry: Entry) -> str:
        return entry.uid

    def _observe(self, entry: Entry, obj: Object) -> None:
        type_, known = entry.change.type, self.summaries.get(entry.uid)
        unbroken = known.summary.version if known else type_ == pb.CHANGE_TYPE_ADDED
        late = type_ == pb.CHANGE_TYPE_LISTED or not unbroken
        subject = describe_subject(obj, self._policy.annotation_keys, pod_status(obj))
        before = known.summary if known else None
        summary, facts = observe_pod(before, obj, subject, backfilled=late)
        for index, namesake in enumerate(() if known else self.summaries.at(entry.path)):
            if namesake.summary.uid == entry.uid:  # its own, under a damaged key
                self.summaries.forget(namesake)
            elif namesake.gone is None:
                self._gone(namesake.key, observed=False)
            elif index >= _NAMESAKES_REMEMBERED:
                self.summaries.forget(namesake)
        self.summaries.put(entry.uid, entry.path, summary)
        for fact in facts:
            self._add("pod", summary.reference, subject, fact, late)
        if type_ == pb.CHANGE_TYPE_MODIFIED:
            self._stored.pod_updates.append(subject.pod_status)

    def _gone(self, key: str, *, observed: bool) -> None:
        summary = self.summaries.mark_gone(key, self._now)
        fact = deleted(summary, final_state_unknown=not observed)
        self._add("pod", summary.reference, summary.subject, fact, not observed)


class EventRecorder(Recorder[EventSummary]):
    kind = EVENT

    def _load(self, entries: Sequence[Entry]) -> None:
        self.summaries = Summaries(self._db, EventSummary)
        self.summaries.load({entry.path for entry in entries})

    def _key(self, entry: Entry) -> str:
        return entry.path

    def _observe(self, entry: Entry, obj: Object) -> None:
        if entry.change.type == pb.CHANGE_TYPE_DELETED:  # expiry is not one more occurrence
            return
        known, about = self.summaries.get(entry.path), subject_of(obj)
        summary, fact = observe_event(known.summary if known else None, obj, self._now)
        self.summaries.put(entry.path, entry.path, summary)
        if fact:
            subject = self._batch.subjects.get(name_of(about)) or Subject()
            self._add("event", about, subject, fact, entry.change.type == pb.CHANGE_TYPE_LISTED)

    def _gone(self, key: str, *, observed: bool) -> None:
        self.summaries.mark_gone(key, self._now)


def is_behind(version: str, other: str) -> bool:
    """Whether `version` is known to be no newer than `other`."""
    ours, theirs = version_number(version), version_number(other)
    return version == other or (ours is not None and theirs is not None and ours < theirs)
