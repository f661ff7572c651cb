"""The webhook, OTLP and bulk sinks, against a server on loopback."""

import base64
import json
import ssl
from datetime import UTC, datetime

import pytest
from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as otlp

from oarlock.sandbox.pki import create_pki
from oarlock_observer.sinks.base import SendResult, SinkUnavailable
from oarlock_observer.sinks.factory import make_sink
from oarlock_observer.sinks.http import retry_after_seconds
from oarlock_observer.sinks.outgoing import Outgoing
from tests.support.observer.builders import (
    AWKWARD,
    CLUSTER,
    START,
    at,
    container,
    ended,
    event,
    moment,
    pod,
    routes_from,
    to_all,
)
from tests.support.observer.delivery import drained, until
from tests.support.observer.endpoint import Endpoint
from tests.support.observer.search_server import (
    CLOSED,
    EXPORTERS,
    READ_ONLY,
    SHARD_LIMIT,
    SearchServer,
    blocked,
    refusal,
)

DEAD, RETRIED, PAUSED, DELIVERED = "dead", "retried", "paused", "delivered"


@pytest.fixture
def send(tmp_path):
    async def send_once(block, records):
        """What became of them, and the result."""
        (receiver,) = routes_from(tmp_path, to_all(out=block)).receivers
        sink = make_sink(receiver, CLUSTER, lambda: START)
        result = SendResult()
        try:
            await sink.send([Outgoing(record, sink.options, START) for record in records], result)
        except SinkUnavailable as error:
            return PAUSED if error.paused else RETRIED, result
        finally:
            await sink.close()
        return DEAD if result.refused else DELIVERED, result

    return send_once


@pytest.mark.parametrize(
    ("sink", "outcomes"),
    [
        (
            "webhook",
            {
                DELIVERED: [200, 204],
                RETRIED: [408, 429, 500, 503],
                PAUSED: [302, 401, 403, 404],
                DEAD: [400, 409, 413, 422],
            },
        ),
        ("otlp", {DELIVERED: [200], RETRIED: [429, 502, 503, 504], DEAD: [400, 401, 413, 500]}),
    ],
    ids=["webhook", "otlp"],
)
async def test_a_status_decides_what_becomes_of_a_record(history, endpoint, send, sink, outcomes):
    records, found = history.add(event()), {}
    for status in sorted(status for statuses in outcomes.values() for status in statuses):
        endpoint.script.append(status)
        outcome, _ = await send({sink: {"endpoint": endpoint.url}}, records)
        found.setdefault(outcome, []).append(status)
    assert found == outcomes


async def test_a_webhook_is_retried_in_order_under_the_same_key(open_history, endpoint, deliver):
    hook = {"endpoint": f"{endpoint.url}/in", "headers": {"X-Token": "secret"}}
    history = open_history(to_all(out={"webhook": hook}))
    first, second = history.add(event(AWKWARD, reason=AWKWARD), event("b"))
    endpoint.script += [503] * 8
    deliver(history)
    assert (await drained(history)).delivered == 2
    keys = [request.headers["Idempotency-Key"] for request in endpoint.requests]
    assert keys == [first.id] * 9 + [second.id]
    request = endpoint.requests[0]
    assert (request.path, request.json["reason"]) == ("/in", AWKWARD)
    assert request.headers["X-Token"] == "secret"
    assert request.headers["Content-Type"] == "application/json"
    assert "X-Evil" not in request.headers


async def test_a_server_is_trusted_only_as_configured(history, send, tmp_path):
    create_pki(pki := tmp_path / "pki")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(pki / "tls.crt", pki / "tls.key")
    authority = {"caFile": str(pki / "ca.crt")}
    records = history.add(event())
    with Endpoint(context) as server:
        for tls, outcome in [
            (None, RETRIED),
            (authority, DELIVERED),
            (authority | {"serverName": "other.example"}, RETRIED),
            ({"insecureSkipVerify": True}, DELIVERED),
        ]:
            block = {"webhook": {"endpoint": server.url, "tls": tls}}
            assert (await send(block, records))[0] == outcome, tls


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("7", 7), ("Sun, 01 Mar 2026 12:01:00 GMT", 60), ("", 0), ("-1", 0), ("9" * 400, 3600)],
    ids=["seconds", "a date", "none", "negative", "too long"],
)
def test_retry_after_is_read(header, seconds):
    assert retry_after_seconds(header, START) == seconds


def attributes(holder):
    values = ((pair.key, pair.value) for pair in holder.attributes)
    return {key: getattr(value, value.WhichOneof("value")) for key, value in values}


