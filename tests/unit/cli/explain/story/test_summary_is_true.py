"""Nights on which the obvious summary would be untrue, or would mislead."""

import pytest

from tests.support.cli.builders import START
from tests.support.cli.stories import (
    IMAGE,
    REVISION,
    WEB,
    changed,
    condition,
    drawn,
    event,
    killed,
    pods,
    record,
    replica_set,
    started,
)

VARIABLE = ("spec.template.spec.containers[app].env[MODE]", "", "")
PROXY_MEMORY = "spec.template.spec.containers[proxy].resources.limits.memory"
NO_CHANGE = "no change to the pod template is recorded in this period"
TO_APP_2 = changed(10, (IMAGE, "app:1", "app:2")) + replica_set(10, "web-b", "app:2")
TO_APP_3 = changed(20, (IMAGE, "app:2", "app:3")) + replica_set(20, "web-c", "app:3")
SAYS_APP_2 = "image app:1 to app:2 at 10:10 by helm"
SAYS_APP_3 = "image app:2 to app:3 at 10:20 by helm"
SAYS_VARIABLE = "variable MODE changed at 10:10 by helm"


def having(records, **fields):
    for each in records:
        each.MergeFrom(type(each)(**fields))
    return records


def reused(minute, name):
    return changed(minute, (REVISION, "1", "9"), about=f"ReplicaSet/{name}", owner=WEB, by="")


def of_job(minute, reason, job, name):
    return record(minute, "pod", reason, f"Pod/{name}", f"Job/{job}")


