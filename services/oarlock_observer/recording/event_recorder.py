"""Recording the feed of Events."""

from collections.abc import Sequence

from oarlock.keys import EVENT, Object
from oarlock.objects import annotations
from oarlock.v1 import gateway_pb2 as pb
from oarlock_observer.decide.events import observe_event, subject_reference
from oarlock_observer.decide.extras import extras_of
from oarlock_observer.decide.subjects import SubjectKey
from oarlock_observer.model.changes import FeedEntry
from oarlock_observer.model.extras import Annotations, FoundSubject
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
        if fact and fact.event:
            subject = self._batch.subjects.get(SubjectKey.of(about)) or Subject()
            listed = entry.change.type == pb.CHANGE_TYPE_LISTED
            first = not known or known.summary.uid != entry.uid
            extras = extras_of(obj, fact.event, subject, first=first)
            kept = _annotations(obj, subject) if self._policy.needs.annotations else None
            self._add(
                "event", about, subject, fact, backfilled=listed, extras=extras, annotations=kept
            )
        self.summaries.put(entry.path, entry.path, summary)

    def _observe_deletion(self, key: str, *, observed: bool) -> None:
        self.summaries.mark_gone(key, self._now)


def _annotations(event: Object, subject: Subject) -> Annotations:
    of_subject = subject.all_annotations if isinstance(subject, FoundSubject) else {}
    return Annotations(annotations(event), of_subject)
