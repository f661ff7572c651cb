"""How a zone's turn ends, and what it outlasts."""

import pytest

from oarlock_transition_rule.decide.explanation import explanation_of
from oarlock_transition_rule.decide.plan import Evaluation, Snapshot
from oarlock_transition_rule.decide.planner import decide
from oarlock_transition_rule.model.changes import Release
from tests.support.transition_rule.builders import budget
from tests.support.transition_rule.simulation import START, stamp
from tests.support.transition_rule.zone_simulation import UNPLACED, Zones
from tests.support.transition_rule.zoning import zone_budget


def test_the_cool_down_runs_from_recovery_and_outlasts_a_restart():
    """grafana/rollout-operator#422 and #498"""
    sim = Zones()
    sim.evict("a1")
    sim.place("a3", ready=False).run(after=1000)
    sim.set_ready("a3", True)
    sim.run(after=1000)
    end = START + 2600
    assert sim.status["zone"] == {"name": "zone-a", "coolDownEnds": stamp(end)}
    assert sim.plan.wake_at == end
    sim.replica = "second"
    assert sim.ask("b1", after=599) == f"zones: zone-a is cooling down until {stamp(end)}"
    assert sim.memo().expires_at == end
    assert sim.run(after=1) == ["b1"]
    assert sim.status["zone"] == {"name": "zone-b"}


def test_a_relapse_starts_the_cool_down_again_and_its_end_drops_the_turn():
    sim = Zones()
    sim.evict("a1")
    sim.place("a3").run()
    for ready in (False, True):
        sim.set_ready("a2", ready)
        sim.run(after=200)
    assert sim.status["zone"]["coolDownEnds"] == stamp(START + 1000)
    sim.run(after=600)
    assert (sim.ledger.turn, sim.status.get("zone")) == (None, None)


def test_the_turns_own_zone_need_not_cool_down():
    sim = Zones()
    sim.evict("a1")
    sim.place("a3").run()
    assert not sim.ask("a2")
    assert (sim.status["zone"], sim.plan.notices) == ({"name": "zone-a"}, [])


def test_what_only_shows_the_ledger_does_not_start_the_cool_down():
    sim = Zones()
    sim.run(sim.request("a1"), sim.eviction("b1"))
    snapshot = Snapshot(sim.rule_set, sim.ledger, list(sim.pods.values()), nodes=sim.nodes)
    plan = decide(snapshot, [Release("job")], sim.environment, sim.now, grant=False)
    explanation = explanation_of(Evaluation(snapshot, plan, sim.obj, sim.now))
    assert "zone-a has the turn" in explanation.splitlines()
    assert "b1 in PreCheck is held by zones: zone-a has not recovered yet" in explanation


@pytest.mark.parametrize("name", ["a2", "b1"])
def test_a_scale_down_passes_and_leaves_the_turn_alone(name):
    sim = Zones()
    sim.evict("a1")
    sim.place("a3").run()
    turn, sim.desired["w"] = sim.ledger.turn, 3
    assert not sim.ask(name, after=10, by_controller=True)
    sim.run()
    assert sim.ledger.turn == turn


@pytest.mark.parametrize("cause", ["lost ledger", "edited label"])
def test_the_turn_keeps_its_zone_and_cools_down_afresh(cause):
    sim = Zones()
    sim.evict("a1")
    sim.place("a3").run()
    if cause == "lost ledger":
        sim.lose_ledger()
    else:
        sim.edit(zone_budget(label={"podLabel": "rack"}))
    assert sim.ask("b1", after=500) == f"zones: zone-a is cooling down until {stamp(START + 1100)}"


def test_an_edited_label_forgets_what_the_other_zones_had():
    sim = Zones()
    sim.evict("a1")
    sim.edit(zone_budget(label={"nodeLabel": "example.test/zone"}))
    assert sim.ask("a2") == UNPLACED


def test_a_lost_ledger_keeps_the_grants():
    sim = Zones()
    assert not sim.ask("a1")
    sim.lose_ledger()
    assert sim.ask("b1") == "zones: zone-a has pods down or granted"


def test_the_turn_outlasts_a_broken_rule_but_not_a_removed_one():
    sim = Zones()
    sim.evict("a1")
    sim.edit(zone_budget(cool_down="soon"))
    assert sim.ask("a2").startswith("zones: zoneBudget is invalid: coolDown")
    assert sim.status["zone"] == {"name": "zone-a"}
    sim.edit(budget(2))
    sim.run()
    assert sim.ledger.turn is None
