"""When a verdict may be repeated with no evaluation."""

import random

import pytest

from oarlock_transition_rule.api.verdicts import (
    transition_of,
    verdict_after_request,
    verdict_from_memo,
)
from oarlock_transition_rule.decide.memo import MEMO_SECONDS, MOST_WITNESSES
from oarlock_transition_rule.model.approvals import CallResult
from oarlock_transition_rule.model.changes import Release
from oarlock_transition_rule.model.extensions import Extensions
from oarlock_transition_rule.model.names import detail_annotation
from tests.support.transition_rule.builders import (
    budget,
    from_field,
    label_check,
    skipping,
    webhook,
)
from tests.support.transition_rule.simulation import LONG_HOLD, Simulation


def recall(sim, memo, name, request=None):
    return memo and memo.recall(sim.obj, sim.pods[name], request or sim.eviction(name), sim.now)


def evict_after(sim, seconds):
    sim.now += seconds
    sim.run(sim.eviction("b"))


def metadata(sim, name):
    return sim.pods[name]["metadata"]


def witnesses(sim):
    return [key.name for key in sim.memo().witnesses]


@pytest.fixture
def sim():
    """The pod a has the only slot, and an eviction of b has been refused."""
    made = Simulation(budget(1)).add("a", "b", "c", owner="w", staged=False)
    made.desired["w"] = 3
    assert made.run(made.request("a", 10 * LONG_HOLD), made.eviction("b")) == ["a"]
    return made


CHANGES = {
    "nothing": (lambda s: None, True),
    "a reconcile that changes no verdict": (lambda s: s.run(after=1), True),
    "a renewal through another replica": (lambda s: evict_after(s, 15), True),
    "the pod's verdict is written on it": (
        lambda s: metadata(s, "b")["annotations"].update({detail_annotation("db"): "{}"}),
        True,
    ),
    "the slot is released": (lambda s: s.run(Release("job")), False),
    "a reconcile finds other figures": (lambda s: (s.set_ready("c", False), s.run()), False),
    "a reconcile finds another pod": (lambda s: s.add("d", staged=False).run(), False),
    "the rules are edited": (lambda s: s.edit(budget(2)), False),
    "the rule set is made again": (lambda s: s.obj["metadata"].update(uid="other"), False),
    "the rule set is deleted": (lambda s: s.obj["metadata"].update(deletionTimestamp="x"), False),
    "the ledger is removed": (lambda s: s.lose_ledger(), False),
    "the pod is relabelled": (lambda s: s.labels("b").update(safe="yes"), False),
    "the pod skips the rule": (
        lambda s: metadata(s, "b").update(annotations=skipping("budget")),
        False,
    ),
    "the pod goes down": (lambda s: s.set_ready("b", False), False),
    "a namesake replaces the pod": (lambda s: s.add("b", owner="w", staged=False), False),
}


@pytest.mark.parametrize(("change", "stands"), CHANGES.values(), ids=CHANGES)
def test_what_ends_a_memo(sim, change, stands):
    memo = sim.memo()
    change(sim)
    assert bool(recall(sim, memo, "b")) == stands


@pytest.mark.parametrize(
    ("before", "lasts"),
    [
        pytest.param(lambda s: None, MEMO_SECONDS, id="its age"),
        pytest.param(lambda s: s.run(s.request("c", 7)), 7, id="any request ends"),
        pytest.param(lambda s: evict_after(s, LONG_HOLD - 9), 9, id="a timer is due"),
    ],
)
def test_time_alone_ends_a_memo(sim, before, lasts):
    before(sim)
    memo, start = sim.memo(), sim.now
    for seconds, stands in ((lasts - 0.1, True), (lasts, False), (-1, False)):
        sim.now = start + seconds
        assert bool(recall(sim, memo, "b")) == stands


def test_a_request_that_was_renewed_does_not_end_it(sim):
    sim.run(sim.request("c", 7))
    memo = sim.memo()
    sim.run(sim.request("c", 20), after=5)
    sim.now += 5
    assert recall(sim, memo, "c", sim.request("c"))


@pytest.mark.parametrize(
    ("name", "request_of"),
    [
        pytest.param("c", lambda s: s.eviction("c"), id="another pod"),
        pytest.param("b", lambda s: s.request("b"), id="another id"),
        pytest.param("b", lambda s: s.eviction("b", by_controller=True), id="its controller"),
    ],
)
def test_a_request_that_adds_to_the_ledger_is_no_repeat(sim, name, request_of):
    assert not recall(sim, sim.memo(), name, request_of(sim))


