"""Counting each pod once in a boost's total, which outlives this process in its status."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from oarlock.errors import InvalidInput
from oarlock.keys import Object
from oarlock.objects import annotations
from oarlock_cpu_boost.model.marks import MARK, read_marks

_REMEMBER = timedelta(minutes=10)
"""How long after a pod has gone a stale view might show it again."""
_MOST_NOTED = 10_000


@dataclass
class Tally:
    """One boost's count. Pods are given as a map from UID to their number of containers."""

    _noted: dict[str, int] = field(default_factory=dict)
    _counted: dict[str, datetime] = field(default_factory=dict)
    _total: int | None = None
    """What this replica last saw stored."""
    _sizes: dict[str, int | None] = field(default_factory=dict)
    """By annotation, from the last count. Parsing them all every second would stall admission."""

    def active(self, pods: Iterable[Object]) -> dict[str, int]:
        """What each pod counts for now.

        A reverted pod is there with nothing, so that it is still known if it is boosted again.
        """
        known, self._sizes, counts = self._sizes, {}, {}
        for pod in pods:
            text = annotations(pod).get(MARK, "")
            size = self._sizes[text] = known[text] if text in known else _size(pod)
            if size is not None:
                counts[pod["metadata"]["uid"]] = size
        return counts

    def note(self, uid: str, containers: int) -> None:
        """A boosted pod, which may be reverted before its boost is next reconciled."""
        if uid not in self._counted and len(self._noted) < _MOST_NOTED:
            self._noted[uid] = containers

    def with_noted(self, active: Mapping[str, int]) -> dict[str, int]:
        return {**active, **self._noted}

    def total(self, pods: Mapping[str, int], stored_active: int, stored_total: int) -> int:
        """The total with these pods in it."""
        if self._total is None or stored_total > self._total:
            # Another process wrote the status, and which pods it counted is unknown. Only those
            # in excess of its active count are surely new.
            return stored_total + max(0, sum(pods.values()) - stored_active)
        return self._total + sum(size for uid, size in pods.items() if uid not in self._counted)

    def stored(self, pods: Mapping[str, int], total: int, now: datetime) -> None:
        """The status now holds this total, which covers these pods."""
        self._total = total
        self._counted = {uid: seen for uid, seen in self._counted.items() if now - seen < _REMEMBER}
        self._counted |= dict.fromkeys(pods, now)
        self._noted = {uid: size for uid, size in self._noted.items() if uid not in pods}


def _size(pod: Object) -> int | None:
    try:
        marks = read_marks(pod)
    except InvalidInput:  # the pod's own key reports that
        return None
    if not marks:
        return None
    return marks.containers if marks.active else 0
