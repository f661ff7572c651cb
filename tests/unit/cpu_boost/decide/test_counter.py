from dataclasses import replace
from datetime import UTC, datetime, timedelta

from oarlock import times
from oarlock_cpu_boost.decide.counter import Tally
from oarlock_cpu_boost.model.cpu import Amounts
from oarlock_cpu_boost.model.marks import MARK, Marks


class Stored:
    """A boost's status, and the steps by which a replica brings it up to date."""

    def __init__(self, active=0, total=0):
        self.active, self.total = active, total
        self.now = datetime(2026, 1, 31, tzinfo=UTC)

    def update(self, tally, *, answered=True, **active):
        pods = tally.with_noted(active)
        self.total = tally.total(pods, self.active, self.total)
        self.active = sum(active.values())
        if answered:
            tally.stored(pods, self.total, self.now)
        return self.total


def test_each_pod_counts_once_and_never_falls_out():
    status, tally = Stored(), Tally()
    assert status.update(tally, a=2) == 2
    assert status.update(tally, a=2, b=1) == 3
    assert status.update(tally, c=1) == 4
    assert status.update(tally, a=2) == 4


def test_a_pod_reverted_between_two_updates_is_counted():
    status, tally = Stored(), Tally()
    status.update(tally)
    tally.note("quick", 1)
    assert status.update(tally) == 1
    tally.note("quick", 1)
    assert status.update(tally) == 1


def test_a_new_process_continues_from_the_status():
    status, tally = Stored(active=2, total=40), Tally()
    tally.note("a", 1)
    assert status.update(tally, b=1, c=1) == 41


def test_a_key_that_comes_back_from_another_replica_counts_nothing_twice():
    status, first, second = Stored(), Tally(), Tally()
    status.update(first, a=1)
    status.update(second, a=1, b=1)
    assert status.update(first, a=1, b=1) == 2


def test_a_write_whose_answer_was_lost_counts_nothing_twice():
    status, tally = Stored(), Tally()
    status.update(tally, a=1)
    status.update(tally, a=1, b=1, answered=False)
    assert status.update(tally, a=1, b=1) == 2


def test_a_pod_boosted_again_days_later_is_not_new():
    status, tally = Stored(), Tally()
    status.update(tally, a=1)
    status.now += timedelta(days=3)
    status.update(tally, a=0)
    tally.note("a", 1)
    assert status.update(tally, a=1) == 1


def test_what_pods_count_for_follows_their_annotations():
    def marked(uid, text):
        return {"metadata": {"uid": uid, "annotations": {MARK: text} if text else {}}}

    two = Marks(times.now(), {"a": Amounts(1, 2), "b": Amounts(1), "c": Amounts(None, 2)})
    reverted = replace(two, active=False).encode()
    pods = [marked("a", two.encode()), marked("b", two.encode()), marked("c", "{"), marked("d", "")]
    tally = Tally()
    for _ in range(2):
        assert tally.active(pods) == {"a": 2, "b": 2}
    assert tally.active([marked("a", reverted)]) == {"a": 0}
