"""An eviction names a pod, and a StatefulSet gives that name to the next one."""

import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest

from oarlock.objects import is_terminating
from oarlock.testing import eventually
from tests.support.background import open_gate
from tests.support.transition_rule.approval_server import ApprovalServer
from tests.support.transition_rule.builders import budget, rule_set
from tests.support.transition_rule.space import refusal


@pytest.fixture
def delay(sandbox, guarded):
    """Somebody else's webhook. Inside `with delay():` it holds the namespace's evictions up."""
    plane, gate = sandbox.cluster.control_plane, open_gate()
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(plane.pki / "tls.crt", plane.pki / "tls.key")

    async def allow(call):
        await gate.wait()
        return call.body | {"response": {"uid": call.body["request"]["uid"], "allowed": True}}

    evictions = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods/eviction"]}
    with ApprovalServer(tls) as server:
        hook = {
            "name": "slow.example.test",
            "clientConfig": {"url": server.serve(allow), "caBundle": plane.ca_bundle},
            "rules": [evictions | {"operations": ["CREATE"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": guarded.name}},
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
        }
        kind, version = "ValidatingWebhookConfiguration", "admissionregistration.k8s.io/v1"
        head = {"apiVersion": version, "kind": kind, "metadata": {"name": guarded.name}}
        sandbox.api.create(head | {"webhooks": [hook]})
        try:
            eventually(lambda: refusal(guarded.evict, "absent") and server.calls())
            yield lambda: server.shut(gate)
        finally:
            sandbox.api.delete(kind, guarded.name)


@pytest.mark.slow
def test_an_eviction_that_lands_late_spares_the_pods_successor(guarded, delay):
    guarded.add_workload("StatefulSet", "s", 1)
    guarded.add_rules(rule_set(budget(1), guard="eviction"))
    first = guarded.uid("s-0")
    with ThreadPoolExecutor(1) as pool, delay():
        eviction = pool.submit(refusal, guarded.evict, "s-0")
        guarded.wait_passed("s-0")
        guarded.delete("s-0")
        eventually(lambda: guarded.uid("s-0") != first)
        successor = guarded.uid("s-0")
        assert not eviction.done()
    assert eviction.result().code == 409
    assert guarded.uid("s-0") == successor
    assert not is_terminating(guarded.get("Pod", "s-0"))
