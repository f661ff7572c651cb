"""The night of an on-call engineer, told the morning after."""

import json
import re

import pytest

from oarlock import times
from oarlock.keys import HPA
from oarlock.testing import eventually
from tests.support.cli.user import User
from tests.support.observer.observers import Observer, on_node, pod

pytestmark = pytest.mark.slow

SECRET = "hunter2-do-not-show"


def template(image, memory, **orders):
    container = {
        "name": "app",
        "image": image,
        "env": [{"name": "PASSWORD", "value": f"{SECRET}-{image}"}],
        "resources": {"limits": {"memory": memory}, "requests": {"memory": "64Mi"}},
    }
    return {
        "metadata": {"labels": {"app": "checkout"}, "annotations": on_node(**orders)},
        "spec": {"containers": [container], "nodeSelector": {"kubernetes.io/hostname": "node-2"}},
    }


def checkout(pod_template):
    spec = {
        "replicas": 3,
        "selector": {"matchLabels": {"app": "checkout"}},
        "strategy": {"rollingUpdate": {"maxSurge": "100%", "maxUnavailable": 0}},
        "template": pod_template,
    }
    metadata = {"name": "checkout"}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}


class Night:
    def __init__(self, sandbox, directory):
        self.sandbox, self.directory = sandbox, directory
        self.namespace = sandbox.create_namespace()
        self.history = Observer(sandbox, "observer", self.namespace)

    def kubectl(self, *words):
        return self.sandbox.kubectl(*words, "-n", self.namespace)

    def helm(self, pod_template):
        path = self.directory / "checkout.json"
        path.write_text(json.dumps(checkout(pod_template)))
        self.kubectl("apply", "--field-manager=helm", "-f", str(path))

    def wait_for(self, number, **where):
        """Until so many objects have such a record."""
        wanted = {"include": ["change", "write"], **where}
        eventually(lambda: len({r.object.uid for r in self.history.query(**wanted)}) >= number)

    def wait_for_rollouts(self, number):
        wanted = {"source": "change", "reason": "rollout_complete"}
        eventually(lambda: len(self.history.query(**wanted)) >= number)

    def set_node_ready(self, name, status):
        state = {"type": "Ready", "status": status, "reason": "Staged"}
        state["lastTransitionTime"] = times.format_time(times.now())
        patch = json.dumps({"status": {"conditions": [state]}})
        self.sandbox.kubectl("patch", "node", name, "--subresource=status", "-p", patch)
        nodes = Observer(self.sandbox, "observer", "")
        wanted = {"source": "change", "name": name, "reason": "node_condition"}
        eventually(lambda: nodes.query(**wanted)[-1].details["conditionStatus"] == status)


def in_order(text, *patterns):
    return re.search(".*".join(patterns), text)


