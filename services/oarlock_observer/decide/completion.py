"""Which of a pod's containers have ended for good."""

from datetime import datetime

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import is_sidecar
from oarlock_observer.model.timestamps import MIN_TIME, first_real_time


def sidecars(pod: Object) -> set[str]:
    specs = dig(pod, "spec", "initContainers", default=())
    return {spec["name"] for spec in specs if is_sidecar(spec)}


def work_ended_at(pod: Object) -> datetime | None:
    """When the last container but the sidecars ended, if none of them will run again."""
    ends = _final_ends(pod, "containerStatuses")
    if len(ends) < len(pod["spec"]["containers"]):
        # The others never start if an init container has failed for good.
        init_ends = _final_ends(pod, "initContainerStatuses")
        ends = {name: end for name, end in init_ends.items() if end.get("exitCode")}
    finished = (first_real_time(end.get("finishedAt")) or MIN_TIME for end in ends.values())
    return max(finished, default=None)


def unready_because_done(pod: Object) -> bool:
    """Whether the pod is unready only because some of its containers have succeeded."""
    ends = _final_ends(pod, "containerStatuses")
    done = {name for name, end in ends.items() if not end.get("exitCode")}
    if not done:
        return False
    if len(done) == len(pod["spec"]["containers"]):  # the sidecars are being stopped
        return True
    names = {spec["name"] for spec in pod["spec"]["containers"]}
    serving = (names - done) | sidecars(pod)
    return all(
        status.get("ready")
        for field in ("initContainerStatuses", "containerStatuses")
        for status in dig(pod, "status", field, default=())
        if status["name"] in serving
    )


def _final_ends(pod: Object, field: str) -> dict[str, Object]:
    """By name, the `terminated` state of each container that the kubelet will not restart."""
    spec = pod["spec"]
    specs = {one["name"]: one for one in (*spec["containers"], *spec.get("initContainers", ()))}
    ends = {}
    for status in dig(pod, "status", field, default=()):
        end = dig(status, "state", "terminated")
        policy = specs.get(status["name"], {}).get("restartPolicy") or spec.get("restartPolicy")
        if end is None:
            continue
        if policy == "Never" or (policy == "OnFailure" and not end.get("exitCode")):
            ends[status["name"]] = end
    return ends
