"""Step 1 of a policy: freezes, windows and approval by a person. START is 2027-01-15 08:00 UTC."""

import pytest

from oarlock_transition_rule.decide.explanation import explanation_of
from oarlock_transition_rule.decide.plan import Evaluation, Snapshot
from oarlock_transition_rule.model.changes import Release
from tests.support.transition_rule.builders import budget, label_check, policy, skipping, webhook
from tests.support.transition_rule.gates import (
    approval,
    between,
    every,
    freeze,
    stored_approval,
    window,
)
from tests.support.transition_rule.simulation import START, Simulation

NOW = between(START, START + 100)
LATER = between(START + 3600, START + 7200)
PAST = between(START - 100, START)


def simulate(*rules, **more):
    return Simulation(*rules, build=policy, **more).add("a", "b", staged=False)


def approve(sim, name, *arguments, **more):
    sim.approvals.append(stored_approval(sim.pods[name], sim.now, *arguments, **more))


def holders(sim):
    return [staged.name for staged in sim.plan.staged_pods if staged.entry.slots]


REASONS = {
    "outside a window is closed": (
        [window(every("0 22 * * mon-thu", "4h"), zone="Europe/Berlin")],
        "window: closed until 2027-01-18 22:00 Europe/Berlin",
    ),
    "the last window has ended": ([window(PAST)], "window: closed, and no period lies ahead"),
    "a freeze": ([freeze(NOW)], "freeze: frozen until 2027-01-15 08:01:40 UTC"),
    "for good": ([freeze(every("* * * * *", "1h"))], "freeze: frozen, and no end is in sight"),
    "a freeze comes first": ([approval(), window(LATER), freeze(NOW)], "freeze: frozen until"),
    "then a window": ([label_check(), approval(), window(LATER)], "window: closed until"),
    "then approval": ([label_check(), approval(), window(NOW)], "on-call: needs approval"),
    "all windows must be open": ([window(NOW), window(LATER, name="other")], "other: closed"),
    "a broken rule refuses": ([freeze(LATER, zone="Mars")], "freeze: freeze is invalid: timeZone"),
}


@pytest.mark.parametrize(("rules", "reason"), REASONS.values(), ids=REASONS)
def test_a_refused_pod_takes_no_slot_and_its_retries_change_nothing(rules, reason):
    sim = simulate(*rules, budget(1))
    assert sim.run(sim.request("a")) == []
    assert sim.rejection("a").startswith(reason)
    assert holders(sim) == []
    before = sim.ledger, sim.status
    sim.run(after=30)
    assert (sim.ledger, sim.status) == before


def test_a_pod_passes_inside_a_window_and_outside_a_freeze():
    sim = simulate(window(NOW, LATER), freeze(PAST, between(START + 50, START + 60)))
    assert sim.run(sim.request("a", 9000)) == ["a"]
    seen = []
    while sim.plan.recheck_at:
        passed = sim.run(after=sim.plan.recheck_at - sim.now)
        seen.append((sim.now - START, bool(passed)))
    assert seen[:5] == [(50, False), (60, True), (100, False), (3600, True), (7200, False)]


def test_an_idle_policy_wakes_at_the_boundary_and_says_when_that_is():
    sim = simulate(window(LATER), freeze(PAST))
    sim.run()
    assert sim.plan.wake_at == START + 3600
    evaluation = Evaluation(Snapshot(sim.rule_set, sim.ledger, []), sim.plan, sim.obj, sim.now)
    assert explanation_of(evaluation).splitlines()[-2:] == [
        "freeze: not frozen, and no period lies ahead",
        "window: closed until 2027-01-15 09:00 UTC",
    ]


def test_the_explanation_names_the_rules_that_are_switched_off():
    sim = simulate(window(LATER, disabled=True), freeze(NOW, disabled=True), approval())
    sim.run()
    evaluation = Evaluation(Snapshot(sim.rule_set, sim.ledger, []), sim.plan, sim.obj, sim.now)
    assert explanation_of(evaluation).splitlines()[-1] == "disabled: window, freeze"


def test_it_binds_pods_that_are_down_and_deletes_by_a_controller():
    sim = simulate(freeze(NOW), budget(1), guard="EvictionAndDelete")
    sim.set_ready("a", False)
    assert sim.run(sim.eviction("a"), sim.eviction("b", by_controller=True)) == []


def test_the_skip_annotation_skips_times_and_not_approval():
    sim = simulate(freeze(NOW), window(LATER), approval())
    sim.add("c", staged=False, annotations=skipping("freeze", "window", "on-call"))
    sim.run(sim.request("c"))
    assert sim.rejection("c").startswith("on-call: needs approval")


