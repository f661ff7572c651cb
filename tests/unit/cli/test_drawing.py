import json
from datetime import UTC, datetime, timedelta

import pytest

from oarlock.keys import Key
from oarlock.v1 import controller_pb2, gateway_pb2, observer_pb2
from oarlock_cli.control import reconcile
from oarlock_cli.explain import status, timeline, trace, why
from oarlock_cli.output.page import Page, bar, brief

HOSTILE = "a\x1b[2Jb\x07\r\n\x9b\x7f\u202e[bold red]字" + "字" * 60 + "x" * 200
KEY = Key.parse("shop/Pod/web")
START = datetime(2026, 1, 31, 10, tzinfo=UTC)


@pytest.fixture(autouse=True)
def eighty_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


def hostile(message):
    """Every string of a message, however deep, set to what no terminal should see."""
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        if field.message_type and field.message_type.GetOptions().map_entry:
            continue
        if field.message_type:
            hostile(value.add() if field.is_repeated else value)
        elif field.type == field.TYPE_STRING and field.is_repeated:
            value.append(HOSTILE)
        elif field.type == field.TYPE_STRING:
            setattr(message, field.name, HOSTILE)
    return message


def span(name, parent="", start=0, end=10**6, **more):
    identity = {"trace_id": "a" * 32, "span_id": name, "parent_id": parent, "name": name}
    rest = {"service": "oarlock-gateway", "status": "unset", "status_message": "", "links": []}
    return identity | rest | {"start_ns": start, "end_ns": end, "attributes": {}} | more


def record(second, reason):
    return observer_pb2.Record(source="pod", reason=reason, time=START + timedelta(seconds=second))


def why_page():
    page, inspection = Page(), hostile(gateway_pb2.InspectResponse(rooted=True))
    why.draw(page, KEY, why.Account(hostile(gateway_pb2.Relation(root=True)), inspection, HOSTILE))
    return page


def reconcile_page():
    result = hostile(controller_pb2.ReconcileResponse())
    result.actions.add(patch=json.dumps({HOSTILE: [HOSTILE]}))
    return reconcile.draw(HOSTILE, result, {})


def timeline_page():
    story = hostile(observer_pb2.TimelineResponse())
    story.records.append(record(0, "created"))
    story.records[-1].details["message"] = HOSTILE
    return timeline.draw(KEY, story, START)


PAGES = {
    "status": lambda: status.draw(hostile(gateway_pb2.OverviewResponse())).page,
    "why": why_page,
    "reconcile": reconcile_page,
    "timeline": timeline_page,
    "trace": lambda: trace.draw(
        [
            span(
                HOSTILE,
                service=HOSTILE,
                status_message=HOSTILE,
                attributes={"oarlock.cause": HOSTILE},
            )
        ]
    ),
}


@pytest.mark.parametrize("command", PAGES)
def test_whatever_an_object_holds_is_printable_and_fits(command):
    text = PAGES[command]().text()
    assert r"a\x1b[2Jb\x07\r \x9b\x7f\u202e[bold red]" in " ".join(text.plain.split())
    for line in text.split("\n"):
        assert line.plain.isprintable()
        assert line.cell_len <= 80 or line.plain.startswith("  oarlock "), line.plain


@pytest.mark.parametrize(
    ("seconds", "text"),
    [
        (0, "0s"),
        (0.00042, "0.4ms"),
        (0.25, "250ms"),
        (1.26, "1.3s"),
        (59.7, "1m"),
        (90, "1m30s"),
        (3700, "1h2m"),
        (86400 * 14 + 7200, "14d2h"),
    ],
)
def test_brief(seconds, text):
    assert brief(timedelta(seconds=seconds)) == text


@pytest.mark.parametrize(
    ("start", "end", "total", "drawn"),
    [(0, 10, 10, "█████"), (4, 8, 10, "  ██"), (10, 10, 10, "    ▏"), (0, 0, 0, "▏")],
)
def test_bar(start, end, total, drawn):
    assert bar(start, end, total, 5) == drawn


def test_phases_follow_the_records_and_a_leaving_pod_is_only_terminating():
    story = ["created", "scheduled", "ready", "not_ready", "ready", "terminating", "not_ready"]
    records = [record(10 * n, reason) for n, reason in enumerate([*story, "failed", "deleted"])]
    found = [(name, (end - start).seconds) for name, start, end in timeline.phases(records, START)]
    assert found == [
        ("scheduling", 10),
        ("starting", 10),
        ("ready", 10),
        ("not ready", 10),
        ("ready", 10),
        ("terminating", 30),
    ]


def test_a_living_pods_last_phase_lasts_until_now():
    now = START + timedelta(hours=1)
    assert timeline.phases([record(0, "ready")], now) == [("ready", START, now)]


def test_a_span_is_under_its_parent_and_an_orphan_is_a_root():
    spans = [span("a"), span("orphan", "lost"), span("b", "a"), span("c", "b"), span("d", "a")]
    lines = trace.draw(spans).text().plain.splitlines()[2:]
    assert [line[:6].rstrip() for line in lines] == ["a", "  b", "    c", "  d", "orphan"]


def overview(**controller):
    replicas = [gateway_pb2.Replica(ready=True)]
    controllers = [gateway_pb2.ControllerStatus(name="revision", replicas=replicas, **controller)]
    return gateway_pb2.OverviewResponse(leading=True, leader="host_1", controllers=controllers)


def test_failing_keys_are_listed_but_are_not_oarlocks_failure():
    notes = [gateway_pb2.KeyNote(key=f"ns-{n}/Pod/p", message="no", failures=3) for n in range(20)]
    report = status.draw(overview(failing=30, failing_keys=notes))
    text = report.page.text().plain
    assert "revision fails on ns-4/Pod/p:\n  no (3 times in a row)" in text
    assert "revision fails on 25 more" in text
    assert text.endswith("Next: oarlock why ns-0/Pod/p")
    assert not report.failed

    narrowed = status.draw(overview(failing=30, failing_keys=notes), "ns-9").page.text().plain
    assert narrowed.count("fails on") == 1
    assert narrowed.endswith("Next: oarlock why ns-9/Pod/p")


@pytest.mark.parametrize(
    ("state", "failed"),
    [(gateway_pb2.WATCH_STATE_FORBIDDEN, True), (gateway_pb2.WATCH_STATE_NOT_SERVED, False)],
)
def test_a_forbidden_watch_is_a_failure_and_an_absent_kind_is_not(state, failed):
    response = overview()
    response.watches.add(kind="Job.batch", state=state, problem="why")
    report = status.draw(response)
    assert report.failed is failed
    assert ("Job.batch is broken:\n  why" in report.page.text().plain) is failed
