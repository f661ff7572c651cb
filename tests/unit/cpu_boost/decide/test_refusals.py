from datetime import UTC, datetime, timedelta

import pytest

from oarlock.times import format_time
from oarlock_cpu_boost.decide.refusals import PodGroup, RefusalTracker, Sample, matches_sample
from oarlock_cpu_boost.model.marks import MARK

START = datetime(2026, 1, 31, 10, 0, 0, 500_000, tzinfo=UTC)
OWNED = PodGroup("shop", "web", "ReplicaSet web-1", "uid-1", "app from 1/1 to 2/2")
BARE = OWNED._replace(owner="", owner_uid="")


class Scenario:
    def __init__(self, group=OWNED):
        self.refusals, self.group, self.now, self.version = RefusalTracker(), group, START, 1

    @property
    def withheld(self):
        return self.refusals.withholds(self.group, self.version, self.now)

    def admit(self, name="web-"):
        return self.refusals.note_admitted(self.group, self.version, name, self.now)

    def look_up(self, sample, appeared):
        return self.refusals.note_lookup(self.group, sample, appeared, self.now)

    def pod(self, appeared):
        return self.look_up(self.admit(), appeared)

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
    scenario = Scenario()
    findings = [scenario.pod(appeared) for appeared in appearances]
    assert (scenario.withheld, findings[-1]) == (withheld, finding)


@pytest.mark.parametrize(("second", "withheld"), [("web-", True), ("other-", False)])
def test_one_pod_is_looked_for_at_a_time_and_a_retry_counts_as_a_miss(second, withheld):
    scenario = Scenario()
    sample = scenario.admit()
    assert scenario.admit(second) is None
    scenario.look_up(sample, False)
    assert scenario.withheld is withheld


def test_other_groups_and_an_edited_boost_are_not_withheld():
    scenario = Scenario().refused()
    assert not scenario.refusals.withholds(BARE, scenario.version, scenario.now)
    scenario.version += 1
    assert not scenario.withheld


@pytest.mark.parametrize(
    ("group", "minutes"), [(OWNED, [1, 4, 10, 10]), (BARE, [1, 4, 16, 64, 256, 1024, 1440, 1440])]
)
def test_one_boosted_pod_is_tried_after_a_growing_wait(group, minutes):
    scenario = Scenario(group).refused()
    for wait in minutes:
        scenario.now += timedelta(minutes=wait, seconds=-1)
        assert scenario.withheld
        assert scenario.admit() is None
        scenario.now += timedelta(seconds=1)
        trial = scenario.admit()
        assert trial.boosted
        assert trial.among_unboosted
        assert scenario.withheld
        scenario.look_up(trial, False)
        assert scenario.pod(True) == "refused"
    scenario.now += timedelta(days=1)
    assert scenario.pod(True) == "accepted"
    assert not scenario.withheld


@pytest.mark.parametrize(("offset", "seen"), [(-1, False), (0, True), (1, True)])
def test_a_reconciled_pod_spares_the_look(offset, seen):
    scenario = Scenario()
    sample = scenario.admit()
    scenario.refusals.note_reconciled(OWNED, START + timedelta(microseconds=offset))
    assert sample.seen is seen


def stored(age=0, uid="uid-1", **metadata):
    created = format_time(START - timedelta(seconds=age))
    owners = [{"uid": uid, "controller": True}]
    base = {"name": "web-x", "generateName": "web-", "creationTimestamp": created}
    return {"metadata": {**base, "ownerReferences": owners, **metadata}}


@pytest.mark.parametrize(
    ("pod", "name", "among_unboosted", "matches"),
    [
        pytest.param(stored(), "web-", False, True, id="made in the same second"),
        pytest.param(stored(age=1), "web-", False, False, id="an older replica"),
        pytest.param(stored(uid="uid-2"), "web-", False, False, id="another controller's"),
        pytest.param(stored(age=60), "web-x", False, True, id="its name was taken"),
        pytest.param(stored(), "web-", True, False, id="one that went unboosted"),
        pytest.param(stored(annotations={MARK: "{}"}), "web-", True, True, id="the trial"),
    ],
)
def test_which_pod_matches_a_sample(pod, name, among_unboosted, matches):
    assert matches_sample(pod, OWNED, Sample(name, START, True, among_unboosted)) is matches
