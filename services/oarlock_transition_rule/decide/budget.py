"""The slots of an availablePolicy: how many pods may go, and which have been granted."""

import collections
import heapq
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from oarlock.keys import Object
from oarlock.objects import is_terminating
from oarlock_transition_rule.decide.availability import Availability
from oarlock_transition_rule.model.ledger import Entry
from oarlock_transition_rule.model.limits import resolve_limits
from oarlock_transition_rule.model.pods import name_of, uid_of

_MOST_NAMED = 3


class Names(NamedTuple):
    """The first few of some names, so that a refusal stays a line."""

    first: tuple[str, ...]
    total: int

    @classmethod
    def of(cls, names: Sequence[str]) -> "Names":
        return cls(tuple(heapq.nsmallest(_MOST_NAMED, names)), len(names))

    def __str__(self) -> str:
        more = self.total - len(self.first)
        words = [*self.first, f"{more} more"] if more else self.first
        return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


class SlotUsers(NamedTuple):
    holders: Names
    down: Names
    short_workloads: Names
    """As `Kind/name`."""
    terminating: Names
    """Pods of those workloads, which count as missing though they have not gone yet."""


class BudgetFigures(NamedTuple):
    """A budget in numbers of pods."""

    base: int
    max_unavailable: int
    min_available: int
    down: int
    holders: int
    missing: int
    users: SlotUsers


class Budget:
    """One rule's slots. Pods are named by UID. Raises InvalidInput if its limits are malformed."""

    def __init__(self, policy: Object, availability: Availability, holders: Iterable[str]) -> None:
        self._availability = availability
        self.missing = sum(availability.missing.values())
        self.base = len(availability.counted) + self.missing
        """What percentages are of."""
        self.max_unavailable, self.min_available = resolve_limits(policy, self.base)
        self.holders = availability.counted.intersection(holders)
        self._up = (availability.counted & availability.available) - self.holders
        """Available and not granted."""
        self._granted_by_owner = collections.Counter(
            availability.owners.of_pod.get(uid) for uid in self.holders & availability.available
        )

    @property
    def down(self) -> int:
        return len(self._availability.counted) - len(self._up) - len(self.holders)

    @property
    def figures(self) -> BudgetFigures:
        return BudgetFigures(
            base=self.base,
            max_unavailable=self.max_unavailable,
            min_available=self.min_available,
            down=self.down,
            holders=len(self.holders),
            missing=self.missing,
            users=self._users(),
        )

    def _users(self) -> SlotUsers:
        availability = self._availability
        short = {workload for workload, lacking in availability.missing.items() if lacking}
        holders, down, terminating = [], [], []
        for pod in availability.pods:
            uid = uid_of(pod)
            if uid in self._up:
                continue
            if uid in self.holders:
                holders.append(name_of(pod))
            elif uid in availability.counted:
                down.append(name_of(pod))
            elif is_terminating(pod) and availability.owners.of(uid) in short:
                terminating.append(name_of(pod))
        workloads = [f"{workload.kind}/{workload.name}" for workload in short]
        return SlotUsers(*map(Names.of, (holders, down, workloads, terminating)))

    def refusal(self, entry: Entry) -> str:
        """Why the pod gets no slot; empty if it may have one."""
        return "" if self.is_free(entry) else self.shortage()

    def is_free(self, entry: Entry) -> bool:
        """A pod that is not available, or no longer wanted, costs nothing."""
        return entry.uid not in self._up or self.is_scale_down(entry)

    def is_scale_down(self, entry: Entry) -> bool:
        return entry.deleted_by_controller and self._is_surplus(entry.uid)

    def _is_surplus(self, uid: str) -> bool:
        """Whether its workload would keep as many available, ungranted pods as it wants.

        A Recreate rollout wants none: it starts no pod until the last old one has gone. A Job
        deletes only pods that it no longer wants, and says that it has failed only afterwards.
        """
        owners = self._availability.owners
        if uid in owners.recreating:
            return True
        owner = owners.of_pod.get(uid)
        if not owner:
            return False
        if (owner.api_version, owner.kind) == ("batch/v1", "Job"):
            return True
        available = self._availability.available_by_owner.get(owner, set())
        left = len(available) - self._granted_by_owner[owner]
        if uid in available and uid not in self.holders:
            left -= 1
        return left >= owners.desired[owner]

    def grant(self, entry: Entry) -> None:
        uid = entry.uid
        if uid in self._up:
            self._up.remove(uid)
            self._granted_by_owner[self._availability.owners.of_pod.get(uid)] += 1
        if uid in self._availability.counted:
            self.holders.add(uid)

    def shortage(self) -> str:
        """Why no available pod may go; empty if one may.

        It gives totals only, which stay the same as a slot's pod goes from granted to missing to
        down. Each change of a reason is a write to the status.
        """
        up = len(self._up)
        if self.base - up >= self.max_unavailable:
            return (
                f"{self.base - up} of {self.base} pods are down, missing or granted, "
                f"and at most {self.max_unavailable} may be"
            )
        if up <= self.min_available:
            return (
                f"{up} of {self.base} pods are available and not granted, "
                f"and at least {self.min_available} must be"
            )
        return ""
