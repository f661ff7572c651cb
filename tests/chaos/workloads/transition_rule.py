"""Evictions, stage labels and gRPC requests compete for one slot over five workloads.

Its neighbours are a slow operator of two custom workloads, a tool that applies manifests and old
exports again, and pods that die. Each acts only when a step says so.

A second rule set holds bare pods on a label and an approval, so its verdicts end the same way
whatever was refused along the way.
"""

import collections
import contextlib
import functools
from concurrent.futures import ThreadPoolExecutor

import grpc

from oarlock.objects import labels
from oarlock.testing import eventually
from oarlock.times import format_time, now
from oarlock.v1 import transition_pb2 as pb
from oarlock_transition_rule.model.ledger import GUARD_REQUEST
from oarlock_transition_rule.model.pods import is_leaving, uid_of
from tests.support.transition_rule import custom_workloads
from tests.support.transition_rule.approval_server import FINISHED, ApprovalServer, start_task
from tests.support.transition_rule.builders import (
    PRE,
    budget,
    label_check,
    pod,
    rule_set,
    webhook,
    workload,
)
from tests.support.transition_rule.history import History
from tests.support.transition_rule.space import READY_AFTER, UNSTAGED, Space, refusal

SIZE = 2
MANIFESTS = (
    workload("StatefulSet", "left", SIZE),
    workload("StatefulSet", "right", SIZE),
    workload("Deployment", "web", SIZE),
    custom_workloads.manifest("ScalableSet", "scalable", SIZE),
    custom_workloads.manifest("UnscalableSet", "unscalable", SIZE),
)
APPS = [manifest["metadata"]["name"] for manifest in MANIFESTS]
NAMED = ("left-0", "left-1", "right-0", "right-1")
BARE = ("bare-0", "bare-1", "bare-2")
PATIENCE = 180


def prepare(sandbox):
    custom_workloads.install(sandbox)


