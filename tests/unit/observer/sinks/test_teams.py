"""The teams sink, against a server on loopback that acts as a workflow and as a connector."""

import json
import re

import pytest

from tests.support.observer.builders import AWKWARD
from tests.support.observer.sending import DEAD, DELIVERED, PAUSED, RETRIED
from tests.support.observer.services import CONNECTOR, WORKFLOW, Teams, as_json, connector_error

HOSTILE = (
    ' (https://evil.invalid) [log in](https://evil.invalid) [a]: b <a href="c">d</a> <at>e '
    "[f] (https://evil.invalid) \u202ehttps://evil.invalid/moc.doog [g]"
)


@pytest.fixture
def teams(endpoint):
    endpoint.answer = Teams()
    return endpoint.answer


@pytest.fixture
def block(endpoint):
    return lambda path=WORKFLOW, **keys: {"teams": {"endpoint": endpoint.url + path, **keys}}


def lines_of(message):
    blocks = message["attachments"][0]["content"]["body"]
    assert {block["type"] for block in blocks} == {"RichTextBlock"}
    return [block["inlines"][0]["text"] for block in blocks]


@pytest.mark.parametrize(
    ("path", "compatible"), [(WORKFLOW, False), (WORKFLOW, True), (CONNECTOR, False)]
)
async def test_with_no_template_it_posts_a_card(sender, teams, block, path, compatible):
    attempt = await sender(block(path), sender.record(count=3), compatible=compatible)
    assert attempt.outcome == DELIVERED
    assert lines_of(teams.stored[0]) == [
        "BackOff: Pod shop/web, in prod",
        "Back-off restarting",
        "Time: 2026-03-01T12:00:10Z",
        "Node: node-1",
        "Count: 3",
    ]


async def test_a_connector_gets_the_exporters_three_lines(sender, teams, block):
    await sender(block(CONNECTOR), compatible=True)
    layout = {"message": "{{ .Type }}", "metadata": {"b": 2, "a": "{{ .Namespace }}"}, "c": "d"}
    await sender(block(CONNECTOR, layout=layout, format="text"))
    plain, laid_out = teams.stored
    assert re.fullmatch(
        r"Event: Back-off restarting \nStatus: BackOff \nMetadata: map\[.*name:web.1 .*\]",
        plain["text"],
    )
    text = "Event: Warning \nStatus: BackOff \nMetadata: map[a:shop b:2]"
    assert laid_out == {"summary": "event", "text": text}


async def test_a_layout_fills_the_card_unless_it_is_a_message_itself(sender, teams, block):
    card = {"type": "AdaptiveCard", "version": "1.2", "body": [{"text": "[a](b) {{ .Reason }}"}]}
    await sender(block(layout={"team": "shop", "message": "{{ .Reason }}!"}))
    await sender(block(layout=card))
    await sender(block(CONNECTOR, layout={"@type": "MessageCard", "text": "{{ .Reason }}"}))
    filled, own, old = teams.stored
    assert lines_of(filled)[1:] == ["BackOff!", "team: shop"]
    assert own["attachments"][0]["content"]["body"] == [{"text": "[a](b) BackOff"}]
    assert old == {"@type": "MessageCard", "text": "BackOff"}


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"format": "text"},
        {"layout": {"text": "[{{ .Type }}]{{ .Message }}({{ .Namespace }})"}},
    ],
)
async def test_the_clusters_text_makes_no_link(sender, teams, block, keys):
    await sender(block(CONNECTOR, **keys), sender.record(message=HOSTILE, reason=HOSTILE))
    posted = json.dumps(teams.stored, ensure_ascii=False)
    assert HOSTILE.replace("\u202e", "\ufffd") in posted.replace("\u200b", "").replace('\\"', '"')
    assert not re.search(r"\]\s*[(:]|</?\w|\u202e", posted)


async def test_the_templates_own_brackets_complete_no_link(sender, teams, block):
    record = sender.record(message='a HREF ="https://evil.invalid"')
    await sender(block(CONNECTOR, layout={"text": "<{{ .Message }}> log in"}), record)
    assert teams.stored == [{"text": '<a HREF\u200b ="https://evil.invalid"> log in'}]


async def test_a_function_that_cuts_a_character_in_two_costs_no_message(sender, teams, block):
    layout = {"message": "{{ trunc 2 .Message }}"}
    assert (await sender(block(layout=layout), sender.record(message="né"))).outcome == DELIVERED
    assert lines_of(teams.stored[0])[1] == "n\ufffd"


async def test_what_is_too_large_is_shortened_or_refused_and_never_lost(sender, teams, block):
    record = sender.record(message=AWKWARD * 900)
    assert (await sender(block(), record)).outcome == DELIVERED
    attempt = await sender(block(layout=dict.fromkeys("abcdefghij", "{{ .Message }}")), record)
    assert (attempt.outcome, len(teams.stored)) == (DEAD, 1)
    assert attempt.error.endswith("bytes; Teams takes 28000")


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (202, DELIVERED),
        (429, RETRIED),
        (connector_error(429), RETRIED),
        ({"text": "Webhook message delivery failed with error: Error contacting it"}, RETRIED),
        (connector_error(403), PAUSED),
        (410, PAUSED),
        (as_json({"error": {"code": "WorkflowTriggerIsNotEnabled"}}, 400), PAUSED),
        (connector_error(413), DEAD),
        (400, DEAD),
    ],
)
async def test_what_an_answer_leads_to(sender, endpoint, block, answer, outcome):
    endpoint.script.append(answer)
    assert (await sender(block())).outcome == outcome
