"""The gateway and the five services together, as their users meet them."""

import json
import time

import pytest

from oarlock.objects import annotations, labels
from oarlock.testing import consistently, eventually
from oarlock.v1 import controller_pb2 as pb
from oarlock.v1.observer_pb2 import QueryRequest
from oarlock.v1.observer_pb2_grpc import ObserverServiceStub
from oarlock_cpu_boost.model.figures.record import UNCOUNTED
from tests.support import story

WRITERS = ("revision", "cpu-boost", "hpa-marker", "transition-rule")
KINDS = ("Revision", "Deployment", "Service", "HorizontalPodAutoscaler", "Pod")
KINDS += ("StartupCPUBoost", "PodTransitionRule")


@pytest.fixture(scope="module")
def suite(module_sandbox_factory):
    return module_sandbox_factory()


@pytest.fixture(scope="module")
def shop(suite):
    return suite.create_namespace("shop")


@pytest.fixture(scope="module", autouse=True)
def pods(suite, shop):
    """Tells the story, which leaves the cluster as the tests below need it."""
    return story.tell(suite.api, shop, lambda *pod: history(suite, *pod))


def history(suite, namespace, name):
    request = QueryRequest(namespace=namespace, name=name, source="pod")
    return [r.reason for r in suite.stub("observer", ObserverServiceStub).Query(request).records]


def versions(suite, namespace):
    objects = (obj for kind in KINDS for obj in suite.api.list(kind, namespace))
    return {obj["metadata"]["uid"]: obj["metadata"]["resourceVersion"] for obj in objects}


def keys(shop, pods):
    return [
        ("revision", f"{shop}/hello"),
        ("cpu-boost", f"{shop}/hello"),
        *(("cpu-boost", f"{shop}/Pod/{pod}") for pod in pods),
        ("hpa-marker", f"{shop}/hello-autoscaler"),
        ("hpa-marker", f"{shop}/Deployment.apps/hello-deployment"),
        ("transition-rule", f"{shop}/hello"),
        *(("observer", f"{shop}/{pod}") for pod in pods),
    ]


def wait_for_rest(suite, shop):
    def unchanged():
        assert not any(UNCOUNTED in annotations(pod) for pod in suite.api.list("Pod", shop))
        before = versions(suite, shop)
        consistently(lambda: versions(suite, shop) == before, 1.5)
        assert not any(each.depth or each.running for each in suite.overview().controllers)

    eventually(unchanged)


def test_the_story_leaves_each_revert_in_its_pods_history(suite, shop, pods):
    for pod in pods:
        eventually(lambda pod=pod: "resized" in history(suite, shop, pod))


@pytest.mark.parametrize("controller", WRITERS)
def test_one_trace_runs_from_the_watch_event_to_the_write(suite, controller):
    def traces():
        writes = suite.spans(name="write", service=f"oarlock-{controller}")
        found = ({span.name: span for span in suite.spans(write.trace_id)} for write in writes)
        whole = {"watch event", "queue wait", "dispatch", "reconcile", "write"}
        return [spans["write"].trace_id for spans in found if spans.keys() == whole]

    spans = suite.spans(eventually(traces)[0])
    names = {span.span_id: span.name for span in spans}
    assert {(span.service, span.name, names.get(span.parent_id)) for span in spans} == {
        ("oarlock-gateway", "watch event", None),
        ("oarlock-gateway", "queue wait", "watch event"),
        ("oarlock-gateway", "dispatch", "watch event"),
        (f"oarlock-{controller}", "reconcile", "dispatch"),
        (f"oarlock-{controller}", "write", "reconcile"),
    }


def test_the_observers_trace_runs_from_the_feed_to_the_stored_batch(suite):
    def latest():
        stored = suite.spans(name="store batch", service="oarlock-observer")[-1]
        [feed] = suite.spans(stored.trace_id, name="feed") or [None]
        return feed and (feed, stored)

    feed, stored = eventually(latest)
    assert (feed.service, feed.span_id) == ("oarlock-gateway", stored.parent_id)


def test_four_controllers_share_one_watch_on_pods(suite):
    def watchers():
        accounts = [watch.account for watch in suite.audit.open_watches(resource="pods")]
        return [account for account in accounts if account.startswith("oarlock-")]

    eventually(lambda: watchers() == ["oarlock-gateway"])
    everyone = {request.account for request in suite.audit.requests(verb="watch", resource="pods")}
    assert not everyone & {f"oarlock-{name}" for name in suite.options.services}


def test_a_converged_cluster_gets_no_write_when_every_key_is_triggered(suite, shop, pods):
    wait_for_rest(suite, shop)
    since = time.time()
    for controller, key in keys(shop, pods):
        result = suite.trigger(controller, key)
        assert (result.outcome, result.changed) == (pb.OUTCOME_DONE, False), result
    accounts = {f"oarlock-{name}" for name in suite.options.services}
    consistently(lambda: not [w for w in suite.audit.writes(since) if w.account in accounts], 1)
    assert accounts - {"oarlock-observer"} <= {write.account for write in suite.audit.writes()}


def call(suite, name, method, **request):
    return json.loads(suite.grpcurl(name, f"oarlock.v1.{method}", data=request).stdout)


