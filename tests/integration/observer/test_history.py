"""From real pods and Events to the answers of the sandbox's own observer."""

import json

import grpc
import pytest

from oarlock.testing import eventually
from oarlock.v1 import controller_pb2
from oarlock.v1 import observer_pb2 as pb
from tests.support.observer.builders import AWKWARD, reasons
from tests.support.observer.observers import POD_LIFECYCLE, event, on_node, pod, run_and_delete_pod


def test_a_deleted_pods_timeline_merges_its_transitions_and_events(sandbox, namespace, observer):
    api = sandbox.api
    api.create(pod("web", {"app": "web"}, back_off="0s"), namespace)
    observer.wait_for("web", "ready")
    api.patch("Pod", "web", namespace, {"metadata": {"annotations": on_node(crash="OOMKilled")}})
    eventually(lambda: observer.pod_reasons("web").count("ready") == 2)
    resize = {"containers": [{"name": "app", "resources": {"requests": {"cpu": "0.2"}}}]}
    api.patch("Pod", "web", namespace, {"spec": resize}, type="strategic", subresource="resize")
    observer.wait_for("web", "resized")
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "web"}}
    path = f"/api/v1/namespaces/{namespace}/pods/web/eviction"
    eventually(lambda: api.request("POST", path, eviction))
    observer.wait_for("web", "deleted")
    scheduled = observer.wait_for("web", "Scheduled")

    timeline = observer.timeline("web")
    assert {r.object.uid for r in timeline.records if r.source != "gap"} == {timeline.uid}
    told = iter(reasons(timeline.records))
    expected = ["created", "ready", "container_terminated", "container_restarted", "ready"]
    expected += ["resize_requested", "resized", "evicted", "deleted"]
    assert [reason for reason in expected if reason in told] == expected
    assert scheduled in timeline.records
    assert (scheduled.labels, scheduled.event.component) == ({"app": "web"}, "default-scheduler")
    killed = observer.query(reason="container_terminated", type="Warning")
    assert [(r.details["reason"], r.details["exitCode"]) for r in killed] == [("OOMKilled", "137")]


def test_events_of_the_newer_api_are_followed_with_their_deltas(sandbox, namespace, observer):
    feed = observer.stub.Follow(pb.FollowRequest(namespace=namespace, kind="Widget"), timeout=90)
    assert not next(feed).records
    newer = {
        "apiVersion": "events.k8s.io/v1",
        "kind": "Event",
        "metadata": {"name": "e"},
        "regarding": {"kind": "Widget", "namespace": namespace, "name": "w"},
        "eventTime": "2026-03-01T12:00:00.250000Z",
        "reportingController": "example.com/widgets",
        "reportingInstance": "one",
        "action": "Turn",
        "reason": "Turned",
        "type": "Normal",
        "note": "It turned",
    }
    sandbox.api.create(newer, namespace)
    for count in (2, 9):
        series = {"count": count, "lastObservedTime": f"2026-03-01T12:0{count}:00.000000Z"}
        sandbox.api.patch("Event.events.k8s.io", "e", namespace, {"series": series})
    sandbox.api.delete("Event", "e", namespace)
    sandbox.api.create(event("last", namespace))

    records = (record for response in feed for record in response.records)
    first, *later, last = (next(records) for _ in range(4))
    feed.cancel()
    assert (first.message, first.event.component) == ("It turned", "example.com/widgets")
    assert first.time.ToJsonString() == "2026-03-01T12:00:00.250Z"
    assert [(r.event.count, r.event.delta) for r in later] == [(2, 1), (9, 7)]
    assert last.event.name == "last"


def test_awkward_text_stays_text_in_queries_and_on_a_terminal(sandbox, namespace, observer):
    message = (AWKWARD * 1200)[: 64 << 10]
    sandbox.api.create(event("odd\x00'\"", namespace, AWKWARD, reason=AWKWARD, message=message))
    assert observer.wait_for(AWKWARD, AWKWARD).message == message
    assert observer.query(reason="' OR ''='") == observer.query(reason="%") == []
    where = {"namespace": namespace, "name": AWKWARD}
    printed = sandbox.grpcurl("observer", "oarlock.v1.ObserverService/Query", data=where).stdout
    assert json.loads(printed)["records"][0]["message"] == message
    assert not {"\x1b", "\x00", "\r"} & set(printed)


def test_a_trace_runs_from_the_feed_to_the_commit(sandbox, namespace, observer):
    run_and_delete_pod(sandbox.api, namespace, "web")
    observer.wait_for("web", "deleted")
    assert observer.pod_reasons("web") == POD_LIFECYCLE

    def traced():
        *_, stored = sandbox.spans(name="store batch", attributes={"oarlock.kind": "Pod"})
        sent = sandbox.spans(stored.trace_id, name="feed")[0]
        assert (sent.service, stored.service) == ("oarlock-gateway", "oarlock-observer")
        assert stored.parent_id == sent.span_id

    eventually(traced)
    metrics = sandbox.metrics("observer")
    assert metrics.value("kube_pod_status_reason_count", reason="Terminating") >= 1
    assert metrics.value("oarlock_observer_records_total", source="pod") >= len(POD_LIFECYCLE)


def test_a_reconcile_finds_the_history_complete_and_writes_nothing(sandbox, namespace, observer):
    sandbox.api.create(pod("web"), namespace)
    observer.wait_for("web", "ready")
    key = f"{namespace}/web"
    eventually(lambda: "complete up to" in sandbox.trigger("observer", key).summary)
    assert "complete up to" in sandbox.status("observer", key).key_status
    assert observer.pod_reasons("web") == POD_LIFECYCLE[:4]
    assert sandbox.reconcile("observer", f"{namespace}/none").outcome == controller_pb2.OUTCOME_DONE
    other = sandbox.reconcile("observer", f"{namespace}/ConfigMap/web")
    assert other.outcome == controller_pb2.OUTCOME_TERMINAL
    assert sandbox.audit.writes(account="oarlock-observer") == []


def test_a_bad_request_is_refused_with_its_cause(observer):
    with pytest.raises(grpc.RpcError) as refusal:
        observer.query(source="pods")
    assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert refusal.value.details() == "unknown source 'pods': use pod, event, gap, change, write"
