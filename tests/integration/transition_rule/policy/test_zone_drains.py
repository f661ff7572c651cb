"""Real drains of two zones at once, on two replicas."""

import contextlib
import itertools
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from oarlock.objects import condition, labels
from oarlock.sandbox.manifests import EXAMPLES, load_documents
from oarlock.testing import eventually
from oarlock.times import parse_time
from oarlock_transition_rule.model.pods import created_at
from tests.support.faults.killer import dying
from tests.support.transition_rule.builders import pod, policy
from tests.support.transition_rule.space import NAME, POLICY, refusal
from tests.support.transition_rule.zone_history import ZoneHistory
from tests.support.transition_rule.zoning import ZONE, node, workload_on, zone_budget

pytestmark = pytest.mark.slow

HOMES = {"one": "node-1", "two": "node-2"}
SIZE = 2
COOL_DOWN = 6
"""Longer than a drain waits between its attempts."""
PATIENCE = 480


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory):
    return module_sandbox_factory(services=[NAME], replicas={NAME: 2}, tracing=False)


@pytest.fixture
def space(sandbox, guarded):
    yield guarded
    sandbox.kubectl("uncordon", *HOMES.values())


def populate(space):
    # The taint of a cordon goes some time after the last test's uncordon.
    eventually(lambda: not any(each["spec"].get("taints") for each in space.api.list("Node")))
    for (app, home), kind in zip(HOMES.items(), ("StatefulSet", "Deployment"), strict=True):
        space.create(workload_on(home, kind, app, SIZE, {"test": space.name}))
    eventually(lambda: len(space.available()) == SIZE * len(HOMES))
    assert [each["spec"]["nodeName"] for each in space.pods()] == sorted([*HOMES.values()] * SIZE)


def drain(space, node_name):
    """It is run again when a dying webhook ends it."""

    def finishes():
        arguments = space.drain_arguments(node_name, "--timeout=45s")
        result = space.sandbox.kubectl(*arguments, check=False)
        assert result.returncode == 0, result.stdout + result.stderr

    eventually(finishes, PATIENCE)


@pytest.mark.timeout(PATIENCE + 240)
@pytest.mark.parametrize("killed", [False, True], ids=["undisturbed", "killed after each write"])
def test_nodes_of_two_zones_drained_at_once_never_have_pods_down_in_both(sandbox, space, killed):
    populate(space)
    space.add_rules(policy(zone_budget(cool_down=f"{COOL_DOWN}s")))
    sandbox.kubectl("cordon", *HOMES.values())  # so that no pod moves from one to the other
    with ZoneHistory(space, dict.fromkeys(HOMES, SIZE)) as history:
        mishaps = dying(sandbox, NAME) if killed else contextlib.nullcontext()
        with mishaps, ThreadPoolExecutor() as pool:
            list(pool.map(lambda home: drain(space, home), HOMES.values()))
        eventually(lambda: len(space.available()) == SIZE * len(HOMES))
        history.finish()
    assert not history.overlap, history.overlap
    assert set(history.turns) == {"zone-1", "zone-2"}
    assert {each["spec"]["nodeName"] for each in space.pods()} == {"node-3"}
    for earlier, later in itertools.combinations(sorted(space.pods(), key=created_at), 2):
        if labels(earlier)["app"] != labels(later)["app"]:
            whole = parse_time(condition(earlier, "Ready")["lastTransitionTime"]).timestamp()
            assert created_at(later) - whole >= COOL_DOWN - 1  # both are cut to the second
    if not killed:  # a replica that dies records no Event
        assert "has the turn" in space.wait_event("ZoneStarted")["message"]


def turns_counted(sandbox):
    replicas = (sandbox.metrics(replica.name) for replica in sandbox.replicas(NAME))
    return sum(metrics.value("oarlock_transition_zone_turns_total") for metrics in replicas)


def test_the_example_follows_a_nodes_label_and_its_deletion(sandbox, space):
    """The node has no kubelet, so the test keeps its pods' status."""
    home = space.api.create(node(f"{space.name}-node", ""))["metadata"]["name"]
    for name in ("first", "second"):
        manifest = pod(name, {"app": "web"})
        manifest["spec"]["nodeName"] = home
        space.create(manifest)
        ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        space.api.patch("Pod", name, space.name, {"status": ready}, subresource="status")
    (example,) = load_documents(EXAMPLES / "disruption-policy.yaml")
    space.add_rules(example)
    counted = turns_counted(sandbox)
    assert f"{home} has no label {ZONE}" in space.request("first", ttl={"seconds": 600}).message

    # With no further request: the label alone wakes the policy.
    space.api.patch("Node", home, "", {"metadata": {"labels": {ZONE: "zone-9"}}})
    eventually(lambda: space.rule_set("web")["status"]["zone"] == {"name": "zone-9"})
    assert turns_counted(sandbox) == counted + 1

    space.patch(POLICY, "web", {"spec": {"guard": "Eviction"}})
    space.api.delete("Node", home)
    # The pod collector may have been quicker, though it waits 40 s.
    error = refusal(space.evict, "second")
    assert error.code == 404 or re.search(
        "DisruptionPolicy web, rule by-zone: .* as it no longer exists", error.message
    )
