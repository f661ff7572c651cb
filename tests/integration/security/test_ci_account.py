"""The account that the manual gives to CI can plan, and can do nothing more."""

import json
import re

import pytest
import yaml

from oarlock.sandbox.api import ApiError
from oarlock.sandbox.manifests import examples
from oarlock.testing import eventually
from oarlock.v1.gateway_pb2_grpc import GatewayServiceStub
from oarlock.v1.plan_pb2 import PlanInput, PlanRequest
from tests.integration.security.secured import Secured
from tests.support.cli.user import ROOT

pytestmark = pytest.mark.slow


def test_its_role_hides_nothing_of_a_service_and_it_cannot_write(sandbox_factory):
    sandbox = sandbox_factory(services=[], gateways=0, tracing=False)
    gateway = GatewayServiceStub(Secured(sandbox, ["revision"]).dial("gateway"))
    sandbox.cluster.create_namespace("shop")
    page = (ROOT / "docs/reference/plan.md").read_text()
    (access,) = re.findall(r"<<EOF\n(apiVersion: v1\nkind: ServiceAccount.*?)EOF", page, re.DOTALL)
    sandbox.cluster.apply_all(yaml.safe_load_all(access))
    sandbox.kubectl(
        "create", "rolebinding", "plan", "-nshop", "--role=plan", "--serviceaccount=shop:plan"
    )
    may_plan = ("auth", "can-i", "create", "ksvc", "-nshop", "--as=system:serviceaccount:shop:plan")
    eventually(lambda: sandbox.kubectl(*may_plan, check=False).returncode == 0)
    token = sandbox.cluster.token("plan", "shop")
    api = sandbox.api.with_token(token)
    (service,) = (each for each in examples() if each["apiVersion"] == "serving.knative.dev/v1")

    def plan():
        given = PlanInput(object=json.dumps(api.create(service, "shop", dry_run=True)))
        metadata = [("authorization", f"Bearer {token}")]
        *parts, last = gateway.Plan(PlanRequest(inputs=[given]), metadata=metadata, timeout=60)
        assert list(last.end.hidden) == []
        assert "hpa-marker" in {part.step.controller for part in parts if part.step.writes}

    eventually(plan, timeout=120)

    def refusal():
        """Nothing until the API server has loaded the policy."""
        try:
            api.create(service | {"metadata": {"generateName": "a-"}}, "shop")
        except ApiError as error:
            return str(error)
        return ""

    assert "may only make dry runs" in eventually(refusal)
