"""A pod's state in a word."""

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import is_terminating


def pod_status(pod: Object) -> str:
    status = pod.get("status") or {}
    if is_terminating(pod):
        return "Unknown" if status.get("reason") == "NodeLost" else "Terminating"
    word: str = status.get("reason") or status.get("phase") or ""
    return _initializing(pod) or _first_stopped(status) or word


def _initializing(pod: Object) -> str:
    specs = dig(pod, "spec", "initContainers", default=())
    sidecars = {spec["name"] for spec in specs if spec.get("restartPolicy") == "Always"}
    for index, status in enumerate(dig(pod, "status", "initContainerStatuses", default=())):
        terminated = dig(status, "state", "terminated")
        waiting = dig(status, "state", "waiting", "reason")
        if status["name"] in sidecars and status.get("started"):
            continue
        if terminated is not None:
            if terminated.get("exitCode"):
                return f"Init:{_ending(terminated)}"
        elif waiting and waiting != "PodInitializing":
            return f"Init:{waiting}"
        else:
            return f"Init:{index}/{len(specs)}"
    return ""


def _first_stopped(pod_status: Object) -> str:
    for status in pod_status.get("containerStatuses") or ():
        if waiting := dig(status, "state", "waiting", "reason"):
            return str(waiting)
        if (terminated := dig(status, "state", "terminated")) is not None:
            return _ending(terminated)
    return ""


def _ending(terminated: Object) -> str:
    if reason := terminated.get("reason"):
        return str(reason)
    if signal := terminated.get("signal"):
        return f"Signal:{signal}"
    return f"ExitCode:{terminated.get('exitCode', 0)}"
