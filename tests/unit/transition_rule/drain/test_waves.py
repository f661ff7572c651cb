"""Drains under rule sets of both kinds."""

import msgspec
import pytest

from oarlock.objects import merge
from oarlock.v1 import transition_pb2 as pb
from oarlock_transition_rule.decide.drain import rule_sets, waves
from oarlock_transition_rule.model.ledger import SLOT, Entry, Ledger, Surge, Workload
from oarlock_transition_rule.model.names import LEDGER_ANNOTATION
from oarlock_transition_rule.model.policy.surge_marks import origin_of, release_patch
from tests.support.transition_rule import builders as build
from tests.support.transition_rule.builders import PRE, budget, pod_budget, policy
from tests.support.transition_rule.drains.played import Played, waves_of
from tests.support.transition_rule.gates import (
    approval,
    between,
    every,
    freeze,
    stored_approval,
    window,
)
from tests.support.transition_rule.simulation import START, stamp
from tests.support.transition_rule.surging import SURGE
from tests.support.transition_rule.zoning import zone_budget

HOUR = 3600
NIGHTS = window(every("0 22 * * *", "4h"), name="nights")
"""It opens 14 hours after the start."""


def guarding(*rules, ledger=None, **more):
    manifest = build.rule_set(*rules, guard="eviction", **more)
    if ledger:
        text = ledger if isinstance(ledger, str) else msgspec.json.encode(ledger).decode()
        manifest["metadata"]["annotations"][LEDGER_ANNOTATION] = text
    return manifest


def holding(uid, **entry):
    return Ledger(entries=[Entry(uid, START, passes={"budget": SLOT}, slot_since=START, **entry)])


def causes(pod):
    holds = [hold for hold in (*pod.waits, pod.blocker) if hold.kind]
    return " ".join(pb.DrainCause.Name(h.cause).removeprefix("DRAIN_CAUSE_") for h in holds)


def three(*holders, kind="StatefulSet"):
    return Played(*holders).add("a", [1, 2, 3], kind)


ONLY_B = {"matchLabels": {"app": "b"}}
CASES = {
    "a budget": (three(guarding(budget(1))), "a-0 | a-1", "BUDGET", 0),
    "the tighter of two": (
        three(guarding(budget(2)), pod_budget(maxUnavailable=1)),
        "a-0 | a-1",
        "BUDGET",
        0,
    ),
    "a slot in one rule set is no lead in the next": (
        Played(guarding(budget(1), name="a", selector=ONLY_B), guarding(budget(1)))
        .add("a", [1])
        .add("b", [2]),
        "a-0 | b-0",
        "BUDGET",
        0,
    ),
    "a limit of 0": (three(policy(budget(0))), "never a-0 a-1", "BUDGET", 0),
    "an owner with no scale": (three(guarding(budget(1)), kind="Custom"), "a-0 | a-1", "BUDGET", 0),
    "bare pods": (three(guarding(budget(least=2)), kind=None), "a-0 | never a-1", "BUDGET", 0),
    "a down pod needs no room": (
        three(guarding(budget(0))).down("a-1"),
        "a-1 | never a-0",
        "BUDGET",
        0,
    ),
    "a label check": (three(guarding(build.label_check())), "never a-0 a-1", "LABELS", 0),
    "a pod that its own budget pins keeps the shared slot": (
        Played(guarding(budget(1)), pod_budget(selector=ONLY_B, minAvailable=1))
        .add("b", [1])
        .add("c", [2, 3]),
        "never b-0 c-0",
        "BUDGET",
        0,
    ),
    "an approval server": (
        three(guarding(budget(1), build.webhook())),
        "a-0 | a-1",
        "BUDGET APPROVAL_SERVER",
        0,
    ),
    "a person": (three(policy(approval())), "a-0 a-1", "PERSON", 0),
    "a window": (three(policy(NIGHTS, budget(1))), "a-0 | a-1", "TIME BUDGET", 14),
    "a freeze over two nights": (
        three(policy(NIGHTS, freeze(between(START, START + 48 * HOUR)))),
        "a-0 a-1",
        "TIME TIME",
        62,
    ),
    "a window that has ended": (
        three(policy(window(between(0, HOUR)))),
        "never a-0 a-1",
        "TIME",
        0,
    ),
    "windows that never coincide": (
        three(policy(NIGHTS, window(every("0 10 * * *", "1h")))),
        "never a-0 a-1",
        "TIME TIME",
        0,
    ),
    "stuck inside its window": (
        three(policy(NIGHTS), pod_budget(maxUnavailable=0)),
        "never a-0 a-1",
        "TIME BUDGET",
        0,
    ),
    "stuck inside windows that take turns": (
        Played(
            policy(NIGHTS, name="a", selector={"matchLabels": {"app": "a"}}),
            policy(window(every("0 10 * * *", "1h")), name="b", selector=ONLY_B),
            pod_budget(maxUnavailable=0),
        )
        .add("a", [1])
        .add("b", [2]),
        "never a-0 b-0",
        "TIME BUDGET",
        0,
    ),
    "a window behind an approval server": (
        three(guarding(build.webhook()), policy(NIGHTS)),
        "a-0 a-1",
        "APPROVAL_SERVER TIME",
        14,
    ),
    "a zone's cool-down": (three(policy(zone_budget(cool_down="1h"))), "a-0 | a-1", "BUDGET", 1),
    "that outlasts the window": (
        three(policy(NIGHTS, zone_budget(cool_down="5h"))),
        "a-0 | a-1",
        "TIME BUDGET",
        38,
    ),
    "a surge unpins its pods, one at a time": (
        three(policy(SURGE), pod_budget(maxUnavailable=0), kind="Deployment"),
        "a-0 | a-1",
        "SURGE",
        0,
    ),
    "a StatefulSet cannot surge": (three(policy(SURGE)), "never a-0 a-1", "SURGE", 0),
    "a slot that a request holds for an hour": (
        three(guarding(budget(1), ledger=holding("a-2", requests={"job": START + HOUR}))),
        "a-0 | a-1",
        "BUDGET",
        1,
    ),
    "a drained pod that has its slot leads": (
        three(guarding(budget(1), ledger=holding("a-1", requests={"job": START + HOUR}))),
        "a-1 | a-0",
        "BUDGET",
        0,
    ),
    "a slot that a label holds": (
        Played(guarding(budget(1))).add("a", [1]).add("b", [3], labels={PRE: "1"}),
        "a-0",
        "BUDGET",
        0,
    ),
    "a damaged ledger": (three(guarding(budget(1), ledger="{")), "never a-0 a-1", "FAULT", 0),
    "a broken rule": (three(policy(window(zone="Nowhere"))), "never a-0 a-1", "FAULT", 0),
}


