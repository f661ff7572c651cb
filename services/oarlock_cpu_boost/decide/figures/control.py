"""Drawing the control group, so that even a small workload's share is near the percentage."""

from collections.abc import Hashable
from random import Random
from typing import NamedTuple

from oarlock.util.recent import Recent

_MAX_GROUPS = 5000


class _Round(NamedTuple):
    """Each pod adds its percentage to a round. A round ends at 100, and has one control pod."""

    progress: int = 0
    has_control: bool = False


class ControlDraw:
    """With 10%, one pod in each ten is a control pod, at a random place among them.

    A coin for each pod would leave a small workload with none, or with too many. A fixed place
    could fall on the same member of a StatefulSet every time. Every pod has the same chance, so the
    share also holds across replicas and restarts, which each draw for themselves.
    """

    def __init__(self, random: Random) -> None:
        self._random = random
        self._rounds: Recent[Hashable, _Round] = Recent(_MAX_GROUPS)

    def is_control(self, group: Hashable, percent: int, *, dry_run: bool = False) -> bool:
        """For the group's next pod. A dry run takes no pod's place."""
        if not percent:
            return False
        key = (group, percent)
        progress, has_control = self._rounds.get(key, _Round())
        beyond = progress + percent - 100
        if beyond < 0:
            chosen = not has_control and self._random.randrange(100 - progress) < percent
            after = _Round(progress + percent, has_control or chosen)
        else:  # the pod is this round's last chance, or else the next one's first
            chosen = not has_control or self._random.randrange(progress) < beyond
            after = _Round(beyond, has_control and chosen)
        if not dry_run:
            self._rounds[key] = after
        return chosen
