"""Which containers of a reverted pod are boosted again, under `boost-on-restart`."""

from collections.abc import Container
from datetime import datetime, timedelta

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import has_finished, is_terminating
from oarlock.times import parse_time
from oarlock_cpu_boost.model.cpu import CpuByContainer, containers_cpu
from oarlock_cpu_boost.model.marks import Marks
from oarlock_cpu_boost.model.pod_status import container_statuses, is_stopped, terminations

_JUST_STARTED = timedelta(seconds=30)
"""A quick restart may never show as terminated. After this long, a boost would come too late."""


def restarting_containers(pod: Object, marks: Marks, now: datetime) -> list[str]:
    """The containers that have ended since the revert, and are starting or will start again."""
    restart_policy = dig(pod, "spec", "restartPolicy")
    if restart_policy == "Never" or is_terminating(pod) or has_finished(pod):
        return []
    counts = terminations(pod)
    names = []
    for status in container_statuses(pod):
        name = status["name"]
        ended_since_revert = counts.get(name, 0) > marks.terminations.get(name, 0)
        if ended_since_revert and _starts_again(status, restart_policy, now):
            names.append(name)
    return names


def renewed_marks(
    pod: Object, marks: Marks, restarted: Container[str], boosted: CpuByContainer, now: datetime
) -> Marks:
    """The marks of another boost. The CPU that the pod has now becomes its original."""
    originals = {
        name: cpu
        for name, cpu in containers_cpu(pod).items()
        if name in marks.originals or name in restarted
    }
    return Marks(now, originals, boosted={**originals, **boosted})


def _starts_again(status: Object, restart_policy: str | None, now: datetime) -> bool:
    if is_stopped(status):
        ended = dig(status, "state", "terminated") or status["lastState"]["terminated"]
        return restart_policy != "OnFailure" or bool(ended.get("exitCode"))
    started = dig(status, "state", "running", "startedAt")
    return bool(started) and now - parse_time(started) < _JUST_STARTED
