"""From what is observed to conditions and Events."""

import itertools
from datetime import timedelta

import pytest

from oarlock.objects import condition
from oarlock.times import format_time
from oarlock_revision.decide import health, status
from oarlock_revision.model.conditions import (
    BUILD,
    CONTAINER,
    RESOURCES,
    Condition,
    ready_condition,
)
from oarlock_revision.model.names import Child
from oarlock_revision.model.observed import Observed
from oarlock_revision.model.persisted_status import PersistedStatus
from tests.support.revision.builders import (
    HPA_CLASS,
    NOW,
    UID,
    children_of,
    conditions_of,
    parsed,
    revision,
    scale,
    stored,
)

TWO_PODS = revision(annotations=scale(min_scale=2))
REFUSED = {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": "quota"}
STALLED = {"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}
UNSCHEDULED = {
    "metadata": {"name": "a"},
    "status": {"conditions": [{"type": "PodScheduled", "status": "False"}]},
}


def pod(state, last=None, *, restarts=0, ready=False, group="containerStatuses"):
    entry = {"name": "app", "ready": ready, "restartCount": restarts, "state": state}
    return {"metadata": {"name": "b"}, "status": {group: [entry | {"lastState": last or {}}]}}


def waiting(reason):
    return {"waiting": {"reason": reason}}


def exited(code, seconds_ago=0):
    at = format_time(NOW - timedelta(seconds=seconds_ago))
    return {"terminated": {"exitCode": code, "finishedAt": at}}


RUNNING = {"running": {}}
LOOPING = pod(waiting("CrashLoopBackOff"), exited(2), restarts=3)
UNPULLED = pod(waiting("ImagePullBackOff"))


def endpoints(*names, **fields):
    listed = [{"addresses": ["192.0.2.1"], "targetRef": {"name": n}, **fields} for n in names]
    return {"metadata": {}, "endpoints": listed}


def observed_of(obj=TWO_PODS, *, ready="", pods=(), reports=(), slices=()):
    found = children_of(obj, replicas=2)
    for child in found.keys() - {Child.SERVICE}:
        found[child]["status"] = {"conditions": list(reports)}
    return Observed(UID, found, [endpoints(*ready), *slices], pods)


def report(obj=TWO_PODS, *, waited=0, was_ready=False, now=NOW, **observed):
    observed = observed_of(obj, **observed)
    persisted = PersistedStatus(was_ready=was_ready, waiting_since=NOW - timedelta(seconds=waited))
    found = health.assess(parsed(obj), observed, persisted, now)
    return stored(obj) | {
        "status": status.build_status(stored(obj), found, persisted, observed, "", now)
    }


@pytest.mark.parametrize(
    ("expected", "situation"),
    [
        ("True", {"ready": "ab", "reports": [REFUSED, STALLED], "waited": 999}),
        ("True", {"ready": "a", "was_ready": True, "pods": [LOOPING]}),
        ("Unknown/Deploying", {"ready": "a", "pods": [LOOPING]}),
        ("Unknown/Updating", {"was_ready": True}),
        ("False/FailedCreate", {"reports": [REFUSED, STALLED], "pods": [LOOPING], "waited": 999}),
        ("False/ExitCode2", {"pods": [UNSCHEDULED, LOOPING], "reports": [STALLED], "waited": 999}),
        ("False/ExitCode3", {"pods": [pod(exited(3), exited(2), group="initContainerStatuses")]}),
        ("False/ExitCode2", {"pods": [pod(RUNNING, exited(2), restarts=2)]}),
        ("Unknown/Deploying", {"pods": [pod(exited(137))]}),
        ("Unknown/Deploying", {"pods": [pod(RUNNING, exited(137), restarts=1)]}),
        ("Unknown/Deploying", {"pods": [pod(RUNNING, exited(2, 3600), restarts=9)]}),
        ("Unknown/Deploying", {"pods": [pod(RUNNING, exited(2), restarts=9, ready=True)]}),
        ("Unknown/Deploying", {"pods": [UNSCHEDULED], "waited": 599}),
        ("False/Unschedulable", {"pods": [UNSCHEDULED], "waited": 600}),
        ("False/ImagePullBackOff", {"pods": [UNPULLED], "reports": [STALLED]}),
        (
            "False/ImagePullBackOff",
            {"pods": [pod(waiting("ContainerCreating")), UNPULLED], "waited": 999},
        ),
        ("False/ProgressDeadlineExceeded", {"reports": [STALLED], "waited": 999}),
        ("Unknown/Deploying", {"waited": 629}),
        ("False/ServiceTimeout", {"waited": 630}),
    ],
)
def test_the_first_matching_cause_wins(expected, situation):
    assert conditions_of(report(**situation))["Ready"] == expected


@pytest.mark.parametrize(("waited", "left"), [(0, 600), (599, 1), (600, 30), (630, None)])
def test_a_wait_asks_to_be_looked_at_when_its_answer_changes(waited, left):
    persisted = PersistedStatus(waiting_since=NOW - timedelta(seconds=waited))
    found = health.assess(parsed(TWO_PODS), observed_of(), persisted, NOW)
    assert found.changes_at == (left and NOW + timedelta(seconds=left))


def test_a_long_ready_revision_that_loses_its_pods_gets_the_whole_deadline():
    persisted = PersistedStatus.of(report(ready="ab", was_ready=True, waited=9999))
    found = health.assess(parsed(TWO_PODS), observed_of(), persisted, NOW)
    assert (found.waiting_since, found.conditions[RESOURCES].reason) == (NOW, "Updating")


def test_each_ready_pod_counts_once():
    of_old_service = endpoints("z")
    of_old_service["metadata"]["ownerReferences"] = [{"controller": True, "uid": "gone"}]
    slices = [endpoints("b", "c"), endpoints("d", conditions={"ready": False}), of_old_service]
    assert observed_of(ready="ab", slices=slices).ready_pods == 3


@pytest.mark.parametrize(
    ("annotations", "scaling_active", "expected"),
    [
        (scale(class_=HPA_CLASS), None, "Unknown/Deploying"),
        (scale(class_=HPA_CLASS), "True", "True"),
        (scale(class_=HPA_CLASS), "False", "False/FailedGetResourceMetric"),
        (scale(max_scale=3), "True", "False/MetricUnsupported"),
    ],
)
def test_autoscaling_is_reported_and_never_affects_ready(annotations, scaling_active, expected):
    entry = {"type": "ScalingActive", "status": scaling_active, "reason": "FailedGetResourceMetric"}
    reports = [entry] if scaling_active else []
    found = report(revision(annotations=annotations), ready="a", reports=reports)
    assert (conditions_of(found)["Autoscaled"], conditions_of(found)["Ready"]) == (expected, "True")
    informing = [entry["type"] for entry in found["status"]["conditions"] if "severity" in entry]
    assert informing == ["Active", "Autoscaled"]


@pytest.mark.parametrize("states", list(itertools.product(("True", "Unknown", "False"), repeat=3)))
def test_ready_takes_the_first_false_else_the_first_unknown(states):
    types = (BUILD, RESOURCES, CONTAINER)
    conditions = {t: Condition(state, t) for t, state in zip(types, states, strict=True)}
    worst = next(state for state in ("False", "Unknown", "True") if state in states)
    assert ready_condition(conditions) == Condition(worst, types[states.index(worst)])


def test_the_transition_time_moves_with_the_status_alone():
    def since(obj):
        return condition(obj, "Ready")["lastTransitionTime"]

    first, later = report(), NOW + timedelta(seconds=5)
    assert since(report(first, pods=[UNPULLED], now=later)) == format_time(NOW)
    assert since(report(first, ready="ab", now=later)) == format_time(later)


def test_an_event_marks_a_transition_once():
    states = [
        report(),
        report(waited=630),
        report(waited=700),
        report(ready="ab", was_ready=True),
        report(was_ready=True),
        report(ready="ab", was_ready=True),
    ]
    reasons = [e.reason for pair in itertools.pairwise(states) for e in status.events(*pair)]
    assert reasons == ["RevisionFailed", "RevisionReady"]


def test_a_containers_last_words_stay_one_bounded_line():
    last = {"terminated": {"exitCode": 1, "message": "\x1b[2J\n" + "x" * 4000}}
    text = condition(report(pods=[pod(waiting("CrashLoopBackOff"), last)]), "Ready")["message"]
    assert (text.isprintable(), len(text)) == (True, 1000)
