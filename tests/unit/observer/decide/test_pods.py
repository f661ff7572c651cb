"""Every transition of a pod, and what is not one."""

import pytest

from oarlock_observer.decide.pod_status import pod_status
from tests.support.observer.builders import (
    OBSERVED,
    at,
    cond,
    container,
    deleting,
    ended,
    moment,
    pod,
    reasons,
    running,
    waiting,
)

N, W = "Normal", "Warning"
UP = pod(running())
READY = pod(running(), conditions=[cond("Ready", "True", 5)])
UNREADY = [cond("Ready", "False", 20, "ContainersNotReady")]
OWNER = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "rs", "controller": True}
LOST = {"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown", "startedAt": None}}


def pending(*conditions):
    return pod(node="", phase="Pending", conditions=list(conditions))


def under(*conditions, **status):
    return pod(running(), conditions=list(conditions), **status)


def sized(wanted, actual, *, status=running):
    resources = {"requests": {"cpu": wanted}, "limits": {"memory": "1Gi"}}
    spec = {"containers": [{"name": "app", "resources": resources}]}
    return pod(status(resources=resources | {"requests": {"cpu": actual}}), spec=spec)


def backing_off(run, restarts):
    return pod(waiting("CrashLoopBackOff", run, restarts=restarts, last=ended(run)))


def job(*statuses, sidecar=None, early=(), policy="Never", ready="False"):
    """A pod that runs to completion, beside a sidecar."""
    spec = {
        "restartPolicy": policy,
        "containers": [{"name": status["name"]} for status in statuses],
        "initContainers": [SIDECAR, *({"name": status["name"]} for status in early)],
    }
    sidecar = container(sidecar or running()["state"], "s", name="proxy", ready=not sidecar)
    conditions = [cond("Ready", ready, 5 if ready == "True" else 9, "ContainersNotReady")]
    return pod(*statuses, spec=spec, initContainerStatuses=[sidecar, *early], conditions=conditions)


SIDECAR = {"name": "proxy", "restartPolicy": "Always"}
DONE, FAILED = container(ended(code=0, reason="Completed")), container(ended())
STOPPED = ended("s", 143, until=10)
OTHER = running("o", name="other", ready=True)
ZERO = "1970-01-01T00:00:00Z"


def case(name, *versions, gives):
    """The last version gives these: a reason, a type, a time in seconds and some details."""
    return pytest.param(versions, gives, id=name)


