"""A pod passes a surge rule only once its Deployment can do without it."""

import json

import pytest

from oarlock import DEPLOYMENT, POD, Conflict
from oarlock_transition_rule.model import names
from oarlock_transition_rule.model.pods import uid_of
from tests.support.transition_rule.builders import (
    budget,
    label_check,
    pod,
    policy,
    rule_set,
    workload,
)
from tests.support.transition_rule.surging import REPLICA_SET_CONTROLLER, SURGE, Surging, owned_by


def waiting(others, needs):
    return (
        "replace: waiting for a replacement: Deployment cart has "
        f"{others} of {needs} other pods available"
    )


def test_the_ledger_is_written_before_the_pod_which_passes_once_it_is_replaced():
    world, patched = Surging(), []
    extra_owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "extra", "uid": "1234"}
    owners = world.pod("cart-0")["metadata"]["ownerReferences"]
    world.edit("cart-0", ownerReferences=[*owners, extra_owner])
    version = world.pod("cart-0")["metadata"]["resourceVersion"]
    world.before_each_patch(lambda path, body: patched.append((path.rpartition("/")[2], body)))

    assert world.refusal("cart-0") == waiting(0, 1)
    assert [name for name, _ in patched] == ["db", "cart-0", "status"]
    assert patched[1][1]["metadata"]["resourceVersion"] == version
    metadata, deployment = world.pod("cart-0")["metadata"], world.h.get(DEPLOYMENT, "cart")
    assert metadata["labels"] == {"app": "cart", "tier": "db", "oarlock.dev/surge": "db"}
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "cart", "controller": True}
    assert metadata["ownerReferences"] == [owner | {"uid": uid_of(deployment)}, extra_owner]
    assert world.mark("cart-0") == {
        "hash": "abc",
        "replicaSet": "cart-abc",
        "uid": owners[0]["uid"],
        "needs": 1,
    }
    assert world.policy()["status"]["surges"] == [
        {"pod": "cart-0", "deployment": "cart", "returning": False}
    ]

    assert world.replenish() == ["cart-1"]
    world.settle()
    written = len(patched)
    assert world.refusal("cart-0") == waiting(0, 1)
    assert len(patched) == written
    world.make_ready("cart-1")
    assert world.refusal("cart-0") == ""
    world.h.delete(POD, "cart-0", "default")
    world.settle()
    assert not world.surges()
    assert "surges" not in world.policy()["status"]
    assert len(world.events("SurgeStarted")) == 1
    assert not world.events("SurgeReturned")


def test_a_pass_is_judged_anew_each_time():
    world = Surging()
    world.refusal("cart-0")
    world.replace()
    assert world.refusal("cart-0") == ""
    world.make_ready("cart-1", ready=False)
    assert world.refusal("cart-0") == waiting(0, 1)


def test_it_needs_as_many_as_were_available_and_no_more_than_are_wanted_now():
    world = Surging(replicas=4)
    world.make_ready("cart-3", ready=False)
    world.edit("cart-1", labels={"tier": "unselected"})
    assert world.refusal("cart-0") == waiting(2, 3)
    world.scale(9)
    world.settle()
    assert world.refusal("cart-0") == waiting(2, 3)
    world.scale(2)
    world.settle()
    assert world.refusal("cart-0") == ""


def test_spare_pods_that_were_available_are_needed_once_they_are_wanted():
    world = Surging(replicas=2)
    world.h.patch(DEPLOYMENT, "cart", "default", {"spec": {"replicas": 1}})
    world.refusal("cart-0")
    world.scale(2)
    assert world.refusal("cart-0") == waiting(1, 2)


def test_a_replacement_counts_after_min_ready_seconds_and_the_key_wakes_then():
    world = Surging(spec={"minReadySeconds": 20})
    world.refusal("cart-0")
    world.replace()
    world.h.advance("19s")
    assert world.refusal("cart-0") == waiting(0, 1)
    world.h.advance("1s")
    assert world.policy()["status"]["details"][0]["passed"]
    assert world.refusal("cart-0") == ""


def test_a_pod_that_an_extension_calls_unavailable_is_no_replacement():
    world = Surging(settings={"unavailable-when": {"cold": "cache=cold"}})
    world.refusal("cart-0")
    world.replace()
    world.edit("cart-1", labels={"cache": "cold"})
    assert world.refusal("cart-0") == waiting(0, 1)


