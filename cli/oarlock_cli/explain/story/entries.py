"""A story's records as plain values, in the order in which a person would tell them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple, Self

from oarlock.errors import InvalidInput
from oarlock.times import parse_time
from oarlock.v1 import observer_pb2 as pb

REPLICA_SET = "ReplicaSet"
_OWNERS_DOING = ("created", "changed", "terminating", "deleted")
_LEVELS_OF_OWNERS = 3
_LATEST = datetime(9999, 1, 1, tzinfo=UTC)
"""A record can claim any time, and nothing could be added to the last one that there is."""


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
        time = end = min(record.time.ToDatetime(UTC).replace(microsecond=0), _LATEST)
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


def in_order(records: Iterable[pb.Record]) -> list[Entry]:
    """Kinds have separate feeds, so within a second an owner's change can arrive after what it
    did to the objects below. Its first one is put before that."""
    entries = [Entry.of(record) for record in records]
    places = {entry: float(number) for number, entry in enumerate(entries)}
    steps = [e for e in entries if e.source in ("pod", "change") and e.reason in _OWNERS_DOING]
    firsts = {(e.time, e.about): e for e in reversed(entries) if e.source == "change"}
    for _ in range(_LEVELS_OF_OWNERS):
        for step in steps:
            cause = firsts.get((step.time, step.owner))
            if cause and cause.reason in _OWNERS_DOING:
                places[cause] = min(places[cause], places[step] - 0.1)
    return sorted(entries, key=places.__getitem__)
