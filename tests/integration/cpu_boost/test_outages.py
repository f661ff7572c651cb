"""cpu-boost without its gateway, not running at all, and beside upstream."""

import queue
import signal

import pytest
import urllib3

from oarlock.objects import condition
from oarlock.testing import eventually
from oarlock_cpu_boost.api.pod_webhook import MUTATE_PATH
from oarlock_cpu_boost.model.marks import MARK
from tests.support.cpu_boost.builders import boost, container, cpu_of, marks_of, pod, seconds
from tests.support.cpu_boost.namespace import (
    BOOSTED,
    KIND,
    NAME,
    ORIGINAL,
    UPSTREAM_MARKS,
    BoostNamespace,
    marked,
    starting,
)
from tests.support.faults.api_proxy import ApiProxy


def test_with_the_service_down_pods_are_created_and_due_ones_are_reverted_after(sandbox, ns):
    ns.add_boost(boost())
    ns.add_boost(boost(name="doomed", selector={"matchLabels": {"app": "doomed"}}))
    for each in (starting(), starting(name="waiting")):
        ns.create(each)
    ns.create(starting(name="orphan", labels={"app": "doomed"}))
    ns.wait_counts(2, 2)

    with sandbox.stopped(NAME, how=signal.SIGKILL):
        unboosted = ns.create(pod(name="meanwhile"))
        assert (cpu_of(unboosted), marks_of(unboosted)) == (ORIGINAL, None)
        ns.api.delete(KIND, "doomed", ns.name)
        ns.make_ready()

    # Readiness means that boosts are loaded and the webhook serves.
    assert cpu_of(ns.create(pod(name="first"), dry_run=True)) == BOOSTED
    for name in ("web", "orphan"):
        ns.wait_reverted(name)
    ns.wait_counts(1, 2)
    ns.create(starting(name="later"))
    ns.wait_counts(2, 3)


def test_without_the_gateway_it_admits_and_direct_calls_revert(sandbox, ns):
    ns.add_boost(boost())
    with sandbox.stopped("gateway"):
        for name in ("web", "other", "late"):
            assert cpu_of(ns.create(pod(name=name))) == BOOSTED
        for name in ("web", "other"):
            ns.wait_for_condition("Ready", name)
        before = ns.pod()["spec"], marks_of(ns.pod())
        preview = sandbox.reconcile(NAME, ns.key(), dry_run=True)
        assert [action.subresource for action in preview.actions] == ["resize", ""]
        assert "would revert app from 750m/1500m to 500m/1 now" in preview.summary
        assert "other would revert" in sandbox.reconcile(NAME, ns.key(kind=KIND), True).summary
        assert (ns.pod()["spec"], marks_of(ns.pod())) == before

        eventually(lambda: sandbox.reconcile(NAME, ns.key()) and not marks_of(ns.pod()))
        ns.wait_reverted()
        key = ns.key(kind=KIND)
        eventually(lambda: sandbox.reconcile(NAME, key) and not marks_of(ns.pod("other")))
        ns.wait_reverted("other")
        ns.create(marked(UPSTREAM_MARKS, container(BOOSTED), name="inherited"))
        assert cpu_of(ns.create(starting(name="unlabelled"))) == BOOSTED
        ns.patch_pod({"metadata": {"labels": {MARK: None}}}, "unlabelled")
    for name in ("inherited", "late", "unlabelled"):
        ns.wait_reverted(name)


def test_a_kill_between_the_resize_and_the_removal_of_the_marks_loses_nothing(sandbox, ns):
    def kill_after_the_resize(write):
        if write.endswith(f"/{ns.name}/pods/web/resize"):
            sandbox.kill(NAME)
            left.put(ns.pod())

    left = queue.Queue()
    with ApiProxy(sandbox) as proxy, proxy.in_front_of(NAME):
        proxy.after_write = kill_after_the_resize
        ns.add_boost(boost())
        assert cpu_of(ns.create(pod())) == BOOSTED
        half_done = left.get(timeout=60)
        assert (cpu_of(half_done), marks_of(half_done)["state"]) == (ORIGINAL, "Active")
        ns.wait_reverted()


