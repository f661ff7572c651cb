"""What goes into a recorder, and what comes out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from oarlock_observer.decide.subjects import SubjectKey
from oarlock_observer.model.changes import FeedEntry
from oarlock_observer.model.records import Cluster, Record, Subject
from oarlock_observer.routing.needs import Needs, needs_of
from oarlock_observer.routing.routes import Routes
from oarlock_observer.store.positions import FeedPosition


@dataclass(frozen=True)
class RecordingPolicy:
    """The settings that shape records and deliveries."""

    cluster: Cluster
    routes: Routes
    record_annotations: Sequence[str] = ()
    deliver_backfill: bool = False
    omit_annotations: Sequence[str] = ()

    @cached_property
    def annotation_keys(self) -> frozenset[str]:
        return self.routes.annotation_keys.union(self.record_annotations)

    @cached_property
    def needs(self) -> Needs:
        return needs_of(self.routes)

    @cached_property
    def looks_up_subjects(self) -> bool:
        """Those of other kinds than Pod, for a rule or for a payload."""
        return self.routes.needs_subjects or self.needs.subjects


@dataclass
class Batch:
    """The changes of one feed that are stored in one transaction."""

    entries: Sequence[FeedEntry]
    now: datetime
    listed: set[str] = field(default_factory=set)
    """The keys in the list so far. The batches of one list share this."""
    covers: Callable[[str], bool] = lambda namespace: True
    """Whether a namespace is watched."""
    caught_up: bool = True
    """The gateway has nothing newer."""
    subjects: Mapping[SubjectKey, Subject] = field(default_factory=dict)
    """What the Events are about."""


@dataclass
class BatchResult:
    position: FeedPosition
    records: list[Record] = field(default_factory=list)
    receivers: set[str] = field(default_factory=set)
    """Those that have new work."""
    pod_statuses: list[str] = field(default_factory=list)
    """One for each update of a pod, for a metric."""
