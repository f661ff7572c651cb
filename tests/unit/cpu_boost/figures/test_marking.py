"""What admission notes on a pod, and what is read back from it."""

import json
from datetime import timedelta
from random import Random

import pytest

from oarlock.objects import annotations, labels
from oarlock.times import format_time
from oarlock_cpu_boost.decide.figures.control import ControlDraw
from oarlock_cpu_boost.decide.figures.explanation import explain_marked, explain_unmarked
from oarlock_cpu_boost.decide.figures.marking import without_record
from oarlock_cpu_boost.model.boost_parser import parse_boost
from oarlock_cpu_boost.model.constraints import Constraints
from oarlock_cpu_boost.model.figures.record import CONTROL, RECORD, read_record
from oarlock_cpu_boost.model.figures.workloads import workload_of
from oarlock_cpu_boost.model.limit_ranges import parse_ranges
from oarlock_cpu_boost.model.marks import MARK
from oarlock_cpu_boost.model.quotas import parse_quota
from tests.support.cpu_boost.admission_cases import EQUAL, on_resize
from tests.support.cpu_boost.builders import (
    boost,
    cluster_boost,
    container,
    cpu_of,
    fixed,
    limit_range,
    percent,
    pod,
    quota,
    seconds,
)
from tests.support.cpu_boost.namespace import UPSTREAM_MARKS, marked
from tests.support.cpu_boost.recorded import admitted, owned_by, patched
from tests.support.cpu_boost.statuses import NOW

RANGE = Constraints(parse_ranges(limit_range(max="1200m")))
QUOTA = Constraints(quotas=[parse_quota(quota({"requests.cpu": "600m"}))])
MINUTE = int(NOW.timestamp()) // 60

OUTCOMES = {
    "in full": (pod(), boost(), None, "Boosted None 250"),
    "limits alone cost nothing": (pod(), boost(limits_only="true"), None, "Boosted None 0"),
    "max-cpu": (pod(), boost(max_cpu="600m"), None, "Boosted MaxCPU 100"),
    "max-cpu out of reach": (pod(), boost(max_cpu="9"), None, "Boosted None 250"),
    "max-cpu leaves nothing": (pod(), boost(max_cpu="100m"), None, "Skipped MaxCPU 0"),
    "a LimitRange": (pod(), boost(), RANGE, "Boosted LimitRange 250"),
    "its own limit": (pod(), boost(fixed(2)), None, "Boosted OwnLimit 500"),
    "a quota": (pod(), boost(), QUOTA, "Skipped Quota 0"),
    "a quota, for the second container": (
        pod(container("100m/none"), container("400m/none", name="b")),
        boost(),
        QUOTA,
        "Boosted Quota 50",
    ),
    "the QoS class": (pod(container("1/1", EQUAL)), boost(fixed(2, 4)), None, "Skipped QoSClass 0"),
    "no policy": (pod(), boost(percent(50, "other")), None, "Skipped NoContainer 0"),
    "no CPU": (pod(container("none/none")), boost(), None, "Skipped NoCPU 0"),
    "a low target": (pod(), boost(fixed("100m")), None, "Skipped NothingToRaise 0"),
    "restarts": (
        pod(container(resizePolicy=on_resize("cpu"))),
        boost(),
        None,
        "Skipped RestartsOnResize 0",
    ),
    "Windows": (pod(os={"name": "windows"}), boost(), None, "Skipped NotResizable 0"),
    "a copy": (marked(UPSTREAM_MARKS), boost(), None, "Skipped AlreadyMarked 0"),
}


@pytest.mark.parametrize("name", OUTCOMES)
def test_the_record_has_the_outcome_its_reason_and_the_extra_request(name):
    the_pod, the_boost, constraints, expected = OUTCOMES[name]
    record = read_record(admitted(the_pod, the_boost, NOW, constraints=constraints))
    assert f"{record.outcome} {record.reason} {record.extra_millicores}" == expected
    assert bool(record.message) == bool(record.reason)


def test_a_control_pod_has_its_own_cpu_a_label_and_none_of_upstreams_marks():
    stored = admitted(pod(labels={}), boost(), NOW, control=True)
    assert (cpu_of(stored), labels(stored)) == ("500m/1", {CONTROL: "true"})
    assert MARK not in annotations(stored)
    assert read_record(stored).cpu == {"app": ("500m/1", "750m/1500m")}


def test_a_copy_of_a_control_pod_gets_a_record_of_its_own_or_none():
    copy = admitted(pod(), boost(), NOW, control=True)
    boosted = admitted(copy, boost(), NOW)
    assert (read_record(boosted).outcome, CONTROL in labels(boosted)) == ("Boosted", False)
    cleared = patched(copy, without_record(copy))
    assert (annotations(cleared), labels(cleared)) == ({}, {"app": "web"})


def test_a_control_label_from_a_template_stays_since_the_controller_may_select_by_it():
    made = owned_by(pod(labels={"app": "web", CONTROL: "true"}), "ReplicaSet", "web")
    assert not without_record(made).patch
    assert CONTROL in labels(admitted(made, boost(), NOW))


