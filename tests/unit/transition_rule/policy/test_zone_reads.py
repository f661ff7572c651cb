"""What a zoneBudget reads of the nodes, and what wakes it."""

import pytest

from oarlock.testing import Harness
from oarlock_transition_rule.controller import TransitionRuleController
from oarlock_transition_rule.model.ledger import read_ledger
from oarlock_transition_rule.model.names import LEDGER_ANNOTATION, NODE, POLICY
from oarlock_transition_rule.store.nodes import ALWAYS_READ, MEMORY_SECONDS
from tests.support.transition_rule.builders import pod, policy
from tests.support.transition_rule.zoning import ZONE, node, zone_budget

KEY = "default/DisruptionPolicy.oarlock.dev/db"
COOLING = '{"turn":{"zone":"zone-0"}}'


def cluster(pods, rule=None, ledger=COOLING):
    """The pod pN is on the node nN. One more node has no pod."""
    objects = [node(f"n{number}", f"zone-{number % 3}") for number in range(pods + 1)]
    for number in range(pods):
        ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        objects.append(pod(f"p{number}") | {"status": ready})
        objects[-1]["spec"]["nodeName"] = f"n{number}"
    manifest = policy(rule or zone_budget(cool_down="1h"))
    manifest["metadata"] |= {"namespace": "default", "annotations": {LEDGER_ANNOTATION: ledger}}
    h = Harness(TransitionRuleController, objects=[*objects, manifest])
    h.converge()
    return h


def nodes_read(runs):
    """A list has no name."""
    return [read.query.name for run in runs for read in run.reads if read.query.kind == NODE]


@pytest.mark.parametrize(
    ("rule", "ledger"),
    [(zone_budget(label={"podLabel": "rack"}), COOLING), (zone_budget(), "{}")],
    ids=["zones are on the pods", "nothing is going on"],
)
def test_no_node_is_read_if(rule, ledger):
    h = cluster(3, rule, ledger)
    assert h.runs
    assert not nodes_read(h.runs)


def test_only_the_zone_of_a_pods_node_wakes_the_policy():
    h = cluster(2)
    assert set(nodes_read(h.runs)) == {"n0", "n1"}
    beat = {"conditions": [{"type": "Ready", "lastHeartbeatTime": "2026-01-01T00:00:10Z"}]}
    h.patch(NODE, "n0", "", {"status": beat, "metadata": {"labels": {"other": "label"}}})
    h.patch(NODE, "n2", "", {"metadata": {"labels": {ZONE: "elsewhere"}}})
    assert h.converge() == []
    h.patch(NODE, "n0", "", {"metadata": {"labels": {ZONE: "elsewhere"}}})
    assert h.converge()


def test_a_node_that_is_deleted_under_its_pod_stops_the_cool_down_until_the_pod_has_gone():
    h = cluster(2)

    def is_cooling():
        h.converge()
        return bool(read_ledger(h.get(POLICY, "db")).turn.whole)

    assert is_cooling()
    h.delete(NODE, "n1", "")
    assert not is_cooling()
    h.delete("Pod", "p1")
    assert is_cooling()


def test_of_many_nodes_a_few_are_read_each_time_and_first_those_of_pods_that_are_down():
    many = 3 * ALWAYS_READ
    h = cluster(many)
    h.patch("Pod", "p95", "default", {"status": {"conditions": []}})
    read = nodes_read([h.reconcile(KEY)])
    assert (len(read), "n95" in read) == (ALWAYS_READ, True)
    h.advance(f"{MEMORY_SECONDS}s")
    assert len(set(nodes_read([h.reconcile(KEY)]))) == many
