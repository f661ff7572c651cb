"""What a node reports of a pod: its containers' restarts, and the CPU that they really have."""

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import condition, has_finished, is_terminating
from oarlock_cpu_boost.model.cpu import Amounts, containers_cpu


def container_statuses(pod: Object) -> list[Object]:
    statuses: list[Object] = dig(pod, "status", "containerStatuses", default=[])
    return statuses


def is_stopped(container_status: Object) -> bool:
    """The container has ended, and has not started again yet."""
    state = container_status.get("state") or {}
    ended_before = dig(container_status, "lastState", "terminated") is not None
    return "terminated" in state or ("waiting" in state and ended_before)


def terminations(pod: Object) -> dict[str, int]:
    """How often each container has ended. Those that never have are left out."""
    counts = {
        status["name"]: status.get("restartCount", 0) + int(is_stopped(status))
        for status in container_statuses(pod)
    }
    return {name: count for name, count in counts.items() if count}


def unapplied_cpu(pod: Object) -> str:
    """How the running containers' CPU differs from the spec; empty if it does not."""
    if has_finished(pod) or is_terminating(pod):  # its node no longer resizes it, or is gone
        return ""
    wanted = containers_cpu(pod)
    differences = []
    for status in container_statuses(pod):
        if not status.get("resources") or dig(status, "state", "running") is None:
            continue
        name, actual = status["name"], Amounts.of(status)
        if _as_in_cgroup(actual) != _as_in_cgroup(wanted[name]):
            differences.append(f"{name} has {actual}, not {wanted[name]}")
    if differences and (pending := condition(pod, "PodResizePending")):
        differences.append(f"{pending.get('reason')}: {pending.get('message', 'no details')}")
    return "; ".join(differences)


def resize_is_infeasible(pod: Object) -> bool:
    """The node has refused a resize, and will not try again."""
    return bool(dig(condition(pod, "PodResizePending"), "reason") == "Infeasible")


def _as_in_cgroup(cpu: Amounts) -> Amounts:
    """A cgroup holds no request under 2m and no limit under 10m."""
    request = max(cpu.request or 0, 2)
    limit = max(cpu.limit, 10) if cpu.limit else 0
    return Amounts(request, limit)
