"""A pod's state in a word, as `kubectl get pods` shows it."""

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import condition, is_terminating, is_true
from oarlock_observer.decide.completion import sidecars


def pod_status(pod: Object) -> str:
    status = pod.get("status") or {}
    # kubectl shows how a deleted pod's containers exited. That is no news, so it stays Terminating.
    if is_terminating(pod):
        return "Unknown" if status.get("reason") == "NodeLost" else "Terminating"
    if dig(condition(pod, "PodScheduled"), "reason") == "SchedulingGated":
        return "SchedulingGated"
    init_status = _init_status(pod)
    if init_status and not is_true(pod, "Initialized"):
        return init_status
    return (
        _container_status(pod) or init_status or status.get("reason") or status.get("phase") or ""
    )


def _init_status(pod: Object) -> str:
    if not (statuses := dig(pod, "status", "initContainerStatuses")):
        return ""
    specs, sidecar_names = dig(pod, "spec", "initContainers", default=()), sidecars(pod)
    for index, status in enumerate(statuses):
        terminated = dig(status, "state", "terminated")
        waiting = dig(status, "state", "waiting", "reason")
        if status["name"] in sidecar_names and status.get("started"):
            continue
        if terminated is not None:
            if terminated.get("exitCode"):
                return f"Init:{_exit_reason(terminated)}"
        elif waiting and waiting != "PodInitializing":
            return f"Init:{waiting}"
        else:
            return f"Init:{index}/{len(specs)}"
    return ""


def _container_status(pod: Object) -> str:
    """The reason of the first container that is waiting or has ended."""
    first, serving = "", False
    for status in dig(pod, "status", "containerStatuses", default=()):
        if waiting := dig(status, "state", "waiting", "reason"):
            first = first or waiting
        elif (terminated := dig(status, "state", "terminated")) is not None:
            first = first or _exit_reason(terminated)
        elif status.get("ready") and dig(status, "state", "running") is not None:
            serving = True
    if first == "Completed" and serving:
        return "Running" if is_true(pod, "Ready") else "NotReady"
    return first


def _exit_reason(terminated: Object) -> str:
    if reason := terminated.get("reason"):
        return str(reason)
    if signal := terminated.get("signal"):
        return f"Signal:{signal}"
    return f"ExitCode:{terminated.get('exitCode', 0)}"
