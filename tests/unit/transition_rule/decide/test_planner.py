"""Stages, the order of rules, what is remembered, and the status."""

import pytest

from oarlock_transition_rule.decide.status import annotation_of
from oarlock_transition_rule.model.approvals import CallResult
from oarlock_transition_rule.model.names import SKIP_ANNOTATION
from tests.support.transition_rule.builders import (
    INVALID_SELECTOR,
    POST,
    PRE,
    budget,
    from_field,
    label_check,
    skipping,
    webhook,
)
from tests.support.transition_rule.simulation import Simulation, stamp

APPROVED = CallResult("approved")
SAFE = {"safe": "yes"}


def test_a_target_in_no_stage_has_no_detail():
    sim = Simulation(budget(0)).add("b", "a", staged=False)
    sim.run()
    status = {"observedGeneration": 1, "targets": ["a", "b"], "updateTime": stamp(sim.now)}
    assert sim.status == status
    assert annotation_of(sim.detail("a")) == '{"stage":"Unknown","passed":true}'
    sim.run(after=60)
    assert sim.status == status


def test_a_stage_with_no_rules_passes():
    sim = Simulation(budget(0)).add("a", staged=False, labels={POST: "1"})
    sim.run()
    assert sim.detail("a") == {"name": "a", "stage": "PostCheck", "passed": True}


def test_labels_run_first_then_budgets_and_a_rejected_pod_reaches_no_later_rule():
    sim = Simulation(webhook(), budget(0), label_check()).add("a", labels=SAFE).add("b")
    sim.run()
    assert sim.rejection("a").startswith("budget: ")
    assert sim.rejection("b").startswith("labels: ")
    assert sim.asked() == []


def test_rules_of_one_type_run_in_manifest_order():
    sim = Simulation(webhook(name="z"), webhook(name="a")).add("p")
    sim.run()
    assert sim.rejection("p").startswith("z: ")
    sim.answer(APPROVED)
    assert sim.rejection("p").startswith("a: ")
    assert sim.answer(APPROVED) == ["p"]
    assert sim.detail("p")["passedRules"] == ["a", "z"]


def test_a_rule_of_several_types_acts_as_the_first():
    assert Simulation(label_check() | budget(1)).add("a").run() == ["a"]


def test_a_labelled_pod_that_has_passed_keeps_its_slot_when_a_label_check_fails():
    sim = Simulation(budget(1), label_check()).add("a", labels=SAFE)
    sim.run()
    del sim.labels("a")["safe"]
    sim.run(after=86400)
    assert sim.add("b", labels=SAFE).run() == []
    assert sim.detail("a")["passedRules"] == ["budget"]
    assert sim.rejection("a") == "labels: the pod's labels do not match safe=yes"


@pytest.mark.parametrize("trouble", ["another pod fails", "the limit is lowered"])
def test_a_holder_keeps_its_pass(trouble):
    sim = Simulation(budget(2)).add("holder").add("other", staged=False)
    sim.run()
    if trouble == "another pod fails":
        sim.set_ready("other", False)
    else:
        sim.edit(budget(0))
    assert sim.add("late").run() == ["holder"]


def test_a_holder_that_leaves_frees_its_slot_and_starts_afresh():
    sim = Simulation(budget(1)).add("a", "b")
    sim.run()
    del sim.labels("a")[PRE]
    assert (sim.run(), sim.detail("a")) == (["b"], None)
    sim.labels("a")[PRE] = "1"
    assert sim.run() == ["b"]


def test_a_pod_that_skips_the_budget_counts_only_once_unavailable():
    sim = Simulation(budget(1)).add("a", annotations=skipping("budget")).add("b")
    assert sim.run() == ["a", "b"]
    assert "passedRules" not in sim.detail("a")
    del sim.pods["b"]
    sim.set_ready("a", False)
    assert sim.add("c").run() == ["a"]


def test_skipping_one_rule_does_not_carry_a_pod_past_another():
    sim = Simulation(budget(0), label_check(), webhook()).add("a", annotations=skipping("budget"))
    sim.run()
    assert sim.rejection("a").startswith("labels: ")
    assert sim.asked() == []