# fmt: off
CASES = [
    case("created",
         pod(node="", qosClass="Burstable", meta={"ownerReferences": [OWNER]}),
         gives=[("created", N, 0,
                 {"owner": "ReplicaSet/rs", "images": "app:1", "qosClass": "Burstable"})]),
    case("unschedulable",
         pending(), pending(cond("PodScheduled", "False", 1, "Unschedulable", message="0/3")),
         gives=[("unschedulable", W, 1, {"reason": "Unschedulable", "message": "0/3"})]),
    case("held by a gate", pending(), pending(cond("PodScheduled", "False", 1, "SchedulingGated")),
         gives=[("unschedulable", N, 1, {"reason": "SchedulingGated"})]),
    case("unschedulable for a new reason",
         pending(cond("PodScheduled", "False", 1, "SchedulingGated")),
         pending(cond("PodScheduled", "False", 1, "SchedulerError")),
         gives=[("unschedulable", W, 1, {"reason": "SchedulerError"})]),
    case("unschedulable in other words",
         pending(cond("PodScheduled", "False", 1, "Unschedulable", message="0/3")),
         pending(cond("PodScheduled", "False", 1, "Unschedulable", message="0/4")), gives=[]),
    case("scheduled", pending(), pod(conditions=[cond("PodScheduled", "True", 7)]),
         gives=[("scheduled", N, 7, {"node": "node-1", "waitSeconds": 7})]),
    case("ready", UP, READY, gives=[("ready", N, 5, {})]),
    case("never ready", UP, under(*UNREADY), gives=[]),
    case("not ready", READY, under(*UNREADY),
         gives=[("not_ready", W, 20, {"reason": "ContainersNotReady"})]),
    case("readiness unknown", READY, under(cond("Ready", "Unknown", 20)),
         gives=[("not_ready", W, 20, {})]),
    case("not ready on completion", READY, under(cond("Ready", "False", 20, "PodCompleted")),
         gives=[("not_ready", N, 20, {})]),
    case("a missed flap", READY, under(cond("Ready", "True", 30)),
         gives=[("not_ready", W, 30, {"missedFlap": True}), ("ready", N, 30, {})]),
    case("started", pod(waiting("ContainerCreating")), pod(running(imageID="sha256:1")),
         gives=[("container_started", N, 2, {"image": "app:1", "imageID": "sha256:1"})]),
    case("an init container started", pod(),
         pod(spec={"initContainers": [{"name": "i"}]}, initContainerStatuses=[running(name="i")]),
         gives=[("container_started", N, 2, {})]),
    case("an ephemeral container started", UP,
         pod(running(), spec={"ephemeralContainers": [{"name": "e", "image": "debug"}]},
             ephemeralContainerStatuses=[running("x", 40, name="e")]),
         gives=[("container_started", N, 40, {"image": "debug"})]),
    case("terminated", sized("1", "1"),
         sized("1", "1", status=lambda **more: container(ended(signal=6, message="oops"), **more)),
         gives=[("container_terminated", W, 9,
                 {"exitCode": 1, "signal": 6, "reason": "Error", "message": "oops",
                  "runSeconds": 7, "memoryLimit": "1Gi", "duringDeletion": False})]),
    case("a clean exit", UP, pod(container(ended(code=0, reason="Completed"))),
         gives=[("container_terminated", N, 9, {"exitCode": 0})]),
    case("a run moves to lastState", UP, pod(container(ended())), backing_off("a", 0),
         gives=[("container_waiting", W, OBSERVED, {"reason": "CrashLoopBackOff"})]),
    case("two unseen runs, in order", UP,
         pod(container(ended("b", 2, since=10, until=12), "b", 1, ended("a"))),
         gives=[("container_terminated", W, 9, {"containerID": "a"}),
                ("container_restarted", W, 10, {}),
                ("container_terminated", W, 12, {"containerID": "b"})]),
    case("a lost container is not out of memory", UP, pod(container(LOST, "")),
         gives=[("container_terminated", W, OBSERVED,
                 {"reason": "ContainerStatusUnknown", "containerID": "a"})]),
    case("a lost container is recorded once", UP, pod(container(LOST, "")),
         pod(running("b", 30, last=LOST)), gives=[("container_started", N, 30, {})]),
    case("out of memory during deletion", pod(running(), meta=deleting()),
         pod(container(ended(code=137, reason="OOMKilled", until=60)), meta=deleting()),
         gives=[("container_terminated", W, 60, {"duringDeletion": True})]),
    *(case(f"a sidecar ends {name}", job(*main, **more), job(*main, sidecar=end, **more),
           gives=[("container_terminated", type_, until, {"duringDeletion": False})])
      for name, main, more, end, type_, until in [
          ("once the work is done", [DONE], {}, STOPPED, N, 10),
          ("once retried work is done", [DONE], {"policy": "OnFailure"}, STOPPED, N, 10),
          ("once the work has failed", [FAILED], {}, STOPPED, N, 10),
          ("once an init container has failed", [waiting("PodInitializing")],
           {"early": [container(ended("i"), "i", name="setup")]}, STOPPED, N, 10),
          ("by a kill in the same second", [DONE], {}, ended("s", 137), N, 9),
          ("out of memory", [DONE], {}, ended("s", 137, "OOMKilled", until=10), W, 10),
          ("before the work did", [DONE], {}, ended("s", 143, until=8), W, 8),
          ("during the work", [running()], {}, STOPPED, W, 10),
          ("during part of the work", [DONE, OTHER], {}, STOPPED, W, 10),
          ("before a retry", [FAILED], {"policy": "OnFailure"}, STOPPED, W, 10),
          ("in a pod that never ends", [DONE], {"policy": "Always"}, STOPPED, W, 10),
          ("after an init container has succeeded", [running()],
           {"early": [container(ended("i", 0), "i", name="setup")]}, STOPPED, W, 10),
      ]),
    *(case(f"not ready {name}", job(*main, **more, ready="True"), job(*main, **more),
           gives=[("not_ready", type_, 9, {})])
      for name, main, more, type_ in [
          ("since the work is done", [DONE], {"sidecar": STOPPED}, N),
          ("since part of the work is done", [DONE, OTHER], {}, N),
          ("since another container is not", [DONE, OTHER | {"ready": False}], {}, W),
          ("since the work has failed", [FAILED], {}, W),
          ("until a restart", [DONE], {"policy": "Always"}, W),
      ]),
    case("a restart that could not start", backing_off("a", 0),
         pod(container(ended("b", 128, "StartError", until=20, startedAt=ZERO), "b", 1, ended())),
         gives=[("container_restarted", W, 20, {}), ("container_terminated", W, 20, {})]),
    case("a run with no time at all", UP, pod(container(ended(startedAt=ZERO, finishedAt=ZERO))),
         gives=[("container_terminated", W, OBSERVED, {})]),
    case("ordinary waits", pod(), pod(waiting("PodInitializing")), gives=[]),
    case("waiting", pod(), pod(waiting("ErrImagePull")),
         gives=[("container_waiting", W, OBSERVED, {"reason": "ErrImagePull"})]),
    *(case(f"a failing pull is one episode, {count} versions", pod(waiting("ErrImagePull")),
           *[pod(waiting("ImagePullBackOff")), pod(waiting("ErrImagePull"))][:count], gives=[])
      for count in (1, 2)),
    case("a back-off goes on", backing_off("a", 0), backing_off("a", 0), gives=[]),
    case("the next back-off", backing_off("a", 0), backing_off("b", 1),
         gives=[("container_terminated", W, 9, {"containerID": "b"}),
                ("container_restarted", W, OBSERVED, {"missed": 0}),
                ("container_waiting", W, OBSERVED, {"restartCount": 1})]),
    case("restarted three times", UP, pod(running("d", 30, restarts=3, last=ended("c"))),
         gives=[("container_terminated", W, 9, {"containerID": "c"}),
                ("container_restarted", W, 30, {"oldCount": 0, "newCount": 3, "missed": 2}),
                ("container_started", N, 30, {"containerID": "d"})]),
    case("a node restart sets a new base", pod(running(restarts=5)), pod(running("b")),
         pod(running("c", 30, restarts=1)),
         gives=[("container_restarted", W, 30, {"oldCount": 0, "newCount": 1}),
                ("container_started", N, 30, {})]),
    case("resize requested", sized("1", "1"), sized("2", "1"),
         gives=[("resize_requested", N, OBSERVED,
                 {"oldResources": "limits.memory=1Gi,requests.cpu=1",
                  "newResources": "limits.memory=1Gi,requests.cpu=2"})]),
    case("the same quantity", sized("1", "1"), sized("1000m", "1000m"), gives=[]),
    case("resized", sized("2", "1"), sized("2", "2"),
         gives=[("resized", N, OBSERVED, {"newResources": "limits.memory=1Gi,requests.cpu=2"})]),
    case("the first report of resources", UP, pod(running(resources={"limits": {"cpu": "1"}})),
         gives=[]),
    case("resize pending", UP, under(cond("PodResizePending", "True", 40, "Deferred")),
         gives=[("resize_pending", N, 40, {"reason": "Deferred"})]),
    case("resize pending on an older cluster", UP, under(resize="Infeasible"),
         gives=[("resize_pending", N, OBSERVED, {"reason": "Infeasible"})]),
    case("resize in progress", UP, under(cond("PodResizeInProgress", "True", 40)), gives=[]),
    case("resize failed", UP, under(cond("PodResizeInProgress", "True", 40, "Error")),
         gives=[("resize_failed", W, 40, {"reason": "Error"})]),
    *(case(reason, UP, under(cond("DisruptionTarget", "True", 40, reason)),
           gives=[("disrupted", W, 40, {"reason": reason})])
      for reason in ("PreemptionByScheduler", "DeletionByTaintManager", "DeletionByPodGC",
                     "TerminationByKubelet")),
    case("evicted by the API", UP,
         under(cond("DisruptionTarget", "True", 40, "EvictionByEvictionAPI")),
         gives=[("disrupted", W, 40, {}), ("evicted", W, 40, {"by": "API"})]),
    case("evicted by the kubelet", UP, under(phase="Failed", reason="Evicted", message="low"),
         gives=[("evicted", W, OBSERVED, {"by": "kubelet", "message": "low"}),
                ("failed", W, OBSERVED, {"reason": "Evicted", "message": "low"})]),
    case("evicted once", under(cond("DisruptionTarget", "True", 40, "EvictionByEvictionAPI")),
         under(reason="Evicted"), gives=[]),
    case("succeeded", pod(container(ended(code=0))),
         pod(container(ended(code=0)), phase="Succeeded"), gives=[("succeeded", N, 9, {})]),
    case("failed", pod(container(ended())), pod(container(ended()), phase="Failed"),
         gives=[("failed", W, 9, {})]),
    case("terminating", UP, pod(running(), meta=deleting()),
         gives=[("terminating", N, OBSERVED, {"gracePeriodSeconds": 30})]),
    case("a grace period without end", UP,
         pod(running(), meta=deleting() | {"deletionGracePeriodSeconds": 1 << 62}),
         gives=[("terminating", N, OBSERVED, {"gracePeriodSeconds": 1 << 62})]),
    case("a shorter grace", pod(running(), meta=deleting()), pod(running(), meta=deleting(60, 0)),
         gives=[]),
    case("anything else", UP, pod(running(), podIP="192.0.2.1", meta={"labels": {"a": "b"}}),
         gives=[]),
]
# fmt: on


