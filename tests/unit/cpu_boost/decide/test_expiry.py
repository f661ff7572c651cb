from datetime import UTC, datetime, timedelta

import pytest

from oarlock.times import format_time
from oarlock_cpu_boost.decide.expiry import expiry_by_policy, expiry_if_unschedulable
from tests.support.cpu_boost.builders import READY, boost, pod, seconds

BOOSTED = datetime(2026, 1, 31, 10, 0, tzinfo=UTC)
DUE, OPEN = "due", None


def at(second):
    return BOOSTED + timedelta(seconds=second)


def pod_with(phase="Running", **conditions):
    """A pod with each condition True since so many seconds after its boost."""
    entries = [
        {"type": type_, "status": "True", "lastTransitionTime": format_time(at(second))}
        for type_, second in conditions.items()
    ]
    return pod() | {"status": {"phase": phase, "conditions": entries}}


def with_condition(**entry):
    return pod() | {"status": {"conditions": [entry]}}


MINUTE = boost(duration={"fixedDuration": {"unit": "Minutes", "value": 1}})
BOTH = boost(duration=READY | seconds(60))
HELD = boost(duration=READY | seconds(60), hold_after="10s")
DELETED = boost() | {"metadata": {"deletionTimestamp": format_time(BOOSTED)}}

CASES = {
    "ready": (pod_with(Ready=5), boost(), 5, DUE),
    "ready by a clock that runs ahead": (pod_with(Ready=500), boost(), 5, DUE),
    "never ready stays boosted": (pod_with(PodScheduled=0), boost(), 10**6, OPEN),
    "another status": (with_condition(type="Ready", status="False"), boost(), 5, OPEN),
    "unscheduled never expires": (pod_with(), MINUTE, 10**6, OPEN),
    "unschedulable": (with_condition(type="PodScheduled", status="False"), MINUTE, 999, OPEN),
    "pending time is not counted": (pod_with(PodScheduled=300), MINUTE, 301, 59),
    "a minute after scheduling": (pod_with(PodScheduled=300), MINUTE, 360, DUE),
    "a later boost starts the clock anew": (pod_with(PodScheduled=-900), MINUTE, 10, 50),
    "created on its node": (pod(nodeName="node-1"), MINUTE, 10, 50),
    "both, never ready": (pod_with(PodScheduled=0), BOTH, 60, DUE),
    "both, ready first": (pod_with(PodScheduled=0, Ready=3), BOTH, 3, DUE),
    "held": (pod_with(PodScheduled=0, Ready=20), HELD, 21, 9),
    "the hold is over": (pod_with(PodScheduled=0, Ready=20), HELD, 30, DUE),
    "the fixed duration cuts a hold short": (pod_with(PodScheduled=0, Ready=55), HELD, 56, 4),
    "held from the boost with no time": (with_condition(type="Ready", status="True"), HELD, 4, 6),
    "an unreadable hold is none": (pod_with(Ready=5), boost(hold_after="soon"), 5, DUE),
    "no owner": (pod_with(), None, 0, DUE),
    "an owner being deleted": (pod_with(), DELETED, 0, DUE),
    "an owner that can never end": (pod_with(), boost(duration={"podCondition": {}}), 0, DUE),
    "finished": (pod_with("Succeeded"), boost(), 0, DUE),
    "a huge duration": (pod_with(PodScheduled=0), boost(duration=seconds(2**62)), 0, 36500 * 86400),
}


@pytest.mark.parametrize(("the_pod", "owner", "now", "expected"), CASES.values(), ids=CASES)
def test_expiry_by_policy(the_pod, owner, now, expected):
    expiry = expiry_by_policy(the_pod, BOOSTED, owner, at(now))
    assert (DUE if expiry.due else expiry.wait and expiry.wait.total_seconds()) == expected


@pytest.mark.parametrize(
    ("the_pod", "owner", "words"),
    [
        (pod_with(), BOTH, "when Ready is True or 1m after it is scheduled"),
        (
            pod_with(PodScheduled=0),
            HELD,
            "at 2026-01-31T10:01:00Z (the end of its 1m) or 10s after Ready is True",
        ),
    ],
)
def test_it_says_when(the_pod, owner, words):
    assert expiry_by_policy(the_pod, BOOSTED, owner, at(1)).why == words


@pytest.mark.parametrize(
    ("reason", "message", "second", "result"),
    [
        ("Unschedulable", "0/3 nodes are available: 3 Insufficient cpu.", 59, timedelta(seconds=1)),
        ("Unschedulable", "0/3 nodes are available: 3 Insufficient cpu.", 60, DUE),
        ("Unschedulable", "0/3 nodes are available: 3 Insufficient memory.", 60, OPEN),
        ("SchedulingGated", "", 60, OPEN),
    ],
)
def test_a_pod_that_no_node_has_the_cpu_for(reason, message, second, result):
    since = format_time(BOOSTED)
    stuck = with_condition(
        type="PodScheduled",
        status="False",
        reason=reason,
        message=message,
        lastTransitionTime=since,
    )
    expiry = expiry_if_unschedulable(stuck, timedelta(minutes=1), at(second))
    assert (expiry and (DUE if expiry.due else expiry.wait)) == result
