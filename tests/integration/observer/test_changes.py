"""Changes to workloads, HPAs and nodes, as a real API server and kubectl make them."""

import json
import signal
from pathlib import Path

import pytest

from oarlock.testing import eventually
from oarlock.v1 import observer_pb2 as pb
from oarlock.v1.gateway_pb2 import OverviewRequest
from oarlock.v1.gateway_pb2_grpc import GatewayServiceStub
from oarlock_cli.client.health import is_broken
from tests.support.faults.api_proxy import ApiProxy
from tests.support.observer.builders import reasons
from tests.support.observer.observers import Pair, on_node, pod
from tests.support.observer.workloads import (
    SECRET,
    bytes_beside,
    changes_of,
    manifest,
    pod_template,
    with_secret,
)

pytestmark = pytest.mark.slow

DEPLOYMENTS = "Deployment.apps"
CRASHING = "tests.support.observer.crashing:CrashingObserver"
REVISION_CRD = Path(__file__).parents[3] / "deploy/chart/components/revision/crd.yaml"
IMAGE = "containers[app].image"


def recorded(observer, kind="Deployment", **where):
    return observer.query(source="change", kind=kind, **where)


def set_image(sandbox, namespace, image):
    sandbox.kubectl("-n", namespace, "set", "image", "deploy/web", f"app={image}")


def test_each_way_to_change_a_deployment_names_its_manager(sandbox, namespace, observer):
    observer.wait_synced(DEPLOYMENTS)

    def change(*arguments, obj=None):
        count = len(recorded(observer, reason="changed"))
        sandbox.kubectl("-n", namespace, *arguments, input=obj and json.dumps(obj))
        (record,) = eventually(lambda: recorded(observer, reason="changed")[count:])
        sandbox.kubectl("-n", namespace, "rollout", "status", "deploy/web")
        assert not record.backfilled
        return record.manager, *changes_of(record)

    helm = ("apply", "--server-side", "--force-conflicts", "--field-manager=helm", "-f-")
    sandbox.kubectl("-n", namespace, *helm, input=json.dumps(manifest(args=["-v"])))
    (created,) = eventually(lambda: recorded(observer, reason="created"))
    assert (created.manager, changes_of(created)) == (
        "helm",
        ["spec.replicas added 2", f"{IMAGE} added app:1"],
    )
    sandbox.kubectl("-n", namespace, "rollout", "status", "deploy/web")

    upgrade = manifest(image="app:2", args=["-v"], resources={"limits": {"memory": "256Mi"}})
    assert change(*helm, obj=upgrade) == (
        "helm",
        f"{IMAGE} changed app:1 app:2",
        "containers[app].resources.limits.memory added 256Mi",
    )
    assert change("set", "image", "deploy/web", "app=app:3") == (
        "kubectl-set",
        f"{IMAGE} changed app:2 app:3",
    )
    assert change("rollout", "undo", "deploy/web") == ("kubectl", f"{IMAGE} changed app:3 app:2")
    for replicas in (3, 4):
        assert change("scale", "deploy/web", f"--replicas={replicas}") == (
            "kubectl",
            f"spec.replicas changed {replicas - 1} {replicas}",
        )
    manager, restart = change("rollout", "restart", "deploy/web")
    assert (manager, "restartedAt] added 20" in restart) == ("kubectl-rollout", True)
    # The API server keeps no trace of who only removes a field.
    remove = [{"op": "remove", "path": "/spec/template/spec/containers/0/args"}]
    assert change("patch", "deploy/web", "--type=json", "-p", json.dumps(remove)) == (
        "",
        "containers[app].args removed",
    )
    assert change("autoscale", "deploy/web", "--min=1", "--max=3") == (
        "kube-controller-manager",
        "spec.replicas changed 4 3",
    )

    (hpa,) = eventually(lambda: recorded(observer, "HorizontalPodAutoscaler"))
    assert (hpa.details["targetKind"], hpa.details["targetName"]) == ("Deployment", "web")
    complete = recorded(observer, reason="rollout_complete")
    assert [record.details["revision"] for record in complete] == list("123456")
    sets = recorded(observer, "ReplicaSet", reason="changed")
    rollback = "metadata.annotations[deployment.kubernetes.io/revision] changed 2 4"
    assert rollback in [change for record in sets for change in changes_of(record)]
    assert {record.source for record in observer.query()} == {"pod", "event"}


