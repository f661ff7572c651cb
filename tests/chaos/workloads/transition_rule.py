"""Evictions, stage labels and gRPC requests compete for one slot over two StatefulSets.

A second rule set holds bare pods on a label and an approval, so its verdicts end the same way
whatever was refused along the way.
"""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import grpc

from oarlock.objects import labels
from oarlock.testing import eventually
from oarlock.v1 import transition_pb2 as pb
from oarlock_transition_rule.census import uid_of
from oarlock_transition_rule.ledger import ATTEMPT
from tests.integration.transition_rule.helpers import UNSTAGED, Space, refusal
from tests.integration.transition_rule.history import History
from tests.unit.transition_rule.approval_server import FINISHED, ApprovalServer, start_task
from tests.unit.transition_rule.builders import PRE, budget, label_check, rule_set, webhook

REPLICAS = ("left-0", "left-1", "left-2", "right-0", "right-1", "right-2")
BARE = ("bare-0", "bare-1", "bare-2")
PATIENCE = 180


class Workload:
    def __init__(self, sandbox, namespace, rng):
        self.space, self.rng = Space(sandbox, namespace), rng
        self.server = ApprovalServer()
        self.server.serve(FINISHED, "/ask/poll")
        url = self.server.serve(lambda call: start_task(call.body["traceId"]))
        # A frozen replica keeps its caller waiting, and a step may not wait.
        self.callers, self.calls = ThreadPoolExecutor(8), []
        self.space.opt_in()
        self.space.add_workload("StatefulSet", "left", 3)
        self.space.add_workload("StatefulSet", "right", 3)
        self.space.add_pods(*BARE, labels={"tier": "bare"})
        self.space.add_rules(rule_set(budget(1), guard="eviction"))
        rules = label_check(), webhook(url, poll={"intervalSeconds": 1})
        selector = {"matchLabels": {"tier": "bare"}}
        self.space.add_rules(rule_set(*rules, name="bare", selector=selector))
        self.history = History(self.space)

    def steps(self):
        space, rng = self.space, self.rng
        while True:
            replica, bare, chance = rng.choice(REPLICAS), rng.choice(BARE), rng.random()
            if chance < 0.4:
                self.calls.append(self.callers.submit(refusal, space.evict, replica))
                yield f"evict {replica}"
            elif chance < 0.55:
                self.calls.append(self.callers.submit(self._restart_if_granted, replica))
                yield f"ask to restart {replica}"
            elif chance < 0.7:
                value = rng.choice(("1", None, None))
                refusal(space.label, replica, {PRE: value})  # it may be between two lives
                yield f"label {replica} for PreCheck: {value}"
            else:
                key, value = rng.choice((PRE, "safe")), rng.choice(("yes", "yes", None))
                space.label(bare, {key: value})
                yield f"label {bare} {key}={value}"

    def check(self):
        up = self.history.advance()
        assert up >= len(REPLICAS) - 1, f"only {up} pods were left:\n{self.history.trail}"

    def settle(self):
        for call in self.calls:
            call.result()
        eventually(self._finish_operations, PATIENCE)
        eventually(self._assert_converged, PATIENCE)
        self.history.finish()
        self.check()

        # No slot is lost, and none has been added.
        self.space.enter("right-0")
        self.space.wait_passed("right-0")
        self.space.enter("left-0")
        self.space.wait_held("left-0", "budget")

    def end_state(self):
        statuses = {name: self.space.rule_set(name)["status"] for name in ("db", "bare")}
        return {
            "targets": {name: status["targets"] for name, status in statuses.items()},
            "details": {name: status.get("details") for name, status in statuses.items()},
            "replicas": {name: self.space.verdict(name) for name in REPLICAS},
            "bare": {name: self.space.verdict(name, "bare") for name in BARE},
        }

    def close(self):
        self.callers.shutdown(cancel_futures=True)
        self.history.close()
        self.server.close()

    def _restart_if_granted(self, name):
        request_id = f"restart-{name}"
        with contextlib.suppress(grpc.RpcError):
            answer = self.space.request(name, request_id, timeout=5, ttl={"seconds": 3600})
            if answer.verdict == pb.VERDICT_PASSED:
                path = f"/api/v1/namespaces/{self.space.name}/pods/{name}"
                only = {"preconditions": {"uid": answer.pod_uid}}
                refusal(self.space.api.request, "DELETE", path, only)

    def _finish_operations(self):
        """See each open eviction through, rather than wait two minutes for it to lapse."""
        pods = {uid_of(pod): pod for pod in self.space.pods("tier=db")}
        entries = self.space.ledger().entries
        for pod in pods.values():
            if PRE in labels(pod):
                self.space.leave(pod["metadata"]["name"])
        for entry in entries:
            for request_id in entry.requests:
                if request_id != ATTEMPT:
                    self.space.release(request_id)
                elif entry.uid in pods:
                    refusal(self.space.evict, pods[entry.uid]["metadata"]["name"])
        assert not entries

    def _assert_converged(self):
        assert self.space.available("tier=db") == list(REPLICAS)
        assert [self.space.verdict(name) for name in REPLICAS] == [UNSTAGED] * len(REPLICAS)
        for name in BARE:
            has, verdict = labels(self.space.get("Pod", name)), self.space.verdict(name, "bare")
            if PRE not in has:
                assert verdict == UNSTAGED
            elif "safe" in has:
                assert verdict == {"stage": "PreCheck", "passed": True}
            else:
                assert verdict["rejectInfo"][0]["ruleName"] == "labels"
