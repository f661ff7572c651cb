"""The next status of a pod, as a function of the pod and the time."""

from oarlock.keys import Object
from oarlock.objects import condition, is_terminating
from oarlock.sandbox.nodes.containers import Container
from oarlock.sandbox.nodes.script import COMPLETED, Exit, Script
from oarlock.sandbox.nodes.step import Notice, Step

_ENDED = ("Succeeded", "Failed")
_RESIZE_CONDITIONS = {
    "Deferred": ("PodResizePending", "Node didn't have enough resource: cpu"),
    "Infeasible": ("PodResizePending", "Node didn't have enough capacity: cpu"),
    "InProgress": ("PodResizeInProgress", ""),
    "Error": ("PodResizeInProgress", "The runtime refused the new resources"),
}


def advance(pod: Object, script: Script, step: Step, pod_ip: str, host_ip: str) -> None:
    """Change the pod's status in place, by one step."""
    status = pod["status"]
    stopping = is_terminating(pod) and step.passed(script.stop_after, "deleted")
    if script.manual or status.get("phase") in _ENDED:
        step.gone = stopping
        return

    spec = pod["spec"]
    early = [
        Container(
            pod,
            entry,
            "sidecar" if entry.get("restartPolicy") == "Always" else "init",
            script,
            step,
        )
        for entry in spec.get("initContainers", ())
    ]
    main = [Container(pod, entry, "main", script, step) for entry in spec["containers"]]
    if stopping or script.evict:
        phase = _stop(pod, early, main, script, step)
    else:
        _resize(pod, [*early, *main], script, step)
        phase = _run(early, main)

    pod_ip = host_ip if spec.get("hostNetwork") else pod_ip
    status.setdefault("startTime", step.timestamp)
    status.update(phase=phase, containerStatuses=[container.status for container in main])
    status.update(hostIP=host_ip, hostIPs=[{"ip": host_ip}], podIP=pod_ip, podIPs=[{"ip": pod_ip}])
    if early:
        status["initContainerStatuses"] = [container.status for container in early]
    if generation := pod["metadata"].get("generation"):
        status["observedGeneration"] = generation
    _set_readiness(pod, early, main, step)


def _has_begun(containers: list[Container]) -> bool:
    return any("containerID" in container.status for container in containers)


def _is_through(container: Container) -> bool:
    """Whether an init container lets the next one start."""
    return container.running if container.role == "sidecar" else container.exit_code == 0


def _run(early: list[Container], main: list[Container]) -> str:
    """Returns the phase."""
    for container in early:
        container.advance()
        if not (_is_through(container) or _has_begun(main)):
            return _end(early, "Failed") if container.finished else "Pending"
    for container in main:
        container.advance()
    if all(container.finished for container in main):
        return _end(
            early, "Failed" if any(container.exit_code for container in main) else "Succeeded"
        )
    return "Running" if all(_has_begun([container]) for container in main) else "Pending"


def _end(early: list[Container], phase: str) -> str:
    for container in early:
        container.terminate(COMPLETED)
    return phase


def _stop(
    pod: Object, early: list[Container], main: list[Container], script: Script, step: Step
) -> str:
    for container in main:
        container.terminate(Exit(137, "Error") if script.evict else script.exit_with)
    if script.evict:
        pod["status"].update(reason="Evicted", message=script.evict)
        _set_condition(pod, step, "DisruptionTarget", True, "TerminationByKubelet", script.evict)
        step.notices.append(Notice("Evicted", script.evict))
    clean = not script.evict and all(container.exit_code == 0 for container in main)
    return _end(early, "Succeeded" if clean else "Failed")


def _resize(pod: Object, containers: list[Container], script: Script, step: Step) -> None:
    wanted = [container for container in containers if container.resize_wanted]
    held, message = _RESIZE_CONDITIONS[script.resize] if wanted and script.resize else ("", "")
    stale = {"PodResizePending", "PodResizeInProgress"} - {held}
    conditions = pod["status"].get("conditions", ())
    pod["status"]["conditions"] = [entry for entry in conditions if entry["type"] not in stale]
    if not held:
        for container in wanted:
            container.resize()
        return
    reason = script.resize if message else ""
    if reason and (condition(pod, held) or {}).get("reason") != reason:
        step.notices.append(Notice(f"Resize{reason}", message))
    _set_condition(pod, step, held, True, reason, message)


def _set_readiness(pod: Object, early: list[Container], main: list[Container], step: Step) -> None:
    phase = pod["status"]["phase"]
    incomplete = [] if _has_begun(main) else [c.name for c in early if not _is_through(c)]
    unready = [c.name for c in (*early, *main) if c.role != "init" and not c.status["ready"]]
    closed_gates = [
        gate["conditionType"]
        for gate in pod["spec"].get("readinessGates", ())
        if (condition(pod, gate["conditionType"]) or {}).get("status") != "True"
    ]

    def unless(names: list[str], reason: str, text: str) -> tuple[bool, str, str]:
        return (False, reason, f"{text}: [{' '.join(names)}]") if names else (True, "", "")

    initialized = unless(
        incomplete, "ContainersNotInitialized", "containers with incomplete status"
    )
    containers = unless(unready, "ContainersNotReady", "containers with unready status")
    if phase in _ENDED:
        containers = (False, "PodCompleted" if phase == "Succeeded" else "PodFailed", "")
    gates = unless(closed_gates, "ReadinessGatesNotReady", "readiness gates that are not True")
    _set_condition(pod, step, "PodReadyToStartContainers", phase not in _ENDED)
    _set_condition(pod, step, "Initialized", *initialized)
    _set_condition(pod, step, "Ready", *(gates if containers[0] else containers))
    _set_condition(pod, step, "ContainersReady", *containers)
    _set_condition(pod, step, "PodScheduled", True)


def _set_condition(
    pod: Object, step: Step, type_: str, holds: bool, reason: str = "", message: str = ""
) -> None:
    entry = condition(pod, type_)
    if entry is None:
        entry = {"type": type_, "lastProbeTime": None}
        pod["status"].setdefault("conditions", []).append(entry)
    if entry.get("status") != str(holds):
        entry.update(status=str(holds), lastTransitionTime=step.timestamp)
    generation = pod["metadata"].get("generation")
    for key, value in (
        ("reason", reason),
        ("message", message),
        ("observedGeneration", generation),
    ):
        if value:
            entry[key] = value
        else:
            entry.pop(key, None)
