"""The marker when it was down, has no gateway, or is told old news."""

import signal

import pytest

from oarlock.testing import eventually
from oarlock.v1.controller_pb2 import OUTCOME_RETRY
from tests.support.faults.api_proxy import ApiProxy
from tests.support.hpa_marker.builders import LABEL, hpa, label_of, reference, workload
from tests.support.hpa_marker.targets import DEPLOYMENT, NAME

HPAS = "horizontalpodautoscalers"


@pytest.fixture
def proxy(sandbox):
    with ApiProxy(sandbox) as proxy:
        yield proxy


def test_the_sweep_at_start_repairs_what_happened_while_everything_was_down(sandbox, targets):
    targets.autoscaled()
    targets.autoscaled("kept")
    targets.create(workload("db", "StatefulSet"), hpa("db", reference("db", "StatefulSet")))
    targets.wait_label("true", "db", "StatefulSet.apps")

    with sandbox.stopped(NAME, "gateway"):
        targets.delete()
        targets.delete("db")
        targets.create(workload("new"), hpa("new"), workload("by-hand", labels={LABEL: "true"}))
        targets.create(workload("inherited"))
        targets.label_as_upstream("inherited")

    targets.wait_label("true", "new")
    targets.wait_label(None)
    targets.wait_label(None, "db", "StatefulSet.apps")
    targets.wait_label(None, "inherited")
    targets.wait_summary("labelled by someone else", "by-hand")
    eventually(lambda: sorted(targets.patched()) == ["inherited", "kept", "new", "web", "web"])


@pytest.mark.slow
def test_hpas_that_went_while_only_the_service_was_down_leave_no_label(sandbox, targets):
    targets.autoscaled()
    with sandbox.stopped(NAME, how=signal.SIGKILL):
        targets.delete()
        targets.create(workload("brief"), hpa("brief"))
        targets.delete("brief")
    targets.wait_label(None)
    targets.wait_summary("not labelled", "brief")
    assert "brief" not in targets.patched()


def test_direct_calls_work_with_no_gateway(sandbox, targets):
    with sandbox.stopped("gateway"):
        targets.create(workload(), hpa())
        key = f"{targets.namespace}/web"
        assert sandbox.reconcile(NAME, key, dry_run=True).changed
        assert label_of(targets.get()) is None
        assert sandbox.reconcile(NAME, key).key == targets.key()
        assert label_of(targets.get()) == "true"
        assert not sandbox.reconcile(NAME, key).changed
        assert sandbox.status(NAME, key).key_status == (
            "labelled: HorizontalPodAutoscaler web scales it"
        )
        targets.delete()
        assert sandbox.reconcile(NAME, targets.key()).changed
        assert label_of(targets.get()) is None


@pytest.mark.slow
def test_an_incomplete_or_stale_cache_does_no_harm(sandbox, targets, proxy):
    def wait_retry(words, name="web"):
        def retried():
            run = sandbox.trigger(NAME, targets.key(name))
            assert (run.outcome, words in run.summary) == (OUTCOME_RETRY, True), run.summary

        eventually(retried)

    targets.autoscaled()
    with proxy.in_front_of("gateway"):
        with proxy.answering(HPAS, 503):
            sandbox.restart("gateway", wait=False)
            wait_retry("has not loaded HorizontalPodAutoscaler")
        assert targets.patched() == ["web"]

        # The cache shows upstream's label, but not yet the HPA that it is for.
        targets.create(workload("early"), workload("gone"), workload("reborn"))
        targets.wait_summary("not labelled", "reborn")
        with proxy.stale(HPAS):
            targets.create(hpa("early"))
            targets.label_as_upstream("early")
            wait_retry("the label stays", "early")
        assert "early" not in targets.patched()

        # The cache shows targets that no longer exist.
        with proxy.stale("deployments"):
            targets.delete("gone", DEPLOYMENT)
            targets.delete("reborn", DEPLOYMENT)
            targets.create(workload("reborn"), hpa("gone"), hpa("reborn"))
            eventually(lambda: {"gone", "reborn"} <= set(targets.patched()))
            assert not targets.api.find(DEPLOYMENT, "gone", targets.namespace)
            assert label_of(targets.get("reborn")) is None
        targets.wait_label("true", "reborn")
        assert not targets.api.list("Event", targets.namespace, fields="reason=TargetNotMarked")
