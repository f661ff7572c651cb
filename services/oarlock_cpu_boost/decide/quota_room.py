"""Which boosts end early, because they hold room in a ResourceQuota that another pod needs."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from oarlock.errors import InvalidInput
from oarlock.keys import Object
from oarlock.objects import has_finished
from oarlock.times import parse_time
from oarlock_cpu_boost.decide.restore import cpu_to_restore
from oarlock_cpu_boost.model.cpu import Amounts, containers_cpu
from oarlock_cpu_boost.model.marks import read_marks
from oarlock_cpu_boost.model.pod_resources import PodResources
from oarlock_cpu_boost.model.pod_status import container_statuses
from oarlock_cpu_boost.model.quotas import Quota

_FIRST_STATUS_WAIT = timedelta(seconds=30)
_BOTH_SIDES = (0, 1)
"""The indexes of the request and the limit."""


def pods_holding_room(
    quota: Quota, needs: Iterable[Amounts], pods: Iterable[Object]
) -> list[Object]:
    """The boosted pods that hold room for a pod which would fit without the boosts.

    It is all of them, not just enough: more pods usually wait, and each refusal doubles the time
    until their controller tries again.
    """
    counted = [pod for pod in pods if quota.covers(pod) and not has_finished(pod)]
    freed_by_pod = [_freed_by_revert(pod) for pod in counted]
    freed_in_all = [sum(freed[side] for freed in freed_by_pod) for side in _BOTH_SIDES]

    sides_to_free: set[int] = set()
    for needed in needs:
        shortfall = quota.shortfall(needed)
        short_sides = [side for side in _BOTH_SIDES if shortfall[side]]
        if all(shortfall[side] <= freed_in_all[side] for side in short_sides):
            sides_to_free.update(short_sides)
    return [
        pod
        for pod, freed in zip(counted, freed_by_pod, strict=True)
        if any(freed[side] > 0 for side in sides_to_free)
    ]


def awaits_first_status(pod: Object, now: datetime) -> bool:
    """Whether it is better reverted a little later.

    Kubernetes recounts a quota when a container's status changes. After a resize that comes before
    the first status, the room returns only at its next resync, minutes later.
    """
    age = now - parse_time(pod["metadata"]["creationTimestamp"])
    return not container_statuses(pod) and age < _FIRST_STATUS_WAIT


def _freed_by_revert(pod: Object) -> list[int]:
    """What a revert would take off the pod's total request, and off its total limit."""
    try:
        marks = read_marks(pod)
        if not marks or not marks.active:
            return [0, 0]
        cpu, resources = containers_cpu(pod), PodResources(pod)
        boosted = resources.total_cpu(cpu)
        reverted = resources.total_cpu(cpu | cpu_to_restore(pod, marks))
    except InvalidInput:  # the pod's own reconcile reports that
        return [0, 0]
    return [(boosted[side] or 0) - (reverted[side] or 0) for side in _BOTH_SIDES]
