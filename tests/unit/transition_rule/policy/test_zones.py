"""Which pods a zoneBudget grants, and what it does when it cannot know their zones."""

import pytest

from oarlock.errors import InvalidInput
from oarlock_transition_rule.model.encoding import json_size
from oarlock_transition_rule.model.ledger import space_for_ledger
from oarlock_transition_rule.model.policy.zone_budget import NodeZones, parse_zone_budget
from tests.support.transition_rule.builders import budget
from tests.support.transition_rule.simulation import START
from tests.support.transition_rule.zone_simulation import UNPLACED, Zones
from tests.support.transition_rule.zoning import ZONE, zone_budget


def test_a_whole_zone_goes_at_once_and_no_other():
    sim = Zones()
    assert sim.run(*map(sim.eviction, ("a1", "b1", "a2"))) == ["a1", "a2"]
    assert sim.rejection("b1") == "zones: zone-a has pods down or granted"
    assert sim.status["zone"] == {"name": "zone-a"}
    assert sim.plan.notices == [("ZoneStarted", "zone-a has the turn, beginning with the pod a1")]
    sim.run()
    assert not sim.plan.notices


def test_the_limit_is_reckoned_over_all_zones():
    sim = Zones(zone_budget("25%"))
    assert not sim.ask("a1")
    assert sim.ask("a2") == "zones: 1 of 4 pods are down, missing or granted, and at most 1 may be"


def test_a_pod_that_another_budget_refuses_takes_no_turn():
    sim = Zones(zone_budget(), budget(0))
    assert sim.ask("a1").startswith("budget: ")
    assert (sim.ledger.turn, sim.ledger.entries[0].slots) == (None, [])


def test_a_down_pod_holds_other_zones_and_passes_without_a_turn():
    sim = Zones()
    sim.set_ready("b1", False)
    assert sim.ask("a1") == "zones: zone-b has pods down or granted"
    assert not sim.ask("b1")
    assert sim.ledger.turn is None


def test_a_rollouts_spare_pod_does_not_hide_one_that_is_down_elsewhere():
    sim = Zones().place("a0", ready=False)
    assert sim.ledger.turn is None
    sim.set_ready("b1", False)
    assert sim.ask("a1") == "zones: zone-b has pods down or granted"


def test_an_evicted_pod_holds_other_zones_while_it_still_runs():
    """grafana/rollout-operator#312"""
    sim = Zones()
    assert not sim.ask("a1")
    assert sim.ask("b1", after=119) == "zones: zone-a has pods down or granted"
    sim.terminate("a1")
    assert sim.ask("b1", after=600) == UNPLACED.replace("zone-a", "zone-b")


@pytest.mark.parametrize("replacement", ["missing", "unscheduled"])
def test_no_second_zone_opens_while_a_pod_of_the_first_does_not_exist(replacement):
    """aws/zone-aware-controllers-for-k8s#28, grafana/rollout-operator#370"""
    sim = Zones(zone_budget(cool_down="0s"))
    sim.evict("a1")
    if replacement == "unscheduled":
        sim.add("new", staged=False, ready=False, owner="w")
    assert sim.ask("b1", after=3600) == UNPLACED.replace("zone-a", "zone-b")
    assert not sim.ask("a2"), "a cordoned zone must not stall after its first pod"


def test_a_loss_of_unknown_zone_starts_no_turn():
    sim = Zones()
    sim.lose("a1")
    assert sim.ask("a2") == UNPLACED


def lose_one_elsewhere(sim):
    sim.lose("b1")
    sim.place("a3")


def lose_a_workloads_last_pod(sim):
    sim.lose("c1")
    sim.place("a3")


def lose_what_another_zone_gained(sim):
    sim.place("b3").run()
    sim.lose("b1")


def scale_down_elsewhere(sim):
    sim.desired["w"] -= 1
    sim.lose("b1")


def delete_a_node_elsewhere(sim):
    sim.place("a3").zones["node-c"] = None


def lose_the_ledger(sim):
    sim.lose_ledger()


@pytest.mark.parametrize(
    "event",
    [
        lose_one_elsewhere,
        lose_a_workloads_last_pod,
        lose_what_another_zone_gained,
        scale_down_elsewhere,
        delete_a_node_elsewhere,
        lose_the_ledger,
    ],
)
def test_the_turn_stops_until_no_pod_is_unplaced_after(event):
    sim = Zones()
    sim.desired["solo"] = 1
    sim.place("c1", owner="solo").evict("a1")
    event(sim)
    assert sim.ask("a2") == UNPLACED
    sim.zones["node-c"] = "zone-c"
    for workload, lacking in sim.plan.missing.items():
        sim.place(*["c9"] * lacking, owner=workload.name)
    assert not sim.ask("a2")


def test_a_job_that_comes_and_goes_elsewhere_does_not_stop_the_turn():
    sim = Zones()
    sim.evict("a1")
    sim.desired["job"] = 1
    sim.place("b9", owner="job").run()
    sim.desired["job"] = 0
    sim.lose("b9")
    sim.run()
    assert not sim.ledger.turn.gained, "or a CronJob would fill the ledger"
    assert not sim.ask("a2")


