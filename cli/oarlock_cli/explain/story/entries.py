"""A story's records as plain values, in the order in which a person would tell them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple, Self

from oarlock.errors import InvalidInput
from oarlock.times import parse_time
from oarlock.v1 import observer_pb2 as pb

REPLICA_SET = "ReplicaSet"
_STAGES = {"rollout_complete": 4, "rollout_stalled": 4}


class Name(NamedTuple):
    kind: str
    name: str


class Change(NamedTuple):
    path: str
    action: str
    before: str
    after: str


@dataclass(frozen=True, eq=False, slots=True)
class Entry:
    time: datetime
    end: datetime
    """Only a gap ends later than it begins."""
    source: str
    reason: str
    warning: bool
    message: str
    about: Name
    namespace: str
    uid: str
    owner: Name
    node: str
    container: str
    status: str
    details: Mapping[str, str]
    backfilled: bool
    manager: str
    changes: tuple[Change, ...]
    count: int
    """How many occurrences the record stands for."""

    @classmethod
    def of(cls, record: pb.Record) -> Self:
        time = end = record.time.ToDatetime(UTC).replace(microsecond=0)
        details = dict(record.details)
        if record.reason == "changes_missed":
            try:
                end = max(time, parse_time(details.get("until", "")))
            except InvalidInput:
                end = time
        repeats = details.get("count", "") if record.source == "write" else ""
        return cls(
            time,
            end,
            record.source,
            record.reason,
            record.type == "Warning",
            record.message,
            Name(record.object.kind, record.object.name),
            record.object.namespace,
            record.object.uid,
            Name(record.owner.kind, record.owner.name),
            record.node,
            record.container,
            record.pod_status,
            details,
            record.backfilled,
            record.manager,
            tuple(Change(c.path, c.action, c.before, c.after) for c in record.changes),
            int(repeats) if repeats.isdecimal() else max(record.event.delta, 1),
        )

    def is_a(self, source: str, *reasons: str) -> bool:
        return self.source == source and self.reason in reasons

    @property
    def template_changes(self) -> list[Change]:
        """Those that new pods will have."""
        changed = self.changes if self.is_a("change", "changed") else ()
        return [change for change in changed if "template" in change.path.lower()]

    @property
    def is_scaling(self) -> bool:
        paths = [change.path for change in self.changes]
        return self.is_a("change", "changed") and paths == ["spec.replicas"]


def in_order(records: Iterable[pb.Record], root: Name) -> list[Entry]:
    """Kinds have separate feeds, so within a second, arrival can put an effect before its cause."""

    def stage(entry: Entry) -> int:
        if entry.source != "change":
            return 3
        if entry.about == root or entry.about.kind == "Node":
            return _STAGES.get(entry.reason, 0)
        return _STAGES.get(entry.reason, 1 if entry.owner == root else 2)

    return sorted(map(Entry.of, records), key=lambda entry: (entry.time, stage(entry)))
