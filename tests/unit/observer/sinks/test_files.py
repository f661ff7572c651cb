"""The file and stdout sinks, and the worker that feeds every sink."""

import json
import os

import pytest

from oarlock_observer.model.records import from_line
from oarlock_observer.sinks.base import SendResult
from oarlock_observer.sinks.factory import make_sink
from oarlock_observer.sinks.files import FileSink
from oarlock_observer.sinks.outgoing import Outgoing
from tests.support.observer.builders import AWKWARD, CLUSTER, event, pod, to_all, to_file
from tests.support.observer.delivery import drained, read_records, until


@pytest.fixture
def path(tmp_path):
    return tmp_path / "logs" / "records.jsonl"


async def test_a_line_is_one_record_and_safe_on_a_terminal(open_history, deliver, path, capfd):
    history = open_history(to_file(path))
    records = history.add(event(reason=AWKWARD, message=(AWKWARD * 1200)[: 64 << 10]))
    deliver(history)
    await drained(history)
    assert read_records(path) == records
    assert path.read_text().removesuffix("\n").isprintable()

    receiver = open_history(
        to_all(out={"stdout": {}}), path.with_name("db")
    ).policy.routes.receivers[0]
    capfd.readouterr()
    sink = make_sink(receiver, CLUSTER, history.clock)
    await sink.send([Outgoing(records[0], sink.options, history.now)], SendResult())
    assert capfd.readouterr().out == path.read_text()


TAILS = {
    "whole lines": (lambda line: line * 2, False),
    "a torn line": (lambda line: line + line[:5], False),
    "zeros": (lambda line: line[:3] + "\0" * 40 + line[43:] + "\0" * 9, False),
    "another program's line": (lambda line: '{"schema":"theirs"}\n', True),
    "both": (lambda line: line + "theirs\n", True),
}


@pytest.mark.parametrize("options", [{}, {"deDot": True}, {"layout": {"text": "news"}}], ids=str)
@pytest.mark.parametrize(("tail", "kept"), TAILS.values(), ids=TAILS)
async def test_only_our_own_lines_past_the_committed_offset_are_cut_off(
    open_history, deliver, path, options, tail, kept
):
    history = open_history(to_file(path, **options))
    history.add(event("a"))
    worker = deliver(history)
    await drained(history)
    first = path.read_text()
    with path.open("a") as file:
        file.write(tail(first))
    history.add(event("b"))
    worker.wake.set()
    await drained(history)
    *earlier, last = path.read_text().splitlines(keepends=True)
    assert "".join(earlier) == first + tail(first) * kept
    assert json.loads(last).keys() == json.loads(first).keys()


async def test_a_file_that_is_not_ours_is_only_added_to(open_history, deliver, path):
    path.parent.mkdir()
    path.write_text("somebody's last line")
    history = open_history(to_file(path))
    (record,) = history.add(event())
    deliver(history)
    await drained(history)
    theirs, ours = path.read_text().splitlines()
    assert (theirs, from_line(ours)) == ("somebody's last line", record)


@pytest.mark.parametrize("rotate", [os.remove, lambda path: os.truncate(path, 0)])
async def test_another_program_may_rotate_the_file(open_history, deliver, path, rotate):
    history = open_history(to_file(path))
    history.add(pod())
    worker = deliver(history)
    await drained(history)
    rotate(path)
    later = history.add(event())
    worker.wake.set()
    await drained(history)
    assert read_records(path) == later


@pytest.mark.parametrize(("backups", "kept"), [(0, 4), (1, 2)])
async def test_a_full_file_is_rotated(open_history, deliver, path, backups, kept):
    history = open_history(to_file(path, maxsize=1, maxbackups=backups))
    records = history.add(*(event(f"e{n}", message="x" * (1 << 20)) for n in range(4)))
    deliver(history)
    await drained(history)
    assert read_records(*sorted(path.parent.iterdir())) == records[-kept:]


async def test_a_file_that_cannot_be_written_is_retried(open_history, deliver, path):
    path.mkdir(parents=True)
    history = open_history(to_file(path))
    records = history.add(event())
    worker = deliver(history)
    await until(lambda: worker.state == "retrying")
    assert worker.last_error.endswith(f"cannot write to {path}: Is a directory")
    path.rmdir()
    await drained(history)
    assert read_records(path) == records


async def test_dots_in_keys_become_underscores_if_asked(open_history, deliver, path):
    history = open_history(to_file(path, deDot=True))
    history.add(pod(node="", meta={"labels": {"app.kubernetes.io/name": "a.b"}}))
    deliver(history)
    await drained(history)
    assert json.loads(path.read_text())["labels"] == {"app_kubernetes_io/name": "a.b"}


async def test_a_record_that_crashes_a_sink_becomes_a_dead_letter(
    open_history, deliver, path, monkeypatch
):
    send, alone = FileSink.send, []

    async def fragile(sink, items, result):
        if any(item.record.message == "poison" for item in items):
            alone.append(len(items) == 1)
            raise ValueError("cannot encode it")
        await send(sink, items, result)

    monkeypatch.setattr(FileSink, "send", fragile)
    history = open_history(to_file(path))
    first, _, last = history.add(event("a"), event("b", message="poison"), event("c"))
    deliver(history)
    assert (await drained(history)).dead_letters == 1
    assert (read_records(path), sum(alone)) == ([first, last], 5)