class Workload:
    def __init__(self, sandbox, namespace, rng):
        self.space, self.rng = Space(sandbox, namespace), rng
        self.server = ApprovalServer()
        self.server.serve(FINISHED, "/ask/poll")
        url = self.server.serve(lambda call: start_task(call.body["traceId"]))
        # A frozen replica keeps its caller waiting, and a step may not wait.
        self.callers, self.operator, self.calls = ThreadPoolExecutor(8), ThreadPoolExecutor(1), []
        self.space.opt_in()
        self.custom = [self.space.create(manifest) for manifest in MANIFESTS][-2:]
        eventually(self._assert_all_available)
        for app in ("web", "scalable", "unscalable"):
            self._kill(self._pick(app, 0))
        self._add_dead_pod()
        eventually(self._assert_all_available)
        self.space.add_pods(*BARE, labels={"tier": "bare"})
        self.space.add_rules(rule_set(budget(1), guard="eviction"))
        rules = label_check(), webhook(url, poll={"intervalSeconds": 1})
        selector = {"matchLabels": {"tier": "bare"}}
        self.space.add_rules(rule_set(*rules, name="bare", selector=selector))
        self.history = History(self.space)
        self.exports = collections.deque([self.space.export()], maxlen=4)

    def steps(self):
        space, rng = self.space, self.rng
        while True:
            app, index, chance = rng.choice(APPS), rng.randrange(SIZE), rng.random()
            if rng.random() < 0.3:
                self._start(self._operate, pool=self.operator)
            if chance < 0.25:
                self._start(self._with_pod, app, index, self._evict)
                yield f"evict a pod of {app}"
            elif chance < 0.35:
                self._start(self._with_pod, app, index, self._end_if_granted)
                yield f"ask to end a pod of {app}"
            elif chance < 0.55:
                self._start(self._finish_granted)
                yield "finish what has the slot"
            elif chance < 0.62:
                name, value = rng.choice(NAMED), rng.choice(("1", None, None))
                refusal(space.label, name, {PRE: value})  # it may be between two lives
                yield f"label {name} for PreCheck: {value}"
            elif chance < 0.78:
                self._start(self._sync, rng.choice(MANIFESTS))
                yield "apply a manifest and an old export"
            elif chance < 0.8:
                self._start(self._add_dead_pod)
                yield "add a dead pod"
            else:
                bare, key = rng.choice(BARE), rng.choice((PRE, "safe"))
                value = rng.choice(("yes", "yes", None))
                space.label(bare, {key: value})
                yield f"label {bare} {key}={value}"

    def check(self):
        up = self.history.advance()
        assert up >= SIZE * len(APPS) - 1, f"only {up} pods were left:\n{self.history.trail}"

    def settle(self):
        for call in self.calls:
            call.result()
        eventually(self._finish_operations, PATIENCE)

        # No pod is blocked for good, though the dead ones are still there.
        for app in APPS:
            eventually(self._assert_all_available, PATIENCE)
            eventually(functools.partial(self._assert_evicts, self._pick(app, 0)), PATIENCE)
        eventually(self._assert_converged, PATIENCE)
        self.history.finish()
        self.check()

        # No slot is lost, and none has been added.
        self.space.enter("right-0")
        self.space.wait_passed("right-0")
        self.space.enter("left-0")
        self.space.wait_held("left-0", "budget")

    def end_state(self):
        """Generated names, and the number of dead pods, differ from run to run."""
        statuses = {name: self.space.rule_set(name)["status"] for name in ("db", "bare")}
        selected = sorted(each["metadata"]["name"] for each in self.space.pods("tier=db"))
        return {
            "every pod is a target": statuses["db"]["targets"] == selected,
            "bare targets": statuses["bare"]["targets"],
            "details": {name: status.get("details") for name, status in statuses.items()},
            "available": {app: len(self.space.available(f"app={app}")) for app in APPS},
            "replicas": {name: self.space.verdict(name) for name in NAMED},
            "bare": {name: self.space.verdict(name, "bare") for name in BARE},
        }

    def close(self):
        for pool in (self.callers, self.operator):
            pool.shutdown(cancel_futures=True)
        self.history.close()
        self.server.close()

    def _start(self, action, *arguments, pool=None):
        """In the background, where a refusal or a server that is away just ends it."""

        def call():
            with contextlib.suppress(grpc.RpcError):
                refusal(action, *arguments)

        self.calls.append((pool or self.callers).submit(call))

    def _living(self, app):
        return [each for each in self.space.pods(f"app={app}") if not is_leaving(each)]

    def _pick(self, app, index):
        """None if it is between two lives."""
        return next(iter(self._living(app)[index:]), None)

    def _with_pod(self, app, index, action):
        if chosen := self._pick(app, index):
            action(chosen)

    def _evict(self, chosen):
        self.space.evict(chosen["metadata"]["name"], preconditions={"uid": uid_of(chosen)})

    def _end_if_granted(self, chosen):
        """A pod dies only under a grant, so that the service answers for every loss."""
        name, uid = chosen["metadata"]["name"], uid_of(chosen)
        answer = self.space.request(name, uid, timeout=5, uid=uid, ttl={"seconds": 3600})
        if answer.verdict == pb.VERDICT_PASSED:
            self._kill(chosen)

    def _kill(self, chosen):
        unready = {"type": "Ready", "status": "False", "lastTransitionTime": format_time(now())}
        patch = {
            "metadata": {"uid": uid_of(chosen)},
            "status": {"phase": "Failed", "reason": "Evicted", "conditions": [unready]},
        }
        name = chosen["metadata"]["name"]
        self.space.api.patch("Pod", name, self.space.name, patch, subresource="status")

    def _add_dead_pod(self):
        script = {READY_AFTER: "never", "sandbox.oarlock.dev/exit-after": "0s"}
        done = pod("", annotations=script)
        done["metadata"]["generateName"], done["spec"]["restartPolicy"] = "done-", "Never"
        self.space.create(done)

    def _operate(self):
        """Replace the custom workloads' pods, and leave their dead ones lying."""
        for owner in self.custom:
            app = owner["metadata"]["name"]
            for _ in range(SIZE - len(self._living(app))):
                new = custom_workloads.pod_of(owner, "")
                new["metadata"]["generateName"] = f"{app}-"
                self.space.create(new)

    def _sync(self, manifest):
        self.exports.append(self.space.export())
        for obj in (manifest, self.exports[0]):
            self.space.api.apply(obj, self.space.name, manager="gitops")

    def _finish_granted(self):
        pods = {uid_of(each): each for each in self.space.pods("tier=db") if not is_leaving(each)}
        for entry in self.space.ledger().entries:
            if not (entry.slot_since and (holder := pods.get(entry.uid))):
                continue
            if GUARD_REQUEST in entry.requests:
                self._evict(holder)
            elif entry.requests:
                self._end_if_granted(holder)
            else:
                self.space.leave(holder["metadata"]["name"])

    def _finish_operations(self):
        """See each open eviction through, rather than wait two minutes for it to lapse."""
        self._operate()
        pods = {uid_of(each): each for each in self.space.pods("tier=db")}
        entries = self.space.ledger().entries
        for each in pods.values():
            if PRE in labels(each):
                self.space.leave(each["metadata"]["name"])
        for entry in entries:
            for request_id in entry.requests:
                if request_id != GUARD_REQUEST:
                    self.space.release(request_id)
                elif entry.uid in pods:
                    refusal(self._evict, pods[entry.uid])
        assert not entries

    def _assert_evicts(self, chosen):
        error = refusal(self._evict, chosen)
        assert not error, error

    def _assert_all_available(self):
        self._operate()
        assert len(self.space.available("tier=db")) == SIZE * len(APPS)

    def _assert_converged(self):
        self._assert_all_available()
        names = [each["metadata"]["name"] for each in self.space.pods("tier=db")]
        assert self.space.rule_set()["status"]["targets"] == names
        assert [self.space.verdict(name) for name in names] == [UNSTAGED] * len(names)
        for name in BARE:
            has, verdict = labels(self.space.get("Pod", name)), self.space.verdict(name, "bare")
            if PRE not in has:
                assert verdict == UNSTAGED
            elif "safe" in has:
                assert verdict == {"stage": "PreCheck", "passed": True}
            else:
                assert verdict["rejectInfo"][0]["ruleName"] == "labels"
