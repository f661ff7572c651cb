"""Which pods count, beside what a PodDisruptionBudget says of the same pods."""

import time

import pytest

from oarlock.testing import eventually
from tests.support.transition_rule import custom_workloads
from tests.support.transition_rule.builders import SELECTED, budget, daemon_set, job, rule_set
from tests.support.transition_rule.space import NODE_PRESSURE, READY_AFTER, refusal


@pytest.fixture(scope="module")
def custom_kinds(sandbox):
    custom_workloads.install(sandbox)


def kubernetes_allows(space, healthy):
    """How many evictions a PodDisruptionBudget with `maxUnavailable: 1` would allow now."""
    spec = {"maxUnavailable": 1, "selector": {"matchLabels": SELECTED}}
    kind = "PodDisruptionBudget"
    space.create({"apiVersion": "policy/v1", "kind": kind, "metadata": {"name": "b"}, "spec": spec})

    def status():
        # Kubernetes learns of a new kind within 30 s, and then looks again only upon a change.
        space.annotate("b", {"example.test/asked": str(time.time())}, kind)
        found = space.get(kind, "b")["status"]
        assert (found["currentHealthy"], bool(found["expectedPods"])) == (healthy, True)
        return found

    allowed = eventually(status, 120)["disruptionsAllowed"]
    space.api.delete(kind, "b", space.name)
    return allowed


def rules_allow(space, names):
    """How many of these pods get a slot. It evicts none, and gives the slots back."""
    passed = sum(space.request(name).in_stage_and_passed for name in names)
    space.release()
    return passed


def add_custom(space, kind, replicas=3):
    owner = space.create(custom_workloads.manifest(kind, "w", replicas))
    for name in "abc":
        space.create(custom_workloads.pod_of(owner, name))
    eventually(lambda: len(space.available()) == 3)
    space.add_rules(rule_set(budget(1), guard="eviction"))
    return owner


def evict_and_see_gone(space, name):
    space.evict(name)
    eventually(lambda: not space.api.find("Pod", name, space.name))


def test_a_failed_pod_that_was_replaced_does_not_count(guarded):
    dead, *_ = guarded.add_workload("Deployment", "d", 3)
    guarded.annotate(dead, NODE_PRESSURE)
    eventually(lambda: guarded.get("Pod", dead)["status"]["phase"] == "Failed")
    eventually(lambda: len(guarded.available()) == 3)
    guarded.add_rules(rule_set(budget(1), guard="eviction"))
    assert rules_allow(guarded, guarded.available()) == kubernetes_allows(guarded, 3) == 1
    guarded.evict(guarded.available()[0])


def test_the_spare_pod_of_a_stuck_rollout_does_not_count(space):
    names = space.add_workload("Deployment", "d", 3)
    template = {"metadata": {"annotations": {READY_AFTER: "never"}}}
    space.patch("Deployment", "d", {"spec": {"template": template}})
    eventually(lambda: len(space.pods()) == 4)
    space.add_rules(rule_set(budget(1)))
    assert rules_allow(space, names) == kubernetes_allows(space, 3) == 1


@pytest.mark.slow
def test_a_custom_workload_is_counted_as_a_disruption_budget_counts_it(guarded, custom_kinds):
    owner = add_custom(guarded, "ScalableSet")
    evict_and_see_gone(guarded, "a")
    assert rules_allow(guarded, "bc") == kubernetes_allows(guarded, 2) == 0
    assert "1 of 3 pods are down, missing or granted" in refusal(guarded.evict, "b").message
    guarded.create(custom_workloads.pod_of(owner, "d"))
    guarded.wait_passed("b")
    assert kubernetes_allows(guarded, 3) == 1


def test_a_scale_is_read_afresh_and_unselected_siblings_are_found(space, custom_kinds):
    owner = add_custom(space, "ScalableSet", replicas=4)

    def missing():
        return space.check("a", stage="PreCheck").states[0].budgets[0].missing

    assert missing() == 1
    space.create(custom_workloads.pod_of(owner, "other", {"tier": "web"}))
    assert missing() == 0
    space.patch("ScalableSet", "w", {"spec": {"replicas": None}})
    assert "cannot read the pods' owners" in space.request("a").message
    space.patch("ScalableSet", "w", {"spec": {"replicas": 0}})
    assert space.request("a").in_stage_and_passed


@pytest.mark.slow
def test_a_waiting_pod_passes_when_only_the_scale_changes(space, custom_kinds):
    add_custom(space, "ScalableSet", replicas=4)
    space.enter("a")
    space.wait_held("a", "budget")
    space.patch("ScalableSet", "w", {"spec": {"replicas": 3}})
    space.wait_passed("a")


@pytest.mark.parametrize(
    "kind", ["ScalableSet", "UnscalableSet"], ids=["with a scale", "with none"]
)
def test_a_custom_workload_must_replace_an_evicted_pod(sandbox, guarded, custom_kinds, kind):
    owner = add_custom(guarded, kind)
    evict_and_see_gone(guarded, "a")
    assert "1 of 3 pods are down, missing or granted" in refusal(guarded.evict, "b").message
    explanation = sandbox.status("transition-rule", guarded.key()).key_status
    assert f"the {kind} w lacks 1 of its pods" in explanation
    guarded.create(custom_workloads.pod_of(owner, "d"))
    eventually(lambda: guarded.evict("b"))


@pytest.mark.parametrize(
    "manifest", [daemon_set("w"), job("w", 3, completions=9)], ids=["DaemonSet", "Job"]
)
def test_a_daemon_set_or_a_job_must_replace_an_evicted_pod_too(guarded, manifest):
    guarded.create(manifest)
    eventually(lambda: len(guarded.available()) == 3)
    first, second, _ = guarded.available()
    quota = {"metadata": {"name": "full"}, "spec": {"hard": {"pods": "2"}}}
    guarded.create({"apiVersion": "v1", "kind": "ResourceQuota", **quota})
    eventually(lambda: guarded.get("ResourceQuota", "full")["status"]["used"])
    guarded.create(rule_set(budget(1), guard="eviction"))
    evict_and_see_gone(guarded, first)
    assert "1 of 3 pods are down, missing or granted" in refusal(guarded.evict, second).message