CASES = {
    "a pod that is stopped before it is ready ends as Succeeded": (
        [
            TO_APP_2 + pods(10, "created", "web-b-1", images="app:2") + TO_APP_3,
            pods(20, "succeeded", "web-b-1", status="Terminating"),
        ],
        [SAYS_APP_2, "from 10:10, 0 of 1 new pod seen ready", SAYS_APP_3],
    ),
    "the pods of the rollout before the last die": (
        [TO_APP_2, started(10, "web-b-1", "app:2"), TO_APP_3, killed(21, "web-b-1")],
        [
            SAYS_APP_2,
            SAYS_APP_3,
            "at 10:21, 1 of 1 pod of the earlier rollout (10:10) OOMKilled at 256Mi",
        ],
    ),
    "a paused Deployment scales its old ReplicaSet": (
        [
            changed(10, VARIABLE),
            changed(11, ("spec.replicas", "3", "4"), about="ReplicaSet/web-a", owner=WEB),
            started(11, "web-a-4", "app:1") + killed(12, "web-a-4"),
        ],
        [SAYS_VARIABLE, "at 10:12, pod/web-a-4 OOMKilled at 256Mi"],
    ),
    "a pod below a partition comes back from the old template": (
        [
            changed(10, VARIABLE) + started(10, "web-2", "app:1", "new"),
            pods(11, "deleted", "web-old", revision="old"),
            started(11, "web-0", "app:1", "old") + killed(12, "web-0"),
        ],
        [
            SAYS_VARIABLE,
            "from 10:10, 1 of 1 new pod became ready",
            "at 10:12, pod/web-0 OOMKilled at 256Mi",
        ],
    ),
    "a Job from before the change tries again after it": (
        [
            record(9, "change", "created", "Job/one", WEB) + changed(10, VARIABLE),
            of_job(11, "created", "one", "one-b") + of_job(12, "succeeded", "one", "one-b"),
            of_job(15, "created", "two", "two-a") + of_job(15, "ready", "two", "two-a"),
            of_job(16, "succeeded", "two", "two-a"),
        ],
        [SAYS_VARIABLE, "from 10:16, 1 of 1 new pod succeeded"],
    ),
    "the period begins in a stuck rollout, and an old pod is replaced": (
        [
            started(1, "web-b-2", "app:2"),
            pods(2, "deleted", "web-a-1") + started(2, "web-a-2", "app:1"),
            record(5, "change", "rollout_stalled", WEB, warning=True),
        ],
        [NO_CHANGE, "rollout passed its deadline at 10:05"],
    ),
    "a second try is no rollback": (
        [
            TO_APP_2,
            changed(20, (IMAGE, "app:2", "app:1")) + reused(20, "web-a"),
            changed(30, (IMAGE, "app:1", "app:2")) + reused(30, "web-b"),
        ],
        [
            SAYS_APP_2,
            "rolled back: image app:2 to app:1 at 10:20 by helm",
            "image app:1 to app:2 at 10:30 by helm",
        ],
    ),
    "nor is one that only its ReplicaSet shows": (
        [replica_set(10, "web-b", "app:2"), reused(20, "web-a"), reused(30, "web-b")],
        [
            "new replicaset/web-b with image app:2 at 10:10",
            "rolled back to replicaset/web-a at 10:20",
            "again replicaset/web-b at 10:30",
        ],
    ),
    "nor a change to another object of the name": (
        [TO_APP_2, having(changed(20, (IMAGE, "app:2", "app:1")), object={"uid": "second"})],
        [SAYS_APP_2, "image app:2 to app:1 at 10:20 by helm"],
    ),
    "a change that was found after a gap": (
        [changed(30, (IMAGE, "app:1", "app:2"), by="", backfilled=True)],
        ["image app:1 to app:2 at or before 10:30"],
    ),
    "an eviction is one finding, and has nothing to do with the rollout": (
        [
            TO_APP_2 + started(10, "web-b-1", "app:2"),
            pods(30, "evicted", "web-b-1", True, by="kubelet"),
            pods(30, "container_terminated", "web-b-1", True, exitCode="137"),
        ],
        [
            SAYS_APP_2,
            "from 10:10, 1 of 1 new pod became ready",
            "at 10:30, pod/web-b-1 evicted by the kubelet",
        ],
    ),
    "pods that waited for a node came up": (
        [
            TO_APP_2 + pods(10, "created", "web-b-1", images="app:2"),
            pods(10, "unschedulable", "web-b-1", True) + pods(13, "ready", "web-b-1"),
        ],
        [
            SAYS_APP_2,
            "at 10:10, 1 of 1 new pod could not be scheduled",
            "from 10:13, 1 of 1 new pod became ready",
        ],
    ),
    "it is the sidecar that changed, and that died": (
        [
            changed(10, (IMAGE, "app:1", "app:2"), (PROXY_MEMORY, "1Gi", "64Mi")),
            pods(10, "container_started", "web-0"),
            having(killed(11, "web-0", "64Mi"), container="proxy"),
        ],
        [
            "image of app app:1 to app:2 at 10:10 by helm; also memory limit of proxy 1Gi to 64Mi",
            "at 10:11, pod/web-0 OOMKilled at 64Mi in container proxy",
        ],
    ),
    "a node recovered while no pod was on it": (
        [condition(0, "n", "False"), condition(60, "n", "False"), condition(65, "n", "True")],
        ["node/n NotReady from 10:00", "node/n NotReady from 11:00 to 11:05"],
    ),
    "a node's trouble began before the period": (
        [condition(5, "n", "True"), condition(6, "n", "False", "DiskPressure")],
        ["node/n NotReady until 10:05", "node/n DiskPressure until 10:06"],
    ),
    "an Event had repeated for long when it was first seen": (
        [having(event(60, "Odd", WEB, "", delta=50), event={"count": 50, "first_seen": START})],
        [NO_CHANGE, "Event Odd for deployment/web 50 times from 10:00 to 11:00"],
    ),
    "an Event's message changes": (
        [event(1, "Odd", WEB, "status 500"), event(2, "Odd", WEB, "status 503")],
        [
            NO_CHANGE,
            "Event Odd for deployment/web 2 times from 10:01 to 10:02, the last: status 503",
        ],
    ),
    "an autoscaler is deleted": (
        [record(1, "change", "deleted", "HorizontalPodAutoscaler/web")],
        ["hpa/web deleted at 10:01"],
    ),
    "a node's clock is behind": (
        [having(pods(1, "created", "web-0"), seq=8), having(pods(0, "ready", "web-0"), seq=9)],
        ["nothing stands out in the lines below"],
    ),
    "an Event claims the first second of the calendar": (
        [having(event(0, "Odd", WEB, "", warning=False), time={"seconds": -62135596800})],
        ["nothing stands out in the lines below"],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_summary(case):
    parts, expected = CASES[case]
    assert drawn(*parts)[1] == expected
