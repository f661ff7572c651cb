"""The replica guard with KEDA and custom workloads. They change the API, so the sandbox is ours."""

import pytest

from tests.support.hpa_marker.builders import LABEL, hpa, reference, scaled_object, workload
from tests.support.hpa_marker.targets import NAME, crd
from tests.support.revision.builders import STATE, scale
from tests.support.revision.space import SERVING, Space

GROUP = "example.test"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory):
    sandbox = module_sandbox_factory(services=[NAME, "revision"], tracing=False)
    sharded = crd("Sharded", GROUP, scalable=True)
    sharded["spec"]["versions"][0]["subresources"]["scale"]["specReplicasPath"] = ".spec.shards"
    kinds = [crd("ScaledObject", "keda.sh"), crd("Plain", GROUP, scalable=True), sharded]
    sandbox.cluster.install_crds(kinds)
    # The chart says which kinds are sent to the guard. This file tests what the guard then does.
    for found in sandbox.api.list("MutatingWebhookConfiguration"):
        rules = found["webhooks"][0]["rules"]
        rules.append(rules[0] | {"apiGroups": [GROUP], "apiVersions": ["*"], "resources": ["*"]})
        sandbox.api.replace(found)
    return sandbox


def test_a_sync_does_not_wake_what_keda_scaled_to_zero(sandbox, targets):
    def sync():
        return sandbox.api.apply(workload(replicas=1), targets.namespace)["spec"]["replicas"]

    sync()
    targets.create(scaled_object(), hpa("keda-hpa-web", reference()))
    targets.guard("web", 2)
    targets.scale(0)
    assert sync() == 0
    # The API server may first have tried its cached copy, and keeps that attempt's warning too.
    assert "stays at 0, not 1: ScaledObject web scales it" in sandbox.api.warnings[-1]

    targets.delete(kind="ScaledObject")
    assert sync() == 1


def test_a_revision_under_keda_goes_to_reserve_and_comes_back(sandbox, targets):
    space = Space(sandbox, targets.namespace)
    space.run(annotations=scale(class_="keda.example"))
    targets.create(scaled_object("web-deployment"))
    targets.guard("web-deployment", 2)
    space.annotate({STATE: "Reserve"})
    space.wait_replicas(0)
    space.annotate({STATE: "Active"})
    space.wait_replicas(1)
    space.wait(**SERVING)


def test_a_count_that_is_not_the_one_being_scaled_is_not_held(sandbox, targets):
    def set_replicas(kind):
        targets.set_replicas(3, kind=kind)
        return targets.set_replicas(1, kind=kind)

    targets.autoscaled()
    targets.guard("web", 2)
    for kind in ("Plain", "Sharded"):
        head = {"apiVersion": f"{GROUP}/v1alpha1", "kind": kind}
        metadata = {"name": "web", "labels": {LABEL: "true"}}
        targets.create(head | {"metadata": metadata, "spec": {"replicas": 3, "shards": 2}})
        targets.create(hpa(kind.lower(), reference("web", kind, head["apiVersion"])))
    assert set_replicas("Plain") == 3
    assert set_replicas("Sharded") == 1
