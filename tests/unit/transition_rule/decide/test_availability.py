"""Dead pods, spare pods, and the pods of owners that do not say how many they want."""

import pytest

from tests.support.transition_rule.builders import budget
from tests.support.transition_rule.simulation import REPLACEMENT, Simulation


def three(owner="w", desired=None):
    sim = Simulation(budget(1)).add("a", "b", "c", owner=owner, staged=False)
    if desired:
        sim.desired[owner] = desired
    sim.now += 60
    return sim


def may_evict(sim, name, **more):
    return name in sim.run(sim.eviction(name, **more))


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
    sim = three(owner, desired)
    sim.finish("c", phase)
    if replaced:
        sim.add("d", owner=owner, staged=False)
    assert may_evict(sim, "a") == allowed


def test_dead_pods_do_not_raise_a_percentage():
    sim = Simulation(budget("25%")).add("a", "b", "c", "d", owner="w")
    sim.desired["w"] = 4
    for name in "wxyz":
        sim.add(name, owner="w", staged=False).finish(name)
    assert sim.run() == ["a"]


def test_one_new_pod_replaces_only_one_dead_pod():
    sim = three()
    sim.finish("b")
    sim.finish("c")
    assert not may_evict(sim.add("d", owner="w", staged=False), "a")
    assert may_evict(sim.add("e", owner="w", staged=False), "a")


def test_a_pod_that_never_finishes_terminating_counts_only_until_it_is_replaced():
    sim = three()
    sim.terminate("c")
    assert not may_evict(sim, "a")
    assert may_evict(sim.add("d", owner="w", staged=False), "a")


def test_the_spare_pod_of_a_stuck_rollout_is_no_loss():
    sim = three(desired=3).add("spare", owner="w", ready=False, staged=False)
    assert (may_evict(sim, "a"), may_evict(sim, "b")) == (True, False)


def test_a_granted_pod_is_missing_until_its_owner_has_as_many_again():
    sim = three()
    assert may_evict(sim, "a")
    del sim.pods["a"]
    assert not may_evict(sim, "b")
    sim.add("d", owner="w", staged=False, ready=False)
    assert not may_evict(sim, "b")
    sim.set_ready("d", True)
    assert may_evict(sim, "b")


def test_the_wait_for_a_replacement_ends_with_an_event():
    sim = three()
    may_evict(sim, "a")
    del sim.pods["a"]
    sim.add("other").run()
    assert sim.plan.wake_at == sim.now + REPLACEMENT
    assert sim.run(after=REPLACEMENT - 1) == []
    assert sim.run(after=1) == ["other"]
    assert [reason for reason, _ in sim.plan.warnings] == ["PodNotReplaced"]
    assert sim.ledger.headcounts == []


def test_nothing_waits_for_a_pod_that_its_own_controller_deleted():
    sim = three()
    assert may_evict(sim, "a", by_controller=True)
    sim.run()
    del sim.pods["a"]
    assert may_evict(sim, "b")
