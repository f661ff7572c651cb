"""The arithmetic of an availablePolicy."""

import collections
import re
from collections.abc import Iterable

from oarlock.errors import InvalidInput
from oarlock.keys import Object
from oarlock_transition_rule.decide.availability import Census

MAX, MIN = "maxUnavailableValue", "minAvailableValue"

_PERCENTAGE = re.compile(r"[+-]?[0-9]{1,18}%")


def resolve_limits(policy: Object, base: int) -> tuple[int, int]:
    """The most that may be unavailable, and the least that must be available, out of `base`."""
    most, least = policy.get(MAX), policy.get(MIN)
    if most is None and least is None:
        raise InvalidInput(f"the policy has neither {MAX} nor {MIN}")
    return (
        base if most is None else -(-_hundredths(MAX, most, base) // 100),
        0 if least is None else _hundredths(MIN, least, base) // 100,
    )


def _hundredths(field: str, value: int | str, base: int) -> int:
    if isinstance(value, int):
        return value * 100
    if not _PERCENTAGE.fullmatch(value):
        raise InvalidInput(f"{field} is {value[:40]!r}, not an integer or a percentage such as 25%")
    return int(value[:-1]) * base


class Budget:
    """One rule's slots. Raises InvalidInput if its limits are malformed."""

    def __init__(self, policy: Object, census: Census, holders: Iterable[str]) -> None:
        self._census = census
        self.missing = sum(census.missing.values())
        self.base = len(census.counted) + self.missing
        self.max_unavailable, self.min_available = resolve_limits(policy, self.base)
        self.holders = census.counted.intersection(holders)
        self._up = (census.counted & census.available) - self.holders
        self._granted_by_owner = collections.Counter(
            census.owners.of_pod.get(uid) for uid in self.holders & census.available
        )

    @property
    def down(self) -> int:
        return len(self._census.counted) - len(self._up) - len(self.holders)

    def has_room_for(self, uid: str) -> bool:
        """A pod that is not available costs nothing."""
        return uid not in self._up or not self.shortage()

    def is_surplus(self, uid: str) -> bool:
        """Whether its workload would still have all the available pods it wants, grants aside.

        A Recreate rollout wants none: it starts no pod until the last old one has gone. A Job
        deletes only pods that it no longer wants, and says that it has failed only afterwards.
        """
        if uid in self._census.owners.recreating:
            return True
        owner = self._census.owners.of_pod.get(uid)
        if not owner:
            return False
        if (owner.api_version, owner.kind) == ("batch/v1", "Job"):
            return True
        available = self._census.available_by_owner.get(owner, set())
        left = len(available) - self._granted_by_owner[owner]
        left -= uid in available and uid not in self.holders
        return left >= self._census.owners.desired[owner]

    def grant(self, uid: str) -> None:
        if uid in self._up:
            self._up.remove(uid)
            self._granted_by_owner[self._census.owners.of_pod.get(uid)] += 1
        if uid in self._census.counted:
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
