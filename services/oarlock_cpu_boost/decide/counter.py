"""Counting each pod once in a boost's total, which outlives this process in its status."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from oarlock.errors import InvalidInput
from oarlock.keys import Object
from oarlock.objects import annotations
from oarlock_cpu_boost.model.marks import MARK, read_marks

_REMEMBER_FOR = timedelta(minutes=10)
"""How long after a pod has gone a stale view might show it again."""
_MAX_NOTED = 10_000


@dataclass(frozen=True)
class Tally:
    """What a counter remembers at one moment."""

    noted: Mapping[str, int]
    counted: frozenset[str]
    stored_total: int | None

    def with_noted(self, active: Mapping[str, int]) -> dict[str, int]:
        return {**active, **self.noted}

    def total(self, pods: Mapping[str, int], stored_active: int, stored_total: int) -> int:
        """The total with these pods in it."""
        if self.stored_total is None or stored_total > self.stored_total:
            # Another process wrote the status, and which pods it counted is unknown. Only those
            # in excess of its active count are surely new.
            return stored_total + max(0, sum(pods.values()) - stored_active)
        new = sum(count for uid, count in pods.items() if uid not in self.counted)
        return self.stored_total + new


class ContainerCounter:
    """One boost's count. Pods are given as a map from UID to their number of boosted containers."""

    def __init__(self) -> None:
        self._noted: dict[str, int] = {}
        """Pods that were seen boosted, and are not in the stored total yet."""
        self._counted: dict[str, datetime] = {}
        """Pods that are in the stored total, and when each was last seen."""
        self._stored_total: int | None = None
        """What this replica last saw stored."""
        self._count_by_annotation: dict[str, int | None] = {}
        """From the last count. Parsing every annotation every second would stall admission."""

    def count_active(self, pods: Iterable[Object]) -> dict[str, int]:
        """What each pod counts for now.

        A reverted pod is there with 0, so that it is still known if it is boosted again.
        """
        cached = self._count_by_annotation
        self._count_by_annotation = {}
        counts = {}
        for pod in pods:
            text = annotations(pod).get(MARK, "")
            count = cached[text] if text in cached else _boosted_containers(pod)
            self._count_by_annotation[text] = count
            if count is not None:
                counts[pod["metadata"]["uid"]] = count
        return counts

    def note_boosted(self, uid: str, containers: int) -> None:
        """A boosted pod, which may be reverted before its boost is next reconciled."""
        if uid not in self._counted and len(self._noted) < _MAX_NOTED:
            self._noted[uid] = containers

    def tally(self) -> Tally:
        return Tally(dict(self._noted), frozenset(self._counted), self._stored_total)

    def note_stored(self, pods: Mapping[str, int], total: int, now: datetime) -> None:
        """The status holds this total, which covers these pods."""
        self._stored_total = total
        self._counted = {
            uid: seen for uid, seen in self._counted.items() if now - seen < _REMEMBER_FOR
        }
        self._counted |= dict.fromkeys(pods, now)
        self._noted = {uid: count for uid, count in self._noted.items() if uid not in pods}


def _boosted_containers(pod: Object) -> int | None:
    """None if the pod has no readable marks."""
    try:
        marks = read_marks(pod)
    except InvalidInput:  # the pod's own reconcile reports that
        return None
    if not marks:
        return None
    return marks.container_count if marks.active else 0
