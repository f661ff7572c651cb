"""Karmada, KEDA and custom workloads. They change what the API serves, so the sandbox is ours."""

import contextlib

import pytest

from oarlock.keys import HPA
from oarlock.sandbox.manifests import grant
from oarlock.testing import eventually
from oarlock.v1.controller_pb2 import OUTCOME_TERMINAL
from tests.support.hpa_marker.builders import (
    CLAIM,
    CLUSTER_CLAIM,
    LABEL,
    hpa,
    label_of,
    reference,
    scaled_object,
    workload,
)
from tests.support.hpa_marker.targets import ACCOUNT, NAME, crd

GROUP = "example.test"
UNWANTED = "not labelled"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory):
    settings = {NAME: {"discovery-period": "1s"}}
    return module_sandbox_factory(services=[NAME], settings=settings, tracing=False)


def allow(sandbox, account, resource, *verbs):
    rule = {"apiGroups": [GROUP], "resources": [resource], "verbs": verbs}
    name = "-".join([account, resource, *verbs])
    sandbox.cluster.apply_all(grant(name, [rule], account, "oarlock-system"))


def wait_mode(sandbox, mode):
    eventually(lambda: sandbox.status(NAME).details["mode"] == mode)


@contextlib.contextmanager
def karmada(sandbox):
    policies = crd("PropagationPolicy", "policy.karmada.io")
    sandbox.cluster.install_crds([policies])
    try:
        wait_mode(sandbox, "propagated")
        yield
    finally:
        sandbox.api.delete("CustomResourceDefinition", policies["metadata"]["name"])
        wait_mode(sandbox, "all")


def test_a_custom_kind_is_marked_and_guarded_once_it_is_served_and_granted(sandbox, targets):
    kind, api_version = f"Rollout.{GROUP}", f"{GROUP}/v1alpha1"
    guarded = {"metadata": {"labels": {"oarlock.dev/retain-replicas": "enabled"}}}
    sandbox.api.patch("Namespace", targets.namespace, "", guarded)
    targets.create(hpa(target=reference("web", "Rollout", api_version)))
    targets.wait_not_marked_event(f"does not serve {kind}")

    sandbox.cluster.install_crds([crd("Rollout", GROUP, scalable=True)])
    rollout = {"apiVersion": api_version, "kind": "Rollout", "metadata": {"name": "web"}}
    targets.create(rollout | {"spec": {"replicas": 3}})
    targets.wait_not_marked_event(f"may not list rollouts.{GROUP}")
    assert sandbox.trigger(NAME, targets.key(kind=kind)).outcome == OUTCOME_TERMINAL
    assert "may not list" in sandbox.status(NAME).details[f"unreadable {kind}"]
    assert sandbox.metrics(NAME).value("oarlock_hpa_marker_forbidden_kinds") == 1

    allow(sandbox, ACCOUNT, "rollouts", "get", "list")
    eventually(lambda: "gateway may not" in sandbox.status(NAME).details[f"unreadable {kind}"])
    allow(sandbox, "oarlock-gateway", "rollouts", "list", "watch")
    targets.wait_not_marked_event("cannot patch")
    allow(sandbox, ACCOUNT, "rollouts", "patch")
    targets.wait_label("true", kind=kind)

    for patch in ({"spec": {"replicas": 1}}, {"spec": None}):
        assert sandbox.api.patch(kind, "web", targets.namespace, patch)["spec"] == {"replicas": 3}

    with sandbox.stopped(NAME, "gateway"):
        targets.delete()
    targets.wait_label(None, kind=kind)


def test_a_scaled_object_keeps_the_label_while_its_hpa_is_gone(sandbox, targets):
    sandbox.cluster.install_crds([crd("ScaledObject", "keda.sh")])
    targets.create(workload(), scaled_object(), workload("db", "StatefulSet"))
    targets.create(scaled_object("db", {"name": "db", "kind": "StatefulSet"}))
    targets.wait_label("true")
    targets.wait_label("true", "db", "StatefulSet.apps")

    targets.create(hpa("keda-hpa-web", reference()))
    targets.wait_summary("keda-hpa-web scales it")
    targets.delete("keda-hpa-web")
    targets.wait_summary("ScaledObject web scales it")
    eventually(lambda: targets.patched() == ["web"])
    targets.delete(kind="ScaledObject")
    targets.wait_label(None)


def test_a_reference_to_an_unscalable_kind_is_reported_and_never_followed(sandbox, targets):
    """Through KEDA, since Kubernetes 1.34 refuses a new HPA whose reference has no group."""
    sandbox.cluster.install_crds([crd("ScaledObject", "keda.sh")])
    targets.create(scaled_object("web", reference("web", "Deployment", "v1")))
    targets.create(scaled_object("key", reference("key", "Secret", "v1")))
    targets.create(hpa("agent", reference("agent", "DaemonSet")))
    targets.wait_not_marked_event("scale subresource", "agent")
    targets.wait_not_marked_event("apiVersion names no API group")
    targets.wait_not_marked_event("Secret is not a namespaced kind with a scale subresource", "key")
    assert "scale subresource" in sandbox.reconcile(NAME, targets.key("key", "Secret")).summary
    for account in (ACCOUNT, "oarlock-gateway"):
        for resource in ("secrets", "daemonsets"):
            assert not sandbox.audit.requests(account=account, resource=resource)


def test_under_karmada_only_propagated_hpas_count(sandbox, targets):
    targets.autoscaled("before")
    with karmada(sandbox):
        targets.wait_label(None, "before")

        targets.create(workload(), hpa(), workload("other"))
        targets.wait_summary(UNWANTED)
        for claim in (CLAIM, CLUSTER_CLAIM):
            targets.set_labels({claim: ""}, kind=HPA)
            targets.wait_label("true")
            targets.set_labels({claim: None}, kind=HPA)
            targets.wait_label(None)

        # One that does not qualify neither takes a label away nor gives one.
        targets.create(hpa("claimed", reference(), {CLAIM: "1"}))
        targets.create(workload("by-hand", labels={LABEL: "true"}), hpa("by-hand"))
        targets.wait_label("true")
        targets.retarget(reference("other"))
        targets.delete("by-hand")
        targets.retarget(reference("before"), "claimed")
        targets.wait_label("true", "before")
        targets.wait_label(None)
        targets.wait_summary(UNWANTED, "other")
        targets.wait_summary("labelled by someone else", "by-hand")
    targets.wait_label("true", "other")


def test_the_mode_and_the_label_key_are_settings(sandbox, targets):
    key = "example.test/autoscaled"
    with sandbox.changed(NAME, {"mode": "propagated", "label": key}):
        targets.create(workload("plain"), hpa("plain"), workload(), hpa(labels={CLAIM: "1"}))
        eventually(lambda: targets.get()["metadata"]["labels"] == {key: "true"})
        targets.wait_summary(UNWANTED, "plain")
    targets.wait_label("true")
    assert label_of(targets.get(), key) is None
