"""What goes wrong on call, and the one command that explains it."""

import json
import re

from oarlock.objects import condition
from oarlock.sandbox.manifests import EXAMPLES, load_documents
from oarlock.testing import eventually
from oarlock.v1.observer_pb2 import TimelineRequest
from oarlock.v1.observer_pb2_grpc import ObserverServiceStub
from tests.support.cli.user import pod, wait_for_run
from tests.support.revision.builders import on_node, revision

HELLO = {"app": "hello"}


def example(name):
    return load_documents(EXAMPLES / f"{name}.yaml")[0]


def test_a_revision_whose_image_cannot_be_pulled(sandbox, namespace, user):
    sandbox.api.create(revision(annotations=on_node(image_pull="fail")), namespace)
    wait_for_run(sandbox, "revision", f"{namespace}/web", "ImagePullBackOff")

    seen = user.sees("why", "revision/web", "-n", namespace)
    assert "revision reconciles it Now web is not Ready" in seen
    assert 'Back-off pulling image "registry.example/web:1"' in seen
    assert re.search("Woken by .* Waits for .* Trace [0-9a-f]{32}", seen)

    child = user.json("why", "deploy", "web-deployment", "-n", namespace)
    assert child["object"] == f"{namespace}/Deployment.apps/web-deployment"
    (owner,) = [each for each in child["relations"] if each["controller"] == "revision"]
    assert owner["key"] == f"{namespace}/Revision.serving.knative.dev/web"
    assert "web is not Ready" in owner["status"]


def test_a_pod_that_is_still_boosted(sandbox, namespace, user):
    boost = example("cpu-boost")
    boost["spec"]["durationPolicy"]["fixedDuration"] = {"unit": "Minutes", "value": 60}
    sandbox.api.create(boost, namespace)
    eventually(
        lambda: (
            (condition(sandbox.api.get(boost["kind"], "hello", namespace), "Active") or {})[
                "status"
            ]
            == "True"
        )
    )

    def boosted():
        """The webhook lets a pod by if a busy machine makes it late."""
        sandbox.api.delete("Pod", "slow", namespace, grace_seconds=0, missing_ok=True)
        created = sandbox.api.create(pod("slow", HELLO, ready_after="never"), namespace)
        return created["spec"]["containers"][0]["resources"]["requests"]["cpu"] == "200m"

    eventually(boosted)
    wait_for_run(sandbox, "cpu-boost", f"{namespace}/Pod/slow", "boosted: will revert")

    seen = user.sees("why", "po/slow", "-n", namespace)
    assert re.search("cpu-boost reconciles it Now boosted: will revert app from 200m.* Ready", seen)
    assert "StartupCPUBoost/hello" in seen


def test_a_drain_that_is_held(sandbox, namespace, user):
    guarded = {"metadata": {"labels": {"oarlock.dev/transition-guard": "enabled"}}}
    sandbox.api.patch("Namespace", namespace, "", guarded)
    rules = example("transition-rule")
    rules["metadata"]["annotations"] = {"oarlock.dev/guard": "eviction"}
    sandbox.api.create(rules, namespace)
    sandbox.api.create(pod("busy", HELLO | {"example.com/busy": "true"}), namespace)
    node = eventually(lambda: sandbox.api.get("Pod", "busy", namespace)["spec"]["nodeName"])
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "busy"}}
    path = f"/api/v1/namespaces/{namespace}/pods/busy/eviction"

    def refused(query=""):
        arguments = ("create", "--raw", path + query, "-f", "-")
        return (
            "not-busy"
            in sandbox.kubectl(*arguments, input=json.dumps(eviction), check=False).stderr
        )

    eventually(lambda: refused("?dryRun=All"))

    def explained():
        assert refused()
        seen = user.sees("why", f"node/{node}")
        assert f"Pod {namespace}/busy is held in PreCheck" in seen
        assert "Because PodTransitionRule hello, rule not-busy" in seen
        assert "It is held in PreCheck Because" in user.sees("why", "pod/busy", "-n", namespace)

    eventually(explained, 150)


def test_a_pod_that_was_oom_killed_and_deleted(sandbox, namespace, user):
    observer = sandbox.stub("observer", ObserverServiceStub)

    def wait_for(reason):
        request = TimelineRequest(namespace=namespace, name="hungry")
        eventually(lambda: reason in [r.reason for r in observer.Timeline(request).records])

    words = "\x1b]0;owned\x07out of\r\nmemory\x9b2J[red]"
    sandbox.api.create(pod("hungry", termination_message=words), namespace)
    wait_for("ready")
    crash = {"metadata": {"annotations": {"sandbox.oarlock.dev/crash": "OOMKilled"}}}
    sandbox.api.patch("Pod", "hungry", namespace, crash)
    wait_for("container_terminated")
    sandbox.api.delete("Pod", "hungry", namespace)
    wait_for("deleted")

    seen = user.sees("timeline", "hungry", "-n", namespace)
    assert re.search(r"State deleted scheduling \S+s .* ready \S+ .* terminating", seen)
    assert re.search(r"code 137 \(OOMKilled\) after \S+, with a memory limit of 64Mi", seen)
    assert r"\x1b]0;owned\x07out of\r memory\x9b2J[red]" in seen
    assert "Pod was deleted" in seen
    eventually(lambda: user.run("why", "pod/hungry", "-n", namespace).returncode)
    told = user.is_told(5, "why", "pod/hungry", "-n", namespace)
    assert f"`oarlock timeline hungry -n {namespace}` for one that was deleted" in told


def test_a_service_that_is_down(sandbox, namespace, user):
    sandbox.api.create(example("cpu-boost"), namespace)
    wait_for_run(sandbox, "cpu-boost", f"{namespace}/hello", "containers boosted")
    with sandbox.stopped("cpu-boost"):
        eventually(
            lambda: any(
                each.name == "cpu-boost" and "connection refused" in each.problem
                for each in sandbox.overview().controllers
            )
        )
        status = user.sees("status", code=1)
        why = user.sees("why", "startupcpuboost/hello", "-n", namespace)
        doctor = user.sees("doctor", code=1)
    address = sandbox.address("cpu-boost")
    assert "cpu-boost down 0/1" in status
    assert f"cpu-boost is down, so its keys wait: {address}: connection refused" in status
    assert "Now unknown, as no replica of cpu-boost is ready" in why
    assert "While cpu-boost is down, the API server refuses what matches" in doctor
