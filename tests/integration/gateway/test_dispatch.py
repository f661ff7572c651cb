"""From a change to a reconcile: roots, tracked reads, outcomes and limits."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import grpc
import pytest

from oarlock import limits
from oarlock.testing import consistently, eventually
from oarlock.v1 import controller_pb2 as controller_pb
from oarlock.v1 import gateway_pb2 as pb
from tests.support.faults.api_proxy import ApiProxy
from tests.support.puppet.widgets import WIDGET, come_and_go, controller_status, read, refusal


def test_a_read_that_found_nothing_wakes_the_key_on_creation_change_and_deletion(widgets):
    widgets.put("w", source="s")
    widgets.reaches("w", "absent")
    for value in ("one", "two"):
        widgets.put_source("s", value)
        widgets.reaches("w", value)
    widgets.api.delete("ConfigMap", "s", widgets.namespace)
    widgets.reaches("w", "absent")


def test_a_field_that_was_not_read_wakes_nothing(widgets):
    widgets.put_source("s", "one")
    widgets.put("w", source="s")
    widgets.reaches("w", "one")
    last = widgets.at_rest("w").runs[0]
    widgets.put_source("s", "one", other="changed")
    widgets.api.patch("Widget", "w", widgets.namespace, {"metadata": {"labels": {"a": "b"}}})
    consistently(lambda: widgets.inspect("w").runs[0] == last, 1)


def test_entering_and_leaving_a_selector_wakes_the_key(widgets):
    widgets.put("w", count="ConfigMap", selector="team in (a,b)")
    widgets.reaches("w", "0")
    widgets.put_source("s", labels={"team": "a"})
    widgets.reaches("w", "1")
    widgets.put_source("s", labels={"team": "c"})
    widgets.reaches("w", "0")


def test_a_change_between_the_read_and_the_response_is_not_missed(widgets):
    widgets.put_source("s", "old")
    widgets.put("w", source="s", work=1)
    eventually(lambda: widgets.inspect("w").dependencies)
    widgets.put_source("s", "new")
    widgets.reaches("w", "new")


def test_a_finished_run_replaces_dependencies_and_a_failed_one_adds(widgets):
    def sources():
        return [query.name for query in widgets.inspect("w").dependencies]

    widgets.put("w", source="a")
    eventually(lambda: sources() == ["a"])
    widgets.put("w", source="b", fail="retry")
    eventually(lambda: sources() == ["a", "b"])
    widgets.put("w", source="c")
    eventually(lambda: sources() == ["c"])


def test_inspect_and_related_tell_what_woke_a_key_and_what_it_wrote(cluster, widgets):
    widgets.put("w", source="s", create="child")
    widgets.reaches("w", "absent")
    widgets.at_rest("w")
    widgets.put_source("s", "v")
    widgets.reaches("w", "v")
    source = f"{widgets.namespace}/ConfigMap/s"
    [run] = [run for run in widgets.at_rest("w").runs if run.cause_object == source]
    assert run.cause == f"{source} was created"
    assert json.loads(run.result.actions[0].patch)["status"] == {"value": "v"}

    def related(obj):
        relations = cluster.gateway().Related(pb.RelatedRequest(object=obj)).relations
        return [(r.key, r.root, r.reads, r.wrote) for r in relations]

    key = widgets.key("w")
    assert related(source) == [(key, False, True, False)]
    assert related(f"{widgets.namespace}/ConfigMap/child") == [(key, False, True, True)]
    assert related(key) == [(key, True, False, True)]


def test_a_reconcile_caused_by_a_write_links_to_the_trace_that_made_it(cluster, widgets):
    widgets.converge()
    echo, first = eventually(lambda: widgets.inspect("w").runs[1] and widgets.at_rest("w").runs)
    [span] = eventually(lambda: cluster.spans(echo.result.trace_id, name="dispatch"))
    assert [link.trace_id for link in span.links] == [first.result.trace_id]


def test_a_key_is_held_until_the_cache_has_seen_its_writes(cluster, widgets):
    widgets.put_source("doomed")
    with ApiProxy(cluster) as proxy, proxy.in_front_of("gateway"), ThreadPoolExecutor() as pool:
        widgets.put("w", {"oarlock.dev/paused": "warm up"}, create="child", delete="doomed")
        eventually(lambda: widgets.inspect("w").dependencies)
        with proxy.stale("configmaps"):
            widgets.put("w", create="child", delete="doomed")
            eventually(lambda: widgets.value("w") is not None)
            next_run = pool.submit(widgets.trigger, "w")
            consistently(lambda: not next_run.done(), 1)
        # Run on the stale cache, it would have made the child again, and failed.
        assert (next_run.result().outcome, next_run.result().changed) == (
            controller_pb.OUTCOME_DONE,
            False,
        )


def test_a_key_that_fails_for_ever_is_visible_and_starves_nobody(cluster, widgets):
    for index in range(20):
        widgets.put(f"bad-{index}", fail="crash" if index else "retry", value="no luck")
    widgets.converge()
    eventually(lambda: widgets.inspect("bad-0").failures >= 5)
    eventually(lambda: controller_status(cluster).failing == 20)
    notes = {note.key: note.message for note in controller_status(cluster).failing_keys}
    assert notes[widgets.key("bad-0")] == "no luck"
    assert notes[widgets.key("bad-1")] == "KeyError: 'no luck'"
    widgets.converge("bad-0")
    assert widgets.at_rest("bad-0").failures == 0


def test_a_terminal_failure_waits_for_a_change(widgets):
    widgets.put("w", fail="terminal", source="s")
    assert [run.result.outcome for run in widgets.at_rest("w").runs] == [
        controller_pb.OUTCOME_TERMINAL
    ]
    widgets.put_source("s", "still wrong")
    eventually(lambda: widgets.inspect("w").runs[0].result.summary == "still wrong")


def test_a_key_past_its_retry_limit_rests_as_failing_until_it_changes(cluster, widgets):
    with cluster.changed("puppet", env={"PUPPET_RETRY_LIMIT": "2"}):
        widgets.put("w", fail="retry")
        assert widgets.at_rest("w").failures == 3
        assert controller_status(cluster).failing == 1
        widgets.put("w", fail="retry", value="again")
        eventually(
            lambda: [r.result.summary for r in widgets.inspect("w").runs][:3] == ["again"] * 3
        )


def test_requeue_after_and_enqueue_run_a_key_later(cluster, widgets):
    widgets.put("w", again=0.2)
    eventually(lambda: [run.cause for run in widgets.inspect("w").runs] == ["requeue_after"] * 5)
    widgets.converge()
    widgets.at_rest("w")
    request = pb.EnqueueRequest(controller="puppet", key=widgets.key("w"), reason="because")
    request.after.FromTimedelta(timedelta(hours=1))
    cluster.gateway().Enqueue(request)
    assert widgets.inspect("w").state == pb.KEY_STATE_SCHEDULED
    request.after.FromMilliseconds(50)
    cluster.gateway().Enqueue(request)
    eventually(lambda: widgets.inspect("w").runs[0].cause == "because")


def test_a_deleted_key_leaves_only_its_history(widgets):
    come_and_go(widgets, [f"w{number}" for number in range(20)])
    assert widgets.inspect("w0").runs[0].cause == f"{widgets.key('w0')} was deleted"


def test_a_preview_changes_no_dependency_timer_or_history(widgets):
    widgets.put("w", source="s", again=3600)
    widgets.reaches("w", "absent")
    eventually(lambda: len(widgets.inspect("w").runs) == 2)
    eventually(lambda: widgets.inspect("w").state == pb.KEY_STATE_SCHEDULED)
    before = widgets.inspect("w")
    assert widgets.trigger("w", dry_run=True).dry_run
    after = widgets.inspect("w")
    assert (after.runs, after.dependencies) == (before.runs, before.dependencies)
    assert after.next_run_time.seconds == pytest.approx(before.next_run_time.seconds, abs=1)


def test_a_trigger_returns_a_run_that_began_after_the_call(widgets):
    widgets.put("w", work=1, idle=True)
    eventually(lambda: widgets.inspect("w").state == pb.KEY_STATE_RUNNING)
    result = widgets.trigger("w")
    triggered, earlier = widgets.inspect("w").runs
    assert (triggered.cause, triggered.result) == ("triggered by local", result)
    assert earlier.result.trace_id != result.trace_id


def test_new_settings_and_the_resync_period_queue_every_key(cluster, widgets):
    widgets.converge()
    with cluster.changed("puppet", {"suffix": "!", "resync-period": "1s"}):
        widgets.reaches("w", "v!")
        eventually(lambda: widgets.inspect("w").runs[0].cause == "periodic resync")


def test_a_hung_reconcile_times_out_and_holds_only_its_own_key(cluster, widgets):
    with cluster.changed("puppet", {"reconcile-timeout": "2s"}):
        widgets.put("hung", work=3600)
        widgets.converge()
        eventually(
            lambda: "reconcile-timeout, 2s" in widgets.inspect("hung").runs[0].result.summary
        )
        widgets.converge("hung")


def test_an_outage_is_not_charged_to_keys(cluster, widgets):
    widgets.put("w", work=3600)
    eventually(lambda: widgets.inspect("w").state == pb.KEY_STATE_RUNNING)
    with cluster.stopped("puppet", how=9):
        eventually(lambda: "connection refused" in controller_status(cluster).problem)
        widgets.put("w", value="v")
        state = widgets.inspect("w")
        assert (state.state, state.failures) == (pb.KEY_STATE_QUEUED, 0)
        error = refusal(widgets.trigger, "w")
        assert error.code() == grpc.StatusCode.UNAVAILABLE
        assert "the controller puppet is down" in error.details()
    widgets.reaches("w", "v")


def test_sigterm_lets_a_reconcile_in_hand_finish(cluster, widgets):
    widgets.put("w", work=1.5, source="s")
    eventually(lambda: widgets.inspect("w").dependencies)
    with cluster.stopped("puppet"):
        assert widgets.value("w") == "absent"


def test_a_hot_loop_trips_the_breaker_which_closes_when_it_ends(cluster, widgets):
    with cluster.changed("gateway", {"breaker-burst": 10, "breaker-interval": "3s"}):
        widgets.converge()
        # The test is the other writer.
        while not widgets.inspect("w").throttled:
            undo = {"status": {"value": "mine"}}
            widgets.api.patch("Widget", "w", widgets.namespace, undo, subresource="status")
        [note] = controller_status(cluster).throttled_keys
        assert note.key == widgets.key("w")
        assert note.message.startswith(f"{widgets.key('w')} changes again after each write")
        assert cluster.metrics("gateway").value("oarlock_breaker_trips_total") == 1
        widgets.put("restless", restless=True)
        eventually(lambda: widgets.inspect("restless").throttled)
        eventually(lambda: widgets.inspect("restless").state == pb.KEY_STATE_SCHEDULED)
        widgets.reaches("w", "v")
        widgets.put("w", value="v", idle=True)
        eventually(lambda: not widgets.inspect("w").throttled)


def test_writes_keep_to_the_rate_limit_and_are_logged_at_any_level(cluster, widgets):
    with cluster.changed("puppet", {"max-writes-per-second": 2, "log-level": "error"}):
        for index in range(6):
            widgets.put(f"w{index}", value="v")
        eventually(lambda: set(widgets.values().values()) == {"v"})
        assert cluster.metrics("puppet").value("oarlock_write_throttle_seconds_total") > 0
    [line] = cluster.logs("puppet", msg="write", key=widgets.key("w0"))
    assert line.keys() >= {"controller", "object", "verb", "reason", "caller", "trace_id"}


def test_repeats_of_an_event_raise_its_count_and_a_preview_emits_none(widgets):
    def counts():
        return [event["count"] for event in widgets.api.list("Event", widgets.namespace)]

    widgets.put("w", event="hello\x1b[31m", idle=True)
    eventually(lambda: counts() == [1])
    widgets.trigger("w", dry_run=True)
    widgets.trigger("w")
    eventually(lambda: counts() == [2])
    assert widgets.api.list("Event", widgets.namespace)[0]["message"] == "hello\\x1b[31m"


def test_an_answer_larger_than_a_message_is_streamed_with_integers_intact(cluster, widgets):
    for index in range(7):
        widgets.put_source(f"big-{index}", "x" * 900_000, labels={"big": "yes"})
    widgets.put("w", count="ConfigMap", selector="big", number=2**53 + 1)
    widgets.reaches("w", "7")
    request = pb.ReadRequest(queries=[pb.Query(kind="ConfigMap", namespace=widgets.namespace)])
    sizes = [response.ByteSize() for response in cluster.gateway().Read(request)]
    assert max(sizes) < limits.MESSAGE_BYTES < sum(sizes)
    fields = [controller_pb.FieldPath(segments=["spec", "number"])]
    [answer] = read(cluster, pb.Query(kind=WIDGET, namespace=widgets.namespace, fields=fields))
    assert json.loads(answer.objects[0])["spec"] == {"number": 2**53 + 1}
    widgets.api.request("DELETE", f"/api/v1/namespaces/{widgets.namespace}/configmaps")


def test_each_limit_is_named_in_its_refusal(cluster, widgets):
    error = refusal(cluster.trigger, "puppet", "a/" + "b" * limits.KEY_LENGTH)
    assert f"limit of {limits.KEY_LENGTH}" in error.details()

    error = refusal(cluster.reconcile, "puppet", "x" * (limits.MESSAGE_BYTES + 1))
    assert error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert str(limits.MESSAGE_BYTES) in error.details()

    error = refusal(read, cluster, *[pb.Query(kind=WIDGET)] * (limits.QUERIES_PER_READ + 1))
    assert f"limit of {limits.QUERIES_PER_READ}" in error.details()

    widgets.put("w", reads=limits.DEPENDENCIES_PER_KEY + 1)
    result = widgets.at_rest("w").runs[0].result
    assert result.outcome == controller_pb.OUTCOME_TERMINAL
    assert f"at most {limits.DEPENDENCIES_PER_KEY} queries" in result.summary


def test_a_service_takes_a_run_id_only_to_its_own_gateways(cluster, widgets):
    widgets.put("w", source="s")
    dispatch = controller_pb.Dispatch(run_id="made.up", pause_checked=True)
    request = controller_pb.ReconcileRequest(key=widgets.key("w"), dispatch=dispatch)
    result = cluster.controller("puppet").Reconcile(request)
    assert result.outcome == controller_pb.OUTCOME_RETRY
    assert result.summary == f"the gateway at {cluster.address('gateway')} does not know this run"


def test_metrics_bear_controller_runtimes_names(cluster, widgets):
    widgets.converge()
    widgets.at_rest("w")
    metrics = cluster.metrics("gateway")
    for name in (
        "workqueue_adds_total",
        "workqueue_queue_duration_seconds_count",
        "workqueue_work_duration_seconds_count",
        "controller_runtime_reconcile_total",
        "controller_runtime_reconcile_time_seconds_count",
        "controller_runtime_max_concurrent_reconciles",
    ):
        assert metrics.value(name, controller="puppet") > 0, name
    assert metrics.value("leader_election_master_status", name="oarlock-gateway") == 1
    assert cluster.metrics("puppet").value("rest_client_requests_total", method="PATCH", code="200")
