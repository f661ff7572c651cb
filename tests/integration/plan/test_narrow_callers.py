"""A plan shows only what RBAC lets its caller read."""

import grpc
import pytest

from oarlock.testing import eventually
from oarlock.v1 import plan_pb2 as pb
from oarlock.v1.gateway_pb2_grpc import GatewayServiceStub
from tests.integration.security.secured import Secured
from tests.support.cpu_boost.builders import boost, container
from tests.support.forecast import rpc
from tests.support.hpa_marker.builders import hpa, reference, workload
from tests.support.puppet.widgets import refusal
from tests.support.revision.registry import pull_secret

pytestmark = pytest.mark.slow

NAME, VALUE = "payroll", "a-private-value"
INSPECT = {"apiGroups": ["oarlock.dev"], "resources": ["controllers"], "verbs": ["inspect"]}


class Tenant:
    """A namespace with a Deployment whose name and environment are its own business."""

    def __init__(self, secured):
        self._sandbox, self._stub = secured.sandbox, GatewayServiceStub(secured.dial("gateway"))
        self.namespace = self._sandbox.create_namespace()
        private = workload(NAME)
        variables = [{"name": "PRIVATE", "value": VALUE}]
        private["spec"]["template"]["spec"]["containers"] = [container(env=variables)]
        self._sandbox.api.create(private, self.namespace)
        self.autoscaler = hpa("scaler", reference(NAME))
        admin = self._sandbox.api.token
        eventually(lambda: VALUE in str(self.plan(admin, self.autoscaler).responses))
        eventually(lambda: NAME in str(self.plan(admin, boost(selector={})).responses))

    def user(self, name, *resources):
        """The token of one who may plan here, and read only these resources here."""
        reads = {"apiGroups": ["*"], "resources": list(resources), "verbs": ["get", "list"]}
        rules = [INSPECT, reads]
        token = self._sandbox.token(name, self.namespace, rules=rules, only_in=self.namespace)
        review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectRulesReview"}
        review["spec"] = {"namespace": self.namespace}
        api = self._sandbox.api.with_token(token)
        eventually(lambda: "inspect" in str(api.create(review)["status"]))
        return token

    def plan(self, token, *objects):
        return self.ask(token, rpc.request(self.namespace, *objects))

    def ask(self, token, request):
        return rpc.Answer(self._stub.Plan(request, metadata=[("authorization", f"Bearer {token}")]))


@pytest.fixture(scope="module")
def secured(module_sandbox_factory):
    return Secured(module_sandbox_factory(services=[], gateways=0, tracing=False))


@pytest.fixture(scope="module")
def tenant(secured):
    return Tenant(secured)


def test_a_write_to_a_kind_that_the_caller_may_not_read_is_hidden_and_said_to_be(tenant):
    wide = tenant.plan(tenant.user("wide", "*"), tenant.autoscaler)
    assert VALUE in str(wide.responses)
    assert not wide.end.hidden

    narrow = tenant.plan(tenant.user("narrow", "horizontalpodautoscalers"), tenant.autoscaler)
    assert VALUE not in str(narrow.responses)
    assert "Deployment.apps" in {each.kind for each in narrow.end.hidden}


def test_a_boost_names_no_workload_that_the_caller_may_not_read(tenant):
    for_all = boost(selector={})
    assert NAME in str(tenant.plan(tenant.user("wide", "*"), for_all).responses)

    others = ("startupcpuboosts", "pods", "namespaces", "limitranges", "resourcequotas")
    narrow = tenant.plan(tenant.user("booster", *others), for_all)
    assert NAME not in str(narrow.responses)
    assert narrow.end.hidden


def test_an_input_does_not_bring_out_a_stored_object(tenant):
    bare = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": NAME}}
    error = refusal(tenant.plan, tenant.user("narrow", "horizontalpodautoscalers"), bare)
    assert error.code() == grpc.StatusCode.PERMISSION_DENIED


def test_another_namespace_is_refused_and_left_out_of_everything(secured, tenant):
    other, token = Tenant(secured), tenant.user("wide", "*")
    paused = {"metadata": {"annotations": {"oarlock.dev/paused": "so that work is left"}}}
    secured.sandbox.api.patch("Namespace", other.namespace, "", paused)
    secured.sandbox.api.create(other.autoscaler, other.namespace)
    everywhere = pb.PlanRequest(all=True)
    admin = secured.sandbox.api.token
    eventually(lambda: other.namespace in str(tenant.ask(admin, everywhere).responses))

    own = tenant.ask(token, pb.PlanRequest(all=True, namespace=tenant.namespace))
    assert other.namespace not in str(own.responses)
    elsewhere = rpc.request(other.namespace, other.autoscaler)
    for request in (everywhere, pb.PlanRequest(all=True, namespace=other.namespace), elsewhere):
        assert refusal(tenant.ask, token, request).code() == grpc.StatusCode.PERMISSION_DENIED


def test_not_even_an_administrator_is_shown_a_secrets_data(secured, tenant):
    stored, given = (pull_secret(name, "registry.example", name) for name in ("stored", "given"))
    secured.sandbox.api.create(stored, tenant.namespace)
    bare = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "stored"}}
    planned = tenant.plan(secured.sandbox.api.token, bare, given, tenant.autoscaler)

    shown = str(planned.responses)
    assert all(text in shown for text in ("Secret/stored", "Secret/given", VALUE))
    assert not any(each["data"][".dockerconfigjson"] in shown for each in (stored, given))
