"""A real Gateway: Traefik, with Gateway API's CRDs from $OARLOCK_UPSTREAM/gateway-api.

It is never sent a request, since it would pass that on to a simulated pod.
"""

import re
from pathlib import Path

import yaml

from oarlock.objects import condition, is_true
from oarlock.sandbox.tools import ensure
from oarlock.testing import eventually
from tests.support.revision.routes import (
    CLUSTER_LOCAL,
    H2C,
    KSVC,
    ROUTE,
    RouteSpace,
    backends_of,
    latest,
    to,
)
from tests.support.revision.space import ACCOUNT, NAME
from tests.support.tls import free_port
from tests.support.upstream import UPSTREAM, UPSTREAM_MARKS

pytestmark = UPSTREAM_MARKS

GATEWAY = "Gateway.gateway.networking.k8s.io"
WAITS = "Unknown/IngressNotConfigured"
SETTINGS = {
    "route-gateway": "edge/public/web",
    "route-domain": "example.test",
    "drain-period": "1s",
}


def gateway_api(kind, name, spec):
    version = "gateway.networking.k8s.io/v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def start_traefik(sandbox):
    """Returns the listener that matches its entry point."""
    port = free_port()
    flags = [
        "--global.checknewversion=false",
        "--global.sendanonymoususage=false",
        f"--entrypoints.web.address=127.0.0.1:{port}",
        "--providers.kubernetesgateway=true",
        "--providers.kubernetesgateway.statusaddress.ip=127.0.0.1",
        "--log.level=DEBUG",
    ]
    # With the variables of a pod, it would look for that pod's cluster instead.
    in_cluster = dict.fromkeys(("KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"))
    env = {"KUBECONFIG": str(sandbox.dir / "kubeconfig"), **in_cluster}
    sandbox.run("traefik", [str(ensure("traefik")), *flags], env=env)
    controller = {"controllerName": "traefik.io/gateway-controller"}
    sandbox.api.create(gateway_api("GatewayClass", "traefik", controller))
    return {
        "name": "web",
        "protocol": "HTTP",
        "port": port,
        "hostname": "*.example.test",
        "allowedRoutes": {"namespaces": {"from": "All"}},
    }


def listen(sandbox, listener):
    spec = {"gatewayClassName": "traefik", "listeners": [listener]}
    sandbox.api.apply(gateway_api("Gateway", "public", spec), "edge")


def http_routes(space):
    return {obj["metadata"]["name"]: obj for obj in space.api.list("HTTPRoute", space.name)}


def check_a_gateway_that_comes_late(sandbox, space):
    space.release("v1")
    space.wait_route(WAITS, saying="edge/public cannot be used: Gateway API is not installed")
    eventually(lambda: space.selected() == "web-v1")
    space.wait_route_quiet()

    files = sorted(Path(UPSTREAM, "gateway-api").glob("*.yaml"))
    sandbox.cluster.install_crds([yaml.safe_load(path.read_text()) for path in files])
    listener = start_traefik(sandbox)
    space.wait_route(WAITS, saying="the Gateway edge/public does not exist")
    sandbox.api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "edge"}})
    listen(sandbox, listener)
    status = space.wait_route(traffic=["web-v1=100"])["status"]
    assert status["url"] == f"http://web.{space.name}.example.test"
    return listener


