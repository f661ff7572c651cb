"""Evictions and deletes, through the real API server and kubectl."""

import pytest

from oarlock.objects import is_terminating
from oarlock.testing import eventually
from tests.support.transition_rule.approval_server import APPROVE, refuse
from tests.support.transition_rule.builders import (
    budget,
    label_check,
    pod,
    rule_set,
    skipping,
    webhook,
    workload,
)
from tests.support.transition_rule.space import KIND, READY_AFTER, refusal

BOTH = "eviction,delete"


def assert_waits(error, words):
    assert (error.code, error.reason) == (429, "TooManyRequests")
    assert words in error.message


def test_evictions_and_deletes_share_one_budget_across_workloads(guarded):
    guarded.add_workload("StatefulSet", "s", 2)
    other, _ = guarded.add_workload("Deployment", "d", 2)
    guarded.hold_replacements("s")
    guarded.add_rules(rule_set(budget(1), guard=BOTH))
    first = guarded.uid("s-0")
    guarded.evict("s-0")
    reason = "PodTransitionRule db, rule budget: 1 of 4 pods are down, missing or granted"
    assert_waits(refusal(guarded.evict, other), reason)
    eventually(lambda: guarded.uid("s-0") != first)
    assert_waits(refusal(guarded.delete, other), reason)
    guarded.wait_held(other, "budget")

    guarded.make_ready("s-0")
    guarded.wait_passed(other)
    assert_waits(refusal(guarded.evict, "s-1"), reason)
    guarded.delete(other)
    eventually(lambda: not refusal(guarded.evict, "s-1"))


def test_both_the_namespace_and_the_rule_set_must_opt_in(space):
    space.add_pods("a", "b", "c", "d")
    space.create(rule_set(budget(0), guard="eviction"))
    assert "nothing is guarded until the namespace has the label" in space.api.warnings[0]
    space.evict("a")
    space.opt_in()
    assert_waits(refusal(space.evict, "b"), "at most 0")
    space.delete("c")
    space.annotate("db", {"oarlock.dev/guard": None}, KIND)
    space.evict("b")


def test_pods_that_need_no_protection_go_at_once(guarded):
    guarded.add_pods("held", "skips")
    guarded.add_pods("unselected", labels={"tier": "web"})
    guarded.add_pods("leaving", annotations={"sandbox.oarlock.dev/stop-after": "never"})
    guarded.delete("leaving")
    done = pod("done", annotations={"sandbox.oarlock.dev/exit-after": "0s"})
    done["spec"]["restartPolicy"] = "Never"
    guarded.create(done)
    eventually(lambda: guarded.get("Pod", "done")["status"]["phase"] == "Succeeded")
    guarded.add_rules(rule_set(label_check(), guard=BOTH))

    assert_waits(refusal(guarded.evict, "held"), "rule labels: the pod's labels do not match")
    assert refusal(guarded.evict, "absent").code == 404
    assert refusal(guarded.evict, "held", preconditions={"uid": "earlier"}).code == 409
    for name in ("unselected", "leaving", "done"):
        guarded.evict(name)
    guarded.api.delete("Pod", "leaving", guarded.name, grace_seconds=0)

    # The skip annotation works even while the ledger does not.
    guarded.write_ledger("{oops")
    assert_waits(refusal(guarded.evict, "skips"), "is unreadable")
    guarded.annotate("skips", skipping("labels"))
    guarded.evict("skips")


def test_an_unready_pod_passes_the_budget_but_not_the_other_rules(guarded):
    guarded.create(pod("a", annotations={READY_AFTER: "never"}))
    guarded.add_rules(rule_set(budget(0), label_check(), guard="eviction"))
    assert_waits(refusal(guarded.evict, "a"), "rule labels")
    guarded.label("a", {"safe": "yes"})
    guarded.evict("a")


def test_a_paused_guard_refuses(guarded):
    guarded.add_pods("a")
    guarded.add_rules(rule_set(budget(1), guard="eviction"))
    guarded.annotate("db", {"oarlock.dev/paused": "an audit"}, KIND)
    assert_waits(refusal(guarded.evict, "a"), "paused: an audit")


def test_deleting_a_collection_is_guarded_pod_by_pod(guarded):
    guarded.add_pods("a")
    guarded.add_rules(rule_set(budget(0), guard=BOTH))
    path = f"/api/v1/namespaces/{guarded.name}/pods"
    assert_waits(refusal(guarded.api.request, "DELETE", path), "rule budget")
    assert not is_terminating(guarded.get("Pod", "a"))


def test_rule_sets_are_asked_in_name_order(guarded):
    guarded.add_pods("a")
    guarded.add_rules(rule_set(budget(1), name="second", guard="eviction"))
    guarded.add_rules(rule_set(label_check(), name="first", guard="eviction"))
    assert_waits(refusal(guarded.evict, "a"), "PodTransitionRule first, rule labels")
    assert not guarded.ledger("second").entries
    guarded.label("a", {"safe": "yes"})
    guarded.evict("a")


