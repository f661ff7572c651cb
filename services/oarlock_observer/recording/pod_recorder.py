"""Recording the feed of pods."""

from collections.abc import Sequence

from oarlock.keys import POD, Object
from oarlock.objects import annotations, is_newer
from oarlock.v1 import gateway_pb2 as pb
from oarlock_observer.decide.dead_letters import harmless_part
from oarlock_observer.decide.pod_status import pod_status
from oarlock_observer.decide.pods import deleted, observe_pod
from oarlock_observer.decide.subjects import describe_subject
from oarlock_observer.model.changes import FeedEntry
from oarlock_observer.model.extras import Annotations
from oarlock_observer.model.summaries import PodSummary
from oarlock_observer.recording.recorder import Recorder
from oarlock_observer.store.sql import to_json
from oarlock_observer.store.summaries import Summaries

_NAMESAKES_REMEMBERED = 8
"""A change loads every summary of its name, and a controller can reuse one each second."""


class PodRecorder(Recorder[PodSummary]):
    kind = POD

    def _load(self, entries: Sequence[FeedEntry]) -> None:
        self.summaries = Summaries(self._db, PodSummary)
        self.summaries.load({entry.path for entry in entries}, by="path")
        self._annotations: dict[str, Annotations] = {}
        """Of the pods in this batch, by UID, while a receiver needs them."""

    def _key(self, entry: FeedEntry) -> str:
        return entry.uid

    def _observe(self, entry: FeedEntry, obj: Object) -> None:
        type_, known = entry.change.type, self.summaries.get(entry.uid)
        # A summary that was damaged has no version.
        none_missed = bool(known.summary.version) if known else type_ == pb.CHANGE_TYPE_ADDED
        backfilled = type_ == pb.CHANGE_TYPE_LISTED or not none_missed
        subject = describe_subject(obj, self._policy.annotation_keys, pod_status(obj))
        before = known.summary if known else None
        summary, facts = observe_pod(before, obj, subject, backfilled=backfilled)
        if not known:
            self._retire_namesakes(entry)
        self.summaries.put(entry.uid, entry.path, summary)
        kept = None
        if self._policy.needs.annotations:
            self._annotations[entry.uid] = kept = Annotations(subject=annotations(obj))
        about = summary.reference
        for fact in facts:
            self._add("pod", about, subject, fact, backfilled=backfilled, annotations=kept)
        if type_ == pb.CHANGE_TYPE_MODIFIED:
            self._result.pod_statuses.append(subject.pod_status)

    def _dead_letter(self, entry: FeedEntry) -> pb.Change:
        """Text that is not JSON could hold anything, so none of it is kept."""
        kept = entry.object and harmless_part(entry.object, self._policy.annotation_keys)
        return pb.Change(type=entry.change.type, object=to_json(kept))

    def _retire_namesakes(self, entry: FeedEntry) -> None:
        """A pod with a new UID proves that the earlier ones with its name are gone."""
        listed = entry.change.type == pb.CHANGE_TYPE_LISTED
        for index, namesake in enumerate(self.summaries.at(entry.path)):
            if namesake.summary.uid == entry.uid:  # its own, under a damaged key
                self.summaries.forget(namesake)
            elif namesake.gone is None:
                # A replayed dead letter can be older than the living pod. A list never is.
                if listed or not is_newer(namesake.summary.version, entry.version):
                    self._observe_deletion(namesake.key, observed=False)
            elif index >= _NAMESAKES_REMEMBERED:
                self.summaries.forget(namesake)

    def _observe_deletion(self, key: str, *, observed: bool) -> None:
        summary = self.summaries.mark_gone(key, self._now)
        fact = deleted(summary, final_state_unknown=not observed)
        about, kept = summary.reference, self._annotations.get(key)
        self._add("pod", about, summary.subject, fact, backfilled=not observed, annotations=kept)
