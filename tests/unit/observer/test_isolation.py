"""No object, caller or receiver may cost the others, and no loop may fail in silence."""

import asyncio
import os
import threading
from datetime import timedelta
from types import SimpleNamespace

from oarlock.cluster.gateway_client import NotSynced
from oarlock.v1 import observer_pb2 as pb
from oarlock_observer.api import status
from oarlock_observer.feed import subject_lookup
from oarlock_observer.model.changes import decode
from oarlock_observer.model.records import to_line
from oarlock_observer.recording import pruner
from oarlock_observer.sinks import delivery
from oarlock_observer.sinks.files import FileSink
from oarlock_observer.store import history as records
from oarlock_observer.store import outbox
from oarlock_observer.store.database import StorageError
from oarlock_observer.store.sql import scalar
from tests.support.observer.builders import START, event, pod, to_all, to_file
from tests.support.observer.delivery import drained, until
from tests.support.observer.history import lookup_of, servicer_of, writer_of


def test_an_objects_records_copy_only_so_much_of_it(open_history):
    history = open_history(record_annotations=["*"])
    labels = {f"k{n}": "v" * 60 for n in range(10_000)} | {"app": "web"}
    meta = {"labels": labels, "annotations": {"manifest": "x" * 200_000, "team": "a"}}
    record, _ = history.add(pod(meta=meta))
    assert (record.labels["app"], record.annotations) == ("web", {"team": "a"})
    assert record.details["omittedKeys"] == len(labels) - len(record.labels) + 1
    assert len(to_line(record)) < 40_000


def test_a_name_that_is_reused_without_end_keeps_few_summaries(history):
    for number in range(40):
        history.now += timedelta(seconds=1)
        history.add(pod(uid=f"{number}"))
    kept = history.run(lambda db: db.execute("SELECT key FROM summaries").fetchall())
    assert sorted(int(key) for (key,) in kept) == list(range(31, 40))
    assert len(history.find(reason="deleted")) == 39


def look_up(history, read, *events):
    finder = lookup_of(history, read)
    return lambda: finder.find(decode(history.change("ADDED", one)) for one in events)


async def test_a_name_that_no_object_can_have_is_not_looked_up(history):
    asked = []

    async def read(query, run_id):
        asked.append(query.name)
        return []

    await look_up(history, read, event(about={"name": "x" * (1 << 20)}), event("b"))()
    assert asked == ["web"]


async def test_a_kind_that_never_loads_is_waited_for_once(open_history, monkeypatch):
    history = open_history({"route": {"drop": [{"labels": {"a": "b"}}]}})

    async def read(query, run_id):
        raise NotSynced("it is listing")

    monkeypatch.setattr(subject_lookup, "_RETRY_SECONDS", 0.01)
    batch = look_up(history, read, event(about={"kind": "Job"}))
    for timeout in (0.01, 3600):
        monkeypatch.setattr(subject_lookup, "_TIMEOUT_SECONDS", timeout)
        assert await asyncio.wait_for(batch(), 30) == {}


async def test_slow_queries_leave_a_reader_for_the_feeds_and_deliveries(history, monkeypatch):
    api, begun, finish = servicer_of(history), [], threading.Event()

    def slow(*_, **__):
        begun.append(True)
        finish.wait()
        return SimpleNamespace(records=[], more=False)

    monkeypatch.setattr(records, "find", slow)
    queries = asyncio.gather(*(api.Query(pb.QueryRequest(), None) for _ in range(20)))
    try:
        await until(lambda: len(begun) >= 3)
        assert await asyncio.wait_for(history.database.read(lambda db: scalar(db, "SELECT 1")), 30)
    finally:
        finish.set()
        await queries


async def test_windows_that_keep_ending_hold_up_no_delivery(open_history, deliver, monkeypatch):
    history = open_history(to_all(out={"stdout": {}, "throttle": "1m"}))
    history.add(event())
    monkeypatch.setattr(outbox, "next_window_end", lambda *_: START)
    deliver(history)
    assert (await drained(history)).delivered == 1


async def test_a_worker_that_crashes_says_so_and_goes_on(
    open_history, deliver, tmp_path, monkeypatch
):
    history = open_history(to_file(tmp_path / "out"))
    history.add(event())
    with monkeypatch.context() as patch:
        patch.setattr(FileSink, "prepare", lambda *_: 1 / 0)
        worker = deliver(history)
        await until(lambda: worker.state == "retrying")
    assert "ZeroDivisionError" in worker.last_error
    assert (await drained(history)).delivered == 1


async def test_a_pipe_that_nobody_reads_is_reported(open_history, deliver, tmp_path, monkeypatch):
    monkeypatch.setattr(delivery, "_BLOCKED_SECONDS", 0.01)
    os.mkfifo(path := tmp_path / "pipe")
    history = open_history(to_file(path))
    (record,) = history.add(event())
    worker = deliver(history)
    await until(lambda: worker.state == "blocked")
    assert record.id in await asyncio.to_thread(path.read_text)
    await until(lambda: worker.state == "ok")


async def test_pruning_that_fails_shows_in_status(history, tasks, monkeypatch):
    def fail(*_):
        raise StorageError("database disk image is malformed")

    writer = writer_of(history)
    monkeypatch.setattr(pruner, "_INTERVAL_SECONDS", 0.01)
    with monkeypatch.context() as patch:
        patch.setattr(pruner, "prune_step", fail)
        tasks.spawn(writer.pruner.run())
        await until(lambda: writer.pruner.problem)
        state = (await status.details(writer, []))["disk.state"]
    assert state == "cannot prune: database disk image is malformed"
    await until(lambda: not writer.pruner.problem)
