"""A Route on the harness. The test plays its Revisions, the endpoints and the Gateway."""

from oarlock import Root
from oarlock.keys import SERVICE
from oarlock.objects import condition
from oarlock.testing import Harness
from oarlock_revision.controller import RevisionController
from oarlock_revision.model.names import CONFIGURATION, GATEWAY, HTTP_ROUTE, REVISION, ROUTE
from oarlock_revision.model.route_record import kept_by
from tests.support.revision.builders import conditions_of, revision
from tests.support.revision.routes import route, traffic_of

PUBLIC = {"route-gateway": "edge/public", "route-domain": "example.test"}
SERVING = {"Ready": "True", "Active": "True"}


class RoutesAlone(RevisionController):
    roots = (Root(ROUTE),)


def conditions(generation=None, **by_type):
    """From `Status/Reason`."""
    entries = []
    for type_, text in by_type.items():
        status, _, reason = text.partition("/")
        entries.append({"type": type_, "status": status, "reason": reason})
    return [e | {"observedGeneration": generation} for e in entries] if generation else entries


def endpoint_slice(service, pods):
    return {
        "apiVersion": "discovery.k8s.io/v1",
        "kind": "EndpointSlice",
        "metadata": {"name": service, "labels": {"kubernetes.io/service-name": service}},
        "endpoints": [
            {"addresses": [], "conditions": {"ready": True}, "targetRef": {"name": pod}}
            for pod in pods
        ],
    }


def gateway(programmed="True"):
    return {
        "apiVersion": "gateway.networking.k8s.io/v1",
        "kind": "Gateway",
        "metadata": {"name": "public", "namespace": "edge"},
        "status": {"conditions": conditions(Programmed=programmed)},
    }


class World:
    """It begins with the fit Revisions `a`, `b` and `c`."""

    def __init__(self, settings=None, *, gateway_api=True):
        kinds = [REVISION, CONFIGURATION, ROUTE, *((GATEWAY, HTTP_ROUTE) if gateway_api else ())]
        self.h = Harness(RoutesAlone, settings=settings or {}, kinds=kinds)
        self._pods = {}
        for name in "abc":
            self.revision(name)
        if settings and gateway_api:
            self.h.apply(gateway())

    def revision(self, name, *, pods=1, says=None, owner=None, desired=None, uid=None, **fields):
        obj = revision(name, **fields)
        obj["metadata"]["uid"] = uid = uid or f"uid-{name}"
        if owner:
            reference = {"apiVersion": obj["apiVersion"], "kind": "Configuration", "name": owner}
            obj["metadata"]["ownerReferences"] = [reference | {"uid": owner, "controller": True}]
        obj["status"] = {"conditions": conditions(**SERVING | (says or {}))}
        obj["status"] |= {"desiredReplicas": desired} if desired else {}
        self._pods[uid] = [f"{name}-{index}" for index in range(pods)]
        self.h.apply(obj, endpoint_slice(f"{name}-service", self._pods[uid]))

    def configuration(self, name="app", *, ready="True", labels=None, template=None, **status):
        self.h.apply(
            {
                "apiVersion": "serving.knative.dev/v1",
                "kind": "Configuration",
                "metadata": {"name": name, "labels": labels or {}},
                "spec": {"template": {"metadata": template or {}}},
                "status": {"observedGeneration": 1, "conditions": conditions(Ready=ready)} | status,
            }
        )

    def ask(self, *traffic, **fields):
        """Write the Route, and let only Oarlock act."""
        self.h.apply(route(*traffic, **fields))
        self.h.converge()

    def send(self, *traffic, **fields):
        """Write the Route, and let the endpoints and any Gateway follow."""
        self.ask(*traffic, **fields)
        self.follow_selectors()
        if self.h.controller.settings.route_gateway:
            self.judge()

    def follow_selectors(self):
        for service in self.h.list(SERVICE):
            pods = self._pods.get(next(iter(service["spec"]["selector"].values())), ())
            self.h.apply(endpoint_slice(service["metadata"]["name"], pods))
        self.h.converge()

    def judge(self, **verdict):
        """The Gateway gives each HTTPRoute a status."""
        for obj in self.h.list(HTTP_ROUTE):
            self.set_parents(obj["metadata"]["name"], [self.parent(obj, **verdict)])

    def parent(self, http_route, *, age=0, reference=None, **verdict):
        by_type = {"Accepted": "True", "ResolvedRefs": "True"} | verdict
        return {
            "parentRef": reference or http_route["spec"]["parentRefs"][0],
            "conditions": conditions(http_route["metadata"]["generation"] - age, **by_type),
        }

    def set_parents(self, name, parents):
        self.h.patch(HTTP_ROUTE, name, "default", {"status": {"parents": parents}})
        self.h.converge()

    @property
    def route(self):
        return self.h.get(ROUTE, "web")

    @property
    def ready(self):
        return conditions_of(self.route)["Ready"]

    def message(self, type_="Ready"):
        return condition(self.route, type_).get("message", "")

    @property
    def traffic(self):
        return traffic_of(self.route)

    @property
    def selected(self):
        """The Revision of each of the Route's core Services."""
        return {
            obj["metadata"]["name"]: next(iter(obj["spec"]["selector"].values())).removeprefix(
                "uid-"
            )
            for obj in self.h.list(SERVICE)
            if obj["metadata"].get("labels", {}).get("serving.knative.dev/route") == "web"
        }

    @property
    def http_routes(self):
        return {obj["metadata"]["name"]: obj for obj in self.h.list(HTTP_ROUTE)}

    @property
    def kept(self):
        return "".join(sorted(kept_by(self.route, self.h.now).revisions))