def check_a_split_and_a_tag(sandbox, space):
    space.release("v2", to("web-v1", 90), latest(10, tag="canary"), container=H2C)
    status = space.wait_route(traffic=["web-v1=90", "canary:web-v2=10"])["status"]
    assert status["traffic"][1]["url"] == f"http://canary-web.{space.name}.example.test"
    found = http_routes(space)
    assert backends_of(found["web"]) == {"web-v1-service:80": 90, "web-v2-service:81": 10}
    assert backends_of(found["canary-web"]) == {"web-v2-service:81": 100}
    for obj in found.values():
        assert "oarlock.dev/overruled" not in obj["metadata"]["annotations"], (
            "defaults are no drift"
        )
        (parent,) = obj["status"]["parents"]
        assert is_true({"status": parent}, "Accepted")
        assert is_true({"status": parent}, "ResolvedRefs")
    assert "leads to web-v1 alone" in condition(space.get(ROUTE), "IngressReady")["message"]
    weights = r'web-v1-service[^{}]*"weight":90[^{}]*},{[^{}]*web-v2-service[^{}]*"weight":10\b'
    log = sandbox.dir / "logs/traefik.log"
    eventually(lambda: re.search(weights, log.read_text().replace("\\", "")))
    space.wait_route_quiet()
    why = sandbox.status(NAME, f"{space.name}/{ROUTE}/web").key_status.splitlines()
    assert why[0] == "web is Ready, and sends 90% to web-v1, 10% to web-v2"
    assert f"http://canary-web.{space.name}.example.test leads to web-v2" in why


def check_the_refusals(sandbox, space, listener):
    refusals = {
        "NoMatchingListenerHostname": {"hostname": "*.elsewhere.test"},
        "NoMatchingParent": {"name": "other"},
        "NotAllowedByListeners": {"allowedRoutes": {"namespaces": {"from": "Same"}}},
    }
    for reason, change in refusals.items():
        listen(sandbox, listener | change)
        space.wait_route(f"False/{reason}", saying="edge/public does not accept the HTTPRoute web")
    listen(sandbox, listener)
    space.wait_route()

    # Paused, or else the Revision would mend its Service at once.
    wrong_port = {"spec": {"ports": [{"name": "http", "port": 82}]}}
    for damage in (
        lambda: space.patch("Service", "web-v1-service", wrong_port),
        lambda: space.delete("Service", "web-v1-service"),
    ):
        space.annotate({"oarlock.dev/paused": "true"}, "web-v1")
        eventually(lambda: sandbox.trigger(NAME, space.key("web-v1")).paused)
        damage()
        space.wait_route("False/BackendNotFound", saying="web-v1-service")
        space.annotate({"oarlock.dev/paused": None}, "web-v1")
        space.wait_route()

    sandbox.api.delete(GATEWAY, "public", "edge")
    space.wait_route(WAITS, saying="the Gateway edge/public does not exist")
    listen(sandbox, listener)
    space.wait_route()


def check_that_hosts_are_withdrawn(sandbox, space):
    good = space.get(KSVC)["spec"]["traffic"]
    space.send(to("web-v1", 5))
    space.wait_route("False/InvalidSpec")
    space.label(CLUSTER_LOCAL)
    # A label raises no generation, so only this tells the Route's next Ready from its last.
    eventually(lambda: condition(space.get(ROUTE), "Ready").get("reason") == "SplitUnsupported")
    assert not http_routes(space)
    space.label(dict.fromkeys(CLUSTER_LOCAL))
    space.send(*good)
    space.wait_route(traffic=["web-v1=90", "canary:web-v2=10"])
    assert len(http_routes(space)) == 2

    sandbox.restart(NAME, {"route-gateway": None})
    status = space.wait_route("False/SplitUnsupported", ["web-v1=100", "canary:web-v2=0"])["status"]
    assert (status["url"], http_routes(space)) == (status["address"]["url"], {})
    space.wait_route_quiet()
    before = len(sandbox.audit.requests(account=ACCOUNT, resource="httproutes"))
    sandbox.reconcile(NAME, f"{space.name}/{ROUTE}/web")
    assert len(sandbox.audit.requests(account=ACCOUNT, resource="httproutes")) == before


def test_a_service_behind_traefik(sandbox_factory):
    sandbox = sandbox_factory(services=[NAME], settings={NAME: SETTINGS})
    space = RouteSpace(sandbox, sandbox.create_namespace(), KSVC)
    listener = check_a_gateway_that_comes_late(sandbox, space)
    check_a_split_and_a_tag(sandbox, space)
    check_the_refusals(sandbox, space, listener)
    check_that_hosts_are_withdrawn(sandbox, space)
