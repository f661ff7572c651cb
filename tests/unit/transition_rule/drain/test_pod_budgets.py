"""Drains under PodDisruptionBudgets alone, and what kubectl makes of each sort of pod."""

import pytest

from oarlock.objects import merge
from oarlock_transition_rule.decide.drain.kubectl import MIRROR_ANNOTATION, treatment_of
from tests.support.transition_rule.builders import pod, pod_budget
from tests.support.transition_rule.drains.played import Played, ready_node, waves_of
from tests.support.transition_rule.simulation import START, stamp
from tests.support.transition_rule.zoning import ZONE

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
ALWAYS = {"unhealthyPodEvictionPolicy": "AlwaysAllow"}


def under(**spec):
    return Played(pod_budget(**spec))


CASES = {
    "one at a time": (under(maxUnavailable=1).add("a", [1, 1, 2]), "a-0 | a-1", ""),
    "workloads share it": (under(maxUnavailable=1).add("a", [1]).add("b", [1]), "a-0 | b-0", ""),
    "maxUnavailable rounds up": (
        under(maxUnavailable="34%").add("a", [1] * 3),
        "a-0 a-1 | a-2",
        "",
    ),
    "so does minAvailable": (under(minAvailable="34%").add("a", [1] * 3), "a-0 | a-1 | a-2", ""),
    "percentages are of the pods wanted": (
        under(minAvailable="50%").add("a", [1, 2], wants=4),
        "never a-0",
        "2 of 4 pods are healthy, and 2 must be",
    ),
    "a single replica": (under(minAvailable=1).add("a", [1]), "never a-0", "even when all are"),
    "no limit": (under().add("a", [1]), "never a-0", "no limit"),
    "an empty selector takes all": (
        under(selector={}, maxUnavailable=0).add("a", [1]),
        "never a-0",
        "even when all are",
    ),
    "a pod elsewhere is down": (
        under(maxUnavailable=1).add("a", [1, 2]).down("a-1"),
        "never a-0",
        "not Ready: a-1",
    ),
    "one that is terminating elsewhere is replaced": (
        under(maxUnavailable=1).add("a", [1, 2]).terminating("a-1"),
        "a-0",
        "",
    ),
    "but not a StatefulSet's that never goes": (
        under(maxUnavailable=1).add("a", [1, 2]).terminating("a-1").unreachable(2),
        "never a-0",
        "1 of 2",
    ),
    "a Deployment's is": (
        under(maxUnavailable=1).add("a", [1, 2], "Deployment").terminating("a-1").unreachable(2),
        "a-0",
        "",
    ),
    "a node that does not answer keeps all but its finished pods": (
        Played().add("a", [1, 1]).down("a-0", "Failed").down("a-1").unreachable(1),
        "a-0 | never a-1",
        "does not answer",
    ),
    "a pod that has been terminating for an hour": (
        Played().add("a", [1]).terminating("a-0", START - 3600),
        "never a-0",
        "still terminating",
    ),
    "a rollout's old pods are replaced while its new one is stuck": (
        under(maxUnavailable=1).add("a", [1, 1, 2, 2], "Deployment", wants=3).down("a-3"),
        "a-0 | a-1",
        "",
    ),
    "an unready pod goes first": (
        under(maxUnavailable=1).add("a", [1, 1, 2]).down("a-1"),
        "a-1 | a-0",
        "",
    ),
    "unless the budget is short": (
        under(maxUnavailable=1).add("a", [1, 2, 2]).down("a-0").down("a-1"),
        "never a-0",
        "1 of 3",
    ),
    "or always": (
        under(maxUnavailable=1, **ALWAYS).add("a", [1, 2, 2]).down("a-0").down("a-1"),
        "a-0",
        "",
    ),
    "a budget that needs none holds a lone unready pod": (
        under(maxUnavailable=1).add("a", [1]).down("a-0"),
        "never a-0",
        "0 of 1",
    ),
    "pending, finished and terminating pods ignore it": (
        under(maxUnavailable=0)
        .add("a", [1] * 3)
        .down("a-0", "Pending")
        .down("a-1", "Failed")
        .terminating("a-2"),
        "a-0 a-1 a-2",
        "",
    ),
    "two budgets": (
        Played(pod_budget("x", maxUnavailable=9), pod_budget("y", minAvailable=0)).add("a", [1]),
        "never a-0",
        "also under y",
    ),
    "nothing replaces a bare pod": (
        under(minAvailable=2).add("a", [1, 1, 2], kind=None),
        "a-0 | never a-1",
        "2 must be",
    ),
    "bare pods are wanted by none": (
        under(maxUnavailable=1).add("a", [1, 2], kind=None),
        "never a-0",
        "no workload wants",
    ),
    "a Job has no scale": (under(maxUnavailable=1).add("a", [1], "Job"), "never a-0", "the Job a"),
    "a whole number needs none": (
        under(minAvailable=1).add("a", [1, 1], "Custom"),
        "a-0 | a-1",
        "",
    ),
}


