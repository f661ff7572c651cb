"""Pausing, observing only, and confinement to namespaces."""

import time

import grpc
import pytest

from oarlock.testing import eventually
from oarlock.v1 import gateway_pb2 as pb
from tests.support.puppet.widgets import WIDGET, Widgets, controller_status, read, refusal, watch


def set_pause(widgets, scope, reason):
    annotation = {"metadata": {"annotations": {"oarlock.dev/paused": reason}}}
    if scope == "object":
        widgets.api.patch("Widget", "w", widgets.namespace, annotation)
    elif scope == "namespace":
        widgets.api.patch("Namespace", widgets.namespace, "", annotation)
    elif reason is None:
        widgets.sandbox.kubectl("-n", "oarlock-system", "delete", "configmap", "oarlock-pause")
    else:
        widgets.sandbox.kubectl(
            "-n", "oarlock-system", "create", "configmap", "oarlock-pause",
            f"--from-literal=puppet={reason}",
        )  # fmt: skip


@pytest.mark.parametrize("scope", ["object", "namespace", "controller"])
def test_a_pause_stops_writes_shows_and_lifts(cluster, widgets, scope):
    widgets.converge(value="before")
    set_pause(widgets, scope, "incident 12")
    paused = eventually(lambda: widgets.inspect("w").paused)
    assert scope in paused
    assert paused.endswith("is paused: incident 12")
    since = time.time()
    widgets.put("w", value="during", event="never sent")
    eventually(lambda: widgets.trigger("w").changed)

    for result in (widgets.trigger("w"), cluster.reconcile("puppet", widgets.key("w"))):
        assert (result.dry_run, result.dry_run_reason, result.paused) == (True, paused, paused)
        assert result.summary == "would write: copy the value"
    assert [(note.key, note.message) for note in controller_status(cluster).paused_keys] == [
        (widgets.key("w"), paused)
    ]
    assert bool(controller_status(cluster).paused_reason) == (scope == "controller")
    metrics = cluster.metrics("gateway")
    assert metrics.value("oarlock_paused_keys") == 1
    assert metrics.value("oarlock_controller_paused") == (scope == "controller")
    assert cluster.audit.writes(since, account="oarlock-puppet") == []

    set_pause(widgets, scope, None)
    widgets.reaches("w", "during")
    eventually(lambda: controller_status(cluster).paused == 0)


def test_a_service_that_only_observes_writes_nothing_until_it_may(cluster, widgets):
    with cluster.changed("puppet", {"observe-only": True}):
        since = time.time()
        widgets.put("w", value="v", create="child", event="never sent")
        result = widgets.at_rest("w").runs[0].result
        assert [action.verb for action in result.actions] == ["create", "patch"]
        assert (
            result.dry_run_reason
            == controller_status(cluster).observing_reason
            == "observe-only is set"
        )
        assert cluster.reconcile("puppet", widgets.key("w")).dry_run
        assert cluster.audit.writes(since, account="oarlock-puppet") == []
    widgets.reaches("w", "v")


@pytest.mark.parametrize("others", [[], ["default"]], ids=["one namespace", "several"])
def test_namespaces_confine_keys_and_cache(cluster, widgets, others):
    outside = Widgets(cluster)
    confined = {"namespaces": [widgets.namespace, *others]}
    with cluster.changed("gateway", confined), cluster.changed("puppet", confined):
        outside.put("w", value="v")
        widgets.converge()
        assert watch(cluster, WIDGET).objects == 1
        assert outside.value("w") is None
        [answer] = read(cluster, pb.Query(kind=WIDGET, namespace=outside.namespace))
        assert answer.state == pb.ANSWER_STATE_FORBIDDEN
        for call in (cluster.trigger, cluster.reconcile):
            error = refusal(call, "puppet", outside.key("w"))
            assert error.code() == grpc.StatusCode.FAILED_PRECONDITION
            assert "`namespaces`" in error.details()
    outside.reaches("w", "v")
    outside.api.delete("Widget", "w", outside.namespace)
