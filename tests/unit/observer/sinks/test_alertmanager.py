"""The alertmanager sink, on scripted answers. The integration tests run the real server."""

from datetime import timedelta

import pytest

from tests.support.observer.builders import at
from tests.support.observer.endpoint import Endpoint
from tests.support.observer.sending import DEAD, DELIVERED, PAUSED, RETRIED


async def test_with_a_url_alone_a_record_is_an_alert_with_its_place(sender, endpoint):
    record = sender.record()
    await sender({"alertmanager": {"url": endpoint.url + "/prefix/"}}, record)
    (request,) = endpoint.requests
    place = {"cluster": "prod", "env": "staging", "namespace": "shop", "kind": "Pod", "name": "web"}
    place["node"] = "node-1"
    assert request.path == "/prefix/api/v2/alerts"
    assert request.json == [
        {
            "labels": {"alertname": "BackOff", "severity": "warning", "source": "event", **place},
            "annotations": {
                "summary": "BackOff: Pod shop/web, in prod",
                "description": "Back-off restarting",
                "id": record.id,
            },
            "startsAt": "2026-03-01T12:00:10Z",
            "endsAt": "2026-03-01T12:31:40.000000Z",
        }
    ]


async def test_labels_are_added_replaced_and_removed(sender, endpoint):
    labels = {"team": "{{ .Namespace }}", "severity": "critical", "name": ""}
    await sender({"alertmanager": {"url": endpoint.url, "labels": labels}})
    sent = endpoint.requests[0].json[0]["labels"]
    assert (sent["team"], sent["severity"], "name" in sent) == ("shop", "critical", False)


async def test_an_alert_is_firing_when_it_arrives_whatever_its_records_time(sender, endpoint):
    late, early = sender.record(), sender.record(lastTimestamp=at(9 * 86400))
    sender.history.now += timedelta(days=1)
    await sender({"alertmanager": {"url": endpoint.url, "resolveAfter": "1h"}}, late, early)
    assert [(alert["startsAt"], alert["endsAt"]) for alert in endpoint.requests[0].json] == [
        ("2026-03-01T12:00:10Z", "2026-03-02T13:16:40.000000Z"),
        ("2026-03-02T12:16:40Z", "2026-03-02T13:16:40.000000Z"),
    ]


@pytest.mark.parametrize(
    ("first", "second", "outcome", "error"),
    [
        (200, 200, DELIVERED, ""),
        (503, 200, DELIVERED, "a replica missed alerts"),
        (400, 200, DELIVERED, ""),
        (404, 503, RETRIED, "answered 503"),
        (404, 405, PAUSED, "answered 404"),
        (400, 400, DEAD, "answered 400"),
    ],
)
async def test_every_replica_is_told_and_one_will_do(
    sender, endpoint, first, second, outcome, error
):
    with Endpoint() as other:
        endpoint.script.append(first)
        other.script.append(second)
        attempt = await sender({"alertmanager": {"url": [endpoint.url, other.url]}})
    assert (attempt.outcome, error in attempt.error) == (outcome, True)
    assert endpoint.requests[0].body == other.requests[0].body
