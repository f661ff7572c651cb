"""The loki sink, against a server on loopback that has Loki's limits."""

import json
from datetime import timedelta

import pytest

from tests.support.observer.builders import AWKWARD, OBSERVED, at, event, moment, to_all
from tests.support.observer.delivery import drained
from tests.support.observer.sending import DEAD, DELIVERED, PAUSED, RETRIED
from tests.support.observer.services import Loki


@pytest.fixture
def loki(endpoint, history):
    endpoint.answer = Loki(history.clock, longest_line=100_000)
    return endpoint.answer


@pytest.fixture
def block(endpoint):
    return lambda **keys: {"loki": {"url": endpoint.url + Loki.path, **keys}}


def nanoseconds(seconds, record):
    return int(moment(seconds).timestamp()) * 10**9 + record.seq


async def test_with_a_url_alone_a_batch_is_one_push(sender, endpoint, loki):
    records = [sender.record(message=AWKWARD), sender.record()]
    assert (await sender({"loki": {"url": endpoint.url}}, *records)).outcome == DELIVERED
    entries = loki.streams["fake", ("cluster", "prod"), ("job", "oarlock")]
    assert [(time, json.loads(line)["id"]) for time, line in entries] == [
        (nanoseconds(10, record), record.id) for record in records
    ]
    assert len(endpoint.requests) == 1


async def test_in_compatible_mode_it_pushes_the_exporters_json(sender, endpoint, loki, block):
    record = sender.record()
    await sender(block(streamLabels={"app": "events"}), record, compatible=True)
    (stream,) = endpoint.requests[0].json["streams"]
    ((time, line),) = stream.pop("values")
    assert (stream, time) == ({"stream": {"app": "events"}}, str(nanoseconds(OBSERVED, record)))
    assert json.loads(line)["involvedObject"]["name"] == "web"


async def test_a_repeat_collapses_and_two_records_with_one_line_do_not(sender, loki, block):
    records, same = [sender.record(), sender.record()], block(layout={"why": "{{ .Reason }}"})
    await sender(same, *records)
    sender.history.now += timedelta(minutes=5)
    await sender(same, *records)
    assert loki.stored == ['{"why":"BackOff"}'] * 2


async def test_labels_and_the_tenant_can_be_templates(sender, endpoint, loki, block):
    keys = {
        "streamLabels": {"why": "{{ .Reason }}", "empty": "{{ .Action }}"},
        "headers": {"X-Scope-OrgID": "{{ .Namespace }}"},
        "username": "me",
        "password": "pass",
    }
    records = [sender.record(), sender.record(reason="😀" * 999), sender.record(namespace="bank")]
    assert (await sender(block(**keys), *records)).outcome == DELIVERED
    assert set(loki.streams) == {
        ("shop", ("why", "BackOff")),
        ("shop", ("why", "😀" * 249 + "…")),
        ("bank", ("why", "BackOff")),
    }
    assert [each.headers["Authorization"] for each in endpoint.requests] == [
        "Basic bWU6cGFzcw=="
    ] * 2


async def test_a_partial_refusal_costs_only_the_records_to_blame(sender, loki, block):
    stale = sender.record()
    sender.history.now += timedelta(days=8)
    now = at(OBSERVED + 8 * 86400)
    good = [sender.record(lastTimestamp=now) for _ in range(5)]
    large = sender.record(lastTimestamp=now, message="😀" * 30_000)
    result, failure = await sender(block(), *good[:3], stale, large, *good[3:])
    assert (result.delivered, failure) == ([record.seq for record in good], None)
    assert "timestamp too old" in result.refused[stale.seq]
    assert "Max entry size" in result.refused[large.seq]
    assert len(loki.stored) == 5


@pytest.mark.parametrize("seconds", [-7200, -30 * 86400, 86400])
async def test_a_time_that_loki_refuses_gives_way_to_when_it_was_seen(sender, loki, block, seconds):
    await sender(block())
    record = sender.record(lastTimestamp=at(seconds))
    assert (await sender(block(), record)).outcome == DELIVERED
    (entries,) = loki.streams.values()
    assert [time for time, _ in entries[1:]] == [nanoseconds(OBSERVED, record)]


@pytest.mark.parametrize("compatible", [False, True])
async def test_a_record_that_its_stream_has_left_behind_goes_in_as_early_as_it_can(
    sender, loki, block, compatible
):
    """As after an outage during which another cluster wrote to the stream, or in a replay."""
    late = sender.record()
    sender.history.now += timedelta(hours=5)
    ahead = OBSERVED + 5 * 3600
    await sender(block(), sender.record(lastTimestamp=at(ahead)), compatible=compatible)
    assert (await sender(block(), late, compatible=compatible)).outcome == DELIVERED
    (entries,) = loki.streams.values()
    assert [time for time, _ in entries[1:]] == [nanoseconds(ahead - 59 * 60, late)]


async def test_a_large_batch_is_pushed_in_parts(sender, endpoint, loki, block):
    await sender(block(), *(sender.record(message="x" * 60_000) for _ in range(20)))
    assert (len(endpoint.requests), len(loki.stored)) == (2, 20)


async def test_a_backlog_gets_through_a_small_burst_limit(open_history, deliver, endpoint, block):
    history = open_history(to_all(out=block()))
    endpoint.answer = loki = Loki(history.clock, burst=5000)
    history.add(*(event(f"web.{index}") for index in range(30)))
    deliver(history)
    assert ((await drained(history)).delivered, len(loki.stored)) == (30, 30)


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (429, RETRIED),
        (500, RETRIED),
        ({"status": 401, "text": "no org id"}, PAUSED),
        ({"status": 260, "text": "ingestion blocked for user"}, PAUSED),
        ({"status": 400, "text": "missing required labels team for user"}, PAUSED),
        (413, DEAD),
    ],
)
async def test_what_an_answer_leads_to(sender, endpoint, block, answer, outcome):
    endpoint.script.append(answer)
    assert (await sender(block())).outcome == outcome
