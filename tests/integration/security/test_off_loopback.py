"""Servers that listen on every address, called from loopback as through a forwarded port."""

import json
import subprocess

import grpc
import pytest

from oarlock import times
from oarlock.rpc.options import METADATA_BYTES
from oarlock.sandbox import tools
from oarlock.sandbox.control_plane import PYTHON_MODULE
from oarlock.testing import consistently, eventually
from oarlock_issuer.certificates import new_authority
from tests.integration.security.secured import DAY, Secured
from tests.support.cpu_boost.builders import boost, cluster_boost
from tests.support.deploy.chart import SYSTEM
from tests.support.security import rpcs
from tests.support.security.contract import AccessContract, Tenants
from tests.support.security.load import Load, served_certificate


@pytest.fixture(scope="module")
def secured(module_sandbox_factory):
    return Secured(module_sandbox_factory(services=[], gateways=0, tracing=False))


@pytest.fixture(scope="module")
def tenants(secured):
    return Tenants(secured.sandbox.cluster, secured.dial, {"name": "app", "image": "app"})


class TestAccess(AccessContract):
    pass


def test_boosts_are_named_only_to_those_who_may_list_them(secured, tenants):
    api, nothing = secured.sandbox.api, {"matchLabels": {"matches": "nothing"}}
    api.create(boost(name="local", selector=nothing), tenants.own)
    api.create(cluster_boost(name="platform", selector=nothing))

    def named(user, rpc):
        code, text = tenants.ask(user, f"BoostService/{rpc}")
        return {name for name in ("local", "platform") if name in text} if code == "OK" else code

    for rpc in ("ListBoosts", "ExplainPod"):
        eventually(lambda rpc=rpc: named("viewer", rpc) == {"local", "platform"})
        assert named("confined", rpc) == {"local"}
    assert named("pods only", "ExplainPod") == set()
    assert named("pods only", "ListBoosts") == "PERMISSION_DENIED"


def test_a_plan_of_inputs_shows_each_caller_only_what_it_may_read(tenants):
    def plan(user, *objects, namespace=tenants.own):
        inputs = [{"object": json.dumps(each)} for each in objects]
        return tenants.ask(user, "GatewayService/Plan", namespace, all=False, inputs=inputs)

    def deployment(name, version="apps/v1"):
        return {"apiVersion": version, "kind": "Deployment", "metadata": {"name": name}}

    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "planned"}
    autoscaler = {
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": "planned"},
        "spec": {"scaleTargetRef": target, "maxReplicas": 2},
    }
    both = deployment("planned"), autoscaler
    eventually(lambda: "writes {" in plan("confined", *both).text)
    assert plan("confined", *both, namespace=tenants.other).code == "PERMISSION_DENIED"
    assert plan("reader", *both).code == "PERMISSION_DENIED"

    # It may get its inputs, but hpa-marker would list the autoscalers.
    code, text = plan("getter", *both)
    assert (code, "writes {" in text) == ("OK", False)
    assert 'hidden {\n    kind: "HorizontalPodAutoscaler.autoscaling"' in text

    # Anyone may read what is not served, but a version that is not names the same objects.
    for version in ("apps/v1", "apps/v99"):
        assert plan("pods only", deployment("planned", version)).code == "PERMISSION_DENIED"


def test_grpcurl_needs_a_token_even_for_reflection(secured, tenants):
    def grpcurl(*flags):
        trust = f"-cacert={secured.tls_dir / 'ca.crt'}"
        target = [secured.addresses["gateway"], "oarlock.v1.GatewayService/Overview"]
        command = [tools.ensure("grpcurl"), "-connect-timeout=90", trust, *flags, *target]
        return subprocess.run(command, capture_output=True, text=True)

    assert "Unauthenticated" in grpcurl().stderr
    assert "hpa-marker" in grpcurl("-H", f"authorization: Bearer {tenants.tokens['viewer']}").stdout


@pytest.mark.parametrize("size", [10_000, 100_000])
def test_a_token_as_large_as_one_with_many_groups_is_always_accepted(secured, tenants, size):
    padding = "x" * (size * 3 // 4)
    token = secured.sandbox.cluster.token("oarlock-viewer", SYSTEM, ["oarlock", padding])
    assert len(token) > size
    channel = secured.dial("gateway")
    codes = {rpcs.call(channel, "GatewayService/Overview", {}, token).code for _ in range(50)}
    assert codes == {"OK"}


def test_a_token_over_the_limit_is_refused_with_the_limit(secured):
    with secured.new_channel("gateway") as channel:
        answer = rpcs.call(channel, "GatewayService/Overview", {}, "x" * METADATA_BYTES)
    assert answer.code == "RESOURCE_EXHAUSTED"
    assert str(METADATA_BYTES) in answer.text


def test_plaintext_is_not_spoken(secured, tenants):
    with grpc.insecure_channel(secured.addresses["gateway"]) as channel:
        answer = rpcs.call(channel, "GatewayService/Overview", {}, tenants.tokens["admin"])
    assert answer.code == "UNAVAILABLE"


def test_a_server_without_a_certificate_refuses_to_leave_loopback(secured):
    flags = [f"--kubeconfig={secured.sandbox.kubeconfig}", "--address=0.0.0.0:0"]
    command = [*PYTHON_MODULE, "oarlock_gateway", *flags]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 2
    assert "needs TLS" in result.stderr


@pytest.mark.slow
def test_the_ca_and_the_tokens_are_replaced_under_load(secured, tenants):
    sandbox, old, new = secured.sandbox, secured.authority, new_authority(times.now(), DAY)
    load = Load(sandbox.api, tenants.own, secured.dial("gateway"), tenants.tokens["operator"])

    def failures():
        errors = "controller_runtime_reconcile_errors_total"
        return sandbox.metrics("gateway").value(errors, controller="hpa-marker")

    def go_on():
        goal = load.rounds + 5
        eventually(lambda: load.passed(goal))

    def is_served(certificate):
        return all(served_certificate(each) == certificate for each in secured.addresses.values())

    def is_revoked(token):
        review = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview"}
        return "error" in sandbox.api.create(review | {"spec": {"token": token}})["status"]

    before, pids = failures(), [sandbox.process(name).pid for name in secured.addresses]
    with load.running():
        go_on()
        old_anchor, old_token = secured.anchor, sandbox.cluster.token_file("gateway").read_text()
        secured.renew_tokens()
        for signer, trusted in ((old, [old, new]), (new, [old, new]), (new, [new])):
            certificate = secured.mount(signer, trusted)
            eventually(lambda certificate=certificate: is_served(certificate))
            go_on()
        sandbox.api.delete("Secret", old_anchor, SYSTEM)
        eventually(lambda: is_revoked(old_token))
        go_on()
        consistently(lambda: load.passed(0))
    assert failures() == before
    assert pids == [sandbox.process(name).pid for name in secured.addresses]

    # Only a new connection shows that the gateway has taken up the new CA and its new token.
    sandbox.restart("hpa-marker")
    eventually(lambda: "OUTCOME_DONE" in tenants.ask("operator", "GatewayService/Trigger").text)
