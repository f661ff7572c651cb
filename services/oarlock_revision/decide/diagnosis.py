"""Why pods are not ready, from their present state."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import condition
from oarlock.times import parse_time
from oarlock_revision.model.conditions import Condition, failed

_ROUTINE_WAITS = ("ContainerCreating", "PodInitializing")


def find_crash_loop(pods: Sequence[Object], since: datetime) -> Condition | None:
    """The first container that keeps exiting. `since` is when the Revision began to wait."""
    for pod in pods:
        for status in _container_statuses(pod):
            if termination := _repeated_exit(status, since):
                code = termination.get("exitCode", 0)
                cause = (termination.get("message") or termination.get("reason") or "").strip()
                what = f"the container {status['name']} keeps exiting with code {code}"
                return failed(f"ExitCode{code}", _with_detail(what, cause))
    return None


def find_obstacle(pods: Sequence[Object]) -> Condition | None:
    """The first pod that is unscheduled or has a waiting container, a routine wait coming last."""
    return min(obstacles(pods), key=lambda each: each.reason in _ROUTINE_WAITS, default=None)


def obstacles(pods: Sequence[Object]) -> Iterator[Condition]:
    return (obstacle for pod in pods for obstacle in _obstacles(pod))


def _container_statuses(pod: Object) -> Iterator[Object]:
    for group in ("initContainerStatuses", "containerStatuses"):
        yield from dig(pod, "status", group, default=())


def _repeated_exit(status: Object, since: datetime) -> Object | None:
    """A crash loop passes through every state, and must read the same in each."""
    last: Object | None = dig(status, "lastState", "terminated")
    state = status.get("state") or {}
    if status.get("ready") or not last:
        return None
    if "terminated" in state:
        current: Object = state["terminated"]
        return current
    if "waiting" in state:
        return last if state["waiting"].get("reason") == "CrashLoopBackOff" else None
    recent = not last.get("finishedAt") or parse_time(last["finishedAt"]) >= since
    return last if recent and status.get("restartCount", 0) > 1 else None


def _obstacles(pod: Object) -> Iterator[Condition]:
    name = pod["metadata"]["name"]
    scheduled = condition(pod, "PodScheduled")
    if scheduled and scheduled["status"] == "False":
        message = _with_detail(f"the pod {name} is not scheduled", scheduled.get("message"))
        yield failed(scheduled.get("reason") or "Unschedulable", message)
    for status in _container_statuses(pod):
        if reason := dig(status, "state", "waiting", "reason"):
            what = f"the container {status['name']} of the pod {name} is waiting"
            yield failed(reason, _with_detail(what, status["state"]["waiting"].get("message")))


def _with_detail(what: str, detail: str | None) -> str:
    return f"{what}: {detail}" if detail else what