@pytest.mark.parametrize("name", [*WRITERS, "observer"])
def test_grpcurl_drives_a_service_by_reflection(suite, shop, pods, name):
    listed = suite.grpcurl(name, "list").stdout.split()
    assert {"oarlock.v1.ControllerService", "grpc.health.v1.Health"} <= set(listed)
    described = suite.grpcurl(name, "describe", "oarlock.v1.ControllerService").stdout
    assert "rpc Reconcile ( .oarlock.v1.ReconcileRequest )" in described
    assert call(suite, name, "ControllerService/Describe")["name"] == name
    key = next(key for controller, key in keys(shop, pods) if controller == name)
    status = call(suite, name, "ControllerService/Status", key=key)
    assert (status["name"], status["ready"], bool(status["key_status"])) == (name, True, True)
    assert call(suite, name, "ControllerService/Reconcile", key=key)["outcome"] == "OUTCOME_DONE"


def test_grpcurl_drives_the_gateway_by_reflection(suite, shop):
    assert "oarlock.v1.GatewayService" in suite.grpcurl("gateway", "list").stdout
    wait_for_rest(suite, shop)
    key = {"controller": "revision", "key": f"{shop}/hello"}
    result = call(suite, "gateway", "GatewayService/Trigger", **key)["result"]
    inspected = call(suite, "gateway", "GatewayService/Inspect", **key)
    assert result["trace_id"] in [run["result"]["trace_id"] for run in inspected["runs"]]
    assert "Deployment.apps" in [query["kind"] for query in inspected["dependencies"]]
    overview = call(suite, "gateway", "GatewayService/Overview")
    assert {each["name"] for each in overview["controllers"]} == set(suite.options.services)


@pytest.mark.parametrize(
    ("name", "method", "data", "cause"),
    [
        ("revision", "ControllerService/Reconcile", {"key": "a"}, "expected namespace/Kind.group"),
        ("gateway", "GatewayService/Trigger", {"controller": "revision", "key": "/"}, "malformed"),
        ("gateway", "GatewayService/Inspect", {"controller": "x", "key": "a/b"}, "cpu-boost, hpa"),
    ],
)
def test_a_bad_request_gets_one_line(suite, name, method, data, cause):
    result = suite.grpcurl(name, f"oarlock.v1.{method}", data=data, check=False)
    _, code, message = result.stderr.strip().splitlines()
    assert code.split() == ["Code:", "NotFound" if "Inspect" in method else "InvalidArgument"]
    assert cause in message


def test_with_one_service_frozen_the_other_four_converge(suite, shop, pods):
    api, other = suite.api, suite.create_namespace()

    def problems():
        return {each.name: each.problem for each in suite.overview().controllers if each.problem}

    with suite.frozen("hpa-marker"):
        story.install_boost(api, other)
        api.create(story.rule_set(), other)
        api.create(story.revision(), other)
        eventually(lambda: len(api.list("Pod", other)) == 2)
        name = api.list("Pod", other)[0]["metadata"]["name"]
        story.warm_up(api, other, name)
        story.label(api, other, name, {story.PRE_CHECK: "1"})
        eventually(lambda: story.cpu(api.get("Pod", name, other)) == "100m")
        eventually(lambda: story.passed(api, other, name))
        eventually(lambda: "resize_requested" in history(suite, other, name))
        assert eventually(problems).keys() == {"hpa-marker"}
        assert story.MARKED not in labels(api.get("Deployment", "hello-deployment", other))
    eventually(lambda: labels(api.get("Deployment", "hello-deployment", other))[story.MARKED])


def test_with_no_gateway_direct_calls_preview_and_repair_drift(suite, shop, pods):
    api, (busy, _) = suite.api, pods

    def repaired():
        return {
            "revision": bool(api.find("Service", "hello-service", shop)),
            "cpu-boost": story.cpu(api.get("Pod", "late", shop)) == "100m",
            "hpa-marker": story.MARKED in labels(api.get("Deployment", "hello-deployment", shop)),
            "transition-rule": story.passed(api, shop, busy),
        }

    asked = {
        "revision": f"{shop}/hello",
        "cpu-boost": f"{shop}/Pod/late",
        "hpa-marker": f"{shop}/hello-autoscaler",
        "transition-rule": f"{shop}/hello",
    }
    with suite.stopped("gateway"):
        api.delete("Service", "hello-service", shop)
        unmark = {"metadata": {"labels": {story.MARKED: None}}}
        api.patch("Deployment", "hello-deployment", shop, unmark)
        story.label(api, shop, busy, {story.BUSY: None})
        assert story.cpu(api.create(story.bare_pod("late"), shop)) == "200m"
        eventually(lambda: api.get("Pod", "late", shop)["status"]["phase"] == "Running")
        story.warm_up(api, shop, "late")

        def previews_change_nothing():
            before = versions(suite, shop)
            for name, key in asked.items():
                result = call(suite, name, "ControllerService/Reconcile", key=key, dry_run=True)
                assert (result["dry_run"], result["changed"]) == (True, True)
                assert all(action["verb"] and action["reason"] for action in result["actions"])
            assert versions(suite, shop) == before

        # Kubernetes's own controllers may still be writing statuses.
        eventually(previews_change_nothing)
        assert repaired() == dict.fromkeys(asked, False)
        for name, key in asked.items():
            eventually(lambda n=name, k=key: suite.reconcile(n, k).outcome == pb.OUTCOME_DONE)
        assert repaired() == dict.fromkeys(asked, True)

        result = suite.reconcile("observer", f"{shop}/late")
        assert result.outcome == pb.OUTCOME_RETRY
        assert "awaits the feed" in result.summary
    eventually(lambda: "created" in history(suite, shop, "late"))