@pytest.mark.parametrize("compression", ["none", "gzip"])
@pytest.mark.parametrize("encoding", ["protobuf", "json"])
async def test_otlp_requests_parse_with_the_official_classes(
    history, endpoint, send, encoding, compression
):
    killed = container(ended("containerd://abc", 137, "OOMKilled"))
    *_, ending = history.add(pod(killed, meta={"labels": {"app": "web"}}))
    (noted,) = history.add(event(message=AWKWARD, type="critical", count=3))
    block = {"endpoint": endpoint.url, "encoding": encoding, "compression": compression}
    assert (await send({"otlp": block}, [ending, noted]))[0] == DELIVERED

    (request,) = endpoint.requests
    assert request.path == "/v1/logs"
    assert request.headers.get("Content-Encoding", "none") == compression
    if encoding == "json":
        parsed = json_format.Parse(request.body, otlp.ExportLogsServiceRequest())
        raw = request.json["resourceLogs"][0]["scopeLogs"][0]["logRecords"][0]
        assert (raw["severityNumber"], raw["timeUnixNano"]) == (13, "1772366409000000000")
    else:
        parsed = otlp.ExportLogsServiceRequest.FromString(request.body)
    first, second = (logs.scope_logs[0].log_records[0] for logs in parsed.resource_logs)
    assert {
        "k8s.cluster.name": "test",
        "k8s.pod.uid": "uid-web",
        "k8s.pod.label.app": "web",
        "deployment.environment.name": "staging",
    }.items() <= attributes(parsed.resource_logs[0].resource).items()
    assert {
        "log.record.uid": ending.id,
        "container.id": "abc",
        "k8s.container.status.last_terminated_reason": "OOMKilled",
        "oarlock.details.exitCode": 137,
    }.items() <= attributes(first).items()
    assert first.time_unix_nano == int(moment(9).timestamp()) * 10**9
    assert (second.body.string_value, second.severity_number) == (AWKWARD, 21)
    assert attributes(second)["k8s.event.count"] == 3


async def test_a_partial_success_is_reported_and_not_retried(history, endpoint, send):
    partial = {"rejected_log_records": 1, "error_message": "too old"}
    body = otlp.ExportLogsServiceResponse(partial_success=partial).SerializeToString()
    endpoint.script.append({"body": body})
    outcome, result = await send({"otlp": {"endpoint": endpoint.url}}, history.add(event()))
    assert outcome == DELIVERED
    assert result.warning.endswith("rejected 1 records: too old")


async def test_an_otlp_request_that_is_too_large_is_halved(history, endpoint, send):
    endpoint.script.append(413)
    records = history.add(event("a"), event("b"))
    _, result = await send({"otlp": {"endpoint": endpoint.url}}, records)
    assert (result.delivered, len(endpoint.requests)) == ([1, 2], 3)


def bulk_reply(*statuses):
    items = [{"create": {"status": status, "error": {"type": "x"}}} for status in statuses]
    return {"text": json.dumps({"errors": True, "items": items})}


async def test_each_item_of_a_bulk_response_is_judged_alone(history, endpoint, send):
    records = history.add(*(event(f"e{n}", lastTimestamp=at(86400)) for n in range(5)))
    endpoint.script += [200, bulk_reply(201, 409, 429, 503, 400)]
    block = {"hosts": [endpoint.url], "indexFormat": "k-{2006.01.02}"}
    block |= {"username": "me", "password": "secret"}
    outcome, result = await send({"elasticsearch": block}, records)
    assert (outcome, result.delivered, list(result.refused)) == (RETRIED, [1, 2], [5])

    creation, bulk = endpoint.requests
    assert (creation.method, creation.path, bulk.path) == ("PUT", "/k-2026.03.02", "/_bulk")
    assert bulk.headers["Content-Type"] == "application/x-ndjson"
    assert bulk.headers["Authorization"] == f"Basic {base64.b64encode(b'me:secret').decode()}"
    action, document, *rest, end = bulk.body.split(b"\n")
    assert json.loads(action) == {"create": {"_index": "k-2026.03.02", "_id": records[0].id}}
    assert (json.loads(document)["@timestamp"], len(rest), end) == (at(86400), 8, b"")


async def test_a_success_that_is_no_bulk_response_delivers_nothing(history, endpoint, send):
    endpoint.answer = lambda request: {"text": "<html>Please sign in</html>"}
    outcome, result = await send({"opensearch": {"hosts": [endpoint.url]}}, history.add(event()))
    assert (outcome, result.delivered) == (PAUSED, [])


async def test_a_webhooks_conflict_with_retry_after_is_tried_again(history, endpoint, send):
    endpoint.script.append({"status": 409, "headers": {"Retry-After": "0"}})
    assert (await send({"webhook": {"endpoint": endpoint.url}}, history.add(event())))[0] == RETRIED


