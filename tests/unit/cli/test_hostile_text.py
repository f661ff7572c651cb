"""Every page, drawn from objects that hold control characters and very long text."""

import json

import pytest

from oarlock.keys import Key
from oarlock.v1 import boosts_pb2, controller_pb2, gateway_pb2, observer_pb2
from oarlock_cli.control import reconcile_report
from oarlock_cli.explain import status, timeline, trace, why
from oarlock_cli.explain.boosts import drawing as boosts
from oarlock_cli.options import DEFAULT_SANDBOX_DIR, ClientOptions
from oarlock_cli.output.page import Page
from tests.support.cli import stories
from tests.support.cli.builders import START, record, span

HOSTILE = "a\x1b[2Jb\x07\r\n\x9b\x7f\u202e[bold red]字" + "字" * 60 + "x" * 200
KEY = Key.parse("shop/Pod/web")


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


def why_page():
    page, inspection = Page(), hostile(gateway_pb2.InspectResponse(rooted=True))
    relation = hostile(gateway_pb2.Relation(root=True))
    why.draw(page, KEY, why.RelatedKey(relation, inspection, HOSTILE), ClientOptions())
    return page


def reconcile_page():
    result = hostile(controller_pb2.ReconcileResponse())
    result.actions.add(patch=json.dumps({HOSTILE: [HOSTILE]}))
    return reconcile_report.draw(HOSTILE, result, {})


def timeline_page():
    history = hostile(observer_pb2.TimelineResponse())
    history.records.append(record(0, "created"))
    history.records[-1].details["message"] = HOSTILE
    return timeline.draw(KEY, history, START, ClientOptions())


def story_page():
    records = []
    for source, reasons in {
        "pod": ("created", "container_terminated", "container_waiting", "evicted"),
        "change": ("created", "changed", "node_condition"),
        **dict.fromkeys(("event", "write", "gap"), (HOSTILE,)),
    }.items():
        for reason in reasons:
            records.append(hostile(observer_pb2.Record()))
            records[-1].MergeFrom(observer_pb2.Record(source=source, reason=reason, type="Warning"))
            records[-1].details.update(dict.fromkeys(("message", "images", "reason"), HOSTILE))
    return stories.drawn(records, withheld_kinds=[HOSTILE])[0]


PAGES = {
    "story": story_page,
    "boosts": lambda: boosts.draw(hostile(boosts_pb2.ListBoostsResponse()), "", ClientOptions()),
    "status": lambda: status.draw(hostile(gateway_pb2.OverviewResponse()), ClientOptions()).page,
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
        ],
        DEFAULT_SANDBOX_DIR,
    ),
}


@pytest.mark.parametrize("command", PAGES)
def test_whatever_an_object_holds_is_printable_and_fits(command):
    text = PAGES[command]().text()
    assert r"a\x1b[2Jb\x07\r \x9b\x7f\u202e[bold red]" in " ".join(text.plain.split())
    for line in text.split("\n"):
        assert line.plain.isprintable()
        assert line.cell_len <= 80 or line.plain.startswith("  oarlock "), line.plain
