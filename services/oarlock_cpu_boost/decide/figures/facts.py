"""What there is to count of a pod. It comes in up to three parts, in any order."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import IntFlag
from typing import NamedTuple, Self

from oarlock.errors import InvalidInput
from oarlock.fields import dig
from oarlock.keys import Key, Object
from oarlock.objects import annotations, condition, fingerprint, has_finished, is_terminating
from oarlock.times import parse_time
from oarlock_cpu_boost.decide.expiry import scheduled_since
from oarlock_cpu_boost.model.figures.record import (
    CLOCK_TOLERANCE,
    LAST_RESTART,
    UNCOUNTED,
    Outcome,
    Record,
)
from oarlock_cpu_boost.model.figures.stored import Ending, StartUp, Workload
from oarlock_cpu_boost.model.kinds import labelled_boost
from oarlock_cpu_boost.model.marks import read_marks
from oarlock_cpu_boost.model.pod_status import container_statuses

READY_WITHIN = timedelta(hours=1)
"""From a pod's creation. After that it is no longer waited for."""


class Part(IntFlag):
    """The values are stored."""

    ADMISSION = 1
    START_UP = 2
    END = 4
    RESTART = 8


_PARTS = {
    Outcome.SKIPPED: Part.ADMISSION,
    Outcome.CONTROL: Part.ADMISSION | Part.START_UP,
    Outcome.BOOSTED: Part.ADMISSION | Part.START_UP | Part.END,
}


class Subject(NamedTuple):
    """What is counted once: a pod, or one boost of it after a restart."""

    id: str
    created_at: int
    parts: Part
    """All that it will have."""
    boost: Key
    workload: Workload
    record: Record


class Fact(NamedTuple):
    """One part of a subject. One with no sample says that there will be none."""

    subject: Subject
    part: Part
    start_up: StartUp | None = None
    ending: Ending | None = None
    core_seconds: float = 0


@dataclass(frozen=True)
class Progress:
    """How far a pod has come. It is small, so that it can be kept for when the pod is gone."""

    subject: Subject
    only_restart: bool
    """The rest was counted before."""
    is_boosted: bool
    """By upstream's marks, which someone else may have reverted or removed."""
    scheduled_at: datetime | None
    started_at: datetime | None
    ready_at: datetime | None
    restarted: bool
    stopping: bool

    @classmethod
    def of(cls, pod: Object, record: Record) -> Self:
        metadata, statuses = pod["metadata"], container_statuses(pod)
        subject = Subject(
            _short_id(metadata["uid"]),
            int(parse_time(metadata["creationTimestamp"]).timestamp()),
            _PARTS[record.outcome],
            labelled_boost(metadata["namespace"], record.boost),
            Workload(metadata["namespace"], record.workload_kind, record.workload_name),
            record,
        )
        ready = condition(pod, "Ready") or {}
        ready_since = ready.get("lastTransitionTime") if ready.get("status") == "True" else None
        return cls(
            subject,
            only_restart=annotations(pod).get(UNCOUNTED) == LAST_RESTART,
            is_boosted=is_boosted(pod),
            scheduled_at=scheduled_since(pod, record.admitted_at),
            started_at=min(filter(None, map(_started_at, statuses)), default=None),
            ready_at=parse_time(ready_since) if ready_since else None,
            restarted=any(status.get("restartCount") for status in statuses),
            stopping=is_terminating(pod) or has_finished(pod),
        )

    @property
    def ready_by(self) -> datetime:
        return self.subject.record.admitted_at + READY_WITHIN

    def awaited(self, now: datetime) -> Part:
        """The parts that are still to come."""
        parts = Part(0)
        if self.only_restart:
            return parts
        if not (self.ready_at or self.restarted or self.stopping or now >= self.ready_by):
            parts |= Part.START_UP
        if self.is_boosted and not self.subject.record.reverted_at:
            parts |= Part.END
        return parts & self.subject.parts

    def facts(self, now: datetime, *, gone: bool = False) -> list[Fact]:
        """All that is known by now. Of a pod that is gone, nothing more is awaited."""
        facts = []
        if not self.only_restart:
            known = self.subject.parts if gone else self.subject.parts & ~self.awaited(now)
            facts.append(Fact(self.subject, Part.ADMISSION))
            if Part.START_UP in known:
                facts.append(Fact(self.subject, Part.START_UP, start_up=self._start_up()))
            if Part.END in known:
                facts.append(self._end(now))
        if restart := self._restart(now):
            facts.append(restart)
        return facts

    def _start_up(self) -> StartUp | None:
        """A pod whose containers never started says nothing about the boost."""
        if not self.started_at:
            return None
        record, seconds = self.subject.record, None
        if self.ready_at and not self.restarted:
            took = self.ready_at - self.started_at  # both by the node's clock
            seconds = max(0, round(took.total_seconds())) if took <= READY_WITHIN else None
        return StartUp(record.outcome is Outcome.CONTROL, seconds, record.template)

    def _end(self, now: datetime) -> Fact:
        """There is no sample if it was never on a node, or if someone else ended the boost."""
        record = self.subject.record
        if not self.scheduled_at or not (record.reverted_at or self.is_boosted):
            return Fact(self.subject, Part.END)
        ended_at = min(record.reverted_at or now, now)
        lasted = (ended_at - self.scheduled_at).total_seconds()
        if lasted < 0:
            return Fact(self.subject, Part.END)
        after_ready = (ended_at - self.ready_at).total_seconds() if self.ready_at else 0
        ending = Ending(round(lasted, 1), round(min(max(after_ready, 0), lasted), 1))
        cost = lasted * record.extra_millicores / 1000
        return Fact(self.subject, Part.END, ending=ending, core_seconds=cost)

    def _restart(self, now: datetime) -> Fact | None:
        restart = self.subject.record.last_restart
        if not restart or not restart.boosted_at <= restart.reverted_at <= now + CLOCK_TOLERANCE:
            return None
        subject = self.subject._replace(
            id=_short_id(self.subject.id, restart.boosted_at),
            created_at=int(restart.reverted_at.timestamp()),
            parts=Part.RESTART,
        )
        lasted = (restart.reverted_at - restart.boosted_at).total_seconds()
        return Fact(subject, Part.RESTART, core_seconds=lasted * restart.extra_millicores / 1000)


def is_boosted(pod: Object) -> bool:
    try:
        marks = read_marks(pod)
    except InvalidInput:  # so it cannot be reverted either
        return True
    return bool(marks and marks.active)


def _short_id(*identity: object) -> str:
    return fingerprint(identity)[:16]


def _started_at(container_status: Object) -> datetime | None:
    for state in ("state", "lastState"):
        for phase in ("running", "terminated"):
            if started := dig(container_status, state, phase, "startedAt"):
                return parse_time(started)
    return None