async def test_every_sink_sends_its_url_as_written(history, endpoint, send):
    records, query = history.add(event()), "?scope=%2Fevents&sig=ab%2fcd%3D"
    endpoint.answer = lambda request: bulk_reply(201)
    for block in (
        {"webhook": {"endpoint": f"{endpoint.url}/%7ein{query}"}},
        {"otlp": {"endpoint": f"{endpoint.url}/%7ein{query}"}},
        {"otlp": {"endpoint": f"{endpoint.url}{query}"}},
        {"opensearch": {"hosts": [f"{endpoint.url}/%7ein/{query}"], "index": "i"}},
    ):
        await send(block, records)
    paths = ["/%7ein", "/%7ein", "/v1/logs", "/%7ein/i", "/%7ein/_bulk"]
    assert [request.target for request in endpoint.requests] == [path + query for path in paths]


TODAY, OLD = "k-2026-03-01", "k-2026-02-01"
FORBIDDEN = refusal(403, "security_exception", "no permissions for [indices:data/write/bulk]")
QUOTED = refusal(400, "mapper_parsing_exception", "cannot parse 'maximum shards open'")
# What becomes of a record: for today's index, for an old one alone, and beside one that is stored.
REFUSALS = {
    "closed": (CLOSED, PAUSED, DEAD, DEAD),
    "no writes": (READ_ONLY, PAUSED, DEAD, DEAD),
    "read-only": (blocked(403, "FORBIDDEN/5/index read-only (api)"), PAUSED, DEAD, DEAD),
    "a full disk": (blocked(429, "TOO_MANY_REQUESTS/12/disk usage"), RETRIED, RETRIED, RETRIED),
    "a full disk, in 6.x": (blocked(403, "FORBIDDEN/12/index read-only"), PAUSED, PAUSED, PAUSED),
    "the whole cluster": (blocked(403, "FORBIDDEN/6/cluster read-only"), PAUSED, PAUSED, PAUSED),
    "the shard limit": (SHARD_LIMIT, RETRIED, RETRIED, RETRIED),
    "the exporter's index": (EXPORTERS, PAUSED, PAUSED, DEAD),
    "no permission": (FORBIDDEN, PAUSED, PAUSED, DEAD),
    "no such index": (refusal(404, "index_not_found_exception", "no"), PAUSED, PAUSED, DEAD),
    "a document that quotes a refusal": (QUOTED, DEAD, DEAD, DEAD),
}


@pytest.fixture
def search(endpoint):
    endpoint.answer = server = SearchServer()
    server.block = {"opensearch": {"hosts": [endpoint.url], "indexFormat": "k-{2006-01-02}"}}
    return server


def old_event():
    return event("old", lastTimestamp="2026-02-01T00:00:00Z")


@pytest.mark.parametrize("case", REFUSALS.values(), ids=REFUSALS)
async def test_a_refusal_holds_the_backlog_or_costs_one_record(history, search, send, case):
    answer, *wanted = case
    old, new = history.add(old_event(), event())
    outcomes = []
    for index, records in ((TODAY, [old, new]), (OLD, [old]), (OLD, [old, new])):
        search.refusing = {index: answer}
        outcome, result = await send(search.block, records)
        outcomes.append(outcome)
        assert len(result.delivered) == len(records) - 1
    assert outcomes == wanted


@pytest.mark.parametrize(
    "answer",
    [SHARD_LIMIT, blocked(403, "FORBIDDEN/10/cluster create-index blocked (api)")],
    ids=["the shard limit", "a block on new indices"],
)
async def test_an_index_that_cannot_be_made_yet_is_not_written_to(history, search, send, answer):
    old, new = history.add(old_event(), event())
    search.creations.append(answer)
    _, result = await send(search.block, [old, new])
    assert (search.stored, result.refused) == ({new.id: TODAY}, {})


@pytest.mark.parametrize(
    ("status", "outcome"),
    [*((status, DELIVERED) for status in (400, 403, 404, 405, 501)), (401, PAUSED), (500, RETRIED)],
)
async def test_a_server_need_not_let_us_make_the_index(history, search, send, status, outcome):
    search.creations.append(refusal(status, "exception", "no"))
    assert (await send(search.block, history.add(event())))[0] == outcome


async def test_an_index_that_was_deleted_to_mend_it_gets_our_mapping(open_history, search, deliver):
    history = open_history(to_all(out=search.block))
    history.add(event())
    search.refusing = {TODAY: EXPORTERS}
    worker = deliver(history, history.clock)
    await until(lambda: worker.state == "paused" and len(search.mapped) > 1)
    assert worker.last_error.endswith("set index or indexFormat to a new name")
    search.refusing = {}
    assert (await drained(history)).delivered == 1


async def test_a_stored_time_in_1970_names_no_index(history, search, send):
    (record,) = history.add(event())
    record.time = datetime(1970, 1, 1, tzinfo=UTC)
    await send(search.block, [record])
    assert search.stored == {record.id: TODAY}
