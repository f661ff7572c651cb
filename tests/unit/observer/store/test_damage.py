"""A damaged row costs what it held, and nothing else."""

import pytest

from oarlock.v1 import observer_pb2 as pb
from oarlock_observer.api import status
from oarlock_observer.recording import pod_recorder
from oarlock_observer.store import outbox
from tests.support.observer.builders import event, moment, pod, reasons, running, to_all, to_file
from tests.support.observer.delivery import drained, read_records, until
from tests.support.observer.history import DAY, prune, servicer_of, writer_of
from tests.support.observer.queries import numbers, pages

BODIES = {
    "cut short": "substr(body, 1, 20)",
    "empty": "''",
    "of another shape": "'[1]'",
    "not UTF-8": "replace(body, 'web', CAST(x'77ff' AS TEXT)) || CAST(x'ff' AS TEXT)",
    "zeroed": "zeroblob(50)",
}
RECORDS = {name: f"body = {body}" for name, body in BODIES.items()} | {
    "with another number": "body = json_set(body, '$.seq', 1)",
    "with no time zone": "body = json_set(body, '$.time', '2026-03-01T12:00:00')",
    "in several columns": "body = 7, observed = 'x', reason = CAST(x'ff' AS TEXT)",
}


def damage(history, sql):
    assert history.run(lambda db: db.execute(f"UPDATE {sql}").rowcount)


@pytest.mark.parametrize("how", RECORDS.values(), ids=RECORDS)
async def test_a_damaged_record_is_shown_as_a_gap_among_the_others(history, how):
    first, second, third = history.add(pod(running()))
    damage(history, f"records SET {how} WHERE seq = 2")
    api = servicer_of(history)
    assert await numbers(api) == [1, 2, 3]
    timeline = await api.Timeline(pb.TimelineRequest(namespace="shop", name="web"), None)
    followed = await anext(api.Follow(pb.FollowRequest(after_seq=0), None))
    for answer in (timeline, followed):
        assert reasons(answer.records) == [first.reason, "record_damaged", third.reason]
    gap = timeline.records[1]
    assert (gap.source, gap.id, gap.object.uid) == ("gap", second.id, "uid-web")

    damage(history, f"records SET {how} WHERE seq = 1")
    assert (await api.Timeline(pb.TimelineRequest(namespace="shop", name="web"), None)).uid
    assert (await status.details(writer_of(history), []))["history.records"] == "3"
    prune(history, later=15 * DAY)
    assert history.find() == []


async def test_a_damaged_record_is_a_dead_letter_and_the_rest_arrive(
    open_history, deliver, tmp_path
):
    history = open_history(to_file(path := tmp_path / "out"))
    first, _, third = history.add(pod(running()))
    damage(history, "records SET body = '{' WHERE seq = 2")
    deliver(history)
    await drained(history)
    assert read_records(path) == [first, third]
    api = servicer_of(history)
    ((letter,),) = await pages(api.ListDeadLetters, pb.ListDeadLettersRequest(), "dead_letters")
    assert letter.error == "A record with the reason scheduled is damaged in the database"


async def test_a_damaged_position_in_a_file_cuts_nothing(open_history, deliver, tmp_path):
    history = open_history(to_file(path := tmp_path / "out"))
    records = history.add(pod())
    worker = deliver(history)
    await drained(history)
    damage(history, "receivers SET position = position || 'x'")
    records += history.add(event())
    worker.wake.set()
    await drained(history)
    assert read_records(path) == records


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_a_damaged_summary_stops_no_feed(history, body):
    history.relist("Pod", pod(), pod(name="gone"), pod(name="whole"))
    history.add(event())
    damage(history, f"summaries SET body = {body} WHERE path != 'shop/whole'")
    records = history.see(pod(running()), pod(running(), name="whole"))
    assert [(r.reason, r.backfilled) for r in records] == [
        ("container_started", True),
        ("container_started", False),
    ]
    assert [r.event.count for r in history.see(event(), event(count=2))] == [2]
    _, deletion = history.relist("Pod", pod(running()), pod(running(), name="whole"))
    assert (deletion.reason, deletion.object.name) == ("deleted", "gone")


@pytest.mark.parametrize("column", ["key", "path"])
def test_a_summary_whose_name_is_damaged_stops_no_list(history, column):
    history.relist("Pod", pod(), pod(name="whole"))
    damage(history, f"summaries SET {column} = x'ff' WHERE path = 'shop/web'")
    records = history.relist("Pod", pod(running()))
    assert [(r.reason, r.object.name) for r in records if r.source == "pod"] == [
        ("container_started", "web"),
        ("deleted", "whole"),
    ]


@pytest.mark.parametrize("end", ["'x'", "1 << 62", "-1 << 62"])
async def test_a_damaged_throttle_window_ends_at_once(open_history, deliver, end):
    history = open_history(to_all(out={"stdout": {}, "throttle": "87600h"}))
    history.see(event(), event(count=2))
    damage(history, f"windows SET until = {end}")
    deliver(history)
    await until(lambda: history.run(outbox.receiver_counts)["out"].delivered == 2)


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_a_damaged_cursor_leads_to_a_list_and_a_gap(open_history, body):
    history = open_history(to_all(out={"stdout": {}}))
    history.relist("Pod", pod())
    damage(history, f"feeds SET body = {body}")
    known, history.now = history.now, moment(5000)
    assert history.position("Pod").cursor == ""
    started, gap = history.relist("Pod", pod(running()))
    assert (gap.time, gap.details["cause"]) == (known, "the stored cursor was damaged")
    assert history.backlog("out") == [started, gap]


async def test_a_damaged_dead_letter_stops_no_replay(history, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(pod_recorder, "observe_pod", lambda *_, **__: 1 / 0)
        history.add(pod(node=""), pod(name="db", node=""))
    damage(history, "dead_letters SET change = x'ff', time = 'x' WHERE seq = 1")
    api = servicer_of(history)
    assert len((await api.ListDeadLetters(pb.ListDeadLettersRequest(), None)).dead_letters) == 2
    assert (await api.ReplayDeadLetters(pb.ReplayDeadLettersRequest(), None)).replayed == 1
    assert [record.object.name for record in history.find(reason="created")] == ["db"]
