"""What is kept beside a record, for how long, and who is shown it."""

import json
from dataclasses import replace
from datetime import timedelta

import pytest

from oarlock.rpc.access import CALLER, Caller
from oarlock.v1 import observer_pb2 as pb
from oarlock_observer.decide.events import subject_reference
from oarlock_observer.decide.extras import found_subject
from oarlock_observer.decide.subjects import SubjectKey
from oarlock_observer.routing.routes import Routes
from oarlock_observer.store import extras, outbox
from oarlock_observer.store.history import Filter
from tests.support.observer.builders import at, deleting, event, pod, to_all
from tests.support.observer.delivery import drained
from tests.support.observer.exporter import LAST_APPLIED
from tests.support.observer.history import DAY, prune, servicer_of, writer_of

LAYOUT = {"layout": {"team": "{{ .InvolvedObject.Annotations.team }}"}}
OWNERS = [{"apiVersion": "v1", "kind": "ConfigMap", "name": "boss", "uid": "uid-boss"}]
POD = pod(meta={"annotations": {"team": "shop"}, "ownerReferences": OWNERS} | deleting())
SUBJECTS = {SubjectKey.of(subject_reference(event())): found_subject(POD, ())}


def kept(history, table="annotations", columns="receiver, seq"):
    sql = f"SELECT {columns} FROM {table} ORDER BY {columns}"
    return history.run(lambda db: db.execute(sql).fetchall())


async def test_annotations_last_until_the_receiver_that_needs_them_has_the_record(
    open_history, deliver, endpoint
):
    routes = to_all(out={"webhook": {"endpoint": endpoint.url, **LAYOUT}}, other={"stdout": {}})
    history = open_history(routes)
    history.add(event("a"), event("b"), subjects=SUBJECTS)
    assert kept(history) == [("out", 1), ("out", 2)]

    endpoint.script = [422]
    worker = deliver(history)
    await drained(history)
    assert kept(history) == [("out", 1)]

    history.run(lambda db: outbox.requeue(db, Filter(), ["out"]))
    worker.wake.set()
    await drained(history)
    assert [request.json for request in endpoint.requests] == [{"team": "shop"}] * 3
    assert kept(history) == []


def test_a_throttle_keeps_only_those_of_the_repeat_that_it_holds(open_history):
    history = open_history(to_all(out={"stdout": LAYOUT, "throttle": "1m"}))
    history.see(*(event(count=count) for count in (1, 2, 3)), subjects=SUBJECTS)
    history.see(event(count=4), subjects=SUBJECTS)
    assert kept(history) == [("out", 1), ("out", 4)]
    window = timedelta(minutes=1)
    history.run(lambda db: outbox.end_windows(db, "out", window, history.now + window))
    assert kept(history) == [("out", record.seq) for record in history.backlog("out")]


async def test_a_change_of_routes_and_retention_remove_what_is_kept(open_history):
    history = open_history(to_all(out={"stdout": LAYOUT}))
    history.add(event("a"), subjects=SUBJECTS)
    history.now += DAY
    history.add(event("b"), subjects=SUBJECTS)
    writer = writer_of(history)
    await writer.forget_annotations()
    prune(history, age=DAY / 2)
    assert (kept(history), kept(history, "extras", "seq")) == ([("out", 2)], [(2,)])

    writer.policy = replace(writer.policy, routes=Routes())
    await writer.forget_annotations()
    assert kept(history) == []


def test_annotations_that_are_left_out_are_never_stored(open_history):
    routes = to_all(out={"stdout": LAYOUT})
    history = open_history(routes, record_annotations=["kubectl*"], omit_annotations=["kapp*"])
    notes = {"team": "shop", LAST_APPLIED: "planted", "kapp.k14s.io/original": "planted"}
    annotated = event()
    annotated["metadata"]["annotations"] = notes
    history.add(pod(meta={"annotations": notes}))
    history.add(annotated)
    dump = history.run(lambda db: "".join(db.iterdump()))
    assert (dump.count('"team"'), dump.count("planted")) == (3, 0)


def test_an_events_own_labels_are_bounded(history):
    given = event()
    given["metadata"]["labels"] = {f"key-{n}": "x" * 60 for n in range(5000)}
    records = history.add(given)
    (stored,) = history.run(lambda db: extras.load(db, records))
    assert 400 < len(stored.extras.metadata["labels"]) < 500


def test_a_batch_of_large_annotations_is_cut_short(open_history):
    history = open_history(to_all(out={"stdout": LAYOUT}))
    large = {"annotations": {"a": "x" * 30_000, "b": "x" * 200_000}}
    history.add(*(pod(name=f"p{n}", meta=large) for n in range(50)))
    records = history.backlog("out")
    batch = history.run(lambda db: extras.load(db, records, "out"))
    assert [one.record for one in batch] == records[:34]
    assert list(batch[0].annotations.subject) == ["a"]


@pytest.mark.parametrize(
    ("versions", "sent"),
    [
        pytest.param([{}, {"count": 2}, {"count": 2, "message": "new"}], [1], id="recurrences"),
        pytest.param([{"count": 5}, {"count": 6}], [5], id="first seen with a high count"),
        pytest.param([{}, {"firstTimestamp": at(5), "count": 2}], [1], id="its start is moved"),
        pytest.param([{}, {"uid": "new", "count": 2}], [1, 2], id="created again after expiry"),
    ],
)
def test_compatible_mode_sends_each_event_once(open_history, versions, sent):
    history = open_history(to_all(out={"stdout": {}}), compatible=True)
    history.add(pod())
    for fields in versions:
        history.see(event(**fields))
        history.restart()
    assert [record.event.count for record in history.backlog("out")] == sent


def test_an_event_of_the_first_list_is_not_sent_when_it_recurs(open_history):
    history = open_history(to_all(out={"stdout": {}}), compatible=True)
    history.relist("Event", event())
    assert history.see(event(count=2))
    assert history.backlog("out") == []


class EventReader(Caller):
    async def may_know(self, kind, namespace):
        return kind.name == "Event"

    async def may_read(self, kind, namespace):
        """It is true for a kind that is no longer served, as Widget is."""
        return kind.name in ("Event", "Widget")


@pytest.mark.parametrize("kind", ["Pod", "Widget"])
async def test_payloads_are_paged_and_hide_a_subject_that_the_caller_may_not_read(
    open_history, kind
):
    history = open_history(to_all(out={"stdout": LAYOUT}))
    events = [event(name, about={"kind": kind}) for name in "ab"]
    subject = found_subject(POD, ())
    subject.labels = {"tier": "gold"}
    subjects = {SubjectKey.of(subject_reference(events[0])): subject}
    history.add(*events, event("c", namespace="other"), subjects=subjects)
    api = servicer_of(history)

    async def ask(token=""):
        query = pb.QueryRequest(namespace="other", page_size=1, page_token=token)
        return await api.QueryPayloads(pb.QueryPayloadsRequest(namespace="shop", query=query), None)

    first = await ask()
    assert json.loads(first.payloads[0].extras)["owners"] == OWNERS
    assert ("gold" in str(first), "team" in str(first)) == (True, False)
    reset = CALLER.set(EventReader())
    try:
        last = await ask(first.next_page_token)
    finally:
        CALLER.reset(reset)
    (payload,) = last.payloads
    assert (json.loads(payload.record)["event"]["name"], last.next_page_token) == ("b", "")
    assert not json.loads(payload.extras).keys() & {"owners", "deleted"}
    assert "gold" not in str(last)
