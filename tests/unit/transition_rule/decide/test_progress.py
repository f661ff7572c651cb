"""A pod that cannot go must not keep the others from going."""

from oarlock_transition_rule.approval.protocol import Result
from oarlock_transition_rule.model.ledger import size
from tests.support.transition_rule.builders import budget, label_check, webhook
from tests.support.transition_rule.simulation import LONG_HOLD, World

SAFE = {"safe": "yes"}
MANY = [f"p{number:04}" for number in range(2000)]


def events(world):
    return [reason for reason, _ in world.plan.warnings]


def test_a_pod_that_fails_a_label_check_takes_no_slot():
    world = World(budget(1), label_check()).add("a")
    world.run()
    assert world.add("b", labels=SAFE).run() == ["b"]


def test_a_holder_that_never_passed_loses_its_slot_as_soon_as_a_label_check_fails():
    world = World(budget(1), label_check(), webhook()).add("a", "b", labels=SAFE)
    world.run()
    del world.labels("a")["safe"]
    world.run()
    assert world.asked() == [["b"]]


def test_a_holder_that_has_passed_loses_it_once_its_caller_can_no_longer_act():
    world = World(budget(1), label_check()).add("a", staged=False, labels=SAFE)
    assert world.run(world.request("a", 60)) == ["a"]
    del world.labels("a")["safe"]
    world.add("b", labels=SAFE).run()
    assert world.run(world.request("a", 600), after=59) == []
    assert world.plan.wake_at == world.now + 1
    assert world.run(after=1) == ["b"]


def test_a_pod_takes_the_slots_of_all_its_budgets_or_none():
    leaders = {"labelSelector": {"matchLabels": {"role": "leader"}}}
    world = World(budget(1), budget(0, name="leaders", filter=leaders))
    assert world.add("a", labels={"role": "leader"}).add("b").run() == ["b"]
    assert world.rejection("a").startswith("leaders: ")


def test_a_pod_that_fails_another_rule_sets_label_check_takes_no_slot():
    first, second = World(budget(1), name="first"), World(label_check(), name="second")
    first.neighbours = [second]
    assert first.add("a").add("b", labels=SAFE).run() == ["b"]
    assert first.rejection("a") == "budget: waiting for the rule labels of the rule set second"


def test_a_holder_that_a_webhook_keeps_refusing_gives_way_after_long_hold():
    world = World(budget(1), webhook()).add("a", "b")
    world.run()
    world.answer(Result("refused"))
    world.run(after=LONG_HOLD - 1)
    assert world.asked() == [["a"]]
    world.run(after=1)
    assert events(world) == ["SlotGivenUp"]
    world.run()
    assert world.answer(Result("approved")) == ["b"]


def test_a_holder_whose_task_still_runs_does_not_give_way():
    world = World(budget(1), webhook(poll={})).add("a", "b")
    world.run()
    world.answer(Result("polling", task_id="t"))
    world.run(after=2 * LONG_HOLD)
    assert world.answer(Result("approved")) == ["a"]


def test_pods_that_fail_a_label_check_do_not_fill_the_ledger():
    world = World(budget(1), label_check()).add(*MANY)
    world.run()
    assert world.add("z", labels=SAFE).run() == ["z"]


def test_a_pod_that_is_down_gets_into_a_ledger_full_of_pods_that_wait_for_it():
    world = World(budget(1)).add(*MANY).add("z", ready=False, staged=False)
    assert world.run() == []
    assert world.run(world.eviction("z")) == ["z"]


def test_remembered_workloads_do_not_overflow_the_ledger():
    world = World(budget("100%"))
    for name in MANY:
        world.add(name, owner=name * 12).desired[name * 12] = 1
    passed = world.run()
    for name in passed:
        del world.pods[name]
    world.run()
    assert len(passed) > 100
    assert size(world.ledger) < 248 << 10


def recreating(*rules):
    world = World(*rules).add("a", "b", "c", owner="w", staged=False, labels=SAFE)
    world.desired["w"], world.recreating = 3, {"w"}
    return world


def deletes(world, names):
    return world.run(*(world.eviction(name, scales_down=True) for name in names))


def test_a_recreate_rollout_passes_the_budget_but_an_eviction_does_not():
    world = recreating(budget(0))
    assert world.run(world.eviction("a")) == []
    assert deletes(world, "abc") == ["a", "b", "c"]


def test_a_recreate_rollout_waits_whole_for_a_label_check_and_says_so_once():
    world = recreating(budget(1), label_check())
    del world.labels("c")["safe"]
    assert (deletes(world, "a"), events(world)) == ([], ["RolloutHeld"])
    assert (deletes(world, "abc"), events(world)) == ([], [])
    assert not any(entry.held for entry in world.ledger.entries)
    world.labels("c").update(SAFE)
    assert world.run() == ["a", "b", "c"]


def test_a_recreate_rollout_waits_whole_for_every_approval():
    world = recreating(budget(1), webhook())
    deletes(world, "abc")
    assert world.answer(Result("refused", finished=frozenset("ab"))) == []
    assert world.rejection("a").endswith("the rule hook holds c")
    world.run(after=5)
    assert world.asked() == [["c"]]
    assert world.answer(Result("approved")) == ["a", "b", "c"]
