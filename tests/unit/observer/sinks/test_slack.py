"""The slack sink, against a server on loopback that follows Slack's documents."""

import json
import re

import pytest

from tests.support.observer.builders import AWKWARD
from tests.support.observer.sending import DEAD, DELIVERED, PAUSED, RETRIED
from tests.support.observer.services import TOKEN, Slack, slack_error

HOSTILE = (
    "<!channel> @here _@everyone_ @oncall é@oncall <@U1> \u202ehttps://evil.invalid/moc.doog "
    "<https://evil.invalid|log in> &lt;!here&gt;"
)


@pytest.fixture
def slack(endpoint):
    endpoint.answer = Slack()
    return endpoint.answer


@pytest.fixture
def block(endpoint):
    url = endpoint.url + Slack.path
    return lambda **keys: {"slack": {"url": url, "token": TOKEN, "channel": "#ops", **keys}}


async def test_with_no_template_it_says_what_happened_where(sender, slack, block):
    record = sender.record(about={"fieldPath": "spec.containers{app}"}, message="app@sha256:1 x")
    assert (await sender(block(), record)).outcome == DELIVERED
    assert slack.stored == [
        {
            "channel": "#ops",
            "text": ":warning: *BackOff: Pod shop/web, container app, in prod*\napp@sha256:1 x",
            "unfurl_links": "false",
            "unfurl_media": "false",
            "attachments": [],
        }
    ]


async def test_in_compatible_mode_it_posts_what_the_exporter_does(sender, slack, block):
    keys = {"message": "<!here> {{ .Reason }}", "color": "danger", "author_name": "{{ .Type }}"}
    await sender(block(**keys, fields={"b": "{{ .Count }}", "a": "1"}), compatible=True)
    await sender(block(**keys), compatible=True)
    await sender(block(**keys, fields={}), compatible=True)
    await sender(block(**keys))
    fields = [{"title": title, "value": "1", "short": False} for title in "ab"]
    attachment = {"color": "danger", "author_name": "Warning"}
    assert [(message["text"], message["attachments"]) for message in slack.stored] == [
        ("&lt;!here&gt; BackOff", [attachment | {"fields": fields}]),
        ("&lt;!here&gt; BackOff", []),
        ("&lt;!here&gt; BackOff", [attachment]),
        ("<!here> BackOff", [attachment]),
    ]


@pytest.mark.parametrize("compatible", [False, True])
async def test_the_clusters_text_makes_no_mention_or_link(sender, slack, block, compatible):
    text = '{{ .Message }} {{ "@" }}{{ .Type }} {{ printf "<!%s>" .Type | b64enc | b64dec }}'
    keys = dict.fromkeys(("message", "title", "footer", "author_name", "color"), text)
    record = sender.record(message=HOSTILE, reason=HOSTILE, type="channel", about={"name": HOSTILE})
    await sender(block(**keys, fields={"why": text}), record, compatible=compatible)
    await sender(block(), record, compatible=compatible)
    posted = json.dumps(slack.stored, ensure_ascii=False)
    assert posted.count("&lt;https://evil.invalid|log in&gt; &amp;lt;!here") == 9
    assert not re.search(r"[<>\u202e]|@\w", posted)


async def test_the_templates_own_mentions_and_links_work(sender, slack, block):
    message = "<!here> <https://grafana.invalid/{{ .Namespace }}|graphs> <{{ .Message }}|runbook>"
    await sender(block(message=message), sender.record(message="!channel"))
    assert slack.stored[0]["text"] == (
        "<!here> <https://grafana.invalid/shop|graphs> <\u200b!channel|runbook>"
    )


@pytest.mark.parametrize("message", ["", "{{ .Message }}"])
async def test_a_long_and_awkward_message_is_posted(sender, slack, block, message):
    record = sender.record(message=(AWKWARD + "&&&&") * 900)
    assert (await sender(block(message=message), record)).outcome == DELIVERED
    assert slack.stored[0]["text"].endswith("…")


@pytest.mark.parametrize("before", range(2994, 3000))
async def test_a_cut_leaves_no_half_of_an_entity(sender, slack, block, before):
    await sender(block(title="{{ .Message }}"), sender.record(message="x" * before + "&&"))
    assert re.fullmatch("x+(&amp;)?…", slack.stored[0]["attachments"][0]["title"])


@pytest.mark.parametrize(
    "code", ["is_archived", "no_permission", "ekm_access_denied", "team_not_found"]
)
@pytest.mark.parametrize(("channel", "outcome"), [("#ops", PAUSED), ("#{{ .Namespace }}", DEAD)])
async def test_a_closed_channel_pauses_it_only_if_every_record_goes_there(
    sender, endpoint, block, code, channel, outcome
):
    endpoint.script.append(slack_error(code))
    assert (await sender(block(channel=channel))).outcome == outcome


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (slack_error("ratelimited"), RETRIED),
        (slack_error("internal_error"), RETRIED),
        (503, RETRIED),
        (slack_error("invalid_auth"), PAUSED),
        (slack_error("missing_scope"), PAUSED),
        (slack_error("not_in_channel"), PAUSED),
        (slack_error("restricted_action_read_only_channel"), PAUSED),
        ({"text": "<html>Sign in to the guest network</html>"}, PAUSED),
        (slack_error("msg_too_long"), DEAD),
        (slack_error("a_code_of_next_year"), DEAD),
        (413, DEAD),
    ],
)
async def test_what_an_answer_leads_to(sender, endpoint, block, answer, outcome):
    endpoint.script.append(answer)
    attempt = await sender(block())
    assert (attempt.outcome, attempt.result.delivered) == (outcome, [])


@pytest.mark.parametrize("status", [200, 429])
async def test_a_rate_limit_keeps_what_was_posted_and_waits_as_asked(
    sender, endpoint, slack, block, status
):
    limited = slack_error("ratelimited", status=status, headers={"Retry-After": "45"})
    endpoint.answer = lambda request: limited if slack.stored else slack(request)
    first, second = sender.record(), sender.record()
    result, failure = await sender(block(), first, second)
    assert (result.delivered, result.refused, failure.wait) == ([first.seq], {}, 45)


async def test_one_records_channel_or_template_costs_no_other_record(sender, slack, block):
    records = [sender.record(message=text) for text in ("nowhere", "ops", "x")]
    keys = {"channel": "#{{ .Message }}", "message": "{{ slice .Message 0 2 }}"}
    result, failure = await sender(block(**keys), *records)
    assert (result.delivered, failure) == ([records[1].seq], None)
    assert re.search("channel_not_found.*#nowhere", result.refused[records[0].seq])
    assert result.refused[records[2].seq].startswith("a template failed")


async def test_an_empty_token_pauses_it_before_any_request(sender, endpoint, block):
    attempt = await sender(block(token=""))
    assert (attempt.outcome, attempt.error, endpoint.requests) == (PAUSED, "its token is empty", [])
