"""A released pod goes back to its ReplicaSet, whatever ends its surge."""

import pytest

from oarlock import DEPLOYMENT, POD
from oarlock.kube import Forbidden
from oarlock_transition_rule.model import names
from oarlock_transition_rule.model.changes import Release
from tests.support.transition_rule.builders import budget, label_check, skipping
from tests.support.transition_rule.surging import REPLICA_SET_CONTROLLER, SURGE, Surging

PAUSE = "oarlock.dev/paused"


def surging(*rules, **more):
    world = Surging(*rules, **more)
    assert "waiting for a replacement" in world.refusal("cart-0")
    world.settle()
    assert world.released() == ["cart-0"]
    return world


def marks(pod):
    metadata = pod["metadata"]
    return metadata["labels"], metadata["ownerReferences"], metadata.get("annotations") or {}


def refuse_patches(world, message="no surge here", when=lambda body: True):
    """Returns the times of the attempts, and a list that ends the refusals once it is emptied."""
    attempts, refusing = [], [True]

    def hook(path, body):
        if "/pods/" in path and refusing and when(body):
            attempts.append(world.h.now)
            raise Forbidden(403, {"message": message})

    world.before_each_patch(hook)
    return attempts, refusing


def test_when_its_stay_ends_the_record_is_marked_and_then_the_pod_is_as_it_was():
    world, seen = Surging(), []
    before = marks(world.pod("cart-0"))
    world.refusal("cart-0")
    world.h.advance("119s")
    assert world.released() == ["cart-0"]
    world.before_each_patch(lambda path, body: seen.append((path, str(body))))
    world.h.advance("11s")
    assert '"returning":true' in seen[0][1]
    assert seen[1][0].endswith("/pods/cart-0")
    assert marks(world.pod("cart-0")) == before
    assert not world.surges()
    assert world.events("SurgeReturned") == ["the pod cart-0 is back in ReplicaSet cart-abc"]


OTHERS = {"matchLabels": {"tier": "other"}}
ENDINGS = {
    "the rule is removed": lambda w: w.edit_policy(spec={"rules": [budget(1)]}),
    "it is disabled": lambda w: w.edit_policy(spec={"rules": [SURGE | {"disabled": True}]}),
    "it gets a filter": lambda w: w.edit_policy(
        spec={"rules": [SURGE | {"filter": {"labelSelector": OTHERS}}]}
    ),
    "the pod skips it": lambda w: w.edit("cart-0", annotations=skipping("replace")),
    "the selector changes": lambda w: w.edit_policy(spec={"selector": OTHERS}),
    "the pod is relabelled": lambda w: w.edit("cart-0", labels={"tier": "other"}),
    "the strategy becomes Recreate": lambda w: w.h.patch(
        DEPLOYMENT, "cart", "default", {"spec": {"strategy": {"type": "Recreate"}}}
    ),
    "the policy is deleted": lambda w: w.h.delete(names.POLICY, "db", "default"),
}


@pytest.mark.parametrize("end", ENDINGS.values(), ids=ENDINGS)
def test_a_pod_that_waits_is_returned_at_once(end):
    world = surging()
    end(world)
    world.settle()
    assert not world.released()
    assert not (world.policy() and world.surges())


@pytest.mark.parametrize("end", ENDINGS.values(), ids=ENDINGS)
def test_no_pod_is_returned_while_an_eviction_that_was_let_through_may_land(end):
    world = surging()
    world.replace()
    assert world.refusal("cart-0") == ""
    end(world)
    world.h.advance("119s")
    assert world.released() == ["cart-0"]
    world.h.advance("11s")
    assert not world.released()


@pytest.mark.parametrize("ending", ["the rule is removed", "the strategy becomes Recreate"])
@pytest.mark.parametrize("releases", [False, True])
def test_no_pod_is_returned_while_a_grpc_caller_may_act_on_its_pass(ending, releases):
    world = Surging()
    assert not world.request("cart-0", 600)
    world.replace()  # from now on, Check passes it
    ENDINGS[ending](world)
    world.h.advance("599s")
    assert world.released() == ["cart-0"]
    if releases:
        world.submit(Release("job"))
    else:
        world.request("cart-0", 600)
        world.h.advance("2s")
    assert not world.released()


