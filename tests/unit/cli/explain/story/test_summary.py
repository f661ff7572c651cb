import pytest

from tests.support.cli.stories import (
    IMAGE,
    MEMORY,
    REVISION,
    WEB,
    changed,
    condition,
    drawn,
    event,
    gap,
    killed,
    pods,
    record,
    replica_set,
    started,
)

NEW = "web-b-1 web-b-2 web-b-3"
TO_APP_2 = changed(10, (IMAGE, "app:1", "app:2")) + replica_set(10, "web-b", "app:2")
ROLLED_OUT = "image app:1 to app:2 at 10:10 by helm"
VARIABLE = ("spec.template.spec.containers[app].env[MODE]", "", "")
NO_CHANGE = "no change to the pod template is recorded in this period"


def scaled(minute, before, after):
    return changed(minute, ("spec.replicas", before, after), by="kube-controller-manager")


def write(minute, message, **details):
    fields = {"manager": "revision", "message": message, "details": details}
    return record(minute, "write", "patch", WEB, **fields)


CASES = {
    "a bad rollout": (
        [TO_APP_2, started(10, NEW, "app:2"), killed(11, NEW), killed(14, NEW)],
        [ROLLED_OUT, "from 10:11, 3 of 3 new pods OOMKilled at 256Mi (6 times, the last at 10:14)"],
    ),
    "a good one": (
        [TO_APP_2, started(10, NEW, "app:2"), record(12, "change", "rollout_complete", WEB)],
        [ROLLED_OUT, "from 10:10, 3 of 3 new pods became ready", "rollout complete at 10:12"],
    ),
    "one that never comes up": (
        [
            TO_APP_2,
            pods(10, "created", "web-b-1", status="Pending", images="app:2"),
            record(20, "change", "rollout_stalled", WEB),
        ],
        [
            ROLLED_OUT,
            "from 10:10, 0 of 1 new pod seen ready",
            "rollout passed its deadline at 10:20",
            "not ready now: 1 pod (Pending)",
        ],
    ),
    "an old pod's replacement is no new pod": (
        [
            TO_APP_2,
            started(10, "web-b-1", "app:2"),
            started(15, "web-a-9", "app:1"),
            killed(16, "web-a-9", ""),
        ],
        [
            ROLLED_OUT,
            "from 10:10, 1 of 1 new pod became ready",
            "at 10:16, pod/web-a-9 OOMKilled with no memory limit",
        ],
    ),
    "a failure before the change is told before it": (
        [killed(5, "web-a-1 web-a-2"), TO_APP_2],
        ["from 10:05, 2 pods OOMKilled at 256Mi", ROLLED_OUT],
    ),
    "pods that arrive before their change, in its second": (
        [started(10, NEW, "app:2"), TO_APP_2[::-1], killed(11, "web-b-2")],
        [ROLLED_OUT, "at 10:11, 1 of 3 new pods OOMKilled at 256Mi"],
    ),
    "a creation and a change in one second": (
        [
            record(10, "change", "created", WEB, changes=[(IMAGE, "", "app:1")]),
            TO_APP_2[:1] + replica_set(10, "web-a", "app:1") + TO_APP_2[1:],
            started(10, "web-a-1", "app:1") + started(10, NEW, "app:2") + killed(11, NEW),
        ],
        [
            "created with image app:1 at 10:10",
            ROLLED_OUT,
            "from 10:11, 3 of 3 new pods OOMKilled at 256Mi",
        ],
    ),
    "a creation that a list showed has no images": (
        [
            record(
                0, "change", "created", WEB, changes=[(IMAGE, "", "app:9")], backfilled=True, seen=9
            )
        ],
        ["created at 10:00"],
    ),
    "a rollback by its values": (
        [
            changed(10, (IMAGE, "app:1", "app:2"), (MEMORY, "1Gi", "256Mi"), VARIABLE),
            changed(30, (IMAGE, "app:2", "app:1"), (MEMORY, "256Mi", "1Gi"), VARIABLE, by="argocd"),
        ],
        [
            f"{ROLLED_OUT}; also memory limit 1Gi to 256Mi, variable MODE changed",
            "rolled back: image app:2 to app:1 at 10:30 by argocd; "
            "also memory limit 256Mi to 1Gi, variable MODE changed",
        ],
    ),
    "a variable's second change is a rollback only by its ReplicaSet": (
        [
            *(changed(minute, VARIABLE, by="") for minute in (10, 20, 30)),
            changed(30, (REVISION, "1", "4"), about="ReplicaSet/web-a", owner=WEB),
        ],
        [
            "variable MODE changed at 10:10",
            "variable MODE changed at 10:20",
            "rolled back: variable MODE changed at 10:30",
        ],
    ),
    "an owner that is not followed, with ReplicaSets": (
        [replica_set(10, "web-b", "app:2"), started(10, NEW, "app:2"), killed(11, NEW)],
        [
            "new replicaset/web-b with image app:2 at 10:10",
            "from 10:11, 3 of 3 new pods OOMKilled at 256Mi",
        ],
    ),
    "and with only pods": (
        [
            started(0, "web-0", "app:1,proxy:1"),
            started(10, "web-1 web-2", "app:2,proxy:1") + killed(11, "web-1 web-2"),
            started(20, "web-3", "app:1,proxy:1"),
        ],
        [
            "first pod with image app:2 at 10:10, after pods with app:1",
            "from 10:11, 2 of 2 new pods OOMKilled at 256Mi",
            "again a pod with image app:1 at 10:20, after pods with app:2",
            "from 10:20, 1 of 1 new pod became ready",
        ],
    ),
    "a failure that returns after hours is told again": (
        [killed(0, "web-a-1"), killed(300, "web-a-1")],
        [
            NO_CHANGE,
            "at 10:00, pod/web-a-1 OOMKilled at 256Mi",
            "at 15:00, pod/web-a-1 OOMKilled at 256Mi",
        ],
    ),
    "a cause hides its symptoms and its echoes, but no other Event": (
        [
            pods(1, "container_terminated", "web-a-1", True, exitCode="1", message="no\ndatabase"),
            pods(1, "not_ready", "web-a-1", True),
            pods(2, "container_waiting", "web-a-1", True, "BackOff", reason="CrashLoopBackOff"),
            event(2, "BackOff", "Pod/web-a-1", "Back-off"),
            event(3, "FailedCreate", "ReplicaSet/web-a", "exceeded quota", delta=4),
        ],
        [
            NO_CHANGE,
            "at 10:01, pod/web-a-1 exited with code 1: no database",
            "Event FailedCreate for replicaset/web-a 4 times at 10:03: exceeded quota",
            "not ready now: 1 pod (BackOff)",
        ],
    ),
    "a pod that is stopped has not failed": (
        [pods(1, "failed", "web-a-1", True, "Terminating"), pods(1, "deleted", "web-a-1")],
        ["nothing stands out in the lines below"],
    ),
    "nodes": (
        [
            condition(20, "node-1", "Unknown"),
            changed(20, ("spec.taints[node.kubernetes.io/unreachable:x]", "", ""), about="Node/a"),
            condition(24, "node-1", "True"),
            condition(30, "node-2", "True", "MemoryPressure"),
            record(31, "change", "cordoned", "Node/node-2", manager="kubectl-cordon"),
        ],
        [
            "node/node-1 NotReady from 10:20 to 10:24",
            "node/node-2 MemoryPressure from 10:30",
            "node/node-2 cordoned at 10:31 by kubectl-cordon",
        ],
    ),
    "many nodes": (
        [condition(number, f"n{number}", "False") for number in range(5)],
        ["NotReady on node/n0, node/n1, node/n2 and 2 more, from 10:00 to 10:04"],
    ),
    "an autoscaler's steps": (
        [scaled(1, "3", "9"), scaled(8, "9", "2"), scaled(30, "2", "4")],
        [
            "scaled 3 to 4 in 3 steps (between 2 and 9) from 10:01 to 10:30 "
            "by kube-controller-manager"
        ],
    ),
    "Oarlock's writes, without the routine ones": (
        [write(1, "the image differed"), write(2, "status", routine="true")],
        ["Oarlock's revision changed deployment/web at 10:01: the image differed"],
    ),
    "a write that got no answer": (
        [write(1, "", unconfirmed="true")],
        ["Oarlock's revision may have changed deployment/web at 10:01"],
    ),
    "the gaps of several feeds are one": (
        [gap(5, 9, "Pod"), gap(6, 12, "ReplicaSet"), gap(40, 41, "Write")],
        ["gap from 10:05 to 10:12: changes to Pods and ReplicaSets may be missing"],
    ),
    "a gap in writes counts if that controller writes here": (
        [
            write(1, "status", routine="true"),
            gap(10, 11, "Write", controller="cpu-boost"),
            gap(20, 21, "Write", controller="revision"),
            gap(30, 31, "Write"),
        ],
        [
            "gap from 10:20 to 10:21: Oarlock's writes may be missing",
            "gap from 10:30 to 10:31: Oarlock's writes may be missing",
        ],
    ),
    "a deletion whose time is not known": (
        [record(5, "change", "deleted", WEB, backfilled=True)],
        ["deleted at or before 10:05"],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_summary(case):
    parts, expected = CASES[case]
    assert drawn(*parts)[1] == expected


def test_a_long_summary_keeps_what_weighs_most_and_says_how_much_it_left_out():
    events = [event(20 + n, f"Odd{n}", WEB, "") for n in range(20)]
    _, summary = drawn(TO_APP_2, killed(11, "web-a-1"), *events)
    assert summary[:3] == [
        ROLLED_OUT,
        "at 10:11, pod/web-a-1 OOMKilled at 256Mi",
        "Event Odd8 for deployment/web at 10:28",
    ]
    assert summary[-1] == "and 8 more, earlier or lesser, in the lines below"


@pytest.mark.parametrize("left_out", [{"withheld_kinds": ["Deployment.apps"]}, {"omitted": 1}])
def test_it_never_says_that_there_was_no_change_if_one_may_be_left_out(left_out):
    assert drawn(killed(1, "web-a-1"), **left_out)[1] == [
        "at 10:01, pod/web-a-1 OOMKilled at 256Mi"
    ]


def test_an_empty_story_says_whether_anything_is_withheld():
    assert drawn()[1] == ["nothing is recorded in this period"]
    assert drawn(withheld_kinds=["Pod"])[1] == [
        "nothing that you may see is recorded in this period"
    ]


def test_an_autoscaler_without_metrics_is_one_finding():
    hpa = "HorizontalPodAutoscaler/web"
    first = event(10, "FailedGetResourceMetric", hpa, "no metrics")
    second = event(10, "FailedComputeMetricsReplicas", hpa, "invalid metrics")
    assert drawn(first, second)[1] == drawn(first)[1]
    assert "invalid metrics" in drawn(second)[1][-1]


def test_a_namespaces_summary_keeps_its_workloads_apart():
    _, summary = drawn(
        changed(1, (IMAGE, "app:1", "app:2")),
        started(2, "web-b-1", "app:2"),
        started(3, "api-a-1", "api:7"),
        changed(4, (IMAGE, "app:2", "app:1")),
        changed(5, (IMAGE, "api:7", "api:8"), about="Deployment/api"),
        changed(6, (IMAGE, "app:1", "app:2")),
        key="/Namespace/shop",
    )
    assert summary == [
        "deployment/web image app:1 to app:2 at 10:01 by helm",
        "deployment/web rolled back: image app:2 to app:1 at 10:04 by helm",
        "deployment/api image api:7 to api:8 at 10:05 by helm",
        "deployment/web image app:1 to app:2 at 10:06 by helm",
    ]
