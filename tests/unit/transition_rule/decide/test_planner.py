"""Stages, the order of rules, what is remembered, and the status."""

import pytest

from oarlock_transition_rule.approval.protocol import Result
from oarlock_transition_rule.decide.status import annotation_of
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
from tests.support.transition_rule.simulation import World, stamp

APPROVED = Result("approved")
SAFE = {"safe": "yes"}


def test_a_target_in_no_stage_has_no_detail():
    world = World(budget(0)).add("b", "a", staged=False)
    world.run()
    status = {"observedGeneration": 1, "targets": ["a", "b"], "updateTime": stamp(world.now)}
    assert world.status == status
    assert annotation_of(world.detail("a")) == '{"stage":"Unknown","passed":true}'
    world.run(after=60)
    assert world.status == status


def test_a_stage_with_no_rules_passes():
    world = World(budget(0)).add("a", staged=False, labels={POST: "1"})
    world.run()
    assert world.detail("a") == {"name": "a", "stage": "PostCheck", "passed": True}


def test_labels_run_first_then_budgets_and_a_rejected_pod_reaches_no_later_rule():
    world = World(webhook(), budget(0), label_check()).add("a", labels=SAFE).add("b")
    world.run()
    assert world.rejection("a").startswith("budget: ")
    assert world.rejection("b").startswith("labels: ")
    assert world.asked() == []


def test_rules_of_one_type_run_in_manifest_order():
    world = World(webhook(name="z"), webhook(name="a")).add("p")
    world.run()
    assert world.rejection("p").startswith("z: ")
    world.answer(APPROVED)
    assert world.rejection("p").startswith("a: ")
    assert world.answer(APPROVED) == ["p"]
    assert world.detail("p")["passedRules"] == ["a", "z"]


def test_a_rule_of_several_types_acts_as_the_first():
    assert World(label_check() | budget(1)).add("a").run() == ["a"]


def test_a_labelled_pod_that_has_passed_keeps_its_slot_when_a_label_check_fails():
    world = World(budget(1), label_check()).add("a", labels=SAFE)
    world.run()
    del world.labels("a")["safe"]
    world.run(after=86400)
    assert world.add("b", labels=SAFE).run() == []
    assert world.detail("a")["passedRules"] == ["budget"]
    assert world.rejection("a") == "labels: the pod's labels do not match safe=yes"


@pytest.mark.parametrize("trouble", ["another pod fails", "the limit is lowered"])
def test_a_holder_keeps_its_pass(trouble):
    world = World(budget(2)).add("holder").add("other", staged=False)
    world.run()
    if trouble == "another pod fails":
        world.set_ready("other", False)
    else:
        world.edit(budget(0))
    assert world.add("late").run() == ["holder"]


def test_a_holder_that_leaves_frees_its_slot_and_starts_afresh():
    world = World(budget(1)).add("a", "b")
    world.run()
    del world.labels("a")[PRE]
    assert (world.run(), world.detail("a")) == (["b"], None)
    world.labels("a")[PRE] = "1"
    assert world.run() == ["b"]


def test_a_pod_that_skips_the_budget_counts_only_once_unavailable():
    world = World(budget(1)).add("a", annotations=skipping("budget")).add("b")
    assert world.run() == ["a", "b"]
    assert "passedRules" not in world.detail("a")
    del world.pods["b"]
    world.set_ready("a", False)
    assert world.add("c").run() == ["a"]


def test_skipping_one_rule_does_not_carry_a_pod_past_another():
    world = World(budget(0), label_check(), webhook()).add("a", annotations=skipping("budget"))
    world.run()
    assert world.rejection("a").startswith("labels: ")
    assert world.asked() == []


@pytest.mark.parametrize("text", ["{", "[]", '{"skipRules":"budget"}', '{"skipRules":null}'])
def test_a_malformed_skip_annotation_skips_nothing(text):
    assert World(budget(0)).add("a", annotations={SKIP_ANNOTATION: text}).run() == []


def test_a_pod_in_both_stages_is_judged_in_each_and_shown_in_the_first():
    world = World(label_check(), webhook(stage="PostCheck")).add("a", labels={POST: "1"})
    world.run()
    assert (world.detail("a")["stage"], world.asked()) == ("PreCheck", [["a"]])
    world.answer(APPROVED)
    del world.labels("a")[PRE]
    assert world.run() == ["a"]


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
    world = World(rule).add("a")
    world.run()
    assert world.detail("a") == {"name": "a", "stage": "PreCheck", "passed": True}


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
    world = World(*rules).add("a")
    assert world.run() == []
    assert reason in world.rejection("a")


def test_an_invalid_selector_selects_nothing_and_an_empty_one_everything():
    world = World(selector=INVALID_SELECTOR).add("a")
    world.run()
    assert "targets" not in world.status
    assert World(selector={}).add("a", labels={"tier": "any"}).run() == ["a"]


def _recreate(world):
    world.add("a", labels=SAFE)


def _re_enter(world):
    world.labels("a")[PRE] = "2"


def _edit_the_webhook(world):
    world.edit(label_check(), webhook("http://127.0.0.1/other"))


def _fail_the_label_check_for_a_while(world):
    del world.labels("a")["safe"]
    world.run()
    world.labels("a").update(SAFE)


@pytest.mark.parametrize(
    "change", [_recreate, _re_enter, _edit_the_webhook, _fail_the_label_check_for_a_while]
)
def test_an_approval_is_remembered_for_one_pod_stay_and_definition(change):
    world = World(label_check(), webhook()).add("a", labels=SAFE)
    world.run()
    assert world.answer(APPROVED) == ["a"]
    assert (world.run(after=3600), world.asked()) == (["a"], [])
    change(world)
    assert (world.run(), world.asked()) == ([], [["a"]])


def test_without_a_ledger_holders_are_adopted_from_the_status():
    world = World(budget(1)).add("z")
    world.run()
    world.lose_ledger()
    assert world.add("a").run() == ["z"]


def test_a_pod_younger_than_the_status_inherits_nothing_from_it():
    world = World(webhook()).add("a")
    world.run()
    world.answer(APPROVED)
    world.lose_ledger()
    world.now += 5
    assert world.add("a").run() == []