def test_a_grpc_request_that_has_not_passed_delays_no_return():
    world = Surging()
    assert not world.request("cart-0", 600)
    ENDINGS["the rule is removed"](world)
    world.settle()
    assert not world.released()


@pytest.mark.parametrize("policy_is_gone", [False, True])
def test_a_pod_that_fails_is_returned_so_that_it_goes_with_its_replica_set(policy_is_gone):
    world = surging()
    world.h.patch(POD, "cart-0", "default", {"status": {"phase": "Failed"}})
    if policy_is_gone:
        world.edit_policy(metadata={"finalizers": None})
        world.h.delete(names.POLICY, "db", "default")
    world.settle()
    assert not world.released()
    assert world.pod("cart-0")["metadata"]["ownerReferences"][0]["name"] == "cart-abc"
    assert policy_is_gone or not world.surges()


def test_a_deleted_policy_goes_as_soon_as_that_eviction_has_landed():
    world = surging()
    world.replace()
    world.refusal("cart-0")
    world.h.delete(names.POLICY, "db", "default")
    world.settle()
    assert world.policy()
    world.h.delete(POD, "cart-0", "default")
    world.settle()
    assert not world.policy()


def test_a_freeze_takes_the_surge_when_the_requests_that_it_passed_have_expired():
    period = {"from": "2026-01-01T00:01", "until": "2026-01-02T00:00"}
    world = surging({"name": "ice", "freeze": {"timeZone": "UTC", "periods": [period]}}, SURGE)
    world.h.advance("100s")
    assert "frozen" in world.refusal("cart-0")
    assert world.released() == ["cart-0"]
    world.h.advance("31s")
    assert not world.released()
    assert "frozen" in world.refusal("cart-0")


def test_a_pod_that_gives_up_its_slot_does_not_keep_the_next_from_surging():
    world = Surging(label_check(), budget(2), SURGE, replicas=2)
    for name in ("cart-0", "cart-1"):
        world.edit(name, labels={"safe": "yes"})
    world.refusal("cart-0")
    world.edit("cart-0", labels={"safe": None})
    for _ in range(3):
        world.refusal("cart-0")
        world.refusal("cart-1")
        world.h.advance("50s")
    assert world.released() == ["cart-1"]


def test_after_a_return_the_spare_pod_that_is_about_to_go_is_no_replacement():
    world = surging()
    world.replace()
    world.h.advance("130s")
    reason = "replace: waiting for ReplicaSet cart-abc to remove a spare pod"
    assert world.refusal("cart-0") == reason
    world.h.delete(POD, "cart-1", "default")
    world.settle()
    assert "has 0 of 1" in world.refusal("cart-0")


def test_a_spare_pod_whose_delete_the_policy_holds_does_serve_as_a_replacement():
    world = Surging(label_check(), SURGE, guard="EvictionAndDelete")
    world.edit("cart-0", labels={"safe": "yes"})
    world.refusal("cart-0")
    world.replace()
    world.h.advance("130s")
    assert "labels" in world.refusal("cart-1", user=REPLICA_SET_CONTROLLER)
    assert world.refusal("cart-0") == "replace: the pod is being released from its ReplicaSet"
    assert world.refusal("cart-0") == ""


def test_a_pod_is_refused_while_it_is_being_returned_even_with_a_replacement():
    world = surging()
    world.replace()
    _, refusing = refuse_patches(world)
    world.h.advance("130s")
    assert world.refusal("cart-0") == "replace: the pod is being returned"
    assert world.policy()["status"]["surges"][0]["returning"]
    assert world.events("SurgeFailed") == [
        "cannot return the pod cart-0: the API server answered 403: no surge here"
    ]
    refusing.clear()
    world.h.advance("1m")
    assert not world.released()


