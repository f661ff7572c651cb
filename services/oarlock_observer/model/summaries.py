"""What is kept of each object's last version, to tell what is new in the next.

Summaries are stored as JSON, so their field names are part of the database's format.
"""

from datetime import datetime

import msgspec

from oarlock_observer.model.records import CompactStruct, Details, Reference, Subject

Resources = dict[str, str]
"""Flat: `requests.cpu` to `100m`."""


class ContainerSummary(CompactStruct):
    runs: tuple[str, ...] = ()
    """The latest container IDs, oldest first."""
    started: str = ""
    """The last run whose start is recorded."""
    ended: tuple[str, ...] = ()
    """The latest runs whose end is recorded."""
    restarts: int = 0
    waiting: str = ""
    """The last reason for waiting that is recorded. It is cleared when the container runs."""
    backed_off_at: int | None = None
    """The restart count of the last CrashLoopBackOff."""
    wanted: Resources | None = None
    """From the spec."""
    actual: Resources | None = None
    """From the status."""


class PodSummary(CompactStruct):
    """It is kept by UID, and also describes the pod once that is gone."""

    namespace: str
    name: str
    uid: str
    version: str = ""
    static_uid: str = ""
    subject: Subject = msgspec.field(default_factory=Subject)
    phase: str = ""
    unschedulable: str = ""
    scheduled: bool = False
    ready: str = ""
    ready_changed: datetime | None = None
    resize_pending: str = ""
    resize_failed: str = ""
    disrupted: bool = False
    evicted: bool = False
    terminating: bool = False
    containers: dict[str, ContainerSummary] = {}  # noqa: RUF012 - msgspec copies it

    @property
    def reference(self) -> Reference:
        return Reference("v1", "Pod", self.namespace, self.name, self.uid)


class EventSummary(CompactStruct):
    """It is kept by name, since an Event that expires and recurs gets a new UID."""

    uid: str
    version: str
    first_seen: datetime
    count: int
    content: str
    """A digest of count, last seen and message."""


class ObjectSummary(CompactStruct):
    """Of a workload, an HPA or a node. It is kept by UID."""

    about: Reference
    version: str = ""
    subject: Subject = msgspec.field(default_factory=Subject)
    details: Details = msgspec.field(default_factory=dict)
    """Those that each of its records has."""
    fields: dict[str, tuple[str, str]] = msgspec.field(default_factory=dict)
    """By path, what may be told of the value and, if that is not all of it, a keyed hash."""
    key: str = ""
    """The id of the key that made the hashes."""
    spec: str = ""
    rest: str = ""
    """Hashes of the spec, and of all else that `fields` and `managers` depend on."""
    managers: dict[str, str] = msgspec.field(default_factory=dict)
    """When each field manager last wrote."""
    missed: bool = False
    """A later version could not be read."""
    rolling: bool = False
    """A rollout has begun, and its end is not recorded."""
    progress: str = ""
    """The reason and time of the condition Progressing, if it tells of an end or a stall."""
    conditions: dict[str, tuple[str, str]] = msgspec.field(default_factory=dict)
    """A node's, each with its status and the time of its last transition."""

    @property
    def uid(self) -> str:
        return self.about.uid
