"""Dead pods, spare pods, and the pods of owners that do not say how many they want."""

import pytest

from oarlock_transition_rule.store.scales import scale_of
from tests.support.transition_rule.builders import budget
from tests.support.transition_rule.simulation import REPLACEMENT, World


def three(owner="w", desired=None):
    world = World(budget(1)).add("a", "b", "c", owner=owner, staged=False)
    if desired:
        world.desired[owner] = desired
    world.now += 60
    return world


def may_evict(world, name, **more):
    return name in world.run(world.eviction(name, **more))


@pytest.mark.parametrize(
    ("owner", "desired", "phase", "replaced", "allowed"),
    [
        pytest.param("w", 3, "Failed", True, True, id="failed and replaced"),
        pytest.param("w", 3, "Failed", False, False, id="failed and missing"),
        pytest.param("w", 3, "Succeeded", False, False, id="exited though it is wanted"),
        pytest.param("w", None, "Failed", True, True, id="replaced by an owner with no scale"),
        pytest.param("w", None, "Failed", False, False, id="not replaced by such an owner"),
        pytest.param("w", None, "Succeeded", False, True, id="its work is done"),
        pytest.param(None, None, "Failed", False, True, id="nobody wants a bare pod back"),
    ],
)
def test_a_dead_pod_counts_only_until_it_is_replaced(owner, desired, phase, replaced, allowed):
    world = three(owner, desired)
    world.finish("c", phase)
    if replaced:
        world.add("d", owner=owner, staged=False)
    assert may_evict(world, "a") == allowed


def test_dead_pods_do_not_raise_a_percentage():
    world = World(budget("25%")).add("a", "b", "c", "d", owner="w")
    world.desired["w"] = 4
    for name in "wxyz":
        world.add(name, owner="w", staged=False).finish(name)
    assert world.run() == ["a"]


def test_one_new_pod_replaces_only_one_dead_pod():
    world = three()
    world.finish("b")
    world.finish("c")
    assert not may_evict(world.add("d", owner="w", staged=False), "a")
    assert may_evict(world.add("e", owner="w", staged=False), "a")


def test_a_pod_that_never_finishes_terminating_counts_only_until_it_is_replaced():
    world = three()
    world.terminate("c")
    assert not may_evict(world, "a")
    assert may_evict(world.add("d", owner="w", staged=False), "a")


def test_the_spare_pod_of_a_stuck_rollout_is_no_loss():
    world = three(desired=3).add("spare", owner="w", ready=False, staged=False)
    assert (may_evict(world, "a"), may_evict(world, "b")) == (True, False)


def test_a_granted_pod_is_missing_until_its_owner_has_as_many_again():
    world = three()
    assert may_evict(world, "a")
    del world.pods["a"]
    assert not may_evict(world, "b")
    world.add("d", owner="w", staged=False, ready=False)
    assert not may_evict(world, "b")
    world.set_ready("d", True)
    assert may_evict(world, "b")


def test_the_wait_for_a_replacement_ends_with_an_event():
    world = three()
    may_evict(world, "a")
    del world.pods["a"]
    world.add("other").run()
    assert world.plan.wake_at == world.now + REPLACEMENT
    assert world.run(after=REPLACEMENT - 1) == []
    assert world.run(after=1) == ["other"]
    assert [reason for reason, _ in world.plan.warnings] == ["PodNotReplaced"]
    assert world.ledger.headcounts == []


def test_nothing_waits_for_a_pod_that_its_own_controller_deleted():
    world = three()
    assert may_evict(world, "a", scales_down=True)
    world.run()
    del world.pods["a"]
    assert may_evict(world, "b")


@pytest.mark.parametrize(
    ("spec", "status", "wanted"),
    [
        pytest.param({}, {}, 1, id="one by default"),
        pytest.param({"parallelism": 3, "completions": 9}, {"succeeded": 2}, 3, id="under way"),
        pytest.param({"parallelism": 3, "completions": 9}, {"succeeded": 8}, 1, id="nearly done"),
        pytest.param({"parallelism": 3}, {"succeeded": 1}, 0, id="its work queue is empty"),
        pytest.param({"suspend": True}, {}, 0, id="suspended"),
        pytest.param({}, {"conditions": [{"type": "Failed", "status": "True"}]}, 0, id="failed"),
    ],
)
def test_how_many_pods_a_job_wants(spec, status, wanted):
    job = {"kind": "Job", "metadata": {}, "spec": spec, "status": status}
    assert scale_of(job).replicas == wanted
