"""What users of comparable exporters have reported, each as the behaviour that they expected."""

import json
import tracemalloc
from types import SimpleNamespace

import pytest

from oarlock.cluster.gateway_client import GatewayUnavailable, NotSynced
from oarlock.errors import InvalidInput
from oarlock.v1 import gateway_pb2 as pb
from oarlock_observer.feed.follower import FeedFollower
from oarlock_observer.model.changes import decode
from oarlock_observer.recording.event_recorder import EventRecorder
from oarlock_observer.store.retention import used_bytes
from tests.support.observer.builders import (
    at,
    cond,
    container,
    deleting,
    ended,
    event,
    moment,
    pod,
    reasons,
    routes_from,
    running,
    to_all,
    waiting,
)
from tests.support.observer.delivery import drained, until
from tests.support.observer.endpoint import NEVER
from tests.support.observer.history import lookup_of, writer_of

STDOUT = to_all(out={"stdout": {}})


def test_each_recurrence_of_an_event_is_recorded(history):
    records = history.see(*(event(count=count) for count in (1, 2, 27)))
    assert [(r.event.count, r.event.delta) for r in records] == [(1, 1), (2, 1), (27, 25)]


async def test_an_old_event_is_kept_and_enriched_from_what_is_cached(open_history):
    route = {"match": [{"receiver": "out"}], "drop": [{"labels": {"a": "none"}}]}
    history = open_history(STDOUT | {"maxEventAgeSeconds": 5, "route": route})
    history.relist("Pod", pod(meta={"labels": {"app": "web"}}))
    asked = []

    async def read(query, run_id):
        asked.append(query.kind.name)
        if len(asked) == 1:
            raise NotSynced("it is listing")
        return [pod(meta={"labels": {"a": "job"}})]

    subjects = lookup_of(history, read)
    events = [event(f"e{n}", about={"kind": "Job" if n % 2 else "Pod"}) for n in range(50)]
    found = await subjects.find(decode(history.change("ADDED", one)) for one in events)
    history.now = moment(86400)
    history.add(*events, subjects=found)
    assert [r.labels for r in history.backlog("out")] == [{"app": "web"}, {"a": "job"}] * 25
    assert asked == ["Job", "Job"]


def test_an_event_with_only_an_event_time_is_matched_like_any_other(open_history):
    rule = {"component": "scheduler", "minCount": 1, "receiver": "out"}
    history = open_history(STDOUT | {"route": {"match": [rule]}})
    bare = {"source": {}, "count": None, "firstTimestamp": None, "lastTimestamp": None}
    history.add(event(eventTime=at(3.5), reportingComponent="default-scheduler", **bare))
    assert [record.time for record in history.backlog("out")] == [moment(3.5)]


def test_every_record_has_a_real_time(history):
    timeless = event(firstTimestamp=None, lastTimestamp="0001-01-01T00:00:00Z")
    timeless["metadata"]["creationTimestamp"] = None
    (record,) = history.add(timeless)
    assert record.time == record.event.first_seen == history.now


def test_a_restart_sends_no_live_event_again(open_history):
    history = open_history(STDOUT)
    records = history.add(event("a"), event("b"))
    history.restart()
    assert history.relist("Event", event("a"), event("b")) == []
    assert history.backlog("out") == records


def test_events_raised_during_an_outage_are_backfilled_and_the_gap_is_declared(open_history):
    history = open_history(STDOUT)
    history.relist("Event", event("a"))
    history.restart()
    history.relist("Event", event("a", count=4), event("b"), gap="410 Expired")
    recurred, new, gap = history.backlog("out")
    assert (recurred.event.delta, recurred.backfilled, new.backfilled) == (3, True, True)
    assert (gap.source, gap.object.kind) == ("gap", "Event")


async def test_a_reset_connection_resumes_from_the_cursor_and_a_replay_adds_nothing(history, tasks):
    first, second = (history.change("ADDED", event(name)) for name in "ab")
    cursors = []

    async def watch(kind, cursor):
        cursors.append(cursor)
        yield pb.WatchResponse(changes=[first, second][: len(cursors)])
        raise GatewayUnavailable("connection reset")

    gateways = SimpleNamespace(watch=watch)
    follower = FeedFollower(
        EventRecorder, writer_of(history), gateways, lambda _: True, history.clock
    )
    tasks.spawn(follower.run())
    await until(lambda: len(cursors) >= 3)
    assert cursors[:3] == ["", first.cursor, second.cursor]
    assert [record.event.name for record in history.find()] == ["a", "b"]


def test_an_events_expiry_is_not_an_occurrence(history):
    history.add(event())
    assert history.delete(event(), event("never-seen")) == []


