"""Taking over the objects of a Knative that has been removed."""

import pytest

from oarlock.children.ownership import owner_reference
from oarlock.objects import merge
from oarlock.testing import eventually
from tests.support.revision.builders import container
from tests.support.revision.configurations import template
from tests.support.revision.routes import KSVC, ROUTE, latest, to
from tests.support.revision.services import ServiceSpace, service
from tests.support.revision.space import NAME, served_kind

pytestmark = pytest.mark.slow

S = "serving.knative.dev/"
USERS = {S + "creator": "ann", S + "lastModifier": "ann"}
PROBE = {"successThreshold": 1, "tcpSocket": {"port": 0}}
DEFAULTED = template(
    containers=[container(name="user-container", resources={}, readinessProbe=PROBE)],
    containerConcurrency=0,
    enableServiceLinks=False,
    timeoutSeconds=300,
)
READY = {"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}]}
ADDRESSES = {
    "by-name": {"type": "ExternalName", "externalName": "ingress.example"},
    "headless": {"clusterIP": "None"},
}
OLD, SERVING = "web-00000", "web-00001"


def leave(space, owner, kind, spec, status=None, api="serving.knative.dev/v1", **metadata):
    marks = {"name": "web", "labels": {S + "service": "web"}}
    marks["ownerReferences"] = [owner_reference(owner)]
    made = space.create(
        {"apiVersion": api, "kind": kind, "metadata": merge(marks, metadata), "spec": spec}
    )
    if status:
        space.patch(kind, made["metadata"]["name"], {"status": status}, subresource="status")
    return made


def leave_a_service(space, address):
    ksvc = space.create(service(DEFAULTED, latest(), annotations=USERS))
    uids = {S + "serviceUID": ksvc["metadata"]["uid"]}
    routed = {S + "routes": "web"}
    status = READY | {"latestCreatedRevisionName": SERVING, "latestReadyRevisionName": SERVING}
    spec, notes = {"template": DEFAULTED}, USERS | routed
    owner = leave(space, ksvc, "Configuration", spec, status, labels=uids, annotations=notes)

    uids |= {S + "configuration": "web", S + "configurationUID": owner["metadata"]["uid"]}
    for generation, (name, state) in enumerate({OLD: "reserve", SERVING: "active"}.items()):
        labels = uids | {S + "configurationGeneration": str(generation), S + "routingState": state}
        made = leave(space, owner, "Revision", DEFAULTED["spec"], READY, name=name, labels=labels)
        pods = {S + "revision": name, S + "revisionUID": made["metadata"]["uid"]}
        containers = [container(name="user-container"), container(name="queue-proxy")]
        pod = {"metadata": {"labels": pods}, "spec": {"containers": containers}}
        spec = {"replicas": generation, "selector": {"matchLabels": pods}, "template": pod}
        leave(space, made, "Deployment", spec, api="apps/v1", name=f"{name}-deployment")

    spec = {"traffic": [latest(of="web")]}
    status = READY | {"traffic": [to(SERVING) | {"latestRevision": True}]}
    finalizers = ["routes.serving.knative.dev"]
    route = leave(space, ksvc, "Route", spec, status, annotations=USERS, finalizers=finalizers)
    ports = [{"name": "http2", "port": 80, "appProtocol": "kubernetes.io/h2c"}]
    spec = address | {"ports": ports}
    return leave(space, route, "Service", spec, api="v1", labels={S + "route": "web"})["spec"]


def test_they_are_unharmed_until_a_release_takes_over(sandbox_factory):
    settings = {"min-non-active-revisions": "0", "max-non-active-revisions": "0"}
    sandbox = sandbox_factory(services=[NAME], settings={NAME: settings | {"drain-period": "1s"}})
    left = {}
    with served_kind(sandbox.api, "PodAutoscaler", "autoscaling.internal.knative.dev"):
        eventually(lambda: sandbox.status(NAME).observing_reason)
        for name, address in ADDRESSES.items():
            sandbox.kubectl("create", "namespace", name)
            space = ServiceSpace(sandbox, name)
            left[space] = leave_a_service(space, address)

    for space, address in left.items():
        space.wait_route("Unknown/RevisionMissing", [f"{SERVING}=100"])
        space.wait_route_quiet()
        space.wait_service_quiet()
        assert space.revision_names() == [OLD, SERVING]
        assert space.get("Service")["spec"] == address
        assert space.deployment(SERVING)["metadata"]["generation"] == 1

    released, handed_over = left
    released.patch(KSVC, "web", {"spec": service(template(2))["spec"]})
    handed_over.delete("Deployment", f"{SERVING}-deployment")
    for space, name in ((released, "web-00002"), (handed_over, SERVING)):
        space.wait_route(traffic=[f"{name}=100"])
        found = space.get("Service")["spec"]
        assert (space.selected(), found["type"]) == (name, "ClusterIP")
        assert found["clusterIP"] != "None"
        assert [(port["port"], port.get("appProtocol")) for port in found["ports"]] == [(80, None)]

    released.delete(KSVC, "web")
    eventually(lambda: "deletionTimestamp" in released.get(ROUTE)["metadata"])
    released.apply()
    eventually(lambda: "its finalizer routes.serving.knative.dev" in str(released.get(KSVC)))
    released.patch(ROUTE, "web", {"metadata": {"finalizers": None}})
    released.wait_route(traffic=[f"{SERVING}=100"])