def test_a_deployment_has_one_surge_at_a_time_and_others_have_their_own():
    world = Surging(replicas=2)
    world.add_deployment("shop", 1)
    assert world.refusal("cart-0") == waiting(1, 2)
    assert world.refusal("cart-1") == "replace: waiting for the surge of cart-0"
    assert "Deployment shop has 0 of 1" in world.refusal("shop-0")
    assert world.released() == ["cart-0", "shop-0"]
    world.replace()
    world.h.delete(POD, "cart-0", "default")
    world.settle()
    assert world.released() == ["cart-1", "shop-0"]


def test_a_repeated_refusal_ends_with_no_reconcile_when_the_replacement_is_ready():
    world = Surging()
    world.refusal("cart-0")
    world.replenish()
    assert [world.refusal("cart-0") for _ in range(2)] == [waiting(0, 1)] * 2
    world.make_ready("cart-1")
    assert world.refusal("cart-0") == ""


def give_to(kind, api_version="apps/v1"):
    def change(world):
        world.h.apply(workload(kind, "other", 1) | {"apiVersion": api_version})
        world.edit("cart-0", ownerReferences=owned_by(world.h.get(kind, "other")))

    return change


def under_a_rollout(world):
    owner = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "name": "cart", "uid": "1"}
    metadata = {"ownerReferences": [owner | {"controller": True}]}
    world.h.patch(names.REPLICA_SET, "cart-abc", "default", {"metadata": metadata})


def recreate(world):
    world.h.patch(DEPLOYMENT, "cart", "default", {"spec": {"strategy": {"type": "Recreate"}}})


BY_HASH = {"matchLabels": {"pod-template-hash": "abc"}}
OBSTACLES = {
    "a StatefulSet": (give_to("StatefulSet"), "belongs to StatefulSet other, not to"),
    "a DaemonSet": (give_to("DaemonSet"), "belongs to DaemonSet other, not to"),
    "a Job": (give_to("Job", "batch/v1"), "belongs to Job other, not to"),
    "a bare ReplicaSet": (give_to("ReplicaSet"), "belongs to ReplicaSet other, not to"),
    "an Argo Rollout": (under_a_rollout, "belongs to ReplicaSet cart-abc, not to"),
    "no owner": (lambda w: w.edit("cart-0", ownerReferences=None), "has no controller"),
    "Recreate": (recreate, "Deployment cart has the strategy Recreate"),
    "no hash": (
        lambda w: w.edit("cart-0", labels={"pod-template-hash": None}),
        "has no label pod-template-hash",
    ),
    "a selector on the hash": (
        lambda w: w.edit_policy(spec={"selector": BY_HASH}),
        "selects on pod-template-hash",
    ),
    "a filter on the hash": (
        lambda w: w.edit_policy(spec={"rules": [SURGE | {"filter": {"labelSelector": BY_HASH}}]}),
        "selects on pod-template-hash",
    ),
}


@pytest.mark.parametrize(("change", "cause"), OBSTACLES.values(), ids=OBSTACLES)
def test_what_cannot_surge_is_refused_in_a_dry_run_too_unless_it_is_down(change, cause):
    world = Surging()
    change(world)
    for dry_run in (True, False):
        refusal = world.refusal("cart-0", dry_run=dry_run)
        assert refusal.startswith("replace: cannot surge: ")
        assert cause in refusal
    assert world.released() == world.surges() == []
    world.make_ready("cart-0", ready=False)
    assert world.refusal("cart-0") == ""


def test_a_filter_leaves_out_what_cannot_surge():
    world = Surging(SURGE | {"filter": {"labelSelector": {"matchLabels": {"app": "cart"}}}})
    world.h.apply(pod("bare"))
    world.make_ready("bare")
    assert world.refusal("bare") == ""


def test_while_the_setting_is_off_the_rule_refuses():
    world = Surging(settings={"surge": False})
    assert world.refusal("cart-0") == "replace: cannot surge: the setting surge is off"
    assert not world.released()


def test_a_policy_whose_name_is_no_label_value_refuses():
    world = Surging(name="x" * 64)
    assert "cannot surge: the policy's name has over 63" in world.refusal("cart-0")
    assert not world.released()


def test_a_controllers_delete_needs_no_surge_and_lets_no_eviction_through():
    world = Surging(guard="EvictionAndDelete")
    assert world.refusal("cart-0", user=REPLICA_SET_CONTROLLER) == ""
    world.settle()
    assert not world.released()
    assert world.refusal("cart-0") == waiting(0, 1)
    world.settle()
    assert world.released() == ["cart-0"]


def test_a_dry_run_passes_with_a_warning_and_writes_nothing():
    world, patched = Surging(), []
    world.before_each_patch(lambda path, body: patched.append(path))
    (warning,) = world.ask("cart-0", dry_run=True).warnings
    assert "waiting for a replacement" in warning
    assert not patched
    assert not world.events("SurgeStarted")