@pytest.mark.parametrize(
    "change",
    [
        pytest.param({"pod": "other"}, id="another pod's"),
        pytest.param({"admittedAt": format_time(NOW - timedelta(hours=1))}, id="a namesake's"),
        pytest.param({"admittedAt": "2026-01-31T10:00:00"}, id="a time with no zone"),
        pytest.param({"version": 2}, id="a later version"),
        pytest.param({"reason": "Whim"}, id="a reason outside the set"),
        pytest.param({"workloadName": "x" * 300}, id="a long name"),
        pytest.param({"template": "\U0001f600" * 6}, id="a template that is no hash"),
        pytest.param({"workloadName": "\U0001f600"}, id="a name of many bytes to a letter"),
        pytest.param({"extraMillicores": -1}, id="a negative cost"),
    ],
)
def test_a_record_that_admission_did_not_write_for_this_pod_is_none(change):
    stored = admitted(pod(), boost(), NOW)
    annotations(stored)[RECORD] = json.dumps(json.loads(annotations(stored)[RECORD]) | change)
    assert read_record(stored) is None


def test_a_pod_with_no_room_for_a_record_is_still_boosted():
    stored = admitted(pod(annotations={"big": "x" * ((256 << 10) - 400)}), boost(), NOW)
    assert (cpu_of(stored), read_record(stored)) == ("750m/1500m", None)


@pytest.mark.parametrize(
    ("the_pod", "expected"),
    [
        (pod(), "Pod/"),
        (owned_by(pod(), "Pod", "driver"), "Pod/"),
        (owned_by(pod(), "ReplicaSet", "a-b-5d", pod_template_hash="5d"), "Deployment/a-b"),
        (owned_by(pod(), "ReplicaSet", "a-5d", rollouts_pod_template_hash="5d"), "Rollout/a"),
        (owned_by(pod(), "ReplicaSet", "a-5d"), "ReplicaSet/a-5d"),
        (owned_by(pod(), "Job", f"nightly-{MINUTE}"), "CronJob/nightly"),
        (owned_by(pod(), "Job", "import-20260131"), "Job/import-20260131"),
        (owned_by(pod(), "StatefulSet", "db"), "StatefulSet/db"),
        (owned_by(pod(), "Odd", "é\n"), "Odd/??"),
    ],
)
def test_the_workload_of_a_pod(the_pod, expected):
    assert "/".join(workload_of(the_pod, "shop", NOW)) == f"shop/{expected}"


@pytest.mark.parametrize("percent", [0, 1, 10, 33, 50, 99, 100])
def test_the_control_group_is_always_within_one_pod_of_its_share(percent):
    for seed in range(20):
        draw, chosen = ControlDraw(Random(seed)), 0
        for pods in range(1, 201):
            draw.is_control("web", percent, dry_run=True)
            draw.is_control("another workload", percent)
            chosen += draw.is_control("web", percent)
            assert abs(chosen * 100 - pods * percent) < 100


@pytest.mark.parametrize("percent", [10, 30, 50, 80])
def test_every_place_in_the_order_has_the_same_chance(percent):
    draws = [ControlDraw(Random(seed)) for seed in range(1000)]
    for _ in range(12):
        assert sum(draw.is_control("web", percent) for draw in draws) == pytest.approx(
            percent * 10, abs=60
        )


@pytest.mark.parametrize(("text", "value"), [("0", 0), (" 25% ", 25), ("100", 100)])
def test_control_percent(text, value):
    parsed = parse_boost(boost(control_percent=text))
    assert (parsed.control_percent, parsed.problems) == (value, [])


@pytest.mark.parametrize("text", ["", "101", "-1", "0.5", "ten", "²", "9" * 5000])
def test_a_bad_control_percent_is_a_fault(text):
    assert (
        "is not a whole number from 0 to 100" in parse_boost(boost(control_percent=text)).unusable
    )


def test_only_what_a_boost_does_to_a_pod_changes_its_policy():
    same = [boost(), boost(selector={}), boost(control_percent="5"), boost(paused="yes")]
    other = [boost(percent(9)), boost(duration=seconds(9)), boost(max_cpu="9")]
    assert len({parse_boost(each).policy_hash for each in same}) == 1
    assert len({parse_boost(each).policy_hash for each in (boost(), *other)}) == 4


def created(obj, minutes_ago):
    obj["metadata"]["creationTimestamp"] = format_time(NOW - timedelta(minutes=minutes_ago))
    return obj


@pytest.mark.parametrize(
    ("boosts", "idle", "reason", "words"),
    [
        ([], "", "NoMatch", "no boost selects the pod"),
        ([boost(selector={"matchLabels": {"app": "db"}})], "", "NoMatch", "pods with app=db"),
        ([cluster_boost(namespaces={"a": "b"})], "", "NoMatch", "namespaces with a=b"),
        ([boost(max_cpu="much")], "", "Invalid", "web boosts nothing"),
        ([boost(paused="yes")], "", "Paused", "web is paused"),
        ([created(boost(), 1)], "", "OlderThanBoost", "only new pods"),
        ([created(boost(), 9)], "it only observes", "Inactive", "but it only observes"),
        ([created(boost(), 9)], "", "NotRecorded", "paused, down"),
        ([created(boost(), 5)], "", "NotRecorded", "not yet active"),
    ],
)
def test_why_a_pod_has_no_mark(boosts, idle, reason, words):
    namespace = {"metadata": {"name": "shop"}}
    answer = explain_unmarked(created(pod(), 5), namespace, [*map(parse_boost, boosts)], idle)
    assert answer.reason == reason
    assert words in answer.message


def test_a_pod_that_upstream_boosted_is_explained_from_its_marks():
    answer = explain_marked(marked(UPSTREAM_MARKS))
    assert (answer.boost_kind, answer.boost_name, answer.active) == ("StartupCPUBoost", "web", True)
