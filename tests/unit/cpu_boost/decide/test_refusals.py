from datetime import UTC, datetime, timedelta

import pytest

from oarlock.times import format_time
from oarlock_cpu_boost.boosts.refusal_checks import is_outdated, stands_for
from oarlock_cpu_boost.decide.refusals import Group, Refusals, Sample
from oarlock_cpu_boost.model.marks import MARK

START = datetime(2026, 1, 31, 10, 0, 0, 500_000, tzinfo=UTC)
OWNED = Group("shop", "web", "ReplicaSet web-1", "uid-1", "app from 1/1 to 2/2")
BARE = OWNED._replace(owner="", owner_uid="")


class Story:
    def __init__(self, group=OWNED):
        self.refusals, self.group, self.now, self.version = Refusals(), group, START, 1

    @property
    def withheld(self):
        return self.refusals.withholds(self.group, self.version, self.now)

    def admit(self, source="web-"):
        return self.refusals.admitted(self.group, self.version, source, self.now)

    def settle(self, sample, appeared):
        return self.refusals.settle(self.group, sample, appeared, self.now)

    def pod(self, appeared):
        return self.settle(self.admit(), appeared)

    def refused(self):
        assert [self.pod(False), self.pod(False), self.pod(True)] == [None, None, "refused"]
        return self


@pytest.mark.parametrize(
    ("appearances", "withheld", "finding"),
    [
        pytest.param([True], False, None, id="it appears"),
        pytest.param([False], False, None, id="one is missing"),
        pytest.param([False, True, False], False, None, id="not in a row"),
        pytest.param([None, None, None], False, None, id="the API server is away"),
        pytest.param([False, False], True, None, id="two are missing"),
        pytest.param([False, False, True], True, "refused", id="and an unboosted one appears"),
        pytest.param([False, False, False], False, None, id="refused with no boost too"),
    ],
)
def test_what_follows_from_pods_that_appear_or_not(appearances, withheld, finding):
    story = Story()
    findings = [story.pod(appeared) for appeared in appearances]
    assert (story.withheld, findings[-1]) == (withheld, finding)


@pytest.mark.parametrize(("second", "withheld"), [("web-", True), ("other-", False)])
def test_one_pod_is_looked_for_at_a_time_and_a_retry_counts_as_a_miss(second, withheld):
    story = Story()
    sample = story.admit()
    assert story.admit(second) is None
    story.settle(sample, False)
    assert story.withheld is withheld


def test_other_groups_and_an_edited_boost_are_not_withheld():
    story = Story().refused()
    assert not story.refusals.withholds(BARE, story.version, story.now)
    story.version += 1
    assert not story.withheld


@pytest.mark.parametrize(
    ("group", "minutes"), [(OWNED, [1, 4, 10, 10]), (BARE, [1, 4, 16, 64, 256, 1024, 1440, 1440])]
)
def test_one_boosted_pod_is_tried_after_a_growing_wait(group, minutes):
    story = Story(group).refused()
    for wait in minutes:
        story.now += timedelta(minutes=wait, seconds=-1)
        assert story.withheld
        assert story.admit() is None
        story.now += timedelta(seconds=1)
        trial = story.admit()
        assert trial.boosted
        assert trial.among_unboosted
        assert story.withheld
        story.settle(trial, False)
        assert story.pod(True) == "refused"
    story.now += timedelta(days=1)
    assert story.pod(True) == "accepted"
    assert not story.withheld


@pytest.mark.parametrize(("offset", "seen"), [(-1, False), (0, True), (1, True)])
def test_a_reconciled_pod_spares_the_look(offset, seen):
    story = Story()
    sample = story.admit()
    story.refusals.saw(OWNED, START + timedelta(microseconds=offset))
    assert sample.seen is seen


def stored(age=0, uid="uid-1", **metadata):
    created = format_time(START - timedelta(seconds=age))
    owners = [{"uid": uid, "controller": True}]
    base = {"name": "web-x", "generateName": "web-", "creationTimestamp": created}
    return {"metadata": {**base, "ownerReferences": owners, **metadata}}


@pytest.mark.parametrize(
    ("pod", "source", "among_unboosted", "stands"),
    [
        pytest.param(stored(), "web-", False, True, id="made in the same second"),
        pytest.param(stored(age=1), "web-", False, False, id="an older replica"),
        pytest.param(stored(uid="uid-2"), "web-", False, False, id="another controller's"),
        pytest.param(stored(age=60), "web-x", False, True, id="its name was taken"),
        pytest.param(stored(), "web-", True, False, id="one that went unboosted"),
        pytest.param(stored(annotations={MARK: "{}"}), "web-", True, True, id="the trial"),
    ],
)
def test_which_pod_stands_for_a_sample(pod, source, among_unboosted, stands):
    assert stands_for(pod, OWNED, Sample(source, START, True, among_unboosted)) is stands


@pytest.mark.parametrize(
    ("type_", "generation", "hours", "outdated"),
    [
        ("PodsRefused", 2, 23, False),
        ("PodsRefused", 2, 24, True),
        ("PodsRefused", 1, 0, True),
        ("SomeoneElses", 1, 24, False),
    ],
)
def test_a_report_ends_with_an_edit_or_after_a_day(type_, generation, hours, outdated):
    entry = {"type": type_, "observedGeneration": generation}
    entry["lastTransitionTime"] = format_time(START - timedelta(hours=hours))
    assert is_outdated(entry, {"metadata": {"generation": 2}}, START) is outdated
