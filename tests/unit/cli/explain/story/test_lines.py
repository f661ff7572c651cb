from datetime import timedelta

import pytest

from oarlock_cli.facts.story import phrases
from oarlock_cli.facts.story.entries import Change
from tests.support.cli.builders import START
from tests.support.cli.stories import (
    IMAGE,
    changed,
    condition,
    drawn,
    event,
    gap,
    killed,
    pods,
    started,
)

APP = "spec.template.spec.containers[app]"


@pytest.fixture(autouse=True)
def _wide(monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")


def lines_of(*parts, **response):
    text = drawn(*parts, **response)[0].text().plain
    return [line for line in text.splitlines() if line[:2].isdecimal()]


def test_repeats_fold_but_never_across_a_change_or_a_long_pause():
    both = "web-a-1 web-a-2"
    assert lines_of(
        *(killed(minute, both) for minute in (1, 3, 7, 11, 60)),
        killed(2, "web-a-1", "1Gi"),
        event(2, "Unhealthy", "Pod/web-a-1", "probe of 10.0.0.1 failed", delta=5),
        event(4, "Unhealthy", "Pod/web-a-2", "probe of 10.0.0.2 failed", delta=2),
        changed(10, (IMAGE, "app:1", "app:2")),
    ) == [
        "10:01:00  2 pods of web-a: container app OOMKilled at 256Mi (6 times, until 10:07:00)",
        "10:02:00  pod/web-a-1: container app OOMKilled at 1Gi",
        "10:02:00  2 pods: Event Unhealthy: probe of 10.0.0.2 failed "
        "(7 times, until 10:04:00, the last is shown)",
        "10:10:00  deployment/web: changed by helm: image app:1 to app:2",
        "10:11:00  2 pods of web-a: container app OOMKilled at 256Mi",
        "11:00:00  2 pods of web-a: container app OOMKilled at 256Mi",
    ]


def test_each_turn_of_a_node_and_each_outage_has_its_line():
    turns = [condition(n, "node-1", status) for n, status in enumerate(["False", "True", "False"])]
    assert lines_of(*turns, gap(5, 9, "Pod"), gap(5, 10, "Event")) == [
        "10:00:00  node/node-1: NotReady",
        "10:01:00  node/node-1: Ready",
        "10:02:00  node/node-1: NotReady",
        "10:05:00  gap: changes to Events and Pods may be missing: the feed began again "
        "(until 10:10:00)",
    ]


def test_a_time_that_is_only_when_it_was_noticed_says_so():
    assert lines_of(changed(1, (IMAGE, "app:1", "app:2"), by="", backfilled=True)) == [
        "10:01:00  deployment/web: image app:1 to app:2 (noticed at this time)"
    ]


def test_a_routine_event_is_shown_only_if_the_pod_has_no_records_of_its_own():
    parts = [pods(0, "ready", "web-a-1")]
    parts += [event(1, "Started", f"Pod/web-a-{n}", "Started", warning=False) for n in (1, 2)]
    assert lines_of(*parts) == [
        "10:00:00  pod/web-a-1: ready",
        "10:01:00  pod/web-a-2: Event Started: Started",
    ]
    assert "Not shown: 1 routine record." in drawn(*parts)[0].text().plain


def test_a_long_story_folds_over_longer_pauses():
    hourly = [started(60 * hour, f"web-{hour}", "job:1") for hour in range(200)]
    assert [line.split(" (")[0] for line in lines_of(*hourly)] == [
        "10:00:00  200 pods: created with image job:1",
        "10:00:00  200 pods: ready",
    ]


def test_whatever_is_left_out_is_stated():
    changes = [changed(n, (IMAGE, f"app:{n}", f"app:{n + 1}")) for n in range(410)]
    cut = {"omitted": 1234, "cut_time": START - timedelta(hours=1)}
    text = drawn(*changes, withheld_kinds=["Node", "ReplicaSet.apps"], **cut)[0].text().plain
    command = "oarlock timeline deployment.apps/web -n shop --until"
    assert "Nodes and ReplicaSets that you may not list" in text
    assert "1,234 records up to 2026-01-31 09:00:00 UTC are left out" in text
    assert f"Before the cut: {command} 2026-01-31T09:00:01Z" in text
    assert f"10 earlier lines are not shown. To read them: {command} 2026-01-31T10:10:01Z" in text


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ((f"{APP}.env[MODE]", "added", "", ""), "variable MODE added"),
        ((f"{APP}.args", "changed", "", ""), "arguments changed"),
        ((f"{APP}.resources.requests.cpu", "added", "", "1"), "cpu request set to 1"),
        ((f"{APP}.livenessProbe", "removed", "exec", ""), "liveness probe removed (was exec)"),
        ((f"{APP}.image", "added", "", "app:1"), "container app added (app:1)"),
        (
            (f"{APP}.image", "changed", "a:1", f"a@sha256:{'f' * 64}"),
            f"image a:1 to a@sha256:{'f' * 12}",
        ),
        (("spec.jobTemplate.spec.template.spec.volumes[tls]", "added", "", ""), "volume tls added"),
        (
            (
                "spec.template.metadata.annotations[kubectl.kubernetes.io/restartedAt]",
                "set",
                "",
                "x",
            ),
            "restart requested",
        ),
        (("spec.paused", "removed", "true", ""), "rollouts resumed"),
        (("spec.maxReplicas", "changed", "5", "9"), "maxReplicas 5 to 9"),
    ],
)
def test_a_change_in_words(change, words):
    assert phrases.changes([Change(*change)]) == words


@pytest.mark.parametrize(
    ("message", "kept"),
    [("could not find it", "could not..."), ("a 0123456789abcdef", "a 0123456789...")],
)
def test_a_long_message_is_cut_between_words_if_that_loses_little(message, kept):
    assert phrases.with_message("Failed", message, longest=12) == f"Failed: {kept}"


def test_each_move_of_traffic_has_its_own_line():
    moves = [f"the Route now sends 100% to web-0000{number}" for number in (1, 2, 1)]
    events = (
        event(minute, "TrafficMoved", "Route/web", message, warning=False)
        for minute, message in enumerate(moves)
    )
    assert [line.partition("TrafficMoved: ")[2] for line in lines_of(*events)] == moves
