"""The life of approval tasks."""

import pytest

from oarlock_transition_rule.approval.protocol import Result
from oarlock_transition_rule.model.ledger import size
from tests.support.transition_rule.builders import PRE, budget, webhook
from tests.support.transition_rule.simulation import START, World, stamp

A = frozenset("a")


def started(task_id="t1", **more):
    return Result("polling", task_id=task_id, **more)


@pytest.fixture
def world():
    """The server has been asked about a and b."""
    made = World(webhook(poll={})).add("a", "b")
    made.run()
    assert made.asked() == [["a", "b"]]
    return made


def tasks(world, index=0):
    return world.status["ruleStates"][index]["webhookStatus"]


def test_a_refusal_approves_the_finished_and_the_whole_rule_waits_five_seconds(world):
    assert world.answer(Result("refused", "busy", frozenset("ax"), trace="one")) == ["a"]
    assert world.rejection("b") == "hook: the approval server refuses: busy (trace one)"
    assert world.plan.wake_at == world.now + 5
    world.add("x").run(after=4)
    assert world.asked() == []
    world.run(after=1)
    assert world.asked() == [["b", "x"]]


def test_a_repeated_refusal_leaves_the_status_as_it_is(world):
    world.answer(Result("refused", "busy", trace="one"))
    status = world.status
    world.run(after=5)
    assert world.status == status
    world.answer(Result("refused", "busy", trace="two"))
    assert world.status == status


def test_failed_calls_back_off(world):
    pauses = []
    for _ in range(5):
        assert world.answer(Result("failed", "down")) == []
        pauses.append(world.plan.wake_at - world.now)
        world.run(after=pauses[-1])
    assert pauses == [5, 10, 20, 30, 30]


def test_a_task_lists_who_waits_and_becomes_history_for_ten_minutes(world):
    assert world.answer(started(finished=A, message="copying")) == ["a"]
    assert world.ledger.tasks[0].due == START + 5
    times = {"beginTime": stamp(START), "lastTime": stamp(START)}
    running = {"taskId": "t1", "processing": ["b"], "approved": ["a"], "message": "copying"}
    assert tasks(world) == {"taskStates": [running | times]}

    assert world.answer(Result("approved", "done")) == ["a", "b"]
    ended = {"taskId": "t1", "approved": ["a", "b"], "message": "done"}
    world.run(after=599)
    assert tasks(world) == {"history": [ended | times]}
    world.run(after=1)
    assert tasks(world) == {}


def test_a_failed_poll_keeps_polling_one_interval_after_it(world):
    world.answer(started())
    world.now += 7
    world.answer(Result("failed", "HTTP 502"))
    assert (world.ledger.tasks[0].due, world.asked()) == (world.now + 5, [])
    assert world.rejection("a") == "hook: waiting for the approval task t1: HTTP 502"


def test_after_a_stop_the_unapproved_go_straight_into_a_new_post(world):
    world.answer(started())
    assert world.answer(Result("stopped", finished=A)) == ["a"]
    assert world.asked() == [["b"]]
    assert tasks(world)["history"][0]["processing"] == ["b"]


def test_polling_ends_when_no_pod_waits(world):
    world.answer(started(finished=A))
    del world.labels("b")[PRE]
    world.run()
    assert list(tasks(world)) == ["history"]


def test_a_pod_that_enters_later_gets_a_task_of_its_own(world):
    world.answer(started("t2"))
    world.add("c").run()
    assert world.asked() == [["c"]]
    world.answer(started("t1"), 1)
    listed = [(task["taskId"], task["processing"]) for task in tasks(world)["taskStates"]]
    assert listed == [("t1", ["c"]), ("t2", ["a", "b"])]
    assert world.answer(Result("approved"), 1) == ["c"]


def test_two_rules_may_be_given_the_same_task_id():
    def only(name):
        return webhook(name=name, poll={}, filter={"labelSelector": {"matchLabels": {name: "1"}}})

    world = World(only("x"), only("y")).add("a", labels={"x": "1"}).add("b", labels={"y": "1"})
    world.run()
    world.answer(started(), 0)
    world.answer(started(), 1)
    assert world.answer(Result("approved", finished=frozenset("ab")), 0) == ["a"]
    assert tasks(world, 1)["taskStates"][0]["processing"] == ["b"]


def test_a_task_is_resumed_from_the_status_with_its_begin_time(world):
    world.answer(started(finished=A))
    world.lose_ledger()
    assert (world.run(after=30), world.asked()) == (["a"], [])
    (task,) = world.ledger.tasks
    assert (task.id, task.state, task.begin) == ("t1", "polling", START)
    assert world.answer(Result("approved")) == ["a", "b"]


def test_another_replica_takes_a_task_over_only_when_its_call_is_overdue(world):
    world.runner = "second"
    world.run(after=39)
    assert world.ledger.tasks[0].runner == "first"
    world.run(after=world.plan.wake_at - world.now)
    assert world.ledger.tasks[0].runner == "second"


def test_an_eviction_lasts_two_minutes_beyond_its_task_but_not_beyond_the_next():
    world = World(budget(1), webhook(poll={})).add("a", staged=False)
    world.run(world.eviction("a"))
    world.answer(started())
    world.run(after=1000)
    world.answer(Result("stopped"))
    world.answer(started("t2"))
    world.run(after=119)
    assert world.detail("a")["passedRules"] == ["budget"]
    world.run(after=1)
    assert world.detail("a") is None


def test_a_full_ledger_drops_history_and_then_names_but_no_approval(world):
    world.answer(started())
    world.answer(Result("stopped"))
    world.answer(started("t2", finished=A))
    ledger = world.ledger
    ledger.trim(size(ledger) - 1)
    assert [(task.id, task.approved) for task in ledger.tasks] == [("t2", ["a"])]
    ledger.trim(0)
    assert [(task.id, task.approved) for task in ledger.tasks] == [("t2", [])]
    assert ledger.entries == world.ledger.entries
