"""A story's records as plain values, in the order in which a person would tell them."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple, Self

from google.protobuf.timestamp_pb2 import Timestamp

from oarlock.errors import InvalidInput
from oarlock.keys import NAMESPACE
from oarlock.times import parse_time
from oarlock.v1 import observer_pb2 as pb
from oarlock_cli.client.kinds import NODE
from oarlock_cli.output.wording import kind_in

REPLICA_SET = "ReplicaSet"
MADE_FROM_TEMPLATES = (REPLICA_SET, "Job")
"""Each stands for one version of its owner's pod template."""
_OWNERS_DOING = ("created", "changed", "terminating", "deleted")
_LEVELS_OF_OWNERS = 3
_EARLIEST, _LATEST = datetime(2, 1, 1, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC)
"""A record can claim any time, and arithmetic fails at the ends of the calendar."""


class Name(NamedTuple):
    kind: str
    name: str

    @property
    def spans_workloads(self) -> bool:
        """Whether its story has the pods of unrelated owners."""
        return self.kind in (NODE.name, NAMESPACE.name)


class Change(NamedTuple):
    path: str
    action: str
    before: str
    after: str


@dataclass(frozen=True, eq=False, slots=True)
class Entry:
    seq: int
    time: datetime
    start: datetime
    """Earlier only for an Event that had already repeated when it was first seen."""
    end: datetime
    """Later only for a gap."""
    found_late: bool
    """It happened unseen, and `time` is only when it was noticed."""
    source: str
    reason: str
    warning: bool
    message: str
    about: Name
    namespace: str
    uid: str
    owner: Name
    template: str
    """Equal for the objects that are made from one version of a pod template. Empty if unknown."""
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
        time = start = end = _to_the_second(record.time)
        details, event = dict(record.details), record.event
        if record.reason == "changes_missed":
            with suppress(InvalidInput):
                end = max(time, parse_time(details.get("until", "")))
        if event.count == event.delta > 1 and event.HasField("first_seen"):
            start = min(time, _to_the_second(event.first_seen))
        repeats = details.get("count", "") if record.source == "write" else ""
        return cls(
            seq=record.seq,
            time=time,
            start=start,
            end=end,
            found_late=record.backfilled and record.time == record.observed_time,
            source=record.source,
            reason=record.reason,
            warning=record.type == "Warning",
            message=record.message,
            about=Name(kind_in(record.object), record.object.name),
            namespace=record.object.namespace,
            uid=record.object.uid,
            owner=Name(kind_in(record.owner), record.owner.name),
            template=_template_of(record),
            node=record.node,
            container=record.container,
            status=record.pod_status,
            details=details,
            backfilled=record.backfilled,
            manager=record.manager,
            changes=tuple(Change(c.path, c.action, c.before, c.after) for c in record.changes),
            count=int(repeats) if repeats.isdecimal() else max(event.delta, 1),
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


def _to_the_second(moment: Timestamp) -> datetime:
    return min(max(moment.ToDatetime(UTC).replace(microsecond=0), _EARLIEST), _LATEST)


def _template_of(record: pb.Record) -> str:
    for each in (record.object, record.owner):
        if each.kind in MADE_FROM_TEMPLATES:
            return each.name
    return record.labels.get("controller-revision-hash", "")
