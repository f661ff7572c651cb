"""The life of approval tasks."""

import pytest

from oarlock_transition_rule.model.approvals import CallResult
from oarlock_transition_rule.model.encoding import json_size
from tests.support.transition_rule.builders import PRE, budget, webhook
from tests.support.transition_rule.simulation import START, Simulation, stamp

A = frozenset("a")


def started(task_id="t1", **more):
    return CallResult("polling", task_id=task_id, **more)


@pytest.fixture
def sim():
    """The server has been asked about a and b."""
    made = Simulation(webhook(poll={})).add("a", "b")
    made.run()
    assert made.asked() == [["a", "b"]]
    return made


def tasks(sim, index=0):
    return sim.status["ruleStates"][index]["webhookStatus"]


def test_a_refusal_approves_the_finished_and_the_whole_rule_waits_five_seconds(sim):
    assert sim.answer(CallResult("refused", "busy", frozenset("ax"), trace="one")) == ["a"]
    assert sim.rejection("b") == "hook: the approval server refuses: busy (trace one)"
    assert sim.plan.wake_at == sim.now + 5
    sim.add("x").run(after=4)
    assert sim.asked() == []
    sim.run(after=1)
    assert sim.asked() == [["b", "x"]]


def test_a_repeated_refusal_leaves_the_status_as_it_is(sim):
    sim.answer(CallResult("refused", "busy", trace="one"))
    status = sim.status
    sim.run(after=5)
    assert sim.status == status
    sim.answer(CallResult("refused", "busy", trace="two"))
    assert sim.status == status


def test_failed_calls_back_off(sim):
    pauses = []
    for _ in range(5):
        assert sim.answer(CallResult("failed", "down")) == []
        pauses.append(sim.plan.wake_at - sim.now)
        sim.run(after=pauses[-1])
    assert pauses == [5, 10, 20, 30, 30]


def test_a_task_lists_who_waits_and_becomes_history_for_ten_minutes(sim):
    assert sim.answer(started(finished=A, message="copying")) == ["a"]
    assert sim.ledger.tasks[0].due_at == START + 5
    times = {"beginTime": stamp(START), "lastTime": stamp(START)}
    running = {"taskId": "t1", "processing": ["b"], "approved": ["a"], "message": "copying"}
    assert tasks(sim) == {"taskStates": [running | times]}

    assert sim.answer(CallResult("approved", "done")) == ["a", "b"]
    ended = {"taskId": "t1", "approved": ["a", "b"], "message": "done"}
    sim.run(after=599)
    assert tasks(sim) == {"history": [ended | times]}
    sim.run(after=1)
    assert tasks(sim) == {}


def test_a_failed_poll_keeps_polling_one_interval_after_it(sim):
    sim.answer(started())
    sim.now += 7
    sim.answer(CallResult("failed", "HTTP 502"))
    assert (sim.ledger.tasks[0].due_at, sim.asked()) == (sim.now + 5, [])
    assert sim.rejection("a") == "hook: waiting for the approval task t1: HTTP 502"


def test_after_a_stop_the_unapproved_go_straight_into_a_new_post(sim):
    sim.answer(started())
    assert sim.answer(CallResult("stopped", finished=A)) == ["a"]
    assert sim.asked() == [["b"]]
    assert tasks(sim)["history"][0]["processing"] == ["b"]


def test_polling_ends_when_no_pod_waits(sim):
    sim.answer(started(finished=A))
    del sim.labels("b")[PRE]
    sim.run()
    assert list(tasks(sim)) == ["history"]


def test_a_pod_that_enters_later_gets_a_task_of_its_own(sim):
    sim.answer(started("t2"))
    sim.add("c").run()
    assert sim.asked() == [["c"]]
    sim.answer(started("t1"), 1)
    listed = [(task["taskId"], task["processing"]) for task in tasks(sim)["taskStates"]]
    assert listed == [("t1", ["c"]), ("t2", ["a", "b"])]
    assert sim.answer(CallResult("approved"), 1) == ["c"]


def test_two_rules_may_be_given_the_same_task_id():
    def only(name):
        return webhook(name=name, poll={}, filter={"labelSelector": {"matchLabels": {name: "1"}}})

    sim = Simulation(only("x"), only("y")).add("a", labels={"x": "1"}).add("b", labels={"y": "1"})
    sim.run()
    sim.answer(started(), 0)
    sim.answer(started(), 1)
    assert sim.answer(CallResult("approved", finished=frozenset("ab")), 0) == ["a"]
    assert tasks(sim, 1)["taskStates"][0]["processing"] == ["b"]


def test_a_task_is_resumed_from_the_status_with_its_begin_time(sim):
    sim.answer(started(finished=A))
    sim.lose_ledger()
    assert (sim.run(after=30), sim.asked()) == (["a"], [])
    (task,) = sim.ledger.tasks
    assert (task.id, task.state, task.began_at) == ("t1", "polling", START)
    assert sim.answer(CallResult("approved")) == ["a", "b"]


def test_another_replica_takes_a_task_over_only_when_its_call_is_overdue(sim):
    sim.replica = "second"
    sim.run(after=39)
    assert sim.ledger.tasks[0].replica == "first"
    sim.run(after=sim.plan.wake_at - sim.now)
    assert sim.ledger.tasks[0].replica == "second"


def test_an_eviction_lasts_two_minutes_beyond_its_task_but_not_beyond_the_next():
    sim = Simulation(budget(1), webhook(poll={})).add("a", staged=False)
    sim.run(sim.eviction("a"))
    sim.answer(started())
    sim.run(after=1000)
    sim.answer(CallResult("stopped"))
    sim.answer(started("t2"))
    sim.run(after=119)
    assert sim.detail("a")["passedRules"] == ["budget"]
    sim.run(after=1)
    assert sim.detail("a") is None


def test_a_full_ledger_drops_history_and_then_names_but_no_approval(sim):
    sim.answer(started())
    sim.answer(CallResult("stopped"))
    sim.answer(started("t2", finished=A))
    ledger = sim.ledger
    ledger.trim(json_size(ledger) - 1)
    assert [(task.id, task.approved) for task in ledger.tasks] == [("t2", ["a"])]
    ledger.trim(0)
    assert [(task.id, task.approved) for task in ledger.tasks] == [("t2", [])]
    assert ledger.entries == sim.ledger.entries