def test_a_wait_for_an_error_to_clear_is_not_repeated(sim):
    sim.owners_error = "forbidden"
    sim.run()
    assert not recall(sim, sim.memo(), "b")


def test_a_refusal_is_not_repeated_once_the_holder_gives_way():
    sim = Simulation(budget(1), webhook()).add("a").add("b", staged=False)
    sim.run()
    sim.answer(CallResult("refused"))
    evict_after(sim, LONG_HOLD + 0.5)
    assert sim.rejection("b").startswith("budget: ")
    assert not recall(sim, sim.memo(), "b")


@pytest.mark.parametrize(("progress", "stands"), [("10%", True), ("20%", False)])
def test_a_poll_ends_a_memo_only_if_it_brings_news(progress, stands):
    sim = Simulation(webhook(poll={})).add("a", staged=False)
    sim.run(sim.eviction("a"))
    sim.answer(CallResult("polling", "10%", task_id="t"))
    memo = sim.memo()
    sim.now += 5
    sim.answer(CallResult("polling", progress))
    assert bool(recall(sim, memo, "a")) == stands


@pytest.mark.parametrize(
    ("rule", "code", "stands"),
    [
        pytest.param(budget(0), False, True, id="no rule reads it"),
        pytest.param(budget(0), True, False, id="an extension may"),
        pytest.param(
            webhook(parameters=[from_field("k", "status.x.y")]), False, False, id="a parameter does"
        ),
    ],
)
def test_any_other_field_counts_only_if_a_rule_may_read_it(rule, code, stands):
    sim = Simulation(rule, extensions=Extensions(need_whole_pods=code)).add("a", staged=False)
    sim.run(sim.eviction("a"))
    memo = sim.memo()
    assert recall(sim, memo, "a")
    sim.pods["a"]["status"]["x"] = {"y": 1}
    assert bool(recall(sim, memo, "a")) == stands


def test_the_witness_follows_the_slot_from_its_holder_to_the_replacement(sim):
    assert witnesses(sim) == ["a"]
    del sim.pods["a"]
    sim.run()
    assert witnesses(sim) == ["w"]
    sim.add("new", owner="w", staged=False, ready=False).run()
    memo = sim.memo()
    (key,) = memo.witnesses
    assert memo.is_unchanged(key, sim.pods["new"])
    sim.set_ready("new", True)
    assert not memo.is_unchanged(key, sim.pods["new"])
    assert not memo.is_unchanged(key, None)


def test_witnesses_are_few_and_the_newest_come_first(sim):
    for number in range(50):
        sim.now += 1
        sim.add(f"down-{number}", staged=False, ready=False)
    sim.run()
    assert witnesses(sim) == [f"down-{49 - number}" for number in range(MOST_WITNESSES)]


def test_a_memo_does_not_grow_with_the_pods_that_do_not_ask(sim):
    small = len(repr(sim.memo()))
    sim.add(*(f"p{number}" for number in range(1000)), staged=False).run()
    assert len(repr(sim.memo())) < small + 20


@pytest.mark.parametrize("seed", range(20))
def test_while_the_pods_stay_as_they_are_a_repeat_is_what_an_evaluation_would_say(seed):
    rng = random.Random(seed)
    sim = Simulation(budget(rng.choice((1, 2))), label_check(), webhook(poll={}))
    sim.add(*"abc", staged=False, labels={"safe": "yes"}).add("d", staged=False).run()
    sim.now += 0.5  # a task's times are floats, as they are once stored
    repeats = 0
    for _ in range(400):
        memo = sim.memo()
        sim.now += rng.choice((0, 1, 5, 5, 20, 45))
        if rng.random() < 0.2 and any(task.running for task in sim.ledger.tasks):
            kind = rng.choice(("approved", "refused", "failed", "polling"))
            sim.answer(CallResult(kind, task_id="t"))
        name = rng.choice("abcd")
        request = rng.choice((sim.eviction(name), sim.request(name, rng.choice((5, 200)))))
        staged = recall(sim, memo, name, request)
        sim.run(request)
        if staged:
            repeats += 1
            verdicts = (
                verdict_from_memo(sim.rule_set, memo, staged, request),
                verdict_after_request(sim.rule_set, sim.plan, request),
            )
            repeated, evaluated = (transition_of(sim.pods[name], "", [v]) for v in verdicts)
            repeated.expires_at.CopyFrom(evaluated.expires_at)
            assert repeated == evaluated
    assert repeats > 20
