"""A pod's state in a word, as `kubectl get pods` shows it."""

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import condition, is_terminating
from oarlock_observer.decide.completion import sidecars


def pod_status(pod: Object) -> str:
    status = pod.get("status") or {}
    # Unlike kubectl, also once it has ended: how a deleted pod's containers exit is no news.
    if is_terminating(pod):
        return "Unknown" if status.get("reason") == "NodeLost" else "Terminating"
    if dig(condition(pod, "PodScheduled"), "reason") == "SchedulingGated":
        return "SchedulingGated"
    early = _initializing(pod)
    if early and not _holds(pod, "Initialized"):
        return early
    return _first_stopped(pod) or early or status.get("reason") or status.get("phase") or ""


def _holds(pod: Object, type_: str) -> bool:
    return bool(dig(condition(pod, type_), "status") == "True")


def _initializing(pod: Object) -> str:
    specs, beside = dig(pod, "spec", "initContainers", default=()), sidecars(pod)
    for index, status in enumerate(dig(pod, "status", "initContainerStatuses", default=())):
        terminated = dig(status, "state", "terminated")
        waiting = dig(status, "state", "waiting", "reason")
        if status["name"] in beside and status.get("started"):
            continue
        if terminated is not None:
            if terminated.get("exitCode"):
                return f"Init:{_ending(terminated)}"
        elif waiting and waiting != "PodInitializing":
            return f"Init:{waiting}"
        else:
            return f"Init:{index}/{len(specs)}"
    return ""


def _first_stopped(pod: Object) -> str:
    first, serving = "", False
    for status in dig(pod, "status", "containerStatuses", default=()):
        if waiting := dig(status, "state", "waiting", "reason"):
            first = first or waiting
        elif (terminated := dig(status, "state", "terminated")) is not None:
            first = first or _ending(terminated)
        elif status.get("ready") and dig(status, "state", "running") is not None:
            serving = True
    if first == "Completed" and serving:
        return "Running" if _holds(pod, "Ready") else "NotReady"
    return first


def _ending(terminated: Object) -> str:
    if reason := terminated.get("reason"):
        return str(reason)
    if signal := terminated.get("signal"):
        return f"Signal:{signal}"
    return f"ExitCode:{terminated.get('exitCode', 0)}"
