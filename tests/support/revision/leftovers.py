"""The objects of the Service `web`, as a Knative that has been removed leaves them."""

from oarlock.children.ownership import owner_reference
from oarlock.objects import merge
from tests.support.revision.builders import container
from tests.support.revision.configurations import template
from tests.support.revision.routes import latest, to
from tests.support.revision.services import service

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