def test_a_refused_release_holds_the_pod_with_the_servers_message_and_backs_off():
    world = Surging()
    attempts, refusing = refuse_patches(world)
    for _ in range(40):
        refusal = world.refusal("cart-0")
        assert refusal == "replace: cannot surge: the API server answered 403: no surge here"
        world.h.advance("5s")
    assert [(at - attempts[0]).seconds for at in attempts] == [0, 5, 15, 35, 75, 135, 195]
    assert len(world.events("SurgeFailed")) == 1
    refusing.clear()
    world.h.advance("1m")
    assert "waiting for a replacement" in world.refusal("cart-0")
    assert not world.surges()[0].failure


def test_a_cluster_that_wants_the_right_to_delete_pods_is_told_where_to_give_it():
    world = Surging()
    refuse_patches(world, "cannot set an ownerRef on a resource you can't delete: , <nil>")
    assert "transition-rule.extraRules" in world.refusal("cart-0")


def test_a_cluster_that_forbids_block_owner_deletion_gets_the_pod_back_without_it():
    world = surging()
    message = "cannot set blockOwnerDeletion if an ownerReference refers to a resource"
    refuse_patches(world, message, when=lambda body: "blockOwnerDeletion" in str(body))
    world.h.advance("130s")
    (owner,) = world.pod("cart-0")["metadata"]["ownerReferences"]
    assert (owner["kind"], owner["controller"]) == ("ReplicaSet", True)
    assert not world.events("SurgeFailed")


def test_a_released_pod_with_no_record_gets_one_and_a_stay_of_two_minutes():
    world = surging(replicas=3)
    world.h.advance("100s")
    world.edit_policy(metadata={"annotations": {names.LEDGER_ANNOTATION: None}})
    world.h.advance("119s")
    assert [(surge.pod, surge.needs) for surge in world.surges()] == [("cart-0", 3)]
    assert world.released() == ["cart-0"]
    world.h.advance("11s")
    assert not world.released()


def test_a_pod_whose_policy_has_vanished_is_returned_after_a_restart_too():
    world = surging()
    world.edit_policy(metadata={"finalizers": None})
    world.h.delete(names.POLICY, "db", "default")
    world.h.restart()
    world.settle()
    assert not world.released()
    assert world.pod("cart-0")["metadata"]["labels"]["pod-template-hash"] == "abc"


def test_a_pod_that_an_orphaning_delete_left_with_no_owner_is_returned():
    world = surging()
    world.h.delete(DEPLOYMENT, "cart", "default", propagation="Orphan")
    world.settle()
    (owner,) = world.pod("cart-0")["metadata"]["ownerReferences"]
    assert owner["name"] == "cart-abc"


def test_with_the_setting_off_released_pods_are_still_returned():
    on = surging()
    off = Surging(settings={"surge": False})
    released = on.pod("cart-0")["metadata"]
    off.edit("cart-0", labels={names.HASH_LABEL: None})
    off.edit("cart-0", **{f: released[f] for f in ("labels", "annotations", "ownerReferences")})
    assert off.released() == ["cart-0"]
    off.settle()
    assert not off.released()


def test_while_paused_nothing_is_released_or_returned():
    world = surging()
    world.add_deployment("shop", 1)
    world.replace()
    world.edit_policy(metadata={"annotations": {PAUSE: "true"}})
    for name in ("cart-0", "shop-0"):
        assert "paused" in world.ask(name).message
    world.h.advance("10m")
    world.h.delete(names.POLICY, "db", "default")
    world.settle()
    assert world.released() == ["cart-0"]
    world.edit_policy(metadata={"annotations": {PAUSE: None}})
    world.settle()
    assert (world.released(), world.policy()) == ([], None)


def test_a_policy_keeps_its_finalizer_until_its_pods_are_back():
    world = surging()
    _, refusing = refuse_patches(world)
    world.h.delete(names.POLICY, "db", "default")
    runs = world.h.converge(failing_ok=True)
    assert "cannot return the pod cart-0" in str(runs[-1].error)
    assert world.policy()
    refusing.clear()
    world.h.advance("5m")
    assert (world.released(), world.policy()) == ([], None)


def test_a_pod_that_no_policy_has_released_is_no_key():
    world = Surging()
    run = world.h.reconcile("default/Pod/cart-0")
    assert (run.outcome, run.writes) == ("terminal", [])
