from datetime import timedelta

import pytest

from oarlock import times
from oarlock.keys import Key
from oarlock.v1 import gateway_pb2
from oarlock_cli.explain import why
from oarlock_cli.output.page import Page
from tests.support.cli.builders import START


def waits_for(**inspection):
    page = Page()
    related = why.RelatedKey(gateway_pb2.Relation(), gateway_pb2.InspectResponse(**inspection))
    why.draw(page, Key.parse("shop/Pod/web"), related)
    return page.text().plain.partition("Waits for ")[2]


@pytest.mark.parametrize(
    ("seconds", "failures", "words"),
    [
        pytest.param(3, 0, "a timer in 3s", id="timer ahead"),
        pytest.param(3, 1, "a retry in 3s", id="retry ahead"),
        pytest.param(0, 0, "a timer that is due", id="timer due now"),
        pytest.param(-3, 0, "a timer that is due", id="timer overdue"),
        pytest.param(-3, 1, "a retry that is due", id="retry overdue"),
    ],
)
def test_a_time_that_has_passed_is_not_shown_as_ahead(monkeypatch, seconds, failures, words):
    monkeypatch.setattr(times, "now", lambda: START)
    due = START + timedelta(seconds=seconds)
    state = gateway_pb2.KEY_STATE_SCHEDULED
    assert waits_for(state=state, next_run_time=due, failures=failures) == words


@pytest.mark.parametrize(
    ("kind", "plural"),
    [
        ("Pod", "Pods"),
        ("Ingress.networking.k8s.io", "Ingresses"),
        ("Prometheus.monitoring.coreos.com", "Prometheuses"),
        ("Elasticsearch.elasticsearch.k8s.elastic.co", "Elasticsearches"),
        ("NetworkPolicy.networking.k8s.io", "NetworkPolicies"),
        ("Gateway.gateway.networking.k8s.io", "Gateways"),
        ("Endpoints", "Endpoints"),
    ],
)
def test_a_list_is_named_by_the_plural_of_its_kind(kind, plural):
    assert waits_for(dependencies=[gateway_pb2.Query(kind=kind)]) == f"a change to {plural}"


def test_each_line_of_an_explanation_is_indented_under_now():
    page, status = Page(), "web is Ready\nweb-00001 serves\x1b[2J"
    related = why.RelatedKey(gateway_pb2.Relation(), gateway_pb2.InspectResponse(), status)
    why.draw(page, Key.parse("shop/Pod/web"), related)
    assert page.text().plain.splitlines()[1:3] == [
        "  Now       web is Ready",
        "            web-00001 serves\\x1b[2J",
    ]
