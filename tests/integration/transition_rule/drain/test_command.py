"""`oarlock plan drain` and grpcurl, beside the real `kubectl drain`."""

import json
import time

import pytest

from oarlock.objects import is_terminating
from oarlock.testing import eventually
from oarlock_transition_rule.model.pods import name_of
from oarlock_transition_rule.model.policy.zone_budget import node_of
from tests.support.cli.user import User
from tests.support.transition_rule import builders as build
from tests.support.transition_rule.builders import budget, pod_budget
from tests.support.transition_rule.gates import approval, between, freeze
from tests.support.transition_rule.space import NAME, Space
from tests.support.transition_rule.zoning import ZONE, workload_on

pytestmark = pytest.mark.slow

NODE = "node-1"


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory):
    return module_sandbox_factory(services=[NAME], tracing=False)


@pytest.fixture
def user(sandbox):
    return User.of(sandbox)


def start(space, name, replicas):
    """A StatefulSet on the node."""
    labels = {"test": space.name, "tier": name}
    space.create(workload_on(NODE, "StatefulSet", name, replicas, labels))
    eventually(lambda: len(space.available(f"app={name}")) == replicas)


def plan(space, *more):
    return "plan", "drain", NODE, "--pod-selector", f"test={space.name}", *more


def on_node(space):
    pods = (pod for pod in space.pods() if node_of(pod) == NODE and not is_terminating(pod))
    return set(map(name_of, pods))


def test_kubectl_drains_as_planned_and_sticks_where_the_plan_says(guarded, user, tmp_path):
    space, labels = guarded, {"test": guarded.name, "tier": "other"}
    for name, replicas in (("db", 3), ("cart", 1)):
        start(space, name, replicas)
    space.hold_replacements("db")
    space.add_rules(build.rule_set(budget(2), guard="eviction"))
    space.create(pod_budget("cart", {"matchLabels": {"app": "cart"}}, minAvailable=1))
    agent = build.daemon_set("agent")
    agent["spec"]["template"]["metadata"]["labels"] |= labels
    space.create(agent)
    bare = build.pod("bare", labels)
    bare["spec"] |= {"nodeName": NODE, "volumes": [{"name": "tmp", "emptyDir": {}}]}
    space.create(bare)
    eventually(lambda: len(space.available()) == 8)

    found = user.json(*plan(space))
    outcomes = {pod["name"]: (pod["outcome"], pod["wave"]) for pod in found["pods"]}
    stays = {name for name in outcomes if name.startswith("agent-")}
    assert outcomes == {
        **dict.fromkeys(("bare", "db-0", "db-1"), ("DRAIN_OUTCOME_AT_ONCE", 1)),
        "db-2": ("DRAIN_OUTCOME_WAITS", 2),
        "cart-0": ("DRAIN_OUTCOME_BLOCKS", 0),
        **dict.fromkeys(stays, ("DRAIN_OUTCOME_STAYS", 0)),
    }
    text = user.run(*plan(space))
    assert (text.returncode, text.stderr) == (1, "")
    assert "would never end: 1 pod would block it" in text.stdout
    assert "waits for PodTransitionRule db, rule budget: 2 of 3 pods" in text.stdout

    flags = found["kubectlFlags"]
    assert len(flags) == 3
    for flag in flags:
        without = space.drain_arguments(NODE, *flags, f"{flag}=false", "--dry-run=client")
        assert flag in space.sandbox.kubectl(*without, check=False).stderr
    log = tmp_path / "drain.log"
    with space.draining(NODE, log, *flags):
        eventually(lambda: "rule budget" in log.read_text() and len(on_node(space)) == 3)
        (waiting,) = on_node(space) - {"cart-0", *stays}
        for name in {"db-0", "db-1", "db-2"} - {waiting}:
            eventually(lambda name=name: node_of(space.get("Pod", name)) not in ("", NODE))
            space.make_ready(name)
        eventually(lambda: on_node(space) == {"cart-0", *stays})
        assert "would violate the pod's disruption budget" in log.read_text()

    space.api.delete("PodDisruptionBudget", "cart", space.name)
    assert "would end in 1 wave." in user.run(*plan(space)).stdout
    with space.draining(NODE, log, *flags) as drain:
        assert drain.wait(120) == 0


def test_a_plan_writes_nothing_and_calls_nobody(guarded, user, server):
    space = guarded
    start(space, "db", 2)
    hook = build.webhook(server.serve({"success": True}))
    space.add_rules(build.rule_set(budget(1), hook, guard="eviction"))
    policies = Space(space.sandbox, space.name, "DisruptionPolicy")
    policies.add_rules(build.policy(approval(), freeze(between("2020-01-01", "2999-01-01"))))
    policies.add_rules(build.policy(budget(0), name="idle", guard="None"))

    with space.sandbox.stopped("gateway"):  # so that no reconcile writes meanwhile
        space.sandbox.restart(NAME)
        since = time.time()
        request = {"node_selector": f"{ZONE}=zone-1", "namespace": space.name}
        call = space.sandbox.grpcurl(NAME, "oarlock.v1.TransitionService/PlanDrain", data=request)
        space.check("db-0")
        eventually(lambda: space.requests(since, name="db-0"))
        assert space.sandbox.audit.writes(since, account=f"oarlock-{NAME}") == []
    assert (json.loads(call.stdout)["waves"], server.calls()) == (2, [])

    eventually(lambda: user.run(*plan(space)).returncode == 0)
    text = user.sees(*plan(space))
    assert "would end in 2 waves, not before 2999-01-01 00:00 UTC, if its pods are approved" in text
    assert "waits for an approval server, under PodTransitionRule db, rule hook" in text
    assert f"DisruptionPolicy idle in {space.name} holds no eviction" in text
    markdown = user.run(*plan(space, "-o", "markdown")).stdout
    assert markdown.startswith("### The drain of node-1 would end")
    assert f"- `{space.name}/db-1` waits for" in markdown

    space.annotate("db", {"oarlock.dev/paused": "testing"}, kind="PodTransitionRule")
    assert "it grants nothing, as" in user.sees(*plan(space), code=1)


def test_each_failure_has_its_exit_code(sandbox, user):
    assert "either by name" in user.is_told(2, "plan", "drain")
    assert "either by name" in user.is_told(2, "plan", "drain", NODE, "-l", "a=b")
    assert "node_selector" in user.is_told(2, "plan", "drain", "-l", "a in (")
    assert "there is no node node-9" in user.is_told(5, "plan", "drain", "node/node-9")
    assert "no node matches" in user.is_told(5, "plan", "drain", "-l", "a=b")
    everything = user.sees("plan", "drain", "-l", ZONE, "-n", "default")
    assert "No schedulable node is left" in everything
    with sandbox.stopped(NAME):
        message = user.is_told(3, "plan", "drain", NODE)
    assert "the drain was not checked" in message
    assert "Install it" not in message
