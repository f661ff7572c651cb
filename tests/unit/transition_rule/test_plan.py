"""What transition-rule tells a plan, and that a plan takes and asks for nothing."""

import pytest

from oarlock import Key
from oarlock.objects import annotations, merge
from oarlock.testing import Harness
from oarlock_transition_rule.approval.worker import ApprovalWorker
from oarlock_transition_rule.controller import TransitionRuleController
from oarlock_transition_rule.model.ledger import read_ledger
from oarlock_transition_rule.model.names import RULE_SET
from tests.support.harness.planning import crds, differences_from_reality, remarks_of
from tests.support.transition_rule.builders import (
    INVALID_SELECTOR,
    PRE,
    budget,
    pod,
    policy,
    rule_set,
    webhook,
)

DB = Key("default", RULE_SET, "db")
READY = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}


def start(*objects):
    """Two of its three pods ask to go."""
    pods = [pod(f"db-{n}", {PRE: "1"} if n < 2 else {}) | READY for n in range(3)]
    h = Harness(TransitionRuleController, objects=[*crds("transition-rule"), *pods, *objects])
    h.converge()
    return h


@pytest.mark.parametrize(
    "wanted", [rule_set(budget(1)), policy(budget(1))], ids=["rules", "policy"]
)
def test_a_new_rule_set_comes_out_as_planned(wanted):
    h = start()

    forecast = h.plan(wanted)

    assert forecast.writes
    assert (forecast.remarks, h.writes, h.events) == ([], [], [])
    h.apply(wanted)
    h.converge()
    assert differences_from_reality(h, forecast) == []


def test_a_wider_budget_gives_its_slot_in_the_plan_alone():
    def holders(obj):
        return sum(not entry.only_waits for entry in read_ledger(obj).entries)

    h = start(rule_set(budget(1)))

    forecast = h.plan(rule_set(budget(2)))

    assert holders(forecast.objects[DB]) == 2
    assert h.converge() == []
    assert holders(h.get(RULE_SET, "db")) == 1


def test_a_deleted_rule_set_lets_go_of_its_pods():
    forecast = start(rule_set(budget(1))).plan(delete=[DB])

    assert DB not in forecast.objects
    assert not any(annotations(obj) for key, obj in forecast.objects.items() if key.namespace)


def test_the_forecast_ends_at_an_approval_server(monkeypatch):
    h, started = start(), []
    monkeypatch.setattr(ApprovalWorker, "start", lambda *arguments: started.append(arguments))

    forecast = h.plan(rule_set(webhook()))

    end = "the rule hook would ask its approval server, which a plan does not"
    assert remarks_of(forecast, "end") == [("PodTransitionRule/db", end)]
    assert started == []


def test_the_forecast_ends_at_the_scale_of_a_custom_workload():
    owner = {"apiVersion": "example.com/v1", "kind": "Shard", "name": "a", "uid": "1"}
    owned = merge(pod("db-9"), {"metadata": {"ownerReferences": [owner | {"controller": True}]}})

    forecast = start(rule_set(budget(1))).plan(owned)

    [(_, end)] = remarks_of(forecast, "end")
    assert "depends on the scale of the Shard.example.com a" in end


@pytest.mark.parametrize(
    ("invalid", "field"),
    [
        (rule_set(selector=INVALID_SELECTOR), "spec.selector"),
        (rule_set(budget()), "spec.rules[0].availablePolicy"),
        (rule_set(budget(1), budget(2)), "spec.rules[1].name"),
    ],
    ids=["its selector", "an empty budget", "two rules of one name"],
)
def test_an_invalid_rule_set_is_refused(invalid, field):
    assert remarks_of(start().plan(invalid), "refusal") == [("PodTransitionRule/db", field)]
