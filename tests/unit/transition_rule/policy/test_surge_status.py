"""`oarlock why` names the pod that a surge waits for, and says what keeps it."""

import pytest

from oarlock_transition_rule.decide.policy.surge_status import describe_surges
from oarlock_transition_rule.model.ledger import Ledger, Origin, Surge, Workload
from oarlock_transition_rule.model.policy.surge_view import Deployment, SurgeView

REPLACED = "old is being replaced by Deployment cart"
UNSCHEDULED = {"type": "PodScheduled", "status": "False"}


def pod(name, minute, **status):
    metadata = {"name": name, "uid": name, "creationTimestamp": f"2027-01-11T21:0{minute}:00Z"}
    return {"metadata": metadata, "status": status}


def waiting(name, reason):
    return [{"name": name, "state": {"waiting": {"reason": reason}}}]


def describe(own, awaited):
    surge = Surge("old", "cart", 1, "old", Origin("abc", "cart-abc", "rs"), 0)
    deployment = Deployment(Workload("Deployment", "cart", "cart"), 1, 0, False, own)
    view = SurgeView(deployments={"old": deployment})
    (line,) = describe_surges(Ledger(surges=[surge]), view, awaited)
    return line


@pytest.mark.parametrize(
    ("status", "cause"),
    [
        ({}, "is Pending, and not available yet"),
        ({"phase": "Running"}, "is Running, and not available yet"),
        ({"conditions": [UNSCHEDULED]}, "cannot be scheduled"),
        ({"conditions": [UNSCHEDULED | {"message": "no\nroom"}]}, "cannot be scheduled: no room"),
        (
            {"containerStatuses": waiting("app", "ImagePullBackOff")},
            "waits for its container app: ImagePullBackOff",
        ),
        (
            {
                "containerStatuses": waiting("app", "PodInitializing"),
                "initContainerStatuses": waiting("setup", "CrashLoopBackOff"),
            },
            "waits for its container setup: CrashLoopBackOff",
        ),
    ],
)
def test_the_newest_awaited_pod_is_named_with_its_cause(status, cause):
    pods = [pod("broken", 1), pod("new", 2, **status)]
    assert describe(pods, pods) == f"{REPLACED}, whose pod new {cause}"


def test_neither_the_pod_itself_nor_another_deployments_is_named():
    old = pod("old", 0)
    assert describe([old, pod("ready", 1)], [old, pod("other", 2)]) == REPLACED
