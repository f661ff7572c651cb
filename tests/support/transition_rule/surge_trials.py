"""Deployments on one node of a sandbox, and a watch that sees every count of their Ready pods."""

import collections
import contextlib
import json
import subprocess

from oarlock.objects import labels
from oarlock.sandbox import tools
from oarlock.sandbox.api import ApiError
from oarlock.sandbox.processes import environment
from oarlock.testing import eventually
from oarlock_transition_rule.model.names import SURGE_KEY
from oarlock_transition_rule.model.pods import is_leaving, is_serving, name_of
from tests.support.transition_rule.builders import workload
from tests.support.transition_rule.space import READY_AFTER

NODE = "node-1"


def deployment(space, name, replicas=1, **spec):
    """Its pods prefer `NODE`, and are not Ready until the test says so."""
    manifest = workload("Deployment", name, replicas, {"test": space.name}, {READY_AFTER: "never"})
    manifest["spec"] |= spec
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [NODE]}]}
    preferred = [{"weight": 100, "preference": term}]
    manifest["spec"]["template"]["spec"]["affinity"] = {
        "nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}
    }
    return manifest


def hpa(name, most):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
    return {
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": name},
        "spec": {"scaleTargetRef": target, "minReplicas": 1, "maxReplicas": most},
    }


def start(space, *manifests):
    """Returns the Deployments' pods, once those are Ready."""
    for manifest in manifests:
        space.api.apply(manifest, space.name, manager="gitops")
    wanted = sum(manifest["spec"]["replicas"] for manifest in manifests)
    eventually(lambda: make_ready(space) or len(space.available()) == wanted)
    return space.pods()


def make_ready(space):
    """Every pod that waits for it."""
    for pod in space.pods():
        if pod["metadata"].get("annotations", {}).get(READY_AFTER) == "never" and not is_leaving(
            pod
        ):
            with contextlib.suppress(ApiError):  # it may have gone meanwhile
                space.make_ready(name_of(pod))


def released(space):
    """The apps that have a released pod."""
    return sorted(labels(pod)["app"] for pod in space.pods(SURGE_KEY) if not is_leaving(pod))


class ReadyWatch:
    """Keeps every change of a namespace's pods in a file."""

    def __init__(self, space, file):
        self._space, self._file = space, file
        path = f"/api/v1/namespaces/{space.name}/pods"
        self._first = space.api.request("GET", path)
        url = f"{path}?watch=true&resourceVersion={self._first['metadata']['resourceVersion']}"
        env = environment({"KUBECONFIG": str(space.sandbox.kubeconfig)})
        with file.open("w") as out:
            command = [tools.ensure("kubectl"), "get", "--raw", url]
            self._process = subprocess.Popen(command, env=env, stdout=out)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def fewest_ready(self):
        """By the label `app`, the fewest Ready pods that there have been at any moment."""
        eventually(lambda: _versions(self._replay()[0].values()) == _versions(self._space.pods()))
        return self._replay()[1]

    def _replay(self):
        pods = {name_of(pod): pod for pod in self._first["items"]}
        fewest = dict(_ready(pods))
        for line in self._file.read_text().split("\n")[:-1]:
            event = json.loads(line)
            assert event["type"] != "ERROR", event
            pods[name_of(event["object"])] = event["object"]
            if event["type"] == "DELETED":
                del pods[name_of(event["object"])]
            ready = _ready(pods)
            fewest = {app: min(count, ready[app]) for app, count in fewest.items()}
        return pods, fewest


def _ready(pods):
    return collections.Counter(labels(pod)["app"] for pod in pods.values() if is_serving(pod))


def _versions(pods):
    return {pod["metadata"]["resourceVersion"] for pod in pods}