@pytest.mark.parametrize(("played", "waves", "blocker"), CASES.values(), ids=CASES)
def test_the_waves_under_a_pod_budget(played, waves, blocker):
    plan = played.plan(1)
    assert waves_of(plan) == waves
    assert blocker in plan.pods[-1].blocker.reason


@pytest.mark.parametrize(("age", "is_named"), [(60, True), (3600, False)])
def test_a_new_pod_that_fills_a_budget_may_only_be_starting(age, is_named):
    played = under(maxUnavailable=1).add("a", [1, 2]).down("a-1")
    played.pods["a-1"]["metadata"]["creationTimestamp"] = stamp(START - age)
    plan = played.plan(1)
    assert waves_of(plan) == "never a-0"
    assert ("a-1 may only be starting" in str(plan.warnings)) is is_named


@pytest.mark.parametrize(("nodes", "is_named"), [([1, 2, 3], True), ([2, 2, 3], False)])
def test_the_node_whose_down_pod_holds_up_another_is_named_to_go_first(nodes, is_named):
    plan = under(maxUnavailable=1).add("a", nodes).down("a-1").plan(1, 2)
    assert waves_of(plan) == "a-1 | a-0"
    assert ("Drain node-2 first" in str(plan.warnings)) is is_named


def apart(key):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": {"app": "a"}}}
    return {"affinity": {"podAntiAffinity": {REQUIRED: [term]}}}


def only_in(zone):
    term = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}}


TAINTED = {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}
PLACES = {
    "a free node": ({}, {}, True),
    "a cordoned one": ({"unschedulable": True}, {}, False),
    "a taint": (TAINTED, {}, False),
    "that is tolerated": (TAINTED, {"tolerations": [{"key": "gpu", "operator": "Exists"}]}, True),
    "a node selector": ({}, {"nodeSelector": {ZONE: "zone-1"}}, False),
    "node affinity": ({}, only_in("zone-1"), False),
    "that is met": ({}, only_in("zone-3"), True),
    "anti-affinity": ({}, apart(ZONE), False),
    "by a label that no node has": ({}, apart("rack"), True),
}


@pytest.mark.parametrize(("node", "spec", "fits"), PLACES.values(), ids=PLACES)
def test_a_budget_recovers_only_if_the_replacement_finds_a_node(node, spec, fits):
    played = under(maxUnavailable=1).add("a", [1, 2, 3], **spec)
    played.nodes[2] = ready_node(3, **node)
    plan = played.plan(1, 2)
    assert waves_of(plan) == ("a-0 | a-1" if fits else "a-0 | never a-1")
    assert bool(plan.warnings) is not fits
    assert waves_of(played.plan(1, 2, new_nodes=True)) == "a-0 | a-1"


def owned_by(kind, name="agent"):
    owner = {"apiVersion": "apps/v1", "kind": kind, "name": name, "controller": True}
    return {"metadata": {"ownerReferences": [owner]}}


SCRATCH = {"spec": {"volumes": [{"name": "tmp", "emptyDir": {}}]}}
DONE = {"status": {"phase": "Succeeded"}}
SORTS = {
    "managed": (owned_by("ReplicaSet"), True, ()),
    "bare": ({}, True, ("--force",)),
    "emptyDir": (owned_by("ReplicaSet") | SCRATCH, True, ("--delete-emptydir-data",)),
    "finished": (SCRATCH | DONE, True, ()),
    "daemon": (owned_by("DaemonSet") | SCRATCH, False, ("--ignore-daemonsets",)),
    "finished daemon": (owned_by("DaemonSet") | DONE, True, ()),
    "orphaned daemon": (owned_by("DaemonSet", "gone"), True, ("--force",)),
    "mirror": ({"metadata": {"annotations": {MIRROR_ANNOTATION: ""}}}, False, ()),
}


@pytest.mark.parametrize(("patch", "evicts", "flags"), SORTS.values(), ids=SORTS)
def test_what_kubectl_does_with_a_pod(patch, evicts, flags):
    assert treatment_of(merge(pod("a"), patch), {"agent"})[:2] == (evicts, flags)