@pytest.mark.parametrize("text", ["{", "[]", '{"skipRules":"budget"}', '{"skipRules":null}'])
def test_a_malformed_skip_annotation_skips_nothing(text):
    assert Simulation(budget(0)).add("a", annotations={SKIP_ANNOTATION: text}).run() == []


def test_a_pod_in_both_stages_is_judged_in_each_and_shown_in_the_first():
    sim = Simulation(label_check(), webhook(stage="PostCheck")).add("a", labels={POST: "1"})
    sim.run()
    assert (sim.detail("a")["stage"], sim.asked()) == ("PreCheck", [["a"]])
    sim.answer(APPROVED)
    del sim.labels("a")[PRE]
    assert sim.run() == ["a"]


@pytest.mark.parametrize(
    "rule",
    [
        pytest.param(budget(0, disabled=True), id="disabled"),
        pytest.param(budget(0, stage="Precheck"), id="a misspelt stage"),
        pytest.param(budget(0, conditions=["unknown"]), id="an unknown condition"),
        pytest.param(budget(0, filter={"labelSelector": {"matchLabels": SAFE}}), id="filtered out"),
        pytest.param({"name": "empty"}, id="no type"),
    ],
)
def test_a_rule_that_does_not_apply_is_not_among_the_passed(rule):
    sim = Simulation(rule).add("a")
    sim.run()
    assert sim.detail("a") == {"name": "a", "stage": "PreCheck", "passed": True}


@pytest.mark.parametrize(
    ("rules", "reason"),
    [
        (
            [budget(1, filter={"labelSelector": INVALID_SELECTOR})],
            "filter.labelSelector is invalid",
        ),
        ([{"name": "l", "labelCheck": {"requires": INVALID_SELECTOR}}], "requires is invalid"),
        ([webhook(parameters=[{"key": "k"}])], "'k' has neither a value nor a fieldPath"),
        ([webhook(parameters=[from_field("k", "spec.x.y")])], "no object on the way there"),
        ([budget(1, name="same"), webhook(name="same")], "another rule has the same name"),
    ],
)
def test_a_broken_rule_rejects_with_a_reason(rules, reason):
    sim = Simulation(*rules).add("a")
    assert sim.run() == []
    assert reason in sim.rejection("a")


def test_an_invalid_selector_selects_nothing_and_an_empty_one_everything():
    sim = Simulation(selector=INVALID_SELECTOR).add("a")
    sim.run()
    assert "targets" not in sim.status
    assert Simulation(selector={}).add("a", labels={"tier": "any"}).run() == ["a"]


def _recreate(sim):
    sim.add("a", labels=SAFE)


def _re_enter(sim):
    sim.labels("a")[PRE] = "2"


def _edit_the_webhook(sim):
    sim.edit(label_check(), webhook("http://127.0.0.1/other"))


def _fail_the_label_check_for_a_while(sim):
    del sim.labels("a")["safe"]
    sim.run()
    sim.labels("a").update(SAFE)


@pytest.mark.parametrize(
    "change", [_recreate, _re_enter, _edit_the_webhook, _fail_the_label_check_for_a_while]
)
def test_an_approval_is_remembered_for_one_pod_stay_and_definition(change):
    sim = Simulation(label_check(), webhook()).add("a", labels=SAFE)
    sim.run()
    assert sim.answer(APPROVED) == ["a"]
    assert (sim.run(after=3600), sim.asked()) == (["a"], [])
    change(sim)
    assert (sim.run(), sim.asked()) == ([], [["a"]])


def test_without_a_ledger_holders_are_adopted_from_the_status():
    sim = Simulation(budget(1)).add("z")
    sim.run()
    sim.lose_ledger()
    assert sim.add("a").run() == ["z"]


def test_a_pod_younger_than_the_status_inherits_nothing_from_it():
    sim = Simulation(webhook()).add("a")
    sim.run()
    sim.answer(APPROVED)
    sim.lose_ledger()
    sim.now += 5
    assert sim.add("a").run() == []
