"""Drawing the control group, so that even a small workload's share is near the percentage."""

from collections.abc import Hashable
from random import Random
from typing import NamedTuple

from oarlock.util.recent import Recent

_MAX_GROUPS = 5000


class _Draw(NamedTuple):
    owed: int
    """Hundredths of a pod by which the control group is behind its share."""
    threshold: int
    """The next control pod is the one that takes `owed` above this."""


class ControlDraw:
    """With 10%, one pod in each ten is a control pod, at a random place among them.

    A coin for each pod would leave a small workload with none, or with too many. A fixed place
    could fall on the same member of a StatefulSet every time. Every pod has the same chance, so the
    share also holds across replicas and restarts, which each draw for themselves.
    """

    def __init__(self, random: Random) -> None:
        self._random = random
        self._draws: Recent[Hashable, _Draw] = Recent(_MAX_GROUPS)

    def is_control(self, group: Hashable, percent: int, *, dry_run: bool = False) -> bool:
        """For the group's next pod. A dry run takes no pod's place."""
        if not percent:
            return False
        key = (group, percent)
        owed, threshold = self._draws.get(key) or _Draw(0, self._random.randrange(100))
        owed += percent
        chosen = owed > threshold
        if chosen:
            owed, threshold = owed - 100, self._random.randrange(100)
        if not dry_run:
            self._draws[key] = _Draw(owed, threshold)
        return chosen
