"""Rollouts end, and a pod that cannot go holds up no other."""

from oarlock.objects import condition
from oarlock.testing import eventually
from tests.support.transition_rule.builders import budget, job, label_check, rule_set, workload
from tests.support.transition_rule.space import NODE_PRESSURE, refusal

SAFE = {"safe": "yes"}


def add_recreated(space):
    manifest = workload("Deployment", "d", 3, SAFE)
    manifest["spec"]["strategy"] = {"type": "Recreate"}
    space.create(manifest)
    eventually(lambda: len(space.available()) == 3)
    return space.available()


def roll_out(space):
    space.patch("Deployment", "d", {"spec": {"template": {"metadata": {"labels": {"v": "2"}}}}})


def wait_rolled_out(space):
    eventually(lambda: len(space.available("v=2")) == len(space.pods()) == 3)


def test_a_recreate_rollout_ends_as_it_does_under_a_disruption_budget(guarded):
    add_recreated(guarded)
    spec = {"maxUnavailable": 1, "selector": {"matchLabels": {"app": "d"}}}
    head = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget"}
    guarded.create(head | {"metadata": {"name": "b"}, "spec": spec})
    guarded.add_rules(rule_set(budget(1), guard="eviction,delete"))
    roll_out(guarded)
    wait_rolled_out(guarded)


def test_a_recreate_rollout_with_a_pod_that_may_not_go_is_held_whole(guarded):
    old = add_recreated(guarded)
    guarded.label(old[0], {"safe": "no"})
    only_unsafe = {"labelSelector": {"matchLabels": {"safe": "no"}}}
    guarded.add_rules(rule_set(label_check(filter=only_unsafe), guard="eviction,delete"))
    roll_out(guarded)
    assert guarded.wait_event("RolloutHeld")["message"] == (
        "the Recreate rollout of d waits until all its pods may go, "
        f"and the rule labels holds {old[0]}"
    )
    for name in old:
        guarded.wait_held(name, "labels")
    assert guarded.available() == old
    guarded.label(old[0], SAFE)
    wait_rolled_out(guarded)


def test_a_job_that_fails_may_stop_its_other_pods(guarded):
    guarded.create(job("j", 3, backoffLimit=0))
    eventually(lambda: len(guarded.available()) == 3)
    guarded.add_rules(rule_set(budget(1), guard="eviction,delete"))
    guarded.annotate(guarded.available()[0], NODE_PRESSURE)
    eventually(lambda: condition(guarded.get("Job", "j"), "Failed"))
    assert guarded.available() == []


def test_a_pod_that_fails_its_label_check_leaves_the_slot_to_another(guarded):
    guarded.add_workload("StatefulSet", "db", 2)
    guarded.label("db-1", SAFE)
    guarded.add_rules(rule_set(budget(1), label_check(), guard="eviction"))
    assert "rule labels" in refusal(guarded.evict, "db-0").message
    guarded.evict("db-1")


def test_so_does_a_pod_that_fails_the_label_check_of_a_later_rule_set(guarded):
    guarded.add_pods("a")
    guarded.add_pods("b", labels=SAFE)
    guarded.add_rules(rule_set(budget(1), name="first", guard="eviction"))
    guarded.add_rules(rule_set(label_check(), name="second", guard="eviction"))
    assert "PodTransitionRule second, rule labels" in refusal(guarded.evict, "a").message
    assert [state.name for state in guarded.request("a").states] == ["first", "second"]
    guarded.evict("b")
