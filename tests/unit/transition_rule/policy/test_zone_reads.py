"""What a zoneBudget reads of the nodes, and what wakes it."""

import re

import pytest

from oarlock import POD
from oarlock.admission import Allow, Review
from oarlock.kube import Forbidden
from oarlock.testing import Harness
from oarlock_transition_rule.controller import TransitionRuleController
from oarlock_transition_rule.model.ledger import read_ledger
from oarlock_transition_rule.model.names import LEDGER_ANNOTATION, NODE, POLICY
from oarlock_transition_rule.store.nodes import MOST_NODE_GETS
from tests.support.transition_rule.builders import pod, policy
from tests.support.transition_rule.zoning import ZONE, node, zone_budget

KEY = "default/DisruptionPolicy.oarlock.dev/db"
COOLING = '{"turn":{"zone":"zone-0"}}'
MANY = MOST_NODE_GETS + 1


def cluster(pods, rule=None, ledger=COOLING):
    """The pod pN is on the node nN. One more node has no pod."""
    objects = [node(f"n{number}", f"zone-{number % 3}") for number in range(pods + 1)]
    for number in range(pods):
        ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        objects.append(pod(f"p{number}") | {"status": ready})
        objects[-1]["spec"]["nodeName"] = f"n{number}"
    manifest = policy(rule or zone_budget(cool_down="1h"))
    manifest["metadata"] |= {"namespace": "default", "annotations": {LEDGER_ANNOTATION: ledger}}
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default"}}
    h = Harness(TransitionRuleController, objects=[namespace, *objects, manifest])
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


@pytest.mark.parametrize("pods", [2, MANY])
def test_a_node_that_is_deleted_under_its_pod_stops_the_cool_down_until_the_pod_has_gone(pods):
    h = cluster(pods)

    def is_cooling():
        h.converge()
        return bool(read_ledger(h.get(POLICY, "db")).turn.whole)

    assert is_cooling()
    h.delete(NODE, f"n{pods - 1}", "")
    assert not is_cooling()
    h.delete(POD, f"p{pods - 1}")
    assert is_cooling()


def test_many_nodes_are_read_in_one_list_and_a_heartbeat_still_wakes_nothing():
    h = cluster(MANY)
    assert nodes_read([h.reconcile(KEY)]) == [""]
    h.patch(NODE, "n0", "", {"status": {"conditions": [{"type": "Ready"}]}})
    assert h.converge() == []


def refusal(h, name):
    """Of an eviction. Empty if it is allowed."""
    (guard,) = (hook for hook in h.controller.webhooks() if hook.path == "/guard-pod")
    review = Review("CREATE", POD, "default", name, "eviction", object={}, user="drainer")
    verdict = h._run(guard.handle(review))
    return "" if isinstance(verdict, Allow) else verdict.message


def before_each_node_read(h, hook):
    """`hook` gets the headers of each live read, and may raise."""
    transport = h.controller.service.transport
    send = transport.request

    async def request(method, path, **options):
        if path.startswith("/api/v1/nodes"):
            hook(options.get("headers"))
        return await send(method, path, **options)

    transport.request = request


@pytest.mark.parametrize("pods", [3, MANY])
def test_a_grant_rests_on_the_zone_that_each_node_has_now(pods):
    """Here, a name comes back in another zone."""
    h = cluster(pods, ledger="{}")
    last = f"n{pods - 1}"
    for number in range(pods):
        h.patch(NODE, f"n{number}", "", {"metadata": {"labels": {ZONE: "zone-0"}}})
    assert not any(refusal(h, f"p{number}") for number in range(1, pods))
    h.delete(NODE, last, "")
    h.apply(node(last, "zone-9"))
    assert "zone-9 has pods down or granted" in refusal(h, "p0")


def test_a_live_list_of_nodes_asks_only_for_their_metadata():
    h, asked = cluster(MANY, ledger="{}"), []
    before_each_node_read(h, asked.append)
    assert not refusal(h, "p0")
    (headers,) = asked
    assert "as=PartialObjectMetadataList" in headers["Accept"]


@pytest.mark.parametrize("pods", [3, MANY])
def test_without_the_right_to_read_nodes_the_refusal_says_so(pods):
    def forbid(_):
        raise Forbidden(403, {"message": "nodes is forbidden"})

    h = cluster(pods, ledger="{}")
    before_each_node_read(h, forbid)
    assert re.search("cannot read the pods' nodes: .*nodes is forbidden", refusal(h, "p0"))
