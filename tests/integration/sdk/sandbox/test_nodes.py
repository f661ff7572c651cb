import pytest

from oarlock.objects import condition
from oarlock.sandbox.nodes.script import PREFIX
from oarlock.testing import eventually

APP = {"name": "app", "image": "web:1", "resources": {"requests": {"cpu": "2"}}}


class Pods:
    def __init__(self, api, namespace):
        self.api, self.namespace = api, namespace

    def create(self, name, script=None, **spec):
        metadata = {"name": name, "annotations": prefixed(script or {})}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata}
        self.api.create({**pod, "spec": {"containers": [APP], **spec}}, self.namespace)

    def get(self, name):
        return self.api.get("Pod", name, self.namespace)

    def patch(self, name, patch, subresource=""):
        self.api.patch(
            "Pod", name, self.namespace, patch, type="strategic", subresource=subresource
        )

    def annotate(self, name, script):
        self.patch(name, {"metadata": {"annotations": prefixed(script)}})

    def app(self, name):
        return self.get(name)["status"]["containerStatuses"][0]

    def wait_for(self, name, type_, **fields):
        eventually(lambda: fields.items() <= (condition(self.get(name), type_) or {}).items())

    def event(self, name, reason):
        fields = f"involvedObject.name={name},reason={reason}"
        return eventually(lambda: self.api.list("Event", self.namespace, fields=fields)[0])


def prefixed(script):
    return {PREFIX + name: value for name, value in script.items()}


@pytest.fixture
def pods(sandbox, namespace):
    return Pods(sandbox.api, namespace)


def test_a_deployment_gets_ready_endpoints(sandbox, namespace):
    sandbox.kubectl("-n", namespace, "create", "deployment", "web", "--image=web", "--replicas=3")
    sandbox.kubectl("-n", namespace, "expose", "deployment", "web", "--port=80")

    def ready_addresses():
        slices = sandbox.api.list("EndpointSlice", namespace)
        endpoints = [endpoint for found in slices for endpoint in found["endpoints"] or ()]
        return {entry["addresses"][0] for entry in endpoints if entry["conditions"]["ready"]}

    eventually(lambda: len(ready_addresses()) == 3)
    sandbox.api.delete("Deployment", "web", namespace)
    eventually(lambda: not sandbox.api.list("Pod", namespace))


def test_readiness_follows_the_annotation_and_the_gates(pods):
    sidecar = {"name": "proxy", "image": "proxy", "restartPolicy": "Always"}
    pods.create(
        "web",
        {"ready-after": "never"},
        initContainers=[{"name": "setup", "image": "setup"}, sidecar],
        readinessGates=[{"conditionType": "example.com/open"}],
    )
    pods.wait_for("web", "Initialized", status="True")
    pods.wait_for("web", "Ready", reason="ContainersNotReady")
    pods.annotate("web", {"ready-after": "1s"})
    pods.wait_for("web", "Ready", reason="ReadinessGatesNotReady")
    pods.patch(
        "web",
        {"status": {"conditions": [{"type": "example.com/open", "status": "True"}]}},
        "status",
    )
    pods.wait_for("web", "Ready", status="True")
    pods.annotate("web", {"ready-after": "never"})
    pods.wait_for("web", "Ready", status="False")
    assert pods.event("web", "Unhealthy")["source"]["component"] == "kubelet"


def test_a_resize_is_held_and_then_applied(pods):
    pods.create("web", {"resize": "Deferred"})
    pods.wait_for("web", "Ready", status="True")
    smaller = {"requests": {"cpu": "500m"}}
    pods.patch("web", {"spec": {"containers": [{"name": "app", "resources": smaller}]}}, "resize")
    pods.wait_for("web", "PodResizePending", reason="Deferred")
    assert pods.app("web")["resources"] == APP["resources"]
    pods.annotate("web", {"resize": None})
    eventually(lambda: pods.app("web")["resources"] == smaller)
    assert not condition(pods.get("web"), "PodResizePending")
    assert pods.app("web")["restartCount"] == 0


def test_each_crash_annotation_is_one_restart(pods):
    pods.create("web")
    for restarts in (1, 2):
        pods.wait_for("web", "Ready", status="True")
        pods.annotate("web", {"crash": "OOMKilled"})
        eventually(lambda n=restarts: pods.app("web")["restartCount"] == n)
    assert pods.app("web")["lastState"]["terminated"]["exitCode"] == 137
    assert f"{PREFIX}crash" not in pods.get("web")["metadata"].get("annotations", {})


def test_faults_show_in_status_and_events(pods):
    pods.create("typo", {"ready-after": "soon"})
    pods.create("looping", {"crash-loop": "1", "back-off": "200ms"})
    pods.create("no-image", {"image-pull": "fail"})
    pods.create("evicted", {"evict": "The node was low on memory."})
    eventually(lambda: pods.event("looping", "BackOff")["count"] > 1)
    eventually(lambda: pods.app("no-image")["state"]["waiting"]["reason"] == "ImagePullBackOff")
    eventually(lambda: pods.get("evicted")["status"]["reason"] == "Evicted")
    assert "'soon' is not a duration" in pods.event("typo", "InvalidAnnotation")["message"]
    pods.wait_for("typo", "Ready", status="True")


def test_jobs_complete_or_fail(sandbox, namespace):
    outcomes = {"0": "Complete", "1": "Failed"}
    for code in outcomes:
        template = {
            "metadata": {"annotations": prefixed({"exit-after": "0s", "exit-with": code})},
            "spec": {"restartPolicy": "Never", "containers": [APP]},
        }
        job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": f"exit-{code}"}}
        sandbox.api.create({**job, "spec": {"backoffLimit": 0, "template": template}}, namespace)
    for code, outcome in outcomes.items():
        eventually(
            lambda c=code, o=outcome: condition(sandbox.api.get("Job", f"exit-{c}", namespace), o)
        )


def test_lingering_and_manual_pods_are_left_alone(pods):
    pods.create("slow", {"stop-after": "never"})
    pods.wait_for("slow", "Ready", status="True")
    pods.api.delete("Pod", "slow", pods.namespace)
    pods.create("manual", {"manual": "true"}, nodeName="node-1")
    pods.create("later")
    pods.wait_for("later", "Ready", status="True")
    assert pods.get("slow")["status"]["phase"] == "Running"
    assert "containerStatuses" not in pods.get("manual")["status"]

    pods.annotate("slow", {"stop-after": None})
    pods.api.delete("Pod", "manual", pods.namespace)
    eventually(lambda: len(pods.api.list("Pod", pods.namespace)) == 1)
