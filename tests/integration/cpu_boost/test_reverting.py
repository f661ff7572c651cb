"""How boosts end, and what is reported on the way."""

import json
import time
from datetime import timedelta

import pytest

from oarlock import times
from oarlock.testing import consistently, eventually
from oarlock.v1.controller_pb2 import OUTCOME_TERMINAL
from oarlock_cpu_boost.model.marks import MARK
from tests.support.cpu_boost.builders import (
    READY,
    boost,
    container,
    cpu_of,
    limit_range,
    marks_of,
    pod,
    seconds,
)
from tests.support.cpu_boost.namespace import (
    BOOSTED,
    GATED,
    KIND,
    NAME,
    UPSTREAM_MARKS,
    marked,
    on_node,
    starting,
)


def resized_at(space):
    return eventually(lambda: space.writes(subresource="resize", code=200))[0].time


def test_a_pod_is_boosted_until_ready(sandbox, space):
    space.add_boost(boost())
    assert cpu_of(space.create(starting())) == BOOSTED
    space.wait_running()
    assert not sandbox.trigger(NAME, space.key()).changed
    space.wait_counts(1, 1)

    space.make_ready()
    space.wait_reverted()
    space.wait_counts(0, 1)
    assert "app from 750m/1500m to 500m/1" in space.wait_event("BoostReverted")["message"]
    assert [w.subresource for w in space.writes(resource="pods", code=200)] == ["resize", ""]

    since = time.time()
    assert not sandbox.trigger(NAME, space.key()).changed
    assert not sandbox.trigger(NAME, space.key(kind=KIND)).changed
    assert space.writes(since) == []


def test_a_fixed_duration_counts_from_scheduling_and_ends_a_pod_never_ready(space):
    space.add_boost(boost(duration=READY | seconds(2)))
    space.create(starting(**GATED))
    consistently(space.is_boosted, 2.5)
    space.patch_pod({"spec": {"schedulingGates": None}})
    scheduled = space.wait_for_condition("PodScheduled")["lastTransitionTime"]
    space.wait_reverted()
    assert resized_at(space) >= times.parse_time(scheduled).timestamp() + 2


def test_hold_after_keeps_the_boost_past_ready(space):
    space.add_boost(boost(hold_after="2s"))
    space.create(pod())
    ready = space.wait_for_condition("Ready")["lastTransitionTime"]
    space.wait_reverted()
    assert resized_at(space) >= times.parse_time(ready).timestamp() + 2


def test_an_edited_duration_applies_to_pods_already_boosted(space):
    space.add_boost(boost())
    space.create(starting())
    space.wait_counts(1, 1)
    space.edit_boost({"spec": {"durationPolicy": {"podCondition": None, **seconds(1)}}})
    space.wait_reverted()


def test_deleting_the_boost_reverts_its_pods(space):
    space.add_boost(boost())
    space.create(starting())
    space.wait_counts(1, 1)
    space.api.delete(KIND, "web", space.name)
    space.wait_reverted()


def test_the_label_names_the_owner_whatever_the_selector_says(sandbox, space):
    space.add_boost(boost())
    space.create(starting())
    space.patch_pod({"metadata": {"labels": {"app": "other"}}})
    space.edit_boost({"selector": {"matchLabels": {"app": "none"}}})
    sandbox.trigger(NAME, space.key())
    assert space.is_boosted()
    space.make_ready()
    space.wait_reverted()


@pytest.mark.parametrize("owner", [None, "nobody"])
def test_a_pod_that_loses_its_owner_label_is_reverted(space, owner):
    space.add_boost(boost())
    space.create(starting())
    space.patch_pod({"metadata": {"labels": {MARK: owner}}})
    space.wait_reverted()


def test_a_pod_that_finishes_without_being_ready_is_reverted(space):
    space.add_boost(boost())
    space.create(starting(restartPolicy="Never"))
    space.tell_node(exit_after="0s")
    space.wait_reverted()


