"""How boosts end, and what is reported on the way."""

import json
import time
from datetime import timedelta

import pytest

from oarlock import times
from oarlock.testing import consistently, eventually
from oarlock.v1.controller_pb2 import OUTCOME_TERMINAL
from oarlock_cpu_boost.model.figures.record import UNCOUNTED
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


def resized_at(ns):
    return eventually(lambda: ns.writes(subresource="resize", code=200))[0].time


def test_a_pod_is_boosted_until_ready(sandbox, ns):
    ns.add_boost(boost())
    assert cpu_of(ns.create(starting())) == BOOSTED
    ns.wait_running()
    assert not sandbox.trigger(NAME, ns.key()).changed
    ns.wait_counts(1, 1)

    ns.make_ready()
    ns.wait_reverted()
    ns.wait_counts(0, 1)
    assert "app from 750m/1500m to 500m/1" in ns.wait_event("BoostReverted")["message"]
    # The CPU, then the boost's marks, and then the mark that says it is not counted yet.
    expected = ["resize", "", ""]
    eventually(lambda: [w.subresource for w in ns.writes(resource="pods", code=200)] == expected)
    assert UNCOUNTED not in ns.pod()["metadata"]["annotations"]

    since = time.time()
    assert not sandbox.trigger(NAME, ns.key()).changed
    assert not sandbox.trigger(NAME, ns.key(kind=KIND)).changed
    assert ns.writes(since) == []


def test_a_fixed_duration_counts_from_scheduling_and_ends_a_pod_never_ready(ns):
    ns.add_boost(boost(duration=READY | seconds(2)))
    ns.create(starting(**GATED))
    consistently(ns.is_boosted, 2.5)
    ns.patch_pod({"spec": {"schedulingGates": None}})
    scheduled = ns.wait_for_condition("PodScheduled")["lastTransitionTime"]
    ns.wait_reverted()
    assert resized_at(ns) >= times.parse_time(scheduled).timestamp() + 2


def test_hold_after_keeps_the_boost_past_ready(ns):
    ns.add_boost(boost(hold_after="2s"))
    ns.create(pod())
    ready = ns.wait_for_condition("Ready")["lastTransitionTime"]
    ns.wait_reverted()
    assert resized_at(ns) >= times.parse_time(ready).timestamp() + 2


def test_an_edited_duration_applies_to_pods_already_boosted(ns):
    ns.add_boost(boost())
    ns.create(starting())
    ns.wait_counts(1, 1)
    ns.edit_boost({"spec": {"durationPolicy": {"podCondition": None, **seconds(1)}}})
    ns.wait_reverted()


def test_deleting_the_boost_reverts_its_pods(ns):
    ns.add_boost(boost())
    ns.create(starting())
    ns.wait_counts(1, 1)
    ns.api.delete(KIND, "web", ns.name)
    ns.wait_reverted()


def test_the_label_names_the_owner_whatever_the_selector_says(sandbox, ns):
    ns.add_boost(boost())
    ns.create(starting())
    ns.patch_pod({"metadata": {"labels": {"app": "other"}}})
    ns.edit_boost({"selector": {"matchLabels": {"app": "none"}}})
    sandbox.trigger(NAME, ns.key())
    assert ns.is_boosted()
    ns.make_ready()
    ns.wait_reverted()


@pytest.mark.parametrize("owner", [None, "nobody"])
def test_a_pod_that_loses_its_owner_label_is_reverted(ns, owner):
    ns.add_boost(boost())
    ns.create(starting())
    ns.patch_pod({"metadata": {"labels": {MARK: owner}}})
    ns.wait_reverted()


def test_a_pod_that_finishes_without_being_ready_is_reverted(ns):
    ns.add_boost(boost())
    ns.create(starting(restartPolicy="Never"))
    ns.tell_node(exit_after="0s")
    ns.wait_reverted()


