"""Recording the feed of Events."""

from collections.abc import Sequence

from oarlock.keys import EVENT, Object
from oarlock.v1 import gateway_pb2 as pb
from oarlock_observer.decide.events import observe_event, subject_reference
from oarlock_observer.decide.subjects import SubjectKey
from oarlock_observer.model.changes import FeedEntry
from oarlock_observer.model.records import Subject
from oarlock_observer.model.summaries import EventSummary
from oarlock_observer.recording.recorder import Recorder
from oarlock_observer.store.summaries import Summaries


class EventRecorder(Recorder[EventSummary]):
    kind = EVENT

    def _load(self, entries: Sequence[FeedEntry]) -> None:
        self.summaries = Summaries(self._db, EventSummary)
        self.summaries.load({entry.path for entry in entries})

    def _key(self, entry: FeedEntry) -> str:
        return entry.path

    def _observe(self, entry: FeedEntry, obj: Object) -> None:
        if entry.change.type == pb.CHANGE_TYPE_DELETED:  # expiry is not one more occurrence
            return
        known, about = self.summaries.get(entry.path), subject_reference(obj)
        summary, fact = observe_event(known.summary if known else None, obj, self._now)
        self.summaries.put(entry.path, entry.path, summary)
        if fact:
            subject = self._batch.subjects.get(SubjectKey.of(about)) or Subject()
            listed = entry.change.type == pb.CHANGE_TYPE_LISTED
            self._add("event", about, subject, fact, backfilled=listed)

    def _observe_deletion(self, key: str, *, observed: bool) -> None:
        self.summaries.mark_gone(key, self._now)