@pytest.mark.parametrize(("versions", "gives"), CASES)
def test_a_transition(history, versions, gives):
    records = history.add(versions[0])
    for version in versions[1:]:
        records = history.see(version)
    assert [(r.reason, r.type, r.time) for r in records] == [
        (reason, type_, moment(seconds)) for reason, type_, seconds, _ in gives
    ]
    for record, (*_, details) in zip(records, gives, strict=True):
        assert details.items() <= record.details.items()
        assert not record.backfilled
    assert history.see(versions[-1]) == []


def test_a_deletion_first_gives_what_its_last_state_shows(history):
    history.add(READY)
    last = pod(container(ended(code=0, reason="", until=51)), phase="Succeeded", meta=deleting())
    records = history.delete(last)
    assert reasons(records) == [
        *("terminating", "container_terminated", "not_ready", "succeeded", "deleted")
    ]
    assert {record.type for record in records} == {N}
    assert records[-1].details == {
        "phase": "Succeeded",
        "lastStatus": "Terminating",
        "finalStateUnknown": False,
    }


def test_a_pod_first_seen_mid_life_gives_what_its_status_proves(history):
    status = running("b", 10, restarts=1, last=ended("a"))
    found = pod(status, conditions=[cond("Ready", "True", 11)], meta=deleting())
    records = history.relist("Pod", found)
    assert reasons(records) == [
        *("created", "scheduled", "terminating", "container_terminated"),
        *("container_restarted", "container_started", "ready"),
    ]
    assert all(record.backfilled for record in records)
    assert (records[3].type, records[3].details["duringDeletion"]) == (W, False)


