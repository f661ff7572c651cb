"""availablePolicy: its limits, and how pods are counted."""

import pytest

from oarlock_transition_rule.model.changes import MOST_REQUESTS, Release
from oarlock_transition_rule.model.encoding import json_size
from oarlock_transition_rule.model.names import CONTROL_LABEL, SERVICE_AVAILABLE_LABEL
from tests.support.transition_rule.builders import PRE, budget, label_check
from tests.support.transition_rule.simulation import LONG_HOLD, Simulation


def names(count, prefix="p"):
    return [f"{prefix}{number:04}" for number in range(count)]


@pytest.mark.parametrize(
    ("pods", "most", "least", "resolved", "down", "holders", "missing", "newly_passed"),
    [
        pytest.param(3, "50%", None, (2, 0), 0, 0, 0, 2, id="a maximum rounds up"),
        pytest.param(1, "1%", None, (1, 0), 0, 0, 0, 1, id="the least percentage is one pod"),
        pytest.param(10, "25%", None, (3, 0), 1, 1, 0, 1, id="down pods and holders take room"),
        pytest.param(4, 0, None, (0, 0), 1, 0, 0, 0, id="a maximum may be zero"),
        pytest.param(3, None, "50%", (3, 1), 0, 0, 0, 2, id="a minimum rounds down"),
        pytest.param(1, None, "99%", (1, 0), 0, 0, 0, 1, id="a minimum may round to zero"),
        pytest.param(10, 5, "80%", (5, 8), 0, 0, 0, 2, id="the tighter limit decides"),
        pytest.param(1, 1, None, (1, 0), 0, 0, 1, 0, id="a missing replica takes room"),
        pytest.param(2, "50%", None, (2, 0), 0, 0, 1, 1, id="percentages include the missing"),
        pytest.param(2, -1, None, (-1, 0), 0, 0, 0, 0, id="a negative maximum allows none"),
    ],
)
def test_limits(pods, most, least, resolved, down, holders, missing, newly_passed):
    sim = Simulation(budget(most, least))
    sim.desired["w"] = pods + missing
    asking = names(pods - down - holders)
    sim.add(*asking, staged=False, owner="w").add(*names(holders, "holder"), owner="w")
    sim.add(*names(down, "down"), ready=False, staged=False, owner="w").run()
    for name in sim.pods:
        sim.labels(name)[PRE] = "1"
    assert sim.run() == [*names(down, "down"), *names(holders, "holder"), *asking[:newly_passed]]
    figures = sim.plan.budgets["budget"]
    assert (figures.max_unavailable, figures.min_available) == resolved


@pytest.mark.parametrize("text", ["5", "2.5%", "%", "", "five%", "5% "])
def test_a_malformed_limit_rejects_every_candidate(text):
    sim = Simulation(budget(text)).add("up").add("down", ready=False)
    assert sim.run() == []
    assert f"maxUnavailableValue is {text!r}, not an integer" in sim.rejection("down")


def test_an_exponential_policy_is_ignored_beside_a_value():
    rule = budget(1)
    rule["availablePolicy"]["maxUnavailablePolicy"] = {"expFunc": {"coeff": "9", "pow": "1"}}
    assert Simulation(rule).add("a", "b").run() == ["a"]


def test_a_filter_narrows_the_candidates_but_not_the_base():
    sim = Simulation(budget("50%", filter={"labelSelector": {"matchLabels": {"role": "leader"}}}))
    sim.add("a", "b", "c", labels={"role": "leader"}).add("follower")
    assert sim.run() == ["a", "b", "follower"]


@pytest.mark.parametrize(
    ("labels", "change", "available"),
    [
        pytest.param({}, None, True, id="a plain Ready pod needs no lifecycle label"),
        pytest.param({CONTROL_LABEL: "true"}, None, False, id="a controlled pod does"),
        pytest.param(
            {CONTROL_LABEL: "true", SERVICE_AVAILABLE_LABEL: "1"}, None, True, id="has it"
        ),
        pytest.param({SERVICE_AVAILABLE_LABEL: "1"}, "terminating", False, id="terminating"),
        pytest.param({}, "unready", False, id="not Ready"),
    ],
)
def test_availability(labels, change, available):
    sim = Simulation(budget(1)).add("asking").add("other", staged=False, labels=labels)
    if change == "terminating":
        sim.terminate("other")
    elif change == "unready":
        sim.set_ready("other", False)
    assert bool(sim.run()) == available


