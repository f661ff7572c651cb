"""Pods that labels put into a stage: status, annotations and the finalizer."""

import time

from oarlock.objects import annotations
from oarlock.testing import eventually
from oarlock.v1 import controller_pb2
from oarlock_transition_rule.model.names import FINALIZER, LEDGER_ANNOTATION, detail_annotation
from tests.support.transition_rule.builders import (
    POST,
    PRE,
    budget,
    label_check,
    rule_set,
    workload,
)
from tests.support.transition_rule.space import KIND, NAME, UNSTAGED

FULL = "1 of 3 pods are down, missing or granted, and at most 1 may be"


def test_verdicts_are_stored_then_shown_on_the_pods_and_then_nothing_is_written(sandbox, space):
    space.add_pods("a", "b", "c", labels={"safe": "yes"})
    space.add_pods("other", labels={"tier": "web"})
    space.add_rules(rule_set(label_check(), budget(1)))
    eventually(lambda: [space.verdict(name) for name in "abc"] == [UNSTAGED] * 3)
    space.enter("b")
    space.wait_passed("b")
    space.enter("a")
    space.wait_held("a", "budget")

    stored = space.rule_set()
    assert stored["metadata"]["finalizers"] == [FINALIZER]
    assert stored["status"]["targets"] == ["a", "b", "c"]
    held = {"passed": False, "rejectInfo": [{"ruleName": "budget", "reason": FULL}]}
    assert stored["status"]["details"] == [
        {"name": "a", "stage": "PreCheck", "passedRules": ["labels"], **held},
        {"name": "b", "stage": "PreCheck", "passed": True, "passedRules": ["budget", "labels"]},
    ]
    shown = space.get("Pod", "a")
    assert annotations(shown)[detail_annotation("db")] == (
        '{"stage":"PreCheck","passed":false,'
        f'"rejectInfo":[{{"ruleName":"budget","reason":"{FULL}"}}]}}'
    )
    assert int(stored["metadata"]["resourceVersion"]) < int(shown["metadata"]["resourceVersion"])
    assert space.verdict("other") is None

    assert not sandbox.trigger(NAME, space.key()).changed
    assert not sandbox.reconcile(NAME, space.key()).changed
    assert space.rule_set() == stored
    explanation = sandbox.status(NAME, space.key()).key_status
    assert "budget: 1 granted, 0 down and 0 missing of 3" in explanation
    assert f"a in PreCheck is held by budget: {FULL}" in explanation

    space.leave("b")
    space.wait_passed("a")
    eventually(lambda: space.verdict("b") == UNSTAGED)


def test_a_pass_with_nothing_to_grant_lists_no_pods_from_the_api_server(sandbox, space):
    space.add_pods("a", "b", labels={PRE: "1"})
    space.add_rules(rule_set(budget(1)))
    space.wait_held("b", "budget")
    sandbox.trigger(NAME, space.key())
    assert space.requests(resource="pods", verb="list")
    since = time.time()
    sandbox.trigger(NAME, space.key())
    space.add_pods("c")
    eventually(lambda: space.requests(since, resource="pods", name="c", verb="patch"))
    assert not space.requests(since, resource="pods", verb="list")


def test_an_edited_status_or_annotation_is_put_right(space):
    space.add_pods("a", labels={PRE: "1"})
    space.add_rules(rule_set(label_check()))
    space.wait_held("a", "labels")
    details = space.rule_set()["status"]["details"]
    space.annotate("a", {detail_annotation("db"): None})
    space.wait_held("a", "labels")
    space.api.patch(KIND, "db", space.name, {"status": {"details": None}}, subresource="status")
    eventually(lambda: space.rule_set()["status"]["details"] == details)


def test_a_deselected_pod_loses_its_annotation_and_its_slot(space):
    space.add_pods("a", "b", labels={PRE: "1"})
    space.add_rules(rule_set(budget(1)))
    space.wait_passed("a")
    space.label("a", {"tier": "web"})
    space.wait_passed("b")
    eventually(lambda: space.verdict("a") is None)
    eventually(lambda: space.rule_set()["status"]["targets"] == ["b"])


def test_two_rule_sets_judge_one_pod_and_a_deleted_one_lets_go(space):
    space.add_pods("a", labels={POST: "1"})
    space.add_rules(rule_set(budget(0)))
    space.add_rules(rule_set(label_check(stage="PostCheck"), name="second"))
    space.wait_passed("a", stage="PostCheck")
    space.wait_held("a", "labels", "safe=yes", rule_set="second")
    assert not space.check("a").in_stage_and_passed

    space.api.delete(KIND, "second", space.name)
    eventually(lambda: not space.api.find(KIND, "second", space.name))
    eventually(lambda: space.verdict("a", "second") is None)
    assert space.check("a").in_stage_and_passed


def test_a_workload_with_no_pod_left_still_counts_until_its_replica_is_back(space):
    (lone,) = space.add_workload("Deployment", "lone", 1)
    space.add_pods("a", "b")
    space.add_rules(rule_set(budget(1)))
    space.enter(lone)
    space.wait_passed(lone)
    quota = {"metadata": {"name": "full"}, "spec": {"hard": {"pods": "2"}}}
    space.create({"apiVersion": "v1", "kind": "ResourceQuota", **quota})
    eventually(lambda: space.get("ResourceQuota", "full")["status"]["used"])
    space.delete(lone)
    eventually(lambda: space.rule_set()["status"]["targets"] == ["a", "b"])
    space.enter("a")
    space.wait_held("a", "budget", FULL)
    assert space.check("a").states[0].budgets[0].missing == 1

    space.patch("Deployment", "lone", {"spec": {"replicas": 0}})
    space.wait_passed("a")
    assert not space.ledger().workloads


def test_unselected_pods_of_a_workload_are_not_missing(space):
    space.create(workload("StatefulSet", "s", 3, {"tier": "web"}))
    eventually(lambda: len(space.available()) == 3)
    space.add_rules(rule_set(budget(1)))
    space.label("s-0", {"tier": "db", PRE: "1"})
    space.wait_passed("s-0")
    (figures,) = space.check("s-0").states[0].budgets
    assert (figures.base, figures.missing) == (1, 0)


def test_an_unreadable_ledger_grants_nothing_and_a_removed_one_is_rebuilt(sandbox, space):
    space.add_pods("a", "b")
    space.add_rules(rule_set(budget(1)))
    space.enter("b")
    space.wait_passed("b")
    space.write_ledger("{oops")
    space.enter("a")
    result = sandbox.trigger(NAME, space.key())
    assert result.outcome == controller_pb2.OUTCOME_TERMINAL
    assert f"{LEDGER_ANNOTATION} is unreadable" in result.summary
    assert "is unreadable" in space.request("a").message

    space.annotate("db", {LEDGER_ANNOTATION: None}, KIND)
    space.wait_held("a", "budget")
    assert [entry.uid for entry in space.ledger().entries if entry.slot_since] == [space.uid("b")]


def test_a_paused_rule_set_only_says_what_it_would_write(sandbox, space):
    space.add_pods("a", labels={PRE: "1"})
    paused = rule_set(budget(1))
    paused["metadata"]["annotations"]["oarlock.dev/paused"] = "an audit"
    created = space.create(paused)
    result = sandbox.reconcile(NAME, space.key())
    assert result.dry_run
    assert [action.object.rpartition("/")[2] for action in result.actions] == ["db", "db", "a"]
    assert "paused: an audit" in space.request("a").message
    assert (space.rule_set(), space.verdict("a")) == (created, None)

    space.annotate("db", {"oarlock.dev/paused": None}, KIND)
    space.wait_passed("a")
