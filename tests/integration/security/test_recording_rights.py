"""A recording holds only what RBAC lets its caller read."""

import pytest

from oarlock.recording.file import loads
from oarlock.recording.replay import replay
from oarlock.testing import eventually
from oarlock.v1.controller_pb2 import ReconcileRequest
from oarlock.v1.controller_pb2_grpc import ControllerServiceStub
from oarlock_hpa_marker.controller import HpaMarkerController
from tests.integration.security.secured import Secured
from tests.support.hpa_marker.builders import hpa, reference, workload

pytestmark = pytest.mark.slow


def may(group, resource, *verbs):
    return {"apiGroups": [group], "resources": [resource], "verbs": list(verbs)}


async def test_a_read_that_the_caller_may_not_make_is_left_out(sandbox_factory):
    sandbox = sandbox_factory(services=[], gateways=0, tracing=False)
    stub = ControllerServiceStub(Secured(sandbox).dial("hpa-marker"))
    namespace = sandbox.create_namespace()
    paused = workload()
    paused["metadata"]["annotations"] = {"oarlock.dev/paused": "for a recording"}
    sandbox.api.create(paused, namespace)
    sandbox.api.create(hpa("unlisted-autoscaler", reference()), namespace)

    def record(user, *rules, only_in=""):
        rules = [may("oarlock.dev", "controllers", "trigger", "inspect"), *rules]
        token = sandbox.token(user, namespace, rules=rules, only_in=only_in)
        request = ReconcileRequest(key=f"{namespace}/Deployment.apps/web", record=True)
        metadata = [("authorization", f"Bearer {token}")]
        return eventually(lambda: stub.Reconcile(request, metadata=metadata, timeout=90)).recording

    deployments = may("apps", "deployments", "list")
    whole = record("reader", deployments, may("autoscaling", "horizontalpodautoscalers", "list"))
    result = await replay(HpaMarkerController, loads(whole.text))
    assert (whole.left_out, result.verdict, len(result.writes)) == ([], "same", 1)
    assert "unlisted-autoscaler" in whole.text

    part = record("tenant", deployments, only_in=namespace)
    assert "unlisted-autoscaler" not in part.text
    assert "tenant may not list HorizontalPodAutoscaler.autoscaling" in part.left_out[0]
    assert part.left_out[-1].startswith("the settings: ")
    assert loads(part.text).settings == {}
    result = await replay(HpaMarkerController, loads(part.text))
    assert (result.verdict, result.replayed.outcome) == ("unknown", "stopped")
    assert "tenant may not list" in result.replayed.summary