def on_node_3(kind, name, replicas, space):
    """Its pods start on node-3 unless that is cordoned."""
    manifest = workload(kind, name, replicas, {"test": space.name})
    there = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["node-3"]}]}
    preferred = [{"weight": 100, "preference": there}]
    manifest["spec"]["template"]["spec"]["affinity"] = {
        "nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}
    }
    space.create(manifest)
    eventually(lambda: len(space.available(f"app={name}")) == replicas)


def nodes_of(space):
    return [each["spec"].get("nodeName") for each in space.pods()]


def test_kubectl_drain_waits_for_the_approval_and_for_each_replacement(guarded, server, tmp_path):
    on_node_3("StatefulSet", "s", 2, guarded)
    assert nodes_of(guarded) == ["node-3", "node-3"]
    guarded.hold_replacements("s")
    before = {name: guarded.uid(name) for name in ("s-0", "s-1")}
    url = server.serve(refuse("the backup is running"))
    guarded.add_rules(rule_set(budget(1), webhook(url), guard="eviction"))

    def replaced():
        return [name for name, uid in before.items() if guarded.uid(name) != uid]

    with guarded.draining("node-3", log := tmp_path / "drain.log") as drain:
        eventually(lambda: "rule hook: the approval server refuses: the backup" in log.read_text())
        assert not replaced()
        server.serve(APPROVE)
        (first,) = eventually(replaced)
        refusals = log.read_text().count("rule budget: 1 of 2 pods are down")
        eventually(lambda: log.read_text().count("rule budget: 1 of 2 pods are down") > refusals)
        assert (replaced(), drain.poll()) == ([first], None)
        guarded.make_ready(first)
        assert drain.wait(90) == 0
        assert "node/node-3 drained" in log.read_text()
        assert "node-3" not in nodes_of(guarded)


def test_a_dry_run_takes_no_slot_and_calls_no_approval_server(sandbox, guarded, server):
    on_node_3("Deployment", "d", 2, guarded)
    guarded.add_rules(rule_set(budget(1), webhook(server.serve(APPROVE)), guard=BOTH))
    names = guarded.available()
    eventually(lambda: guarded.rule_set()["status"]["targets"] == names)
    stored = guarded.rule_set()

    drain = sandbox.kubectl(*guarded.drain_arguments("node-3", "--dry-run=server"))
    assert drain.stderr.count("which a dry run does not ask") >= 1
    assert all(name in drain.stdout for name in names)
    guarded.evict(names[0], params={"dryRun": "All"})
    sandbox.kubectl("delete", "pod", names[0], "-n", guarded.name, "--dry-run=server")
    assert (guarded.available(), guarded.rule_set(), server.calls()) == (names, stored, [])

    guarded.edit_rules(budget(0))
    assert_waits(refusal(guarded.evict, names[0], dryRun=["All"]), "rule budget")
    assert not guarded.ledger().entries


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
def test_scaling_to_zero_finishes_though_the_budget_allows_nothing(guarded, kind):
    first, *_ = guarded.add_workload(kind, "w", 3)
    guarded.add_rules(rule_set(budget(0, 3), guard=BOTH))
    assert_waits(refusal(guarded.delete, first), "rule budget")
    guarded.patch(kind, "w", {"spec": {"replicas": 0}})
    eventually(lambda: not guarded.pods())


@pytest.mark.slow
def test_scaling_down_still_needs_the_approval(guarded, server):
    guarded.add_workload("StatefulSet", "s", 1)
    url = server.serve(refuse())
    guarded.add_rules(rule_set(budget(0), webhook(url), guard=BOTH))
    guarded.patch("StatefulSet", "s", {"spec": {"replicas": 0}})
    guarded.wait_held("s-0", "hook", "refuses")
    server.serve(APPROVE)
    eventually(lambda: not guarded.pods())


def test_deleting_the_rule_set_frees_its_pods(guarded):
    guarded.add_pods("a")
    guarded.add_rules(rule_set(label_check(), guard=BOTH))
    assert_waits(refusal(guarded.evict, "a"), "rule labels")
    guarded.api.delete(KIND, "db", guarded.name)
    eventually(lambda: not guarded.api.find(KIND, "db", guarded.name))
    guarded.evict("a")


def test_deleting_a_guarded_namespace_finishes(guarded):
    guarded.add_workload("Deployment", "d", 2)
    guarded.add_pods("a")
    guarded.add_rules(rule_set(budget(0), label_check(), guard=BOTH))
    assert_waits(refusal(guarded.delete, "a"), "rule labels")
    guarded.api.delete("Namespace", guarded.name)
    eventually(lambda: not guarded.api.find("Namespace", guarded.name), 150)
