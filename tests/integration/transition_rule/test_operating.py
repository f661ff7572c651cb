"""Settings, Kuperator's own workloads, size, and rule sets that admission never saw."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from oarlock.objects import annotations, reference_to
from oarlock.testing import eventually
from oarlock.v1 import controller_pb2
from oarlock.v1 import transition_pb2 as pb
from oarlock_transition_rule.model.names import detail_annotation
from tests.support.transition_rule.approval_server import APPROVE, closed_port, never
from tests.support.transition_rule.builders import (
    INVALID_SELECTOR,
    PRE,
    budget,
    label_check,
    pod,
    rule_set,
    webhook,
)
from tests.support.transition_rule.space import KIND, NAME, refusal

pytestmark = pytest.mark.slow

COLLA_SETS = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "collasets.apps.kusionstack.io"},
    "spec": {
        "group": "apps.kusionstack.io",
        "scope": "Namespaced",
        "names": {"kind": "CollaSet", "plural": "collasets"},
        "versions": [
            {
                "name": "v1alpha1",
                "served": True,
                "storage": True,
                "schema": {
                    "openAPIV3Schema": {
                        "type": "object",
                        "x-kubernetes-preserve-unknown-fields": True,
                    }
                },
            }
        ],
    },
}


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory):
    return module_sandbox_factory(services=[NAME])


def test_settings_reach_the_rules(sandbox, guarded, server):
    settings = {
        "approval-timeout": "1s",
        "honor-failure-policy": True,
        "long-hold": "1s",
        "conditions": "{leader: role=leader}",
    }
    skipped = {"SKIP_POD_TRANSITION_RULES": "labelCheck"}
    with closed_port() as nobody, sandbox.changed(NAME, settings, skipped):
        ignoring = webhook(nobody, name="ignoring")
        ignoring["webhook"]["failurePolicy"] = "Ignore"
        slow = webhook(server.serve(never), conditions=["leader"])
        guarded.add_pods("follower", labels={PRE: "1"})
        guarded.add_pods("leader", labels={PRE: "1", "role": "leader"})
        guarded.add_rules(rule_set(budget(2), label_check(), ignoring, slow, guard="eviction"))
        guarded.wait_passed("follower")
        guarded.wait_held("leader", "hook", "failed: no answer within 1s")
        assert "has had a slot for" in guarded.wait_event("SlotHeldLong")["message"]
        assert refusal(guarded.evict, "leader").code == 429
    with sandbox.changed(NAME, {"exempt-users": "system:masters"}):
        guarded.evict("leader")


def test_a_colla_sets_missing_replica_takes_the_slot(sandbox, space):
    sandbox.cluster.install_crds([COLLA_SETS])
    head = {"apiVersion": "apps.kusionstack.io/v1alpha1", "kind": "CollaSet"}
    owner = space.create(head | {"metadata": {"name": "c"}, "spec": {"replicas": 2}})
    member = pod("a")
    member["metadata"]["ownerReferences"] = [reference_to(owner) | {"controller": True}]
    space.create(member)
    eventually(space.available)
    space.enter("a")
    space.add_rules(rule_set(budget(1)))
    space.wait_held("a", "budget", "1 of 2 pods are down, missing or granted")
    space.patch("CollaSet", "c", {"spec": {"replicas": None}})
    space.wait_passed("a")


def test_rule_sets_that_admission_never_saw_are_reported_and_harm_no_other(sandbox, space):
    space.add_pods("a", labels={PRE: "1"})
    kind, long_name = "ValidatingWebhookConfiguration", "n" * 64
    config = sandbox.api.get(kind, f"oarlock-{NAME}")
    sandbox.api.delete(kind, f"oarlock-{NAME}")
    try:
        invalid = rule_set(budget(0), name="bad", selector=INVALID_SELECTOR)
        eventually(lambda: not refusal(space.create, invalid))
        space.add_rules(rule_set(budget(0), name=long_name))
    finally:
        sandbox.api.create(config | {"metadata": {"name": f"oarlock-{NAME}"}})
    space.add_rules(rule_set(budget(1)))
    space.wait_passed("a")

    result = sandbox.trigger(NAME, space.key("bad"))
    assert result.outcome == controller_pb2.OUTCOME_TERMINAL
    assert "it selects no pod, as spec.selector is invalid" in result.summary
    assert space.wait_event("InvalidRuleSet")["type"] == "Warning"
    assert space.check("a").verdict == pb.VERDICT_BLOCKED
    for name in ("bad", long_name):
        space.api.delete(KIND, name, space.name)
    eventually(lambda: len(space.api.list(KIND, space.name)) == 1)


@pytest.mark.timeout(600)
@pytest.mark.parametrize("count", [100, 1000])
def test_a_rule_set_costs_one_write_a_pod_and_few_other_requests(sandbox, space, server, count):
    # Pods that are never scheduled are not available, so each of them gets a slot.
    gated = {"schedulingGates": [{"name": "example.test/wait"}]}
    pods = [pod(f"p{number}", {PRE: "1", "safe": "yes"}) for number in range(count)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda each: space.create(each | {"spec": each["spec"] | gated}), pods))

    def all_passed():
        shown = [annotations(each).get(detail_annotation("db")) for each in space.pods()]
        return shown == ['{"stage":"PreCheck","passed":true}'] * count

    since = time.time()
    space.create(rule_set(budget("10%"), label_check()))
    eventually(lambda: len(space.requests(since, resource="pods", verb="patch")) >= count, 300)
    eventually(all_passed)
    assert not sandbox.trigger(NAME, space.key()).changed
    assert len(space.requests(since)) <= count * 1.1 + 20

    space.edit_rules(budget("10%"), webhook(server.serve(APPROVE)))
    eventually(lambda: all(d["passed"] for d in space.rule_set()["status"]["details"]), 300)
    assert [len(call.pods) for call in server.calls()] == [count]
