"""Routes and their targets, and a namespace of them as their user sees it."""

from oarlock.objects import condition
from oarlock.testing import eventually
from oarlock.v1.controller_pb2 import OUTCOME_DONE
from tests.support.revision.builders import conditions_of, container, on_node
from tests.support.revision.space import Space

ROUTE = "Route.serving.knative.dev"
KSVC = "Service.serving.knative.dev"
CLUSTER_LOCAL = {"networking.knative.dev/visibility": "cluster-local"}
DRAINING = "oarlock.dev/draining"
H2C = container(ports=[{"name": "h2c", "containerPort": 9000}])


def to(revision, percent=100, tag=None):
    return {"revisionName": revision, "percent": percent, **({"tag": tag} if tag else {})}


def latest(percent=100, tag=None, of=None):
    optional = {"tag": tag, "configurationName": of}
    return {"latestRevision": True, "percent": percent} | {k: v for k, v in optional.items() if v}


def route(*traffic, name="web", labels=None):
    return {
        "apiVersion": "serving.knative.dev/v1",
        "kind": "Route",
        "metadata": {"name": name, "labels": labels or {}},
        "spec": {"traffic": list(traffic)},
    }


def traffic_of(obj):
    """`status.traffic`, with each entry as `[TAG:]REVISION=PERCENT`."""
    entries = obj.get("status", {}).get("traffic", ())
    return [f"{e.get('tag', '')}:{e['revisionName']}={e['percent']}".lstrip(":") for e in entries]


def backends_of(http_route):
    (rule,) = http_route["spec"]["rules"]
    return {f"{ref['name']}:{ref['port']}": ref["weight"] for ref in rule["backendRefs"]}


class RouteSpace(Space):
    """`kind` is what the user writes: a Route, or a Service."""

    def __init__(self, sandbox, name, kind=ROUTE):
        super().__init__(sandbox, name)
        self.kind = kind

    def release(self, version, *traffic, annotations=None, container=None, **node):
        """Give the Service `web` the template `web-VERSION`."""
        template = {
            "metadata": {
                "name": f"web-{version}",
                "annotations": {"version": version, **(annotations or {}), **on_node(**node)},
            },
            "spec": {"containers": [container or {"image": f"registry.example/web:{version}"}]},
        }
        spec = {"template": template, "traffic": list(traffic or [latest()])}
        service = {"apiVersion": "serving.knative.dev/v1", "kind": "Service"}
        return self.api.apply(service | {"metadata": {"name": "web"}, "spec": spec}, self.name)

    def send(self, *traffic, name="web"):
        return self.patch(self.kind, name, {"spec": {"traffic": list(traffic)}})

    def label(self, labels, name="web"):
        return self.patch(self.kind, name, {"metadata": {"labels": labels}})

    def wait_route(self, ready="True", traffic=None, saying="", name="web"):
        """Until the present generation's Ready reads as `Status/Reason`. Returns the object."""

        def matches():
            obj = self.get(self.kind, name)
            assert obj["status"]["observedGeneration"] == obj["metadata"]["generation"]
            assert conditions_of(obj)["Ready"] == ready, obj["status"]
            assert saying in condition(obj, "Ready").get("message", "")
            assert traffic is None or traffic_of(obj) == traffic
            return obj

        return eventually(matches)

    def selected(self, host="web"):
        """The name of the Revision that a core Service selects."""
        ((key, uid),) = self.get("Service", host)["spec"]["selector"].items()
        assert key == "serving.knative.dev/revisionUID"
        revisions = self.api.list("Revision", self.name)
        return next(obj["metadata"]["name"] for obj in revisions if obj["metadata"]["uid"] == uid)

    def wait_parked(self, revision):
        self.wait(revision, Active="False/NoTraffic")
        self.wait_replicas(0, revision)

    def wait_route_quiet(self, name="web"):
        def quiet():
            result = self.sandbox.trigger("revision", f"{self.name}/{ROUTE}/{name}")
            assert (result.outcome, list(result.actions)) == (OUTCOME_DONE, []), result.summary

        eventually(quiet)