def test_a_replacement_that_never_comes_is_reported_once_with_or_without_a_slot():
    for rules in ([SURGE], [budget(1), SURGE]):
        world = Surging(*rules, settings={"long-hold": "100s"})
        for _ in range(4):
            assert world.refusal("cart-0") == waiting(0, 1)
            world.h.advance("50s")
        (message,) = world.events("SlotHeldLong")
        assert "waiting for a replacement" in message
        assert world.released() == ["cart-0"]


def test_a_released_pod_keeps_its_slot_and_its_replacement_is_missing_and_then_down():
    world = Surging(budget(2), SURGE)
    world.add_deployment("shop", 1)
    world.h.apply(rule_set(budget(2), name="older", guard="eviction"))
    assert world.refusal("cart-0") == waiting(0, 1)
    assert "2 of 3 pods" in (refusal := world.refusal("shop-0"))
    assert "cart-0 holds a slot; 1 pod is missing from Deployment/cart" in refusal
    world.replenish()
    world.settle()
    assert "cart-0 holds a slot; cart-1 is not available" in world.refusal("shop-0")
    world.make_ready("cart-1")
    assert "Deployment shop has 0 of 1" in world.refusal("shop-0")


def test_a_budget_of_one_lets_the_released_pod_go():
    world = Surging(budget(1), SURGE)
    world.h.apply(policy(budget(1), name="later"))
    world.refusal("cart-0")
    world.replace()
    assert world.refusal("cart-0") == ""


def test_a_pod_that_another_policy_released_is_judged_alike_and_left_to_it():
    world = Surging(replicas=2)
    world.refusal("cart-0")
    world.h.apply(policy(SURGE, name="all"))
    assert world.ask("cart-0").message == f"DisruptionPolicy all, rule {waiting(1, 2)}"
    assert not world.surges("all")
    world.h.delete(names.POLICY, "all", "default")
    world.settle()
    assert world.released() == ["cart-0"]
    world.h.apply(policy(SURGE, name="all"))
    world.replace()
    assert world.refusal("cart-0") == ""


FORGED = json.dumps({"hash": "abc", "replicaSet": "gone", "uid": "1", "needs": 1})


@pytest.mark.parametrize("named", ["db", "absent"])
def test_marks_put_on_a_pod_by_hand_neither_pass_it_nor_change_its_owner(named):
    world = Surging(replicas=2)
    owners = world.pod("cart-0")["metadata"]["ownerReferences"]
    world.edit("cart-0", labels={names.SURGE_KEY: named}, annotations={names.SURGE_KEY: FORGED})
    world.h.advance("5m")
    assert world.pod("cart-0")["metadata"]["ownerReferences"] == owners
    assert world.refusal("cart-0") == waiting(1, 2)
    assert world.mark("cart-0")["replicaSet"] == "cart-abc"


@pytest.mark.parametrize(
    "edit",
    [
        {"annotations": {names.SURGE_KEY: FORGED}},
        {"annotations": {names.SURGE_KEY: "{"}},
        {"annotations": {names.SURGE_KEY: None}},
        {"labels": {names.SURGE_KEY: None}},
    ],
)
def test_the_ledger_outranks_the_marks_of_a_released_pod(edit):
    world = Surging(replicas=2)
    before = world.pod("cart-0")["metadata"]
    world.refusal("cart-0")
    world.edit("cart-0", **edit)
    world.settle()
    assert world.refusal("cart-0") == waiting(1, 2)
    world.h.advance("3m")
    after = world.pod("cart-0")["metadata"]
    assert (after["labels"], after["ownerReferences"]) == (
        before["labels"],
        before["ownerReferences"],
    )


def test_a_pod_that_changes_just_before_its_patch_is_judged_again():
    world, patches = Surging(), []

    def lose_the_first_race(path, body):
        if "/pods/" in path:
            patches.append(body)
            if len(patches) == 1:
                raise Conflict(409, {"message": "the object has been modified"})

    world.before_each_patch(lose_the_first_race)
    assert world.refusal("cart-0") == waiting(0, 1)
    assert (len(patches), world.released(), world.events("SurgeFailed")) == (2, ["cart-0"], [])


def test_a_budget_that_is_added_meanwhile_serves_the_released_pod_first():
    world = Surging(label_check(), SURGE, replicas=2)
    world.refusal("cart-1")
    world.edit("cart-0", labels={"safe": "yes"})
    world.refusal("cart-0")
    world.replace()
    world.edit_policy(spec={"rules": [budget(1), SURGE]})
    assert world.refusal("cart-0") == ""
