"""TransitionService."""

import json
import time

import grpc
import pytest

from oarlock.testing import eventually
from oarlock.v1 import transition_pb2 as pb
from tests.support.transition_rule.approval_server import FINISHED, start_task
from tests.support.transition_rule.builders import PRE, budget, label_check, rule_set, webhook
from tests.support.transition_rule.space import KIND, NAME, refusal


def test_a_request_takes_the_slot_that_evictions_need_until_it_is_released(guarded):
    guarded.add_pods("a", "b", "c")
    guarded.add_rules(rule_set(budget(1, 1), guard="eviction"))
    assert guarded.check("a").verdict == pb.VERDICT_NOT_IN_STAGE
    assert not guarded.ledger().entries

    asked = time.time()
    granted = guarded.request("a", uid=guarded.uid("a"), ttl={"seconds": 600})
    assert (granted.verdict, granted.stage) == (pb.VERDICT_PASSED, "PreCheck")
    assert asked + 600 <= granted.expires_at.seconds <= time.time() + 601
    (state,) = granted.states
    assert list(state.detail.passed_rules) == ["budget"]
    assert list(state.budgets) == [
        pb.Budget(rule_name="budget", base=3, max_unavailable=1, min_available=1, holders=1)
    ]
    eventually(lambda: guarded.check("a") == granted)
    assert guarded.request("a", ttl={"seconds": 1}).expires_at == granted.expires_at
    assert guarded.request("a", ttl={"seconds": 900}).expires_at.seconds >= asked + 900

    blocked = guarded.request("b", "other")
    assert (blocked.verdict, blocked.retry_after.seconds) == (pb.VERDICT_BLOCKED, 5)
    assert (blocked.in_stage, blocked.in_stage_and_passed) == (True, False)
    assert "rule budget: 1 of 3 pods" in blocked.message
    assert refusal(guarded.evict, "c").code == 429

    assert guarded.release() == ["db"]
    assert guarded.release() == []
    guarded.wait_passed("b")
    assert guarded.release("other", pod_uid=guarded.uid("a")) == []
    assert guarded.release("other", pod_uid=guarded.uid("b")) == ["db"]
    guarded.evict("c")


def test_a_check_of_a_pod_in_no_stage_lists_no_pods(space):
    space.add_pods("a", "b")
    space.add_rules(rule_set(budget(1)))
    space.request("b")

    def lists_of_pods(name):
        since = time.time()
        answer = space.check(name)
        space.check("a")  # its read marks the end of the first check in the audit log
        eventually(lambda: len(space.requests(since, verb="get", resource="pods")) >= 2)
        return answer.verdict, len(space.requests(since, verb="list", resource="pods"))

    eventually(lambda: lists_of_pods("a") == (pb.VERDICT_NOT_IN_STAGE, 0))
    eventually(lambda: lists_of_pods("b") == (pb.VERDICT_PASSED, 1))
    space.write_ledger("{")
    assert "is unreadable" in space.check("a").message


def test_an_expired_request_frees_its_slot_with_no_further_call(space):
    space.add_pods("a", "b")
    space.add_rules(rule_set(budget(1)))
    granted = space.request("a", ttl={"seconds": 2})
    space.enter("b")
    space.wait_passed("b")
    assert time.time() >= granted.expires_at.seconds
    assert space.check("a").verdict == pb.VERDICT_NOT_IN_STAGE


def test_a_running_task_is_pending_and_named(space, server):
    space.add_pods("a")
    server.serve({}, "/ask/poll")
    url = server.serve(start_task("backup-7"))
    space.add_rules(rule_set(webhook(url, poll={"intervalSeconds": 1}, stage="PostCheck")))
    assert space.request("a", stage="PostCheck").verdict == pb.VERDICT_PENDING
    eventually(lambda: space.check("a").states[0].task_ids == ["backup-7"])
    assert space.check("a").verdict == pb.VERDICT_PENDING
    assert space.check("a", stage="PreCheck").verdict == pb.VERDICT_NOT_IN_STAGE
    server.serve(FINISHED, "/ask/poll")
    eventually(lambda: space.check("a").verdict == pb.VERDICT_PASSED)


def test_check_goes_by_namespace_and_selector_and_unevaluated_is_pending(sandbox, space):
    space.add_pods("a", labels={PRE: "1"})
    elsewhere = sandbox.create_namespace()
    sandbox.api.create(rule_set(label_check()), elsewhere)
    free = space.check("a")
    sandbox.api.delete("Namespace", elsewhere)
    assert (free.verdict, free.in_stage_and_passed) == (pb.VERDICT_NO_RULES, True)

    space.add_rules(rule_set(budget(5)))
    space.wait_passed("a")
    assert space.check("a").verdict == pb.VERDICT_PASSED
    space.annotate("db", {"oarlock.dev/paused": "to keep the status stale"}, KIND)
    space.add_pods("new", labels={PRE: "1"})
    assert space.check("new").verdict == pb.VERDICT_PENDING
    space.patch(KIND, "db", {"spec": {"rules": [budget(6)]}})
    stale = space.check("a")
    assert (stale.verdict, stale.in_stage_and_passed) == (pb.VERDICT_PENDING, False)
    assert (stale.states[0].generation, stale.states[0].observed_generation) == (2, 1)


def test_bad_calls_name_their_fault(space):
    space.add_pods("a")
    invalid = grpc.StatusCode.INVALID_ARGUMENT
    for call, code, words in [
        (lambda: space.check("absent"), grpc.StatusCode.NOT_FOUND, "there is no pod"),
        (lambda: space.check("a", uid="x"), grpc.StatusCode.FAILED_PRECONDITION, "has the UID"),
        (lambda: space.request("a", uid="x"), grpc.StatusCode.FAILED_PRECONDITION, "has the UID"),
        (lambda: space.check(""), invalid, "pod: ''"),
        (lambda: space.check("a/status"), invalid, "pod: 'a/status'"),
        (lambda: space.check("a", stage="precheck"), invalid, "not one of PreCheck, PostCheck"),
        (lambda: space.request("a", ""), invalid, "request_id"),
        (lambda: space.release("oarlock.dev/guard"), invalid, "request_id"),
        (lambda: space.request("a", ttl={"seconds": -1}), invalid, "ttl: -1s"),
        (lambda: space.request("a", ttl={"seconds": 10**6}), invalid, "between 1s and 24h"),
        (lambda: space.transitions().Check(pb.CheckRequest(pod="a")), invalid, "namespace: ''"),
    ]:
        with pytest.raises(grpc.RpcError) as raised:
            call()
        assert raised.value.code() == code
        assert words in raised.value.details()


def test_grpcurl_can_ask(sandbox, space):
    space.add_pods("a")
    space.add_rules(rule_set(budget(1)))
    data = {"namespace": space.name, "pod": "a", "request_id": "reindex", "ttl": "300s"}
    output = sandbox.grpcurl(NAME, "oarlock.v1.TransitionService/RequestTransition", data=data)
    assert json.loads(output.stdout)["transition"]["verdict"] == "VERDICT_PASSED"