def test_marks_of_every_upstream_version(sandbox, ns):
    def with_state(state):
        return json.dumps(json.loads(UPSTREAM_MARKS) | {"state": state})

    ns.add_boost(boost())
    ns.create(marked(UPSTREAM_MARKS, container("750m/none"), name="stateless"))
    ns.create(marked(with_state("Active"), container(BOOSTED), name="active"))
    ns.create(marked(with_state("Reverted"), container("600m/1"), name="reverted"))
    ns.wait_reverted("stateless")
    ns.wait_reverted("active")
    ns.wait_for_condition("Ready", "reverted")
    assert not sandbox.trigger(NAME, ns.key("reverted")).changed
    assert cpu_of(ns.pod("reverted")) == "600m/1"
    ns.wait_counts(0, 2)


def test_unreadable_marks_are_kept_and_reported_until_mended(sandbox, ns):
    ns.create(marked("{oops", container(BOOSTED)))
    assert ns.wait_event("BoostUnreadable")["type"] == "Warning"
    assert sandbox.trigger(NAME, ns.key()).outcome == OUTCOME_TERMINAL
    assert ns.pod()["metadata"]["annotations"][MARK] == "{oops"
    ns.patch_pod({"metadata": {"annotations": {MARK: UPSTREAM_MARKS}}})
    ns.wait_reverted()


def test_a_refused_revert_is_reported_and_retried(ns):
    ns.add_boost(boost())
    ns.create(starting())
    ns.add_constraint(limit_range(min="600m"))
    ns.make_ready()
    assert "minimum cpu" in ns.wait_event("BoostRevertFailed")["message"]
    assert ns.is_boosted()
    ns.api.delete("LimitRange", "range", ns.name)
    ns.wait_reverted()


def test_a_finished_pod_is_let_go_though_its_resize_is_refused(ns):
    ns.add_boost(boost())
    ns.create(starting(restartPolicy="Never"))
    ns.add_constraint(limit_range(min="600m"))
    ns.tell_node(exit_after="0s")
    ns.wait_reverted(cpu=BOOSTED)
    ns.wait_counts(0, 1)
    assert "Reverted its marks" in ns.wait_event("BoostReverted")["message"]


def test_a_revert_that_the_node_refuses_is_reported(ns):
    ns.add_boost(boost())
    ns.create(pod(annotations=on_node(ready_after="never", resize="Infeasible")))
    ns.wait_running()
    ns.make_ready()
    message = ns.wait_event("BoostRevertNotApplied")["message"]
    assert "app has 750m/1500m, not 500m/1; Infeasible" in message


def test_counts_and_metrics_follow_pods_and_go_with_the_boost(sandbox, ns):
    def series():
        metrics = sandbox.metrics(NAME)
        return [
            metrics.value("boost_configurations", namespace=ns.name),
            metrics.value("boost_containers_active", namespace=ns.name, boost="web"),
            metrics.value("boost_containers_total", namespace=ns.name, boost="web"),
        ]

    ns.add_boost(boost())
    ns.create(starting(container(), container(name="b")))
    ns.create(starting(name="stays"))
    ns.wait_counts(3, 3)
    ns.api.delete("Pod", "web", ns.name, grace_seconds=0)
    ns.wait_counts(1, 3)
    for index in range(5):
        ns.create(pod(name=f"quick-{index}"))
    ns.wait_counts(1, 8)
    eventually(lambda: series() == [1, 1, 8])
    ns.api.delete(KIND, "web", ns.name)
    eventually(lambda: not any(series()))


def test_a_dry_run_shows_what_would_be_reverted_and_when(sandbox, ns):
    ns.add_boost(boost(duration=READY | seconds(3600)))
    ns.create(starting())
    scheduled = times.parse_time(ns.wait_for_condition("PodScheduled")["lastTransitionTime"])
    start = max(scheduled, times.parse_time(marks_of(ns.pod())["timestamp"]))
    when = f"at {times.format_time(start + timedelta(hours=1))}"
    for key in (ns.key(), ns.key(kind=KIND)):
        eventually(lambda key=key: when in sandbox.trigger(NAME, key, dry_run=True).summary)
        summary = sandbox.reconcile(NAME, key, dry_run=True).summary
        assert f"will revert app from 750m/1500m to 500m/1 {when}" in summary
        assert "or when Ready is True" in summary