def test_a_bad_night_is_told_after_the_workload_and_the_processes_are_gone(
    sandbox_factory, tmp_path
):
    sandbox = sandbox_factory(services=["observer", "hpa-marker"])
    night = Night(sandbox, tmp_path)
    namespace, api = night.namespace, sandbox.api
    night.history.wait_synced("Deployment.apps", "ReplicaSet.apps", "Node", str(HPA))

    night.helm(template("app:1", "512Mi"))
    night.wait_for_rollouts(1)
    night.kubectl("autoscale", "deploy/checkout", "--min=3", "--max=6")
    night.wait_for(1, source="write", kind="Deployment")
    night.helm(template("app:2", "256Mi", crash_loop="OOMKilled", ready_after="never"))
    eventually(lambda: len(night.history.query(reason="container_terminated")) > 3)
    night.wait_for(3, reason="BackOff")
    # Kubernetes gives whole seconds, in which the node's trouble must come after the first kills.
    killed = max(record.time.seconds for record in night.history.query(source="pod"))
    eventually(lambda: times.now().timestamp() >= killed + 1)
    for node in ("node-2", "node-3"):
        night.set_node_ready(node, "False")
        night.set_node_ready(node, "True")
    night.kubectl("rollout", "undo", "deploy/checkout")
    night.wait_for_rollouts(2)
    eventually(lambda: len(api.list("Pod", namespace)) == 3)
    night.kubectl("delete", "deploy/checkout", "hpa/checkout")
    night.wait_for(6, source="pod", reason="deleted")
    night.wait_for(4, source="change", reason="deleted")
    assert api.list("ReplicaSet", namespace) == []
    for process in ("gateway", "observer"):
        sandbox.kill(process)
    for process in ("gateway", "observer"):
        sandbox.wait_ready(process)
    night.history.wait_synced()

    user = User.of(sandbox)
    user.environment["TZ"] = "Asia/Kolkata"
    command = ("timeline", "deploy/checkout", "-n", namespace, "--since", "12h")
    eventually(lambda: user.run(*command).returncode == 0)
    seen = user.sees(*command)
    summary, _, lines = seen.partition("Summary")[2].partition("IST (UTC+05:30)")
    clock = r"(yesterday )?\d\d:\d\d"
    assert in_order(
        summary,
        rf"image app:1 to app:2 at {clock} by helm; also memory limit 512Mi to 256Mi",
        rf"from {clock}, 3 of 3 new pods OOMKilled at 256Mi \(\d+ times",
        "node/node-2 NotReady",
        rf"rolled back: image app:2 to app:1 at {clock} by kubectl",
        rf"deleted at {clock}",
    ), seen
    assert "Oarlock's hpa-marker changed deployment/checkout" in summary
    assert in_order(
        lines,
        "deployment/checkout: created by helm with image app:1",
        "variable PASSWORD changed",
        r"3 pods of checkout-\w+: container app OOMKilled at 256Mi \(\d+ times",
        "node/node-2: NotReady",
        "deployment/checkout: deleted",
    ), seen
    assert "Event BackOff" in lines
    assert "node-3" not in seen
    assert "times are in UTC" in user.sees(*command, "--utc")

    stored = night.history.query(include=["change", "write"])
    whole = user.json(*command)
    assert {record.id for record in stored} <= {record["id"] for record in whole["records"]}
    assert SECRET not in seen + json.dumps(whole)

    on_node = user.sees("timeline", "node", "node-2")
    killed = rf"3 pods of replicaset/checkout-\w+ in {namespace} OOMKilled"
    assert in_order(on_node, killed, "NotReady"), on_node
    quiet = user.sees("timeline", "deploy/checkout", "-n", namespace, "--until", "2020-01-01")
    assert in_order(quiet, "nothing is recorded", "Its latest record is from"), quiet
    told = user.is_told(5, "timeline", "sts/checkout", "-n", namespace)
    meant = f"try `oarlock timeline deployment.apps/checkout -n {namespace}`"
    assert meant in told
    assert meant in user.is_told(5, "timeline", "checkout", "-n", namespace)
    assert "try `oarlock timeline node/node-2`" in user.is_told(5, "timeline", "node-2")
    assert user.sees("why", "node/node-2").endswith("oarlock timeline node/node-2")


def test_a_custom_workloads_story_outlives_its_crd(sandbox, namespace, user):
    group, api = f"{namespace}.example.com", sandbox.api
    schema = {"openAPIV3Schema": {"type": "object"}}
    definition = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": "Flock", "plural": "flocks", "shortNames": ["flk"]},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    crd = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    api.create(crd | {"metadata": {"name": f"flocks.{group}"}, "spec": definition})
    flock = {"apiVersion": f"{group}/v1", "kind": "Flock", "metadata": {"name": "geese"}}
    uid = eventually(lambda: api.create(flock, namespace))["metadata"]["uid"]
    owner = {"apiVersion": f"{group}/v1", "kind": "Flock", "name": "geese", "uid": uid}
    history = Observer(sandbox, "observer", namespace)
    for name, image, orders in (("a", "app:1", {}), ("b", "app:2", {"image_pull": "fail"})):
        goose = pod(name, **orders)
        goose["metadata"]["ownerReferences"] = [owner | {"controller": True}]
        goose["spec"]["containers"][0]["image"] = image
        api.create(goose, namespace)
        history.wait_for(name, "container_waiting" if orders else "ready")
    story = ("first pod with image app:2", "1 of 1 new pod could not pull the image")
    assert in_order(user.sees("timeline", "flk/geese", "-n", namespace), *story)
    assert f"/geese -n {namespace}`" in user.is_told(5, "timeline", "flk/geese")

    sandbox.kubectl("delete", "crd", f"flocks.{group}")
    seen = user.sees("timeline", f"flocks.v1.{group}/geese", "-n", namespace)
    assert in_order(seen, f"Flock {namespace}/geese", *story), seen

    only_pod = user.json("timeline", "b", "-n", namespace)
    assert only_pod.keys() == {"records", "nextPageToken", "uid", "otherUids"}
    assert "created" in [record["reason"] for record in only_pod["records"]]
    assert user.json("timeline", "pod/b", "-n", namespace, "--until", "2020-01-01")["records"] == []