def test_marks_of_every_upstream_version(sandbox, space):
    def with_state(state):
        return json.dumps(json.loads(UPSTREAM_MARKS) | {"state": state})

    space.add_boost(boost())
    space.create(marked(UPSTREAM_MARKS, container("750m/none"), name="stateless"))
    space.create(marked(with_state("Active"), container(BOOSTED), name="active"))
    space.create(marked(with_state("Reverted"), container("600m/1"), name="reverted"))
    space.wait_reverted("stateless")
    space.wait_reverted("active")
    space.wait_for_condition("Ready", "reverted")
    assert not sandbox.trigger(NAME, space.key("reverted")).changed
    assert cpu_of(space.pod("reverted")) == "600m/1"
    space.wait_counts(0, 2)


def test_unreadable_marks_are_kept_and_reported_until_mended(sandbox, space):
    space.create(marked("{oops", container(BOOSTED)))
    assert space.wait_event("BoostUnreadable")["type"] == "Warning"
    assert sandbox.trigger(NAME, space.key()).outcome == OUTCOME_TERMINAL
    assert space.pod()["metadata"]["annotations"][MARK] == "{oops"
    space.patch_pod({"metadata": {"annotations": {MARK: UPSTREAM_MARKS}}})
    space.wait_reverted()


def test_a_refused_revert_is_reported_and_retried(space):
    space.add_boost(boost())
    space.create(starting())
    space.add_bound(limit_range(min="600m"))
    space.make_ready()
    assert "minimum cpu" in space.wait_event("BoostRevertFailed")["message"]
    assert space.is_boosted()
    space.api.delete("LimitRange", "range", space.name)
    space.wait_reverted()


def test_a_finished_pod_is_let_go_though_its_resize_is_refused(space):
    space.add_boost(boost())
    space.create(starting(restartPolicy="Never"))
    space.add_bound(limit_range(min="600m"))
    space.tell_node(exit_after="0s")
    space.wait_reverted(cpu=BOOSTED)
    space.wait_counts(0, 1)
    assert "Reverted its marks" in space.wait_event("BoostReverted")["message"]


def test_a_revert_that_the_node_refuses_is_reported(space):
    space.add_boost(boost())
    space.create(pod(annotations=on_node(ready_after="never", resize="Infeasible")))
    space.wait_running()
    space.make_ready()
    message = space.wait_event("BoostRevertNotApplied")["message"]
    assert "app has 750m/1500m, not 500m/1; Infeasible" in message


def test_counts_and_metrics_follow_pods_and_go_with_the_boost(sandbox, space):
    def series():
        metrics = sandbox.metrics(NAME)
        return [
            metrics.value("boost_configurations", namespace=space.name),
            metrics.value("boost_containers_active", namespace=space.name, boost="web"),
            metrics.value("boost_containers_total", namespace=space.name, boost="web"),
        ]

    space.add_boost(boost())
    space.create(starting(container(), container(name="b")))
    space.create(starting(name="stays"))
    space.wait_counts(3, 3)
    space.api.delete("Pod", "web", space.name, grace_seconds=0)
    space.wait_counts(1, 3)
    for index in range(5):
        space.create(pod(name=f"quick-{index}"))
    space.wait_counts(1, 8)
    eventually(lambda: series() == [1, 1, 8])
    space.api.delete(KIND, "web", space.name)
    eventually(lambda: not any(series()))


def test_a_dry_run_shows_what_would_be_reverted_and_when(sandbox, space):
    space.add_boost(boost(duration=READY | seconds(3600)))
    space.create(starting())
    scheduled = times.parse_time(space.wait_for_condition("PodScheduled")["lastTransitionTime"])
    start = max(scheduled, times.parse_time(marks_of(space.pod())["timestamp"]))
    when = f"at {times.format_time(start + timedelta(hours=1))}"
    for key in (space.key(), space.key(kind=KIND)):
        eventually(lambda key=key: when in sandbox.trigger(NAME, key, dry_run=True).summary)
        summary = sandbox.reconcile(NAME, key, dry_run=True).summary
        assert f"will revert app from 750m/1500m to 500m/1 {when}" in summary
        assert "or when Ready is True" in summary
