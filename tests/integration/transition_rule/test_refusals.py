"""A repeated refusal lists no pods, and ends with its cause."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from oarlock.testing import eventually
from oarlock.v1 import transition_pb2 as pb
from tests.support.transition_rule.builders import budget, label_check, rule_set
from tests.support.transition_rule.space import KIND, NAME, refusal

SECOND = f"{NAME}-2"


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory):
    return module_sandbox_factory(services=[NAME], replicas={NAME: 2}, tracing=False)


@pytest.fixture
def full(guarded):
    """The pod s-0 has the only slot."""
    guarded.add_workload("StatefulSet", "s", 4)
    guarded.add_rules(rule_set(budget(1), guard="eviction"))
    assert guarded.request("s-0", "holder", ttl={"seconds": 600}).in_stage_and_passed
    return guarded


def pod_lists(space, since):
    return space.requests(since, verb="list", resource="pods")


def ledger_writes(space, since):
    return space.requests(since, verb="patch", resource="podtransitionrules")


def until_repeated(space, ask, replica=NAME):
    """The first answer that comes from a memo."""

    def repeats():
        return space.sandbox.metrics(replica).value("oarlock_transition_repeated_refusals_total")

    def attempt():
        before, answer = repeats(), ask()
        return repeats() > before and answer

    return eventually(attempt)


def test_a_repeated_refusal_lists_no_pods_and_the_guards_writes_nothing(full):
    start = time.time()
    answer = full.request("s-2")
    message = refusal(full.evict, "s-1").message
    until_repeated(full, lambda: refusal(full.evict, "s-1"))
    assert pod_lists(full, start)

    since = time.time()
    for _ in range(5):
        assert refusal(full.evict, "s-1").message == message
    assert ledger_writes(full, since) == []
    for _ in range(5):
        again = full.request("s-2")
        assert again.expires_at.seconds >= since + 120
        again.expires_at.CopyFrom(answer.expires_at)
        assert again == answer
    assert pod_lists(full, since) == []


def test_renewals_keep_the_queue_and_list_no_pods(full):
    names = ["s-3", "s-2", "s-1"]
    for name in names:
        first = full.request(name, ttl={"seconds": 60})
    until_repeated(full, lambda: full.request("s-1", ttl={"seconds": 60}))

    since = time.time()
    with ThreadPoolExecutor(3) as pool:
        answers = list(pool.map(lambda name: full.request(name, ttl={"seconds": 600}), names))
    waiting = full.ledger().entries[1:]
    assert [entry.uid for entry in waiting] == list(map(full.uid, names))
    for entry, answer in zip(waiting, answers, strict=True):
        assert answer.message == first.message
        assert answer.expires_at.seconds == entry.requests["job"] >= since + 600
    full.sandbox.trigger(NAME, full.key())
    assert pod_lists(full, since) == []


def test_a_pass_is_repeated_ahead_of_a_refusal(full):
    full.add_rules(rule_set(budget(0), name="later", guard="eviction"))
    until_repeated(full, lambda: refusal(full.evict, "s-0"))
    since = time.time()
    assert "PodTransitionRule later, rule budget" in refusal(full.evict, "s-0").message
    assert pod_lists(full, since) == []


def test_a_pass_alone_is_always_read_live(full):
    eventually(lambda: not full.sandbox.trigger(NAME, full.key()).changed)
    full.request("s-0", "holder")
    since = time.time()
    assert full.request("s-0", "holder").in_stage_and_passed
    assert pod_lists(full, since)


def test_a_release_through_another_replica_ends_the_refusal_at_once(full):
    until_repeated(full, lambda: full.request("s-1", replica=SECOND), SECOND)
    full.release("holder")
    assert full.request("s-1", replica=SECOND).in_stage_and_passed


def test_a_pause_is_named_at_once(full):
    until_repeated(full, lambda: refusal(full.evict, "s-1"))
    full.annotate("db", {"oarlock.dev/paused": "true"}, KIND)
    assert "it grants nothing" in refusal(full.evict, "s-1").message


def test_with_no_gateway_a_refusal_ends_with_its_cause(sandbox, full):
    full.hold_replacements("s")
    with sandbox.stopped("gateway"):
        until_repeated(full, lambda: refusal(full.evict, "s-1"))
        old = full.uid("s-0")
        full.evict("s-0")
        eventually(lambda: full.uid("s-0") != old)
        until_repeated(full, lambda: refusal(full.evict, "s-1"))
        full.make_ready("s-0")
        eventually(lambda: "s-0" in full.available())
        full.evict("s-1")

        full.patch(KIND, "db", {"spec": {"rules": [label_check()]}})
        assert until_repeated(full, lambda: full.request("s-2")).verdict == pb.VERDICT_BLOCKED
        full.label("s-2", {"safe": "yes"})
        assert full.request("s-2").in_stage_and_passed