def test_the_loss_of_a_pod_that_had_no_zone_is_not_the_turns_own():
    sim = Zones()
    sim.zones["node-b"] = ""
    sim.evict("a1")
    sim.lose("b1")
    assert sim.ask("a2") == "zones: 2 pods are missing or unscheduled, and may not be of zone-a"


def test_a_node_deleted_in_the_turns_zone_does_not_stop_it():
    sim = Zones()
    sim.zones["node-c"] = "zone-a"
    sim.desired["w"] = 5
    assert not sim.place("c1").ask("c1")
    sim.zones["node-c"] = None
    assert not sim.ask("c1")
    assert not sim.ask("a1")


def test_a_workload_is_remembered_before_it_loses_its_last_pod():
    sim = Zones()
    sim.desired["solo"] = 1
    sim.place("c1", owner="solo").run()
    sim.lose("c1")
    assert sim.ask("a1") == UNPLACED
    sim.desired["solo"] = 0
    assert not sim.ask("a1")
    assert [workload.name for workload in sim.ledger.workloads] == ["w"]


@pytest.mark.parametrize(
    ("label", "zone", "reason"),
    [
        (None, "", f"node-a has no label {ZONE}"),
        (None, None, f"node-a has no label {ZONE}, as it no longer exists"),
        ({"podLabel": "shelf"}, "zone-a", "a1 has no label shelf"),
    ],
)
def test_a_pod_with_no_zone_is_refused_until_it_is_down(label, zone, reason):
    sim = Zones(zone_budget(label=label))
    sim.zones["node-a"] = zone
    assert sim.ask("a1") == f"zones: {reason}"
    sim.set_ready("a1", False)
    assert not sim.ask("a1")


def test_a_pod_label_places_a_pod_that_is_not_scheduled():
    sim = Zones(zone_budget(label={"podLabel": "rack"}))
    sim.set_ready("b1", False)
    del sim.pods["b1"]["spec"]["nodeName"]
    assert sim.ask("a1") == "zones: rack-b has pods down or granted"
    assert not sim.ask("b2")


def test_unreadable_nodes_hold_the_pods_and_the_turn():
    sim = Zones()
    sim.evict("a1")
    turn, sim.nodes = sim.ledger.turn, NodeZones(error="cannot read the pods' nodes")
    sim.place("a3").run()
    assert (sim.ledger.turn, sim.plan.wake_at) == (turn, START + 5)
    assert sim.ask("a2") == "zones: cannot read the pods' nodes"


def crowded(replicas):
    """More workloads than the ledger can remember, each with a pod in every zone."""
    sim = Zones()
    sim.zones |= {node: f"europe-west1-{node[-1]}" for node in sim.zones}
    for number in range(1200):
        owner = f"{number:08}".ljust(36, "x")
        sim.desired[owner] = replicas
        sim.place(*(f"{letter}-{number}" for letter in "abc"), owner=owner)
    return sim


def test_drains_go_on_and_the_ledger_fits_however_many_workloads_there_are():
    sim = crowded(replicas=3)
    sim.run()
    assert "a1" in sim.run(sim.eviction("a1"), *map(sim.eviction, sim.pods))
    assert json_size(sim.ledger) <= space_for_ledger(sim.obj)


def test_a_turn_whose_counts_do_not_fit_waits_for_each_unplaced_pod():
    sim = crowded(replicas=3)
    sim.evict("a1")
    assert "1 pod is missing or unscheduled" in sim.ask("a2")
    assert not sim.place("a3").ask("a2")


@pytest.mark.parametrize("replicas", [0, 3], ids=["finished Jobs", "larger workloads"])
def test_a_single_replica_is_remembered_ahead_of(replicas):
    sim = crowded(replicas)
    sim.desired["solo"] = 1
    sim.place("c1", owner="solo").run()
    sim.lose("c1")
    assert "1 pod is missing or unscheduled" in sim.ask("a1")


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"podLabel": "rack"}, "needs exactly one of nodeLabel and podLabel"),
        ({"nodeLabel": None}, "needs exactly one of nodeLabel and podLabel"),
        ({"nodeLabel": "a b"}, "nodeLabel 'a b' is not a label's key"),
        ({"nodeLabel": ""}, "nodeLabel '' is not a label's key"),
        ({"maxUnavailableValue": None}, "maxUnavailableValue is missing"),
        ({"maxUnavailableValue": "two"}, "maxUnavailableValue is 'two'"),
        ({"coolDown": "10"}, "coolDown: '10' is not a duration"),
        ({"coolDown": "-1m"}, "coolDown: '-1m' is not a duration"),
    ],
)
def test_a_malformed_rule_names_its_field(change, fault):
    with pytest.raises(InvalidInput, match=fault):
        parse_zone_budget(zone_budget()["zoneBudget"] | change)
