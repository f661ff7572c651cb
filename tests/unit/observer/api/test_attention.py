"""When a receiver needs attention."""

from datetime import timedelta
from types import SimpleNamespace

import pytest

from oarlock_observer.api.attention import needs_attention
from oarlock_observer.store import outbox
from tests.support.observer.builders import event, to_all, to_file
from tests.support.observer.history import writer_of

ERROR = "2026-03-01T12:00:00Z connection refused"


@pytest.fixture
def history(open_history, tmp_path):
    return open_history(to_file(tmp_path / "out.jsonl"))


async def shown(history, state, seconds):
    writer, now = writer_of(history), history.now + timedelta(seconds=seconds)
    writer.workers["out"] = SimpleNamespace(name="out", state=state, last_error=ERROR)
    return [item for item in await needs_attention(writer, "system", now) if item.is_due(now)]


@pytest.mark.parametrize(
    ("state", "backlog", "seconds", "words"),
    [
        pytest.param("retrying", 2, 9, "", id="a hiccup"),
        pytest.param("retrying", 2, 10, "2 records that can only grow: connection", id="away"),
        pytest.param("paused", 1, 0, "it is paused, with a backlog of 1 record ", id="paused"),
        pytest.param("blocked", 1, 60, "it is blocked", id="blocked"),
        pytest.param("retrying", 0, 3600, "", id="nothing waits"),
        pytest.param("ok", 101, 119, "", id="a burst"),
        pytest.param("ok", 101, 120, "is behind, with a backlog of 101", id="too slow"),
        pytest.param("ok", 5, 3600, "", id="a throttle has just let go"),
    ],
)
async def test_a_backlog(history, state, backlog, seconds, words):
    if backlog:
        history.add(*(event(f"e{number}") for number in range(backlog)))
    items = await shown(history, state, seconds)
    assert len(items) == bool(words)
    for item in items:
        assert words in item.problem
        assert (item.about, item.since) == ("receiver out", history.now)
        assert item.command == ("oarlock", "receivers", "out")


@pytest.mark.parametrize(
    ("block", "key"),
    [
        ({"slack": {"url": "http://127.0.0.1:9", "channel": "#ops"}}, "token"),
        ({"opsgenie": {"URL": "http://127.0.0.1:9"}}, "apiKey"),
    ],
)
async def test_an_empty_credential_is_shown_before_any_record(open_history, deliver, block, key):
    history = open_history(to_all(out=block))
    writer = writer_of(history)
    writer.workers["out"] = deliver(history)
    [item] = await needs_attention(writer, "system", history.now)
    assert (item.problem, item.is_due(history.now)) == (f"it is paused: its {key} is empty", True)


async def test_dead_letters_are_shown_for_a_day_after_the_last(history):
    refused = {record.seq: "400" for record in history.add(event("a"), event("b"))}
    result = {"delivered": [], "refused": refused, "position": "", "now": history.now}
    history.run(lambda db: outbox.save_result(db, "out", **result))
    [item] = await shown(history, "ok", 86399)
    assert item.problem.startswith("2 records could not be delivered")
    assert await shown(history, "ok", 86400) == []


async def test_a_history_that_cannot_store(history):
    writer = writer_of(history)
    writer.problem = "the disk is full"
    [item] = await needs_attention(writer, "system", history.now)
    assert (item.about, item.problem) == ("the history", "nothing is stored: the disk is full")
