from dataclasses import replace
from datetime import UTC, datetime, timedelta

from oarlock_cpu_boost.decide.counter import ContainerCounter
from oarlock_cpu_boost.model.cpu import Amounts
from oarlock_cpu_boost.model.marks import MARK, Marks

NOW = datetime(2026, 1, 31, tzinfo=UTC)


class StoredStatus:
    """A boost's status, and the steps by which a replica brings it up to date."""

    def __init__(self, active=0, total=0):
        self.active, self.total = active, total
        self.now = NOW

    def update(self, counter, *, answered=True, **active):
        pods = counter.tally().with_noted(active)
        self.total = counter.tally().total(pods, self.active, self.total)
        self.active = sum(active.values())
        if answered:
            counter.note_stored(pods, self.total, self.now)
        return self.total


def test_each_pod_counts_once_and_never_falls_out():
    status, counter = StoredStatus(), ContainerCounter()
    assert status.update(counter, a=2) == 2
    assert status.update(counter, a=2, b=1) == 3
    assert status.update(counter, c=1) == 4
    assert status.update(counter, a=2) == 4


def test_a_pod_reverted_between_two_updates_is_counted():
    status, counter = StoredStatus(), ContainerCounter()
    status.update(counter)
    counter.note_boosted("quick", 1)
    assert status.update(counter) == 1
    counter.note_boosted("quick", 1)
    assert status.update(counter) == 1


def test_a_new_process_continues_from_the_status():
    status, counter = StoredStatus(active=2, total=40), ContainerCounter()
    counter.note_boosted("a", 1)
    assert status.update(counter, b=1, c=1) == 41


def test_a_key_that_comes_back_from_another_replica_counts_nothing_twice():
    status, first, second = StoredStatus(), ContainerCounter(), ContainerCounter()
    status.update(first, a=1)
    status.update(second, a=1, b=1)
    assert status.update(first, a=1, b=1) == 2


def test_a_write_whose_answer_was_lost_counts_nothing_twice():
    status, counter = StoredStatus(), ContainerCounter()
    status.update(counter, a=1)
    status.update(counter, a=1, b=1, answered=False)
    assert status.update(counter, a=1, b=1) == 2


def test_a_pod_boosted_again_days_later_is_not_new():
    status, counter = StoredStatus(), ContainerCounter()
    status.update(counter, a=1)
    status.now += timedelta(days=3)
    status.update(counter, a=0)
    counter.note_boosted("a", 1)
    assert status.update(counter, a=1) == 1


def test_what_pods_count_for_follows_their_annotations():
    def marked(uid, text):
        return {"metadata": {"uid": uid, "annotations": {MARK: text} if text else {}}}

    two = Marks(NOW, {"a": Amounts(1, 2), "b": Amounts(1), "c": Amounts(None, 2)})
    reverted = replace(two, active=False).encode()
    pods = [marked("a", two.encode()), marked("b", two.encode()), marked("c", "{"), marked("d", "")]
    counter = ContainerCounter()
    for _ in range(2):
        assert counter.count_active(pods) == {"a": 2, "b": 2}
    assert counter.count_active([marked("a", reverted)]) == {"a": 0}