def upstream_webhook(name, hook):
    """It matches nothing, so it is never called."""
    service = {"name": "webhook", "namespace": "kube-startup-cpu-boost-system"}
    entry = {"name": hook, "sideEffects": "None", "admissionReviewVersions": ["v1"]}
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": name},
        "webhooks": [entry | {"clientConfig": {"service": service}}],
    }


@pytest.mark.parametrize(
    ("name", "hook"),
    [
        ("kube-startup-cpu-boost-mutating-webhook-configuration", "any.example.test"),
        pytest.param("renamed", "cpuboost.autoscaling.x-k8s.io", marks=pytest.mark.slow),
    ],
)
def test_it_only_observes_while_upstream_is_installed(sandbox, ns, name, hook):
    ns.add_boost(boost())
    sandbox.api.create(upstream_webhook(name, hook))
    try:
        eventually(lambda: name in sandbox.status(NAME).observing_reason)
        assert cpu_of(ns.create(pod(name="plain"))) == ORIGINAL
        ns.create(marked(UPSTREAM_MARKS, container(BOOSTED)))
        assert "kube-startup-cpu-boost" in eventually(
            lambda: (run := sandbox.trigger(NAME, ns.key())).changed and run.dry_run_reason
        )
        assert ns.is_boosted()
    finally:
        sandbox.api.delete("MutatingWebhookConfiguration", name)
        eventually(lambda: not sandbox.status(NAME).observing_reason)
    ns.wait_reverted()


@pytest.mark.slow
def test_a_stored_invalid_boost_is_inactive_and_harms_no_pod(sandbox, ns):
    selector = {"matchExpressions": [{"key": "app", "operator": "Like"}]}
    with sandbox.changed(NAME, {"observe-only": True}):
        ns.create(boost(selector=selector))
        ns.create(boost(name="n" * 64))
    for name, field in (("web", "selector"), ("n" * 64, "metadata.name")):
        active = eventually(lambda name=name: condition(ns.boost(name), "Active"))
        assert (active["status"], active["reason"]) == ("False", "Invalid")
        assert field in active["message"]
    ns.wait_event("BoostInactive")
    assert cpu_of(ns.create(pod())) == ORIGINAL


@pytest.mark.slow
def test_nothing_is_boosted_where_pods_cannot_be_resized(sandbox_factory):
    sandbox = sandbox_factory(services=[NAME])
    ns = BoostNamespace(sandbox, sandbox.create_namespace())
    ns.add_boost(boost())
    sandbox.restart("kube-apiserver", {"feature-gates": "InPlacePodVerticalScaling=false"})
    eventually(lambda: "not offered" in sandbox.status(NAME).details["pods/resize"], 120)
    assert cpu_of(ns.create(pod())) == ORIGINAL
    eventually(lambda: condition(ns.boost(), "Active")["reason"] == "ResizeUnavailable")


def ask_webhook(ns, replica, the_pod):
    request = {
        "uid": "1",
        "kind": {"group": "", "version": "v1", "kind": "Pod"},
        "operation": "CREATE",
        "namespace": ns.name,
        "userInfo": {},
        "object": the_pod,
    }
    url = f"https://{replica.settings['admission-address']}{MUTATE_PATH}"
    with urllib3.PoolManager(ssl_context=ns.api.tls) as http:
        return http.request("POST", url, json={"request": request}).json()["response"]


@pytest.mark.slow
def test_every_replica_admits_and_the_count_is_shared(sandbox_factory):
    sandbox = sandbox_factory(services=[NAME], replicas={NAME: 2})
    ns = BoostNamespace(sandbox, sandbox.create_namespace())
    ns.add_boost(boost(duration=seconds(3600)))
    for replica in sandbox.replicas(NAME):
        eventually(lambda replica=replica: ask_webhook(ns, replica, pod())["patch"])
    for index in range(10):
        assert cpu_of(ns.create(pod(name=f"web-{index}"))) == BOOSTED
    ns.wait_counts(10, 10)
    ns.edit_boost({"spec": {"durationPolicy": seconds(1)}})
    ns.wait_counts(0, 10)
