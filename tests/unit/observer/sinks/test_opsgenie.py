"""The opsgenie sink, against a server on loopback that has Opsgenie's limits."""

import json

import pytest

from tests.support.observer.builders import AWKWARD, routes_from, to_all
from tests.support.observer.sending import DEAD, DELIVERED, PAUSED, RETRIED
from tests.support.observer.services import TOKEN, Opsgenie, as_json


@pytest.fixture
def opsgenie(endpoint):
    endpoint.answer = Opsgenie()
    return endpoint.answer


@pytest.fixture
def block(endpoint):
    return lambda **keys: {"opsgenie": {"URL": endpoint.url, "apiKey": TOKEN, **keys}}


async def test_with_no_template_one_trouble_is_one_alert(sender, opsgenie, block):
    records = [sender.record(), sender.record(count=2), sender.record(reason="Failed")]
    assert (await sender(block(), *records)).outcome == DELIVERED
    first, other = opsgenie.stored
    assert first.pop("alias") != other["alias"]
    place = {"cluster": "prod", "env": "staging", "namespace": "shop", "node": "node-1"}
    assert first == {
        "message": "BackOff: Pod shop/web, in prod",
        "description": "Back-off restarting",
        "details": place | {"kind": "Pod", "name": "web", "source": "event"},
        "priority": "P3",
    }


async def test_in_compatible_mode_each_event_is_one_alert(sender, opsgenie, block):
    keys = {"message": "{{ .Reason }}", "tags": ["k8s", "{{ .Action }}"], "priority": "P1"}
    first, second = sender.record(), sender.record()
    await sender(block(**keys), first, second, compatible=True)
    await sender(block(**keys), first, compatible=True)
    assert opsgenie.stored == [
        {"message": "BackOff", "alias": record.id, "tags": ["k8s"], "priority": "P1"}
        for record in (first, second)
    ]


async def test_long_texts_are_fitted_to_its_limits(sender, opsgenie, block):
    long = "{{ .Message }}"
    keys = dict.fromkeys(("message", "alias", "description"), long)
    keys |= {"tags": [long], "details": {"a": long, "b": "{{ .Reason }}", "c": long}}
    records = [sender.record(message=AWKWARD * 400 + end) for end in "12"]
    assert (await sender(block(**keys), *records)).outcome == DELIVERED
    assert [alert["details"]["b"] for alert in opsgenie.stored] == ["BackOff"] * 2


async def test_the_clusters_text_makes_no_tag(sender, opsgenie, block):
    record = sender.record(message='<a href="https://evil.invalid">', reason="<a>")
    await sender(block(description="<pre>{{ .Message }}</pre>"), record)
    assert opsgenie.stored[0]["description"].startswith("<pre><\u200ba href")
    assert "<a" not in json.dumps(opsgenie.stored)


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (429, RETRIED),
        (401, PAUSED),
        (402, PAUSED),
        (as_json({"message": "Key format is not valid!"}, 422), PAUSED),
        (as_json({"message": "Request body is not processable."}, 422), DEAD),
    ],
)
async def test_what_an_answer_leads_to(sender, endpoint, block, answer, outcome):
    endpoint.script.append(answer)
    assert (await sender(block())).outcome == outcome


async def test_an_empty_key_pauses_it_before_any_request(sender, endpoint, block):
    assert ((await sender(block(apiKey=""))).outcome, endpoint.requests) == (PAUSED, [])


@pytest.mark.parametrize("path", ["/jsm/ops/integration/", "/jsm/ops/integration/v2/alerts"])
async def test_the_url_can_be_that_of_another_server(sender, endpoint, opsgenie, block, path):
    await sender(block(URL=endpoint.url + path))
    assert endpoint.requests[0].path == "/jsm/ops/integration/v2/alerts"


def test_a_bare_host_means_https(tmp_path):
    routes = routes_from(tmp_path, to_all(out={"opsgenie": {"URL": "api.eu.example.invalid"}}))
    assert routes.receivers[0].opsgenie.url == "https://api.eu.example.invalid"
