"""A sandbox in which Kubernetes' workload controllers can be held, so that only Oarlock acts.

A plan runs none of those controllers. While they are held, a change must therefore settle in
exactly the planned state. What they cause once they go on is past the end of the forecast.
"""

import re
import signal
from pathlib import Path

from oarlock.keys import Key, Kind
from oarlock.objects import annotations, controller_of, is_terminating, is_true, labels
from oarlock.selectors import Selector
from oarlock.testing import eventually
from oarlock.v1 import gateway_pb2 as pb
from oarlock_cpu_boost.model.figures.record import UNCOUNTED
from oarlock_cpu_boost.model.marks import MARK
from tests.support.puppet.widgets import read

MANUAL = Path(__file__).parents[3] / "docs/develop/writing-a-controller.md"

KSVC, REVISION = "Service.serving.knative.dev", "Revision.serving.knative.dev"
DEPLOYMENT = "Deployment.apps"
CLUSTER_BOOST = "ClusterStartupCPUBoost.oarlock.dev"
BOOSTS = ("StartupCPUBoost.autoscaling.x-k8s.io", CLUSTER_BOOST)
RULE_SETS = ("PodTransitionRule.apps.kusionstack.io", "DisruptionPolicy.oarlock.dev")
KEYS = {
    "revision": (KSVC, "Configuration.serving.knative.dev", "Route.serving.knative.dev", REVISION),
    "cpu-boost": (*BOOSTS, "Pod"),
    "hpa-marker": (DEPLOYMENT,),
    "transition-rule": RULE_SETS,
    "reloader": (DEPLOYMENT,),
}
"""The kinds of each controller's keys."""

_OTHER_KINDS = ("HorizontalPodAutoscaler.autoscaling", "Service", "ConfigMap")
_KINDS = sorted({kind for kinds in (*KEYS.values(), _OTHER_KINDS) for kind in kinds})
_MANAGER, _WORKLOADS = "kube-controller-manager", "workload-controllers"
_SETTLE_SECONDS = 120


def save_reloader(directory):
    """The manual's example, as the module `reloader`."""
    (directory / "reloader.py").write_text(
        re.findall(r"(?s)```python\n(.*?)```", MANUAL.read_text())[0]
    )


def options(registry):
    """For a sandbox with every controller. The module `reloader` must be importable."""
    revision = {
        "allowed-registries": registry.host,
        "registry-ca-file": registry.ca_file,
        "drain-period": "0s",
    }
    housekeeping = {"controllers": ["garbagecollector", "namespace", "serviceaccount"]}
    return {
        "controllers": {"reloader": "reloader:Reloader"},
        "settings": {"revision": revision, _MANAGER: housekeeping},
        "tracing": False,
    }