@pytest.mark.parametrize(("played", "expected", "last_waits", "hours"), CASES.values(), ids=CASES)
def test_the_waves_under_rule_sets(played, expected, last_waits, hours):
    plan = played.plan(1, 2)
    assert (waves_of(plan), causes(plan.pods[-1])) == (expected, last_waits)
    assert plan.not_before.seconds == (START + hours * HOUR if hours else 0)
    is_blocked = "never" in expected
    assert plan.verdict == (pb.DRAIN_VERDICT_BLOCKED if is_blocked else pb.DRAIN_VERDICT_ENDS)


def test_an_approval_is_assumed_only_for_the_pod_that_lacks_one():
    played = three(policy(approval()))
    played.facts["approvals"] = [stored_approval(played.pods["a-0"], START - 60)]
    plan = played.plan(1, 2)
    assert [pod.outcome for pod in plan.pods] == [pb.DRAIN_OUTCOME_AT_ONCE, pb.DRAIN_OUTCOME_WAITS]
    assert "oarlock approve a-1 -n shop" in plan.pods[1].waits[0].reason
    assert any("A person approves" in each for each in plan.assumptions)
    assert not any("A person approves" in each for each in played.plan(1).assumptions)


def test_a_freeze_that_lies_ahead_holds_no_drain_that_begins_now():
    plan = three(policy(freeze(between(START + HOUR, START + 2 * HOUR)))).plan(1)
    assert waves_of(plan) == "a-0"
    assert "may meet a freeze" in str(plan.assumptions)


def test_a_pause_blocks_all_but_the_pod_that_skips_every_rule():
    played = three(guarding(budget(9)))
    played.facts["pauses"] = {"PodTransitionRule db": "it is paused"}
    played.pods["a-0"]["metadata"]["annotations"] = build.skipping("budget")
    plan = played.plan(1, 2)
    assert (waves_of(plan), causes(plan.pods[1])) == ("a-0 | never a-1", "PAUSE")


def test_a_surge_with_no_node_left_blocks():
    plan = Played(policy(SURGE)).add("a", [1], "Deployment").plan(1, 2, 3)
    assert "waiting for a replacement" in plan.pods[0].blocker.reason
    assert "what replaces a-0" in plan.warnings[0]


def test_the_replacement_of_a_surge_that_has_begun_may_only_be_starting():
    played = Played(policy(SURGE)).add("a", [1, 2], "Deployment").down("a-1")
    played.pods["a-1"]["metadata"]["creationTimestamp"] = stamp(START - 60)
    released = played.pods["a-0"]
    surge = Surge("a-0", "a", needs=2, pod="a-0", origin=origin_of(released), since=START)
    patch = release_patch(released, "db", surge, Workload("Deployment", "a", "a"))
    played.pods["a-0"] = merge(released, patch)
    plan = played.plan(1)
    assert "waiting for a replacement" in plan.pods[0].blocker.reason
    assert "a-1 may only be starting" in plan.warnings[0]


def test_past_the_limit_of_waves_the_rest_is_not_checked(monkeypatch):
    monkeypatch.setattr(waves, "MOST_WAVES", 1)
    plan = three(guarding(budget(1))).plan(1, 2)
    assert plan.verdict == pb.DRAIN_VERDICT_UNKNOWN
    assert plan.pods[1].outcome == pb.DRAIN_OUTCOME_UNCHECKED


def test_the_pods_of_a_wave_share_one_decision(monkeypatch):
    decisions, decide = [], rule_sets.decide
    monkeypatch.setattr(rule_sets, "decide", lambda *given: decisions.append(1) or decide(*given))
    plan = Played(guarding(budget(20))).add("a", [1] * 60).plan(1)
    assert plan.waves == len(decisions) == 3