def test_rollouts_end_and_stall(sandbox, namespace, observer):
    api, kinds = sandbox.api, ("Deployment", "StatefulSet", "DaemonSet")
    observer.wait_synced(*(f"{kind}.apps" for kind in kinds))

    def wait_for(kind, *expected):
        eventually(lambda: reasons(recorded(observer, kind)) == list(expected))

    for kind in kinds:
        api.create(manifest(kind), namespace)
        wait_for(kind, "created", "rollout_complete")
        api.patch(kind, "web", namespace, {"spec": {"template": pod_template("app:2")}})
        wait_for(kind, "created", "rollout_complete", "changed", "rollout_complete")

    stuck = {"metadata": {"annotations": on_node(ready_after="never")}}
    patch = {"spec": {"progressDeadlineSeconds": 1, "template": stuck}}
    api.patch("Deployment", "web", namespace, patch)
    stalled = eventually(lambda: recorded(observer, reason="rollout_stalled"))[0]
    assert (stalled.type, stalled.details["revision"]) == ("Warning", "3")
    sandbox.kubectl("-n", namespace, "rollout", "undo", "deploy/web")
    eventually(lambda: len(recorded(observer, reason="rollout_complete")) == 3)
    api.delete("Deployment", "web", namespace)
    eventually(lambda: len(recorded(observer, "ReplicaSet", reason="deleted")) == 3)
    deleted = eventually(lambda: recorded(observer, reason="deleted"))
    assert deleted[0].details["finalStateUnknown"] == "false"


def test_a_confined_observer_follows_nodes_and_custom_kinds(sandbox_factory, tmp_path):
    sandbox = sandbox_factory(services=["observer"], tracing=False)
    api, namespace = sandbox.api, sandbox.create_namespace()
    kinds = ("Node", "Revision.serving.knative.dev", "NetworkPolicy.networking.k8s.io")
    rule = {"apiGroups": ["serving.knative.dev"], "resources": ["*"], "verbs": ["list", "watch"]}
    sandbox.token("oarlock-gateway", "oarlock-system", rules=[rule])
    with Pair(sandbox, namespace, tmp_path) as pair:
        pair.start(change_kinds=",".join(kinds))
        pair.wait_synced("Node")
        eventually(lambda: "may not watch" in pair.details()[f"feed.{kinds[2]}.problem"])
        eventually(lambda: pair.details()[f"feed.{kinds[1]}.state"] == "not served")
        assert "problems" not in pair.details()
        overview = sandbox.stub(pair.gateway, GatewayServiceStub).Overview(OverviewRequest())
        assert not any(map(is_broken, overview.watches))

        def of_node():
            request = pb.QueryRequest(source="change", node="node-2")
            return pair.stub.Query(request, timeout=90).records

        sandbox.kubectl("cordon", "node-2")
        sandbox.kubectl("taint", "node", "node-2", "gpu=old:NoSchedule")
        down = {"type": "Ready", "status": "False", "reason": "KubeletNotReady"}
        patch = {"status": {"conditions": [down]}}
        api.patch("Node", "node-2", "", patch, type="strategic", subresource="status")
        sandbox.kubectl("uncordon", "node-2")
        eventually(lambda: "uncordoned" in reasons(of_node()))
        assert [(r.reason, r.manager, r.type, *changes_of(r)) for r in of_node()] == [
            ("created", "", "Normal"),
            ("cordoned", "kubectl", "Normal"),
            ("changed", "kubectl-taint", "Normal", "spec.taints[gpu:NoSchedule] added old"),
            ("node_condition", "", "Warning"),
            ("uncordoned", "", "Normal"),
        ]

        sandbox.restart(pair.name)
        sandbox.kubectl("apply", "-f", str(REVISION_CRD))
        pair.wait_synced(kinds[1])
        revision = {"apiVersion": "serving.knative.dev/v1", "kind": "Revision"}
        api.create(
            revision | {"metadata": {"name": "r"}, "spec": pod_template()["spec"]}, namespace
        )
        (created,) = eventually(lambda: recorded(pair, "Revision"))
        assert changes_of(created) == [f"spec.{IMAGE} added app:1"]
        assert pair.query(source="gap", include=["change"]) == []


