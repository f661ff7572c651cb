"""What a node reports of a pod's containers: their restarts, and the CPU they really have."""

from datetime import datetime, timedelta

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import condition, is_terminating
from oarlock.times import parse_time
from oarlock_cpu_boost.decide.expiry import is_finished
from oarlock_cpu_boost.model.cpu import Amounts, containers_cpu
from oarlock_cpu_boost.model.marks import Marks

_JUST_STARTED = timedelta(seconds=30)
"""A quick restart may never show as terminated. One older than this is past helping."""


def terminations(pod: Object) -> dict[str, int]:
    """How often each container has ended. Those that never have are left out."""
    counts = {s["name"]: s.get("restartCount", 0) + _is_down(s) for s in _statuses(pod)}
    return {name: count for name, count in counts.items() if count}


def restarting(pod: Object, marks: Marks, now: datetime) -> list[str]:
    """The containers that have ended since the revert, and are starting or will start again."""
    policy = dig(pod, "spec", "restartPolicy")
    if policy == "Never" or is_terminating(pod) or is_finished(pod):
        return []
    counts = terminations(pod)

    def starts_again(status: Object) -> bool:
        if _is_down(status):
            ended = dig(status, "state", "terminated") or status["lastState"]["terminated"]
            return policy != "OnFailure" or bool(ended.get("exitCode"))
        started = dig(status, "state", "running", "startedAt")
        return bool(started) and now - parse_time(started) < _JUST_STARTED

    return [
        name
        for status in _statuses(pod)
        if counts.get(name := status["name"], 0) > marks.terminations.get(name, 0)
        and starts_again(status)
    ]


def unapplied(pod: Object) -> str:
    """How the running containers' CPU differs from the spec; empty if it does not."""
    if is_finished(pod) or is_terminating(pod):  # its node no longer resizes it, or is gone
        return ""
    wanted = containers_cpu(pod)
    differences = [
        f"{name} has {actual}, not {wanted[name]}"
        for status in _statuses(pod)
        if status.get("resources") and dig(status, "state", "running") is not None
        if _rounded(actual := Amounts.of(status)) != _rounded(wanted[name := status["name"]])
    ]
    if differences and (pending := condition(pod, "PodResizePending")):
        differences.append(f"{pending.get('reason')}: {pending.get('message', 'no details')}")
    return "; ".join(differences)


def is_infeasible(pod: Object) -> bool:
    """The node has refused a resize, and will not try again."""
    return bool(dig(condition(pod, "PodResizePending"), "reason") == "Infeasible")


def _statuses(pod: Object) -> list[Object]:
    statuses: list[Object] = dig(pod, "status", "containerStatuses", default=[])
    return statuses


def _is_down(status: Object) -> bool:
    state = status.get("state") or {}
    waits_to_restart = "waiting" in state and dig(status, "lastState", "terminated") is not None
    return "terminated" in state or waits_to_restart


def _rounded(cpu: Amounts) -> tuple[int, int]:
    """A cgroup holds no request under 2m and no limit under 10m."""
    return max(cpu.request or 0, 2), max(cpu.limit, 10) if cpu.limit else 0
