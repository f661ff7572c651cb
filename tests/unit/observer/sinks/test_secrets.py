"""No token shows in what a sink reports, or in a fault of its keys."""

import base64
import html
import json
from urllib.parse import quote

import pytest

from oarlock.errors import InvalidInput
from oarlock_observer.routing.receivers import MISSING_SINKS, SINKS
from oarlock_observer.sinks.outgoing import Outgoing
from tests.support.observer.builders import routes_from, to_all
from tests.support.observer.services import TOKEN

CORE = "s3cr3t"
"""A part of TOKEN that no escaping changes."""
IN_URL = quote(TOKEN, safe="")
BASIC = base64.b64encode(f"me:{TOKEN}".encode()).decode()


def blocks(url):
    with_password = url.replace("//", f"//me:{IN_URL}@")
    return [
        {"slack": {"url": url, "token": TOKEN, "channel": "#ops"}},
        {"teams": {"endpoint": f"{url}/workflows/1?sig={IN_URL}"}},
        {"teams": {"endpoint": f"{url}/workflows/1?sig={TOKEN}&copy={IN_URL}&x={CORE}+unescaped"}},
        {"teams": {"endpoint": f"{url}/webhookb2/{IN_URL}/1"}},
        {"opsgenie": {"URL": url, "apiKey": TOKEN}},
        {"loki": {"url": url, "username": "me", "password": TOKEN}},
        {"loki": {"url": url, "headers": {"X-Api-Key": TOKEN}}},
        {"alertmanager": {"url": with_password}},
        {"alertmanager": {"url": url, "headers": {"Authorization": f"Bearer {TOKEN}"}}},
        {"webhook": {"endpoint": url, "headers": {"Authorization": f"Basic {BASIC}"}}},
    ]


@pytest.mark.parametrize("status", [400, 401, 500])
async def test_an_answer_that_repeats_the_token_is_reported_without_it(sender, endpoint, status):
    def echo(request):
        escaped = (json.dumps(TOKEN).replace("/", r"\/"), html.escape(TOKEN).replace("+", "&#43;"))
        said = " ".join((request.headers.get("Authorization", ""), request.target, *escaped))
        return {"status": status, "text": f"refused {said} {IN_URL}".ljust(285, ".") + TOKEN * 9}

    endpoint.answer = echo
    for block in blocks(endpoint.url):
        error = (await sender(block)).error
        assert f"answered {status}: refused" in error
        assert not any(part in error for part in (CORE, TOKEN[:6], BASIC[4:16])), block


async def test_a_preview_has_no_token(sender, endpoint):
    for block in blocks(endpoint.url):
        sink = sender.make(block)
        shown = sink.preview(Outgoing(sender.record(), sink.options, sender.history.now))
        assert ("BackOff" in shown, CORE in shown) == (True, False)


@pytest.mark.parametrize(
    ("block", "fault"),
    [
        ({"slack": {"token": TOKEN}}, "slack.channel: this key is required"),
        ({"slack": {"token": TOKEN, "channel": " "}}, "slack.channel: this cannot be empty"),
        ({"slack": {"token": f"{TOKEN}\nx", "channel": "a"}}, "token: expected one line of ASCII"),
        ({"slack": {"token": [TOKEN], "channel": "a"}}, "slack.token: expected text"),
        ({"slack": {"channel": "a", "title": "{{ .Reasn }}"}}, "slack.title: "),
        ({"teams": {"endpoint": f"example.invalid/{TOKEN}"}}, "endpoint: expected a URL"),
        ({"opsgenie": {"apiKey": TOKEN, "priority": "P9"}}, "priority: this should be 'P1'"),
        ({"opsgenie": {"apiKey": TOKEN, "tags": ["a"] * 21}}, "at most 20 items"),
        ({"loki": {"url": f"me:{TOKEN}@example.invalid"}}, "loki.url: expected a URL"),
        ({"loki": {"url": "http://a.invalid", "streamLabels": {"a.b": "c"}}}, "a label's name"),
        ({"alertmanager": {"url": [f"ftp://{TOKEN}@a.invalid"]}}, "url[0]: expected a URL"),
        ({"alertmanager": {"url": []}}, "at least 1 item"),
        ({"syslog": {"address": "a.invalid"}}, "address: expected a host and a port"),
        ({"syslog": {"address": "a.invalid:514", "tag": "a b"}}, "tag: expected up to 48"),
        ({"syslog": {"address": "a.invalid:514", "network": "unix"}}, "network: this should be"),
        ({"prometheus": {"labels": {"receiver": "a"}}}, "the sink sets this label itself"),
        ({"prometheus": {"eventsMetricsNamePrefix": "a-b"}}, "the start of a metric's name"),
        ({"kafka": {"sasl": {"password": TOKEN}}}, "kafka: Oarlock has no kafka sink; use otlp"),
    ],
)
def test_a_fault_in_the_keys_is_named_without_the_token(tmp_path, block, fault):
    with pytest.raises(InvalidInput) as refusal:
        routes_from(tmp_path, to_all(out=block))
    assert fault in str(refusal.value)
    assert CORE not in str(refusal.value)


def test_each_missing_sink_points_to_one_that_exists():
    assert all(advice.split(",")[0] in SINKS for advice in MISSING_SINKS.values())
