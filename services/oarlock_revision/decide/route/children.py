"""The core Services and the HTTPRoutes that a Route should own."""

from oarlock.fields import dig
from oarlock.keys import Kind, Object
from oarlock.objects import annotations, labels
from oarlock_revision.decide.route.hosts import Host
from oarlock_revision.decide.route.plan import Plan
from oarlock_revision.model import names
from oarlock_revision.model.names import GATEWAY, HTTP_ROUTE, Child, pod_selector
from oarlock_revision.model.route.options import GatewayName, RouteOptions
from oarlock_revision.model.route.view import RouteView


def core_service(host: Host, view: RouteView) -> Object:
    revision = view.revisions[host.selected]
    port = {"name": "http", "port": 80, "protocol": "TCP", "targetPort": names.PORT_NAME}
    if _speaks_h2c(revision):
        port["appProtocol"] = "kubernetes.io/h2c"
    spec = {
        "type": "ClusterIP",
        "selector": pod_selector(revision),
        "ports": [port],
        "publishNotReadyAddresses": False,
    }
    return _child(Child.SERVICE.kind, host, view, spec)


def http_route(host: Host, view: RouteView, gateway: GatewayName, options: RouteOptions) -> Object:
    """The server's defaults are spelled out, so that an edit to one of them is undone."""
    backends = [
        {
            "group": "",
            "kind": "Service",
            "name": Child.SERVICE.name_for(name),
            "port": 81 if _speaks_h2c(view.revisions[name]) else 80,
            "weight": percent,
        }
        for name, percent in host.shares.items()
    ]
    everything = {"path": {"type": "PathPrefix", "value": "/"}}
    spec = {
        "parentRefs": [parent_reference(gateway)],
        "hostnames": [options.public_host(view.route, host.tag)],
        "rules": [{"matches": [everything], "backendRefs": backends}],
    }
    return _child(HTTP_ROUTE, host, view, spec)


def parent_reference(gateway: GatewayName) -> Object:
    return {
        "group": GATEWAY.group,
        "kind": GATEWAY.name,
        "namespace": gateway.namespace,
        "name": gateway.name,
        **({"sectionName": gateway.listener} if gateway.listener else {}),
    }


def surplus(plan: Plan, view: RouteView) -> list[Object]:
    """The children to delete. An HTTPRoute goes before the Service that holds its host's name."""
    services, http_routes = view.owned(view.services), view.owned(view.http_routes)
    if plan.routing:
        # Knative may have left a headless Service. It maps no port, and no patch can give it an IP.
        headless = {k for k, obj in services.items() if dig(obj, "spec", "clusterIP") == "None"}
        wanted = {host.name for host in plan.hosts} - headless
    else:
        wanted = http_routes.keys() - view.in_the_way(view.services).keys() | services.keys()
    return [obj for name, obj in (*http_routes.items(), *services.items()) if name not in wanted]


def _child(kind: Kind, host: Host, view: RouteView, spec: Object) -> Object:
    def inherited(given: dict[str, str]) -> dict[str, str]:
        return {
            key: value
            for key, value in given.items()
            if key != names.LAST_APPLIED and not key.startswith(names.OARLOCK)
        }

    metadata = {
        "name": host.name,
        "labels": inherited(labels(view.route)) | {names.ROUTE_LABEL: view.name},
        "annotations": inherited(annotations(view.route)),
    }
    api_version = f"{kind.group}/{kind.version}".removeprefix("/")
    return {"apiVersion": api_version, "kind": kind.name, "metadata": metadata, "spec": spec}


def _speaks_h2c(revision: Object) -> bool:
    containers = dig(revision, "spec", "containers", default=())
    return any(port.get("name") == "h2c" for c in containers for port in c.get("ports") or ())
