"""The webhook, OTLP and bulk sinks, against a server on loopback."""

import base64
import json
import ssl

import pytest
from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as otlp

from oarlock.sandbox.pki import create_pki
from oarlock_observer.sinks import make_sink
from oarlock_observer.sinks.http import retry_after_seconds
from oarlock_observer.sinks.sink import Receipt, Unavailable
from tests.unit.observer.builders import (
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
from tests.unit.observer.endpoint import Endpoint, drained

DEAD, RETRIED, PAUSED, DELIVERED = "dead", "retried", "paused", "delivered"


@pytest.fixture
def send(tmp_path):
    async def send_once(block, records):
        """What became of them, and the receipt."""
        sink = make_sink(routes_from(tmp_path, to_all(out=block)).receivers[0], CLUSTER)
        receipt = Receipt()
        try:
            await sink.send(records, receipt)
        except Unavailable as error:
            return PAUSED if error.paused else RETRIED, receipt
        finally:
            await sink.close()
        return DEAD if receipt.refused else DELIVERED, receipt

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
                DEAD: [400, 413, 422],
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
    outcome, receipt = await send({"otlp": {"endpoint": endpoint.url}}, history.add(event()))
    assert outcome == DELIVERED
    assert receipt.warning.endswith("rejected 1 records: too old")


async def test_an_otlp_request_that_is_too_large_is_halved(history, endpoint, send):
    endpoint.script.append(413)
    records = history.add(event("a"), event("b"))
    _, receipt = await send({"otlp": {"endpoint": endpoint.url}}, records)
    assert (receipt.delivered, len(endpoint.requests)) == ([1, 2], 3)


def bulk_reply(*statuses):
    items = [{"create": {"status": status, "error": {"type": "x"}}} for status in statuses]
    return {"text": json.dumps({"errors": True, "items": items})}


async def test_each_item_of_a_bulk_response_is_judged_alone(history, endpoint, send):
    records = history.add(*(event(f"e{n}", lastTimestamp=at(86400)) for n in range(5)))
    endpoint.script += [200, bulk_reply(201, 409, 429, 503, 400)]
    block = {"hosts": [endpoint.url], "indexFormat": "k-{2006.01.02}"}
    block |= {"username": "me", "password": "secret"}
    outcome, receipt = await send({"elasticsearch": block}, records)
    assert (outcome, receipt.delivered, list(receipt.refused)) == (RETRIED, [1, 2], [5])

    creation, bulk = endpoint.requests
    assert (creation.method, creation.path, bulk.path) == ("PUT", "/k-2026.03.02", "/_bulk")
    assert bulk.headers["Content-Type"] == "application/x-ndjson"
    assert bulk.headers["Authorization"] == f"Basic {base64.b64encode(b'me:secret').decode()}"
    action, document, *rest, end = bulk.body.split(b"\n")
    assert json.loads(action) == {"create": {"_index": "k-2026.03.02", "_id": records[0].id}}
    assert (json.loads(document)["@timestamp"], len(rest), end) == (at(86400), 8, b"")


async def test_a_success_that_is_no_bulk_response_delivers_nothing(history, endpoint, send):
    endpoint.answer = lambda request: {"text": "<html>Please sign in</html>"}
    outcome, receipt = await send({"opensearch": {"hosts": [endpoint.url]}}, history.add(event()))
    assert (outcome, receipt.delivered) == (PAUSED, [])
