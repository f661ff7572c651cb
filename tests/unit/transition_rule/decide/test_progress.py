"""A pod that cannot go must not keep the others from going."""

from oarlock_transition_rule.model.approvals import CallResult
from oarlock_transition_rule.model.encoding import json_size
from tests.support.transition_rule.builders import budget, label_check, webhook
from tests.support.transition_rule.simulation import LONG_HOLD, Simulation

SAFE = {"safe": "yes"}
MANY = [f"p{number:04}" for number in range(2000)]


def events(sim):
    return [reason for reason, _ in sim.plan.warnings]


def test_a_pod_that_fails_a_label_check_takes_no_slot():
    sim = Simulation(budget(1), label_check()).add("a")
    sim.run()
    assert sim.add("b", labels=SAFE).run() == ["b"]


def test_a_holder_that_never_passed_loses_its_slot_as_soon_as_a_label_check_fails():
    sim = Simulation(budget(1), label_check(), webhook()).add("a", "b", labels=SAFE)
    sim.run()
    del sim.labels("a")["safe"]
    sim.run()
    assert sim.asked() == [["b"]]


def test_a_holder_that_has_passed_loses_it_once_its_caller_can_no_longer_act():
    sim = Simulation(budget(1), label_check()).add("a", staged=False, labels=SAFE)
    assert sim.run(sim.request("a", 60)) == ["a"]
    del sim.labels("a")["safe"]
    sim.add("b", labels=SAFE).run()
    assert sim.run(sim.request("a", 600), after=59) == []
    assert sim.plan.wake_at == sim.now + 1
    assert sim.run(after=1) == ["b"]


def test_a_pod_takes_the_slots_of_all_its_budgets_or_none():
    leaders = {"labelSelector": {"matchLabels": {"role": "leader"}}}
    sim = Simulation(budget(1), budget(0, name="leaders", filter=leaders))
    assert sim.add("a", labels={"role": "leader"}).add("b").run() == ["b"]
    assert sim.rejection("a").startswith("leaders: ")


def test_a_pod_that_fails_another_rule_sets_label_check_takes_no_slot():
    first, second = Simulation(budget(1), name="first"), Simulation(label_check(), name="second")
    first.neighbours = [second]
    assert first.add("a").add("b", labels=SAFE).run() == ["b"]
    assert first.rejection("a") == "budget: waiting for the rule labels of the rule set second"


def test_a_holder_that_a_webhook_keeps_refusing_gives_way_after_long_hold():
    sim = Simulation(budget(1), webhook()).add("a", "b")
    sim.run()
    sim.answer(CallResult("refused"))
    sim.run(after=LONG_HOLD - 1)
    assert sim.asked() == [["a"]]
    sim.run(after=1)
    assert events(sim) == ["SlotGivenUp"]
    sim.run()
    assert sim.answer(CallResult("approved")) == ["b"]


def test_a_holder_whose_task_still_runs_does_not_give_way():
    sim = Simulation(budget(1), webhook(poll={})).add("a", "b")
    sim.run()
    sim.answer(CallResult("polling", task_id="t"))
    sim.run(after=2 * LONG_HOLD)
    assert sim.answer(CallResult("approved")) == ["a"]


def test_pods_that_fail_a_label_check_do_not_fill_the_ledger():
    sim = Simulation(budget(1), label_check()).add(*MANY)
    sim.run()
    assert sim.add("z", labels=SAFE).run() == ["z"]


def test_a_pod_that_is_down_gets_into_a_ledger_full_of_pods_that_wait_for_it():
    sim = Simulation(budget(1)).add(*MANY).add("z", ready=False, staged=False)
    assert sim.run() == []
    assert sim.run(sim.eviction("z")) == ["z"]


def test_remembered_workloads_do_not_overflow_the_ledger():
    sim = Simulation(budget("100%"))
    for name in MANY:
        sim.add(name, owner=name * 12).desired[name * 12] = 1
    passed = sim.run()
    for name in passed:
        del sim.pods[name]
    sim.run()
    assert len(passed) > 100
    assert json_size(sim.ledger) < 248 << 10


def recreating(*rules):
    sim = Simulation(*rules).add("a", "b", "c", owner="w", staged=False, labels=SAFE)
    sim.desired["w"], sim.recreating = 3, {"w"}
    return sim


def deletes(sim, names):
    return sim.run(*(sim.eviction(name, by_controller=True) for name in names))


def test_a_recreate_rollout_passes_the_budget_but_an_eviction_does_not():
    sim = recreating(budget(0))
    assert sim.run(sim.eviction("a")) == []
    assert deletes(sim, "abc") == ["a", "b", "c"]


def test_a_recreate_rollout_waits_whole_for_a_label_check_and_says_so_once():
    sim = recreating(budget(1), label_check())
    del sim.labels("c")["safe"]
    assert (deletes(sim, "a"), events(sim)) == ([], ["RolloutHeld"])
    assert (deletes(sim, "abc"), events(sim)) == ([], [])
    assert not any(entry.slot_since for entry in sim.ledger.entries)
    sim.labels("c").update(SAFE)
    assert sim.run() == ["a", "b", "c"]


def test_a_recreate_rollout_waits_whole_for_every_approval():
    sim = recreating(budget(1), webhook())
    deletes(sim, "abc")
    assert sim.answer(CallResult("refused", finished=frozenset("ab"))) == []
    assert sim.rejection("a").endswith("the rule hook holds c")
    sim.run(after=5)
    assert sim.asked() == [["c"]]
    assert sim.answer(CallResult("approved")) == ["a", "b", "c"]