def test_a_known_name_with_a_new_uid_is_a_deletion_and_then_a_creation(history):
    history.add(pod(uid="old"))
    records = history.add(pod(uid="new", node=""))
    assert [(r.reason, r.object.uid) for r in records] == [("deleted", "old"), ("created", "new")]
    assert records[0].details["finalStateUnknown"] is True


def initializing(*statuses, policy=None):
    specs = [{"name": status["name"], "restartPolicy": policy} for status in statuses]
    spec = {"initContainers": specs}
    return pod(running(), spec=spec, initContainerStatuses=list(statuses))


@pytest.mark.parametrize(
    ("given", "word"),
    [
        (UP, "Running"),
        (pod(phase="Failed", reason="Evicted"), "Evicted"),
        (initializing(container(ended())), "Init:Error"),
        (initializing(container(ended(reason="", signal=9))), "Init:Signal:9"),
        (initializing(container(ended(reason="", code=3))), "Init:ExitCode:3"),
        (initializing(waiting("ErrImagePull")), "Init:ErrImagePull"),
        (initializing(container(ended(code=0)), waiting("PodInitializing")), "Init:1/2"),
        (initializing(running(started=True), policy="Always"), "Running"),
        (initializing(running(started=False), policy="Always"), "Init:0/1"),
        (pod(running(), waiting("CrashLoopBackOff"), container(ended())), "CrashLoopBackOff"),
        (pod(container(ended(reason="", signal=9))), "Signal:9"),
        (pod(container(ended(reason="", code=0))), "ExitCode:0"),
        (pod(waiting("ErrImagePull"), meta=deleting()), "Terminating"),
        (pod(reason="NodeLost", meta={"deletionTimestamp": at(1)}), "Unknown"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_pods_status_in_a_word(given, word):
    assert pod_status(given) == word


def test_a_pod_first_seen_in_an_endless_grace_period_is_read(history):
    found = pod(meta=deleting() | {"deletionGracePeriodSeconds": 1 << 62})
    assert reasons(history.relist("Pod", found)) == ["created", "scheduled", "terminating"]