class Cluster:
    def __init__(self, sandbox):
        self.sandbox, self.api = sandbox, sandbox.api
        manager = sandbox.process(_MANAGER)
        own = {"controllers": ["deployment", "replicaset", "endpointslice"], "secure-port": 0}
        sandbox.run(_WORKLOADS, manager.command, manager.settings | own, manager.env)

    def workloads_held(self):
        """Stopped, not frozen: with stale caches they would make pods for deleted owners."""
        return self.sandbox.stopped(_WORKLOADS, how=signal.SIGKILL)

    def snapshot(self, namespace):
        """By key. A team's cluster-wide boost has the name of its namespace."""
        listed = (
            self.api.list(kind, fields=f"metadata.name={namespace}")
            if kind == CLUSTER_BOOST
            else self.api.list(kind, namespace)
            for kind in _KINDS
        )
        return {str(Key.of(obj)): obj for objects in listed for obj in objects}

    def settled(self, namespace, *, workloads, writing=True):
        """The namespace's objects, once nobody has anything left to do about them."""

        def at_rest():
            objects = self.snapshot(namespace)
            self._check_collected(namespace, objects)
            if workloads:
                self._check_workloads(namespace, objects)
            self._check_gateway(namespace, objects)
            if writing:
                self._check_controllers(objects)
            assert self.snapshot(namespace) == objects
            return [objects]

        return eventually(at_rest, _SETTLE_SECONDS)[0]

    def writes(self, namespace, since):
        """The stored writes of the controllers, as (controller, verb, key, subresource)."""
        return {
            (each.account.removeprefix("oarlock-"), each.verb, _key_of(each), each.subresource)
            for each in self.sandbox.audit.writes(since)
            if namespace in (each.namespace, each.name)
            and each.account.startswith("oarlock-")
            and each.resource != "events"
            and each.code < 300
            and "dryRun" not in each.uri
        }

    def dry_replace(self, obj):
        key = Key.of(obj)
        root = "apis" if key.kind.group else "api"
        scope = f"/namespaces/{key.namespace}" if key.namespace else ""
        path = f"/{root}/{obj['apiVersion']}{scope}/{_plural(key.kind.name)}/{key.name}"
        return self.api.request("PUT", path, obj, params={"dryRun": "All"})

    def _check_collected(self, namespace, objects):
        found = self.api.find("Namespace", namespace)
        assert not (found and is_terminating(found)), "the namespace is terminating"
        unseen = self.api.list("ReplicaSet", namespace)
        everything = [*objects.values(), *unseen]
        uids = {obj["metadata"]["uid"] for obj in everything}
        for obj in everything:
            owners = {owner["uid"] for owner in obj["metadata"].get("ownerReferences", ())}
            assert owners <= uids, f"{Key.of(obj)} has lost its owner"
            assert not is_terminating(obj), f"{Key.of(obj)} is terminating"

    def _check_workloads(self, namespace, objects):
        pods = of_kind(objects, "Pod")
        for each in of_kind(objects, DEPLOYMENT):
            wanted, status = each["spec"]["replicas"], each["status"]
            assert status["observedGeneration"] == each["metadata"]["generation"]
            counts = ("replicas", "updatedReplicas", "availableReplicas")
            assert {status.get(count, 0) for count in counts} == {wanted}, Key.of(each)
            progress = next(c for c in status["conditions"] if c["type"] == "Progressing")
            assert progress["reason"] == "NewReplicaSetAvailable", Key.of(each)
            assert len(selected(Selector.from_spec(each["spec"]["selector"]), pods)) == wanted
        assert all(is_true(pod, "Ready") for pod in pods)
        slices = self.api.list("EndpointSlice", namespace)
        for each in of_kind(objects, "Service"):
            named = Selector.from_labels({"kubernetes.io/service-name": each["metadata"]["name"]})
            own = selected(named, slices)
            endpoints = [end for one in own for end in one.get("endpoints") or ()]
            behind = selected(Selector.from_labels(each["spec"]["selector"]), pods)
            assert own, f"{Key.of(each)} has no EndpointSlice"
            assert {end["targetRef"]["uid"] for end in endpoints if end["conditions"]["ready"]} == {
                pod["metadata"]["uid"] for pod in behind
            }

    def _check_gateway(self, namespace, objects):
        """Its cache has these very objects, and its queues are empty."""
        overview = self.sandbox.overview()
        watched = {each.kind for each in overview.watches} & set(_KINDS) - {CLUSTER_BOOST}
        name = pb.Query().fields.add(segments=["metadata", "name"])
        queries = [pb.Query(kind=kind, namespace=namespace, fields=[name]) for kind in watched]
        for kind, answer in zip(watched, read(self.sandbox, *queries), strict=True):
            cached = re.findall(r'"resourceVersion": ?"(\d+)"', "".join(answer.objects))
            stored = [obj["metadata"]["resourceVersion"] for obj in of_kind(objects, kind)]
            assert sorted(cached) == sorted(stored), f"the cache is behind on {kind}"
        for each in self.sandbox.overview().controllers:
            assert each.depth + each.running == 0, f"{each.name} is busy"

    def _check_controllers(self, objects):
        """A direct dry run reads the API server, so it tells whether a write is still to come."""
        for pod in of_kind(objects, "Pod"):
            assert MARK in labels(pod) or UNCOUNTED not in annotations(pod), "it is not counted yet"
        for controller, kinds in KEYS.items():
            for obj in of_kind(objects, *kinds):
                result = self.sandbox.reconcile(controller, Key.of(obj), dry_run=True)
                assert result.paused or not result.actions, f"{controller} will write: {result}"


def of_kind(objects, *kinds):
    return [obj for key, obj in objects.items() if kind_of(key) in kinds]


def kind_of(key):
    return key.split("/")[1]


def owner_of(obj):
    """The key of its controller, or None."""
    if not (reference := obj and controller_of(obj)):
        return None
    return str(Key(obj["metadata"]["namespace"], Kind.of(reference), reference["name"]))


def selected(selector, objects):
    return [obj for obj in objects if selector.matches(labels(obj))]


def _key_of(request):
    kinds = {_plural(kind): kind for kind in _KINDS}
    resource = f"{request.resource}.{request.group}".rstrip(".")
    return f"{request.namespace}/{kinds.get(resource, resource)}/{request.name}"


def _plural(kind):
    name, dot, group = kind.lower().partition(".")
    return re.sub("ys$", "ies", f"{name}s") + dot + group