def test_changes_are_stored_once_across_kills(sandbox, namespace, observer, pair):
    pair.start(target=CRASHING)
    for one in (observer, pair):
        one.wait_synced(DEPLOYMENTS, "ReplicaSet.apps")
    sandbox.api.create(manifest(spec={"replicas": 0}), namespace)
    order = pair.directory / "crash-at"
    for number, boundary in enumerate(("before a batch's commit", "after a batch's commit") * 2):
        eventually(lambda: recorded(pair, reason="created"))
        order.write_text(boundary)
        set_image(sandbox, namespace, f"app:{number}-seen")
        eventually(lambda: not order.exists())
        victims = [pair.name, pair.gateway][: 1 + number // 2]
        sandbox.stop(*victims, how=signal.SIGKILL)
        set_image(sandbox, namespace, f"app:{number}-meanwhile")
        sandbox.start(*victims)

    def same():
        assert len(recorded(pair, reason="changed")) == 8
        assert pair.ids(source="change") == observer.ids(source="change")

    eventually(same)
    changed = recorded(pair, reason="changed")
    assert {(record.manager, record.backfilled) for record in changed} == {("kubectl-set", False)}
    assert pair.query(source="gap", include=["change"]) == []


def test_what_changed_in_a_gap_is_found_by_comparison(sandbox, namespace, tmp_path):
    api = sandbox.api
    with ApiProxy(sandbox) as proxy, Pair(sandbox, namespace, tmp_path) as pair:
        pair.start(gateway={"kubeconfig": proxy.kubeconfig("gateway")})
        pair.wait_synced(DEPLOYMENTS)
        for name in ("web", "same", "doomed"):
            env = [{"name": "MODE", "value": "a"}]
            api.create(manifest(name=name, spec={"replicas": 0}, env=env), namespace)
        eventually(lambda: len(recorded(pair, reason="created")) == 3)
        with proxy.answering(r"deployments.*timeoutSeconds=4(&|$)", 410):  # the catch-up watch
            with sandbox.stopped(pair.name, pair.gateway):
                sandbox.kubectl("-n", namespace, "set", "env", "deploy/web", "MODE=b")
                sandbox.kubectl("-n", namespace, "scale", "deploy/web", "--replicas=1")
                api.delete("Deployment", "doomed", namespace)
            (gap,) = eventually(lambda: pair.query(source="gap", include=["change"]))
        assert (gap.object.kind, "410" in gap.details["cause"]) == ("Deployment", True)
        found = [r for r in recorded(pair) if r.backfilled and r.reason != "rollout_complete"]
        assert [(r.object.name, r.reason, r.manager, *changes_of(r)) for r in found] == [
            ("web", "changed", "kubectl", "spec.replicas changed 0 1"),
            ("web", "changed", "kubectl-set", "containers[app].env[MODE] changed"),
            ("doomed", "deleted", ""),
        ]
        assert pair.query(source="gap") == []
        assert gap not in pair.timeline("any").records


def test_a_database_without_its_key_makes_up_no_change(sandbox, namespace, pair):
    pair.start(change_kinds=DEPLOYMENTS)
    pair.wait_synced(DEPLOYMENTS)
    env = [{"name": "MODE", "value": "a"}]
    sandbox.api.create(manifest(spec={"replicas": 0}, env=env), namespace)
    eventually(lambda: recorded(pair, reason="created"))
    with sandbox.stopped(pair.name):
        Path(f"{pair.database}.key").unlink()
    (gap,) = eventually(lambda: pair.query(source="gap", include=["change"]))
    assert gap.details["cause"] == "the key for hashing values was replaced"
    assert recorded(pair, reason="changed") == []
    sandbox.kubectl("-n", namespace, "set", "env", "deploy/web", "MODE=b")
    (changed,) = eventually(lambda: recorded(pair, reason="changed"))
    assert changes_of(changed) == ["containers[app].env[MODE] changed"]


def test_a_planted_secret_is_in_no_file_and_no_answer(sandbox, namespace, pair):
    everything = {"match": [{"source": "pod|event|gap|change|write", "receiver": "file"}]}
    pair.start(route=everything, record_annotations="kubectl.kubernetes.io/*")
    pair.wait_synced(DEPLOYMENTS, "ReplicaSet.apps", "CronJob.batch")

    def apply(secret):
        template = with_secret(secret)
        job = {"spec": {"template": template | {"spec": template["spec"] | never}}}
        cron = {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "nightly"}}
        cron["spec"] = {"schedule": "0 0 1 1 *", "jobTemplate": job}
        for obj in (manifest(spec={"template": template}), cron):
            sandbox.kubectl("-n", namespace, "apply", "-f-", input=json.dumps(obj))

    never = {"restartPolicy": "Never"}
    apply(f"{SECRET}-1")
    bare = pod("bare") | {"spec": with_secret()["spec"]}
    sandbox.kubectl("-n", namespace, "apply", "-f-", input=json.dumps(bare))
    pair.wait_for("bare", "ready")
    apply(f"{SECRET}-2")
    eventually(lambda: len(recorded(pair, reason="rollout_complete")) >= 1)
    (changed,) = eventually(lambda: recorded(pair, reason="changed"))
    assert "containers[app].env[PASSWORD] changed" in changes_of(changed)
    assert changed.manager == "kubectl-client-side-apply"
    last = eventually(lambda: recorded(pair, "CronJob", reason="changed"))[0]
    eventually(lambda: {changed.id, last.id} <= set(pair.file_ids()))

    story = pb.StoryRequest(namespace=namespace, kind="Deployment", name="web")
    query = pb.QueryRequest(include=["change", "write"], page_size=1000)
    answers = [pair.stub.Story(story), pair.stub.Query(query), pair.stub.QueryPayloads(query)]
    answers += [pair.timeline("bare"), sandbox.status(pair.name)]
    sandbox.stop(pair.name, how=signal.SIGKILL)  # so that SQLite's log stays
    logs = b"".join(sandbox.log_path(name).read_bytes() for name in (pair.name, pair.gateway))
    stored = bytes_beside(pair.database)
    assert b"PASSWORD" in stored
    for text in (stored, logs, str(answers).encode()):
        assert SECRET.encode() not in text
