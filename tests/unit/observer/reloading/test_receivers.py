"""Putting new routes into force while records are on their way."""

import asyncio
import threading

import pytest

from oarlock import times
from oarlock.host.tasks import Tasks
from oarlock_observer.model.changes import decode
from oarlock_observer.recording.batch import Batch
from oarlock_observer.recording.event_recorder import EventRecorder
from oarlock_observer.reloading.receivers import Receivers
from oarlock_observer.settings import ObserverSettings
from tests.support.observer.builders import event, to_all
from tests.support.observer.delivery import drained, read_records, until
from tests.support.observer.history import writer_of
from tests.support.observer.routes import read


class Running:
    def __init__(self, history, tasks):
        self.history, self.writer = history, writer_of(history)
        self._receivers = Receivers(self.writer, ObserverSettings(), {}, tasks, times.now)

    async def apply(self, **receivers):
        await self._receivers.apply(read(to_all(**receivers)).result()[0])

    async def record(self, *names):
        changes = [self.history.change("ADDED", event(name)) for name in names]
        await self.writer.store(EventRecorder, Batch(list(map(decode, changes)), times.now()))


@pytest.fixture
async def running(history):
    tasks = Tasks()
    yield (observer := Running(history, tasks))
    await tasks.close()
    for worker in observer.writer.workers.values():
        await worker.sink.close()


def hook(endpoint, path):
    return {"webhook": {"endpoint": f"{endpoint.url}/{path}"}}


def received(endpoint):
    return [(each.path, each.json["event"]["name"]) for each in endpoint.requests]


async def test_a_changed_receiver_keeps_its_backlog_and_an_unchanged_one_its_worker(
    running, endpoint, tmp_path
):
    same = {"file": {"path": str(tmp_path / "out"), "layout": {"a": "{{ .Name }}"}}}
    endpoint.answer = lambda request: 404 if request.path == "/wrong" else 200
    await running.apply(out=hook(endpoint, "wrong"), same=same)
    workers = dict(running.writer.workers)
    await running.record("a", "b")
    await until(lambda: workers["out"].state == "paused")

    await running.apply(out=hook(endpoint, "right"), same=same)
    await drained(running.history)
    assert received(endpoint)[-2:] == [("/right", "a"), ("/right", "b")]
    assert running.writer.workers["same"] is workers["same"]


async def test_a_record_on_its_way_is_not_sent_again(running, endpoint):
    released = threading.Event()
    endpoint.answer = lambda request: released.wait(60) and 200
    await running.apply(out=hook(endpoint, "old"))
    await running.record("a")
    await until(lambda: endpoint.requests)

    old = running.writer.workers["out"]
    reload = asyncio.create_task(running.apply(out=hook(endpoint, "new")))
    await until(lambda: running.writer.workers["out"] is not old)
    await running.record("b")
    released.set()
    await reload
    await drained(running.history)
    assert received(endpoint) == [("/old", "a"), ("/new", "b")]


async def test_a_stuck_batch_is_cut_off_and_goes_to_the_new_definition(
    running, endpoint, monkeypatch
):
    monkeypatch.setattr("oarlock_observer.reloading.receivers._FINISH_SECONDS", 0)
    await running.apply(out=hook(endpoint, "old"))
    sending = asyncio.Event()

    async def never_ends(*_):
        sending.set()
        await asyncio.Future()

    async def fails_to_close():
        await close()
        raise RuntimeError

    sink = running.writer.workers["out"].sink
    close, sink.send, sink.close = sink.close, never_ends, fails_to_close
    await running.record("a")
    await sending.wait()

    await running.apply(out=hook(endpoint, "new"))
    await drained(running.history)
    assert received(endpoint) == [("/new", "a")]


async def test_a_removed_receiver_keeps_its_backlog_until_it_returns(running, endpoint):
    endpoint.script = [404]
    await running.apply(out=hook(endpoint, "out"))
    await running.record("a")
    await until(lambda: running.writer.workers["out"].state == "paused")
    await running.apply()
    await running.record("b")
    assert (running.writer.workers, running.history.counts("out").backlog) == ({}, 1)

    await running.apply(out=hook(endpoint, "out"))
    assert (await drained(running.history)).delivered == 1
    assert received(endpoint) == [("/out", "a")] * 2


async def test_a_file_that_passes_between_receivers_loses_no_line(running, tmp_path):
    path = tmp_path / "events.jsonl"
    for name, event_name in (("first", "a"), ("second", "b"), ("first", "c")):
        await running.apply(**{name: {"file": {"path": str(path)}}})
        await running.record(event_name)
        await drained(running.history, name)
    assert [record.event.name for record in read_records(path)] == ["a", "b", "c"]


async def test_routes_whose_sink_cannot_be_made_change_nothing(running, endpoint, monkeypatch):
    await running.apply(out=hook(endpoint, "old"))
    monkeypatch.setattr("oarlock_observer.reloading.receivers.make_sink", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        await running.apply(other=hook(endpoint, "new"))
    await running.record("a")
    await drained(running.history)
    assert received(endpoint) == [("/old", "a")]