def test_a_slot_stays_taken_from_the_grant_until_the_replacement_is_ready():
    sim = Simulation(budget(1)).add("lone", owner="w").add("next")
    sim.desired["w"] = 1
    assert sim.run() == ["lone"]
    reason = sim.rejection("next")
    for step in (
        lambda: sim.terminate("lone"),
        lambda: sim.pods.pop("lone"),
        lambda: sim.add("new", owner="w", ready=False, staged=False),
    ):
        step()
        assert "next" not in sim.run()
        assert sim.rejection("next") == reason
    sim.set_ready("new", True)
    assert sim.run() == ["next"]
    assert sim.ledger.workloads == []


def test_a_terminating_pod_and_its_ready_replacement_count_once():
    sim = Simulation(budget(1)).add("old", "new", owner="w", staged=False).add("asking")
    sim.desired["w"] = 1
    sim.terminate("old")
    assert sim.run() == ["asking"]


def test_owners_that_cannot_be_read_keep_old_grants_and_give_no_new_ones():
    sim = Simulation(budget(5)).add("holder")
    sim.run()
    sim.owners_error = "forbidden"
    assert sim.add("late").run() == ["holder"]
    assert sim.rejection("late") == "budget: forbidden"
    assert sim.plan.wake_at == sim.now + 5


def test_a_scale_down_may_remove_the_surplus_and_no_more():
    sim = Simulation(budget(0)).add("a", "b", "c", owner="w", staged=False)
    sim.desired["w"] = 1
    assert sim.run(sim.eviction("a")) == []
    assert sim.run(*(sim.eviction(name, by_controller=True) for name in "abc")) == ["a", "b"]


def test_the_oldest_is_served_first_unless_it_would_sit_on_the_slot():
    sim = Simulation(budget(0), label_check())
    for name, labels in (("unsafe", {}), ("old", {"safe": "yes"}), ("new", {"safe": "yes"})):
        sim.add(name, labels=labels).run(after=1)
    sim.edit(budget(1), label_check())
    assert sim.run() == ["old"]


def test_a_long_hold_is_reported_once():
    sim = Simulation(budget(1)).add("a")
    sim.run()
    assert (sim.plan.long_holds, sim.plan.wake_at) == ([], sim.now + LONG_HOLD)
    sim.run(after=LONG_HOLD)
    assert [staged.name for staged in sim.plan.long_holds] == ["a"]
    sim.run(after=LONG_HOLD)
    assert sim.plan.long_holds == []


def test_an_eviction_keeps_its_slot_for_two_minutes_after_the_last_attempt():
    sim = Simulation(budget(1)).add("a", staged=False)
    sim.run(sim.eviction("a"))
    sim.add("b").run(after=100)
    assert sim.run(sim.eviction("a")) == ["a"]
    assert sim.run(after=119) == ["a"]
    assert sim.run(after=sim.plan.wake_at - sim.now) == ["b"]
    assert sim.run(sim.eviction("a")) == ["b"]


def test_a_slot_lasts_while_any_request_or_label_wants_it():
    sim = Simulation(budget(1)).add("a", "b")
    sim.run(sim.request("a", request_id="one"), sim.request("a", request_id="two"))
    del sim.labels("a")[PRE]
    assert sim.run(Release("one")) == ["a"]
    assert sim.run(Release("two")) == ["b"]


def test_a_pod_takes_a_limited_number_of_requests():
    sim = Simulation(budget(1)).add("a", staged=False)
    sim.run(*(sim.request("a", request_id=f"r{n}") for n in range(50)))
    assert len(sim.ledger.entries[0].requests) == MOST_REQUESTS


def test_pods_beyond_the_ledgers_space_wait_for_others_to_leave():
    sim = Simulation(budget("100%")).add(*names(3000))
    passed = sim.run()
    assert 1000 < len(passed) < 3000
    assert json_size(sim.ledger) < 248 << 10
    assert "the ledger is full" in sim.rejection("p2999")
    for name in passed:
        del sim.labels(name)[PRE]
    assert len(sim.run()) == len(passed)


def test_two_rule_sets_give_their_slots_in_name_order_so_neither_pod_is_stuck():
    first, second = Simulation(budget(1), name="first"), Simulation(budget(1), name="second")
    second.pods = first.add("x", staged=False).add("y").pods
    second.add("x", staged=False).add("y")
    first.neighbours, second.neighbours = [second], [first]
    assert second.run() == []
    assert second.rejection("y") == "budget: waiting for a slot in the rule set first"
    first.labels("x")[PRE] = "1"
    assert (first.run(), second.run()) == (["x"], ["x"])