def test_an_approval_is_for_one_uid_one_policy_and_a_limited_time():
    sim = simulate(approval("1m"))
    approve(sim, "a")
    approve(sim, "b", policy="other")
    assert sim.run(sim.request("a", 900), sim.request("b", 900)) == ["a"]
    command = f"oarlock approve b -n shop --policy db --uid {sim.uid('b')}"
    assert sim.rejection("b") == f"on-call: needs approval: {command}"
    assert sim.plan.wake_at == START + 60

    assert sim.run(after=59.9) == ["a"]
    assert sim.run(after=0.1) == []
    assert sim.rejection("a").startswith("on-call: the approval by ana has expired; needs approval")
    approve(sim, "a", "bo")
    assert sim.run() == ["a"]
    sim.add("a", staged=False)
    assert sim.run(sim.request("a")) == []


def test_an_approval_that_is_being_deleted_is_revoked():
    sim = simulate(approval())
    approve(sim, "a")
    sim.approvals[0]["metadata"]["deletionTimestamp"] = "2027-01-15T08:00:00Z"
    assert sim.run(sim.request("a")) == []


def test_events_come_once_for_each_change():
    sim, events = simulate(approval(), window(between(START, START + 10), LATER)), []

    def run(after=0):
        sim.run(sim.request("a", 9000), after=after)
        events.extend(sim.plan.notices)

    run(), run()
    approve(sim, "a", reason="CHG-41")
    run(), run(), run(after=10), run(after=3590), run()
    assert [event.reason for event in events] == [
        "ApprovalNeeded",
        "ApprovalUsed",
        "ApprovalNeeded",
    ]
    assert events[1].message == "the pod a is approved by ana: CHG-41"


def test_a_refused_holder_keeps_its_slot_until_the_expiry_that_it_had_and_no_longer():
    sim = simulate(approval(), budget(1))
    approve(sim, "a")
    approve(sim, "b")
    assert sim.run(sim.request("a", 60), sim.request("a", 200, "long"), sim.request("b", 900)) == [
        "a"
    ]
    del sim.approvals[0]
    assert sim.run(sim.request("a", 900), after=10) == []
    assert sim.plan.recheck_at == START + 200
    assert sim.run(sim.request("a", 900), Release("long"), after=189) == []
    assert holders(sim) == ["a"]
    assert sim.run(after=1) == ["b"]
    assert holders(sim) == ["b"]


def test_so_does_a_holder_that_a_later_rule_has_never_passed():
    sim = simulate(window(NOW), budget(1), webhook())
    sim.run(sim.request("a", 150))
    sim.run(sim.request("a", 900), after=100)
    assert (holders(sim), sim.asked()) == (["a"], [])
    sim.run(after=50)
    assert holders(sim) == []


def test_a_holder_that_passes_again_in_time_loses_nothing():
    sim = simulate(freeze(between(START + 10, START + 20)), budget(1))
    sim.run(sim.request("a", 60), sim.request("b", 900))
    assert sim.run(after=10) == []
    assert sim.run(sim.request("a", 900), after=10) == ["a"]
    assert sim.run(after=100) == ["a"]


def test_a_lost_ledger_adopts_the_slot_and_neither_a_window_nor_an_approval():
    sim = simulate(approval(), budget(1))
    approve(sim, "a")
    assert sim.run(sim.request("a")) == ["a"]
    sim.lose_ledger()
    sim.approvals.clear()
    assert sim.run() == []
    assert holders(sim) == ["a"]


def test_a_remembered_refusal_ends_at_the_boundary():
    sim = simulate(window(between(START + 5, START + 100)))
    request = sim.request("a")
    sim.run(request)
    memo = sim.memo()
    assert memo.recall(sim.obj, sim.pods["a"], request, START + 4.9).held_by == "window"
    assert memo.recall(sim.obj, sim.pods["a"], request, START + 5) is None


def test_a_recreate_rollout_removes_no_pod_until_all_are_approved():
    sim = Simulation(approval(), build=policy, guard="EvictionAndDelete")
    sim.desired, sim.recreating = {"web": 2}, {"web"}
    sim.add("a", "b", staged=False, owner="web")
    approve(sim, "a")
    assert sim.run(sim.eviction("a", by_controller=True)) == []
    assert sim.rejection("a").endswith("the rule on-call holds b")
    approve(sim, "b")
    assert sim.run() == ["a"]
