from datetime import timedelta

import pytest

from oarlock import times
from oarlock.keys import Key
from oarlock.v1 import controller_pb2, gateway_pb2, transition_pb2
from oarlock_cli.explain import transitions, why
from oarlock_cli.facts.objects.transitions import PodTransitions
from oarlock_cli.facts.objects.why import RelatedKey
from oarlock_cli.options import ClientOptions
from oarlock_cli.output.page import Page
from tests.support.cli.builders import START

APPROVE = (
    "oarlock approve cart-6d9-x2k -n shop --policy web --uid 0b6c1f0e-8a1d-4c57-9d0e-3f2a7c5e9b14"
)
NEEDS_APPROVAL = f"rule on-call: needs approval: {APPROVE}"


def waits_for(**inspection):
    page = Page()
    related = RelatedKey(gateway_pb2.Relation(), gateway_pb2.InspectResponse(**inspection))
    why.draw(page, Key.parse("shop/Pod/web"), related, ClientOptions())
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
    related = RelatedKey(gateway_pb2.Relation(), gateway_pb2.InspectResponse(), status)
    why.draw(page, Key.parse("shop/Pod/web"), related, ClientOptions())
    assert page.text().plain.splitlines()[1:3] == [
        "  Now       web is Ready",
        "            web-00001 serves\\x1b[2J",
    ]


def section(controller, key="shop/Pod/web"):
    page, attention = Page(), controller_pb2.Attention(problem=f"held by {NEEDS_APPROVAL}")
    inspection = gateway_pb2.InspectResponse(attention=[attention])
    relation = gateway_pb2.Relation(controller=controller)
    related = RelatedKey(relation, inspection, f"enforced\n{NEEDS_APPROVAL}")
    why.draw(page, Key.parse(key), related, ClientOptions(context="prod"))
    return page.text().plain.splitlines()


def test_a_command_that_approves_is_whole_and_names_the_cluster(monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    whole = f"  {APPROVE} --context prod"
    assert [line for line in section("transition-rule") if "oarlock" in line] == [whole, whole]
    assert whole not in section("revision")

    page, message = Page(), f"{NEEDS_APPROVAL}; {NEEDS_APPROVAL}"
    held = transition_pb2.Transition(verdict=transition_pb2.VERDICT_BLOCKED, message=message)
    found = PodTransitions(1, {Key.parse("shop/Pod/web"): held})
    transitions.draw(page, found, ClientOptions(context="prod"), whole_node=False)
    assert page.text().plain.splitlines()[-2:] == [whole, whole]


def test_a_policys_section_for_a_node_says_that_it_covers_other_nodes():
    scope = "  Scope     the whole policy, with its pods on other nodes"
    assert scope in section("transition-rule", "/Node/node-1")
    assert scope not in section("transition-rule")
    assert scope not in section("observer", "/Node/node-1")