async def test_a_throttle_thins_a_crash_loop_but_sends_its_final_count(
    open_history, endpoint, deliver
):
    history = open_history(to_all(out={"throttle": "1m", "webhook": {"endpoint": endpoint.url}}))
    assert len(history.see(*(event(count=count) for count in range(1, 31)))) == 30
    worker = deliver(history, history.clock)
    await until(lambda: history.counts("out").delivered)
    assert (len(endpoint.requests), history.counts("out").held) == (1, 1)
    history.now = moment(2000)
    worker.wake.set()
    await drained(history)
    assert [request.json["event"]["count"] for request in endpoint.requests] == [1, 30]


async def test_a_backlog_stays_on_disk(open_history, endpoint, deliver):
    history = open_history(to_all(out={"webhook": {"endpoint": endpoint.url}}))
    history.see(*(event(count=count, message="x" * (64 << 10)) for count in range(1, 401)))
    endpoint.answer = lambda request: 503
    worker = deliver(history)
    await until(lambda: worker.state == "retrying")
    tracemalloc.start()
    try:
        attempts = len(endpoint.requests)
        await until(lambda: len(endpoint.requests) > attempts + 3)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 10 << 20  # of 25 MiB
    assert history.counts("out").backlog == 400


async def test_a_send_that_hangs_is_given_up_on_and_reported(open_history, endpoint, deliver):
    history = open_history(to_all(out={"webhook": {"endpoint": endpoint.url, "timeout": "500ms"}}))
    history.add(event())
    endpoint.answer = lambda request: NEVER
    worker = deliver(history)
    await until(lambda: worker.state == "retrying")
    assert worker.last_error.endswith("no answer within 500ms")
    endpoint.answer = lambda request: 200
    assert (await drained(history)).delivered == 1


def test_an_unknown_key_cannot_make_a_rule_that_drops_everything(tmp_path):
    with pytest.raises(InvalidInput, match=r":3: route.drop\[0\].pod: unknown key 'pod'"):
        routes_from(tmp_path, "route:\n  drop:\n    - pod: noisy")


def test_a_wildcard_is_refused_with_the_pattern_that_was_meant(tmp_path):
    with pytest.raises(InvalidInput) as refusal:
        routes_from(tmp_path, "route:\n  drop:\n    - namespace: '*-test*'")
    assert str(refusal.value).endswith("for that wildcard, write '^.*-test.*$'")


async def test_labels_are_indexed_as_pairs_and_a_rejected_document_is_kept(
    open_history, endpoint, deliver
):
    history = open_history(to_all(out={"elasticsearch": {"hosts": [endpoint.url]}}))
    history.add(pod(node="", meta={"labels": {"app": "a", "app.kubernetes.io/name": "b"}}))
    endpoint.answer = lambda request: {"text": '{"items": [{"create": {"status": 400}}]}'}
    deliver(history)
    assert (await drained(history)).dead_letters == 1
    assert json.loads(endpoint.requests[-1].body.splitlines()[1])["labels"] == [
        {"key": "app", "value": "a"},
        {"key": "app.kubernetes.io/name", "value": "b"},
    ]


def test_starting_a_pod_gives_named_transitions_only(history):
    versions = [pod(node=""), pod(), pod(waiting("ContainerCreating"))]
    versions += [pod(waiting("ContainerCreating"), podIP="192.0.2.1"), pod(running())]
    versions += [pod(running(), conditions=[cond("Ready", "True", 5)])] * 3
    assert reasons(history.see(*versions)) == ["created", "scheduled", "container_started", "ready"]


def test_an_old_crash_is_not_announced_again(history):
    crashed = pod(running("b", restarts=1, last=ended("a")))
    assert "container_terminated" in reasons(history.add(crashed))
    history.run(lambda db: db.execute("DELETE FROM records").rowcount)
    history.restart()
    assert history.relist("Pod", crashed) == []


def test_a_container_stopped_by_a_rollout_is_no_warning(history):
    history.add(pod(running()))
    _, stopped = history.see(pod(container(ended(code=143, until=51)), meta=deleting()))
    assert (stopped.type, stopped.details["duringDeletion"]) == ("Normal", True)


async def test_a_small_volume_is_pruned_at_the_start_and_never_filled(history, tasks, monkeypatch):
    history.see(*(event(count=count, message="x" * 4000) for count in range(1, 1001)))
    monkeypatch.setattr(history.database, "volume", lambda: (4 << 20, 100 << 10))
    pruner = writer_of(history).pruner
    assert "the disk is full" in pruner.lack_of_space()
    assert history.run(used_bytes) > 4 << 20
    tasks.spawn(pruner.run())
    await until(lambda: history.run(used_bytes) <= 2 << 20)
    assert 500 < history.find()[0].seq < 900
