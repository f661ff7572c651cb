"""A rule set, its pods and a clock, driven through the pure decisions alone."""

import dataclasses
import itertools
from datetime import UTC, datetime

import msgspec

from oarlock.times import format_time
from oarlock_transition_rule.decide.adoption import adopt
from oarlock_transition_rule.decide.approval_tasks import Replica, record_result
from oarlock_transition_rule.decide.memo import memo_of
from oarlock_transition_rule.decide.neighbours import neighbour_of
from oarlock_transition_rule.decide.plan import Environment, Evaluation, Snapshot
from oarlock_transition_rule.decide.planner import decide
from oarlock_transition_rule.decide.status import status_of
from oarlock_transition_rule.model.changes import Request
from oarlock_transition_rule.model.extensions import Extensions
from oarlock_transition_rule.model.ledger import Workload, read_ledger
from oarlock_transition_rule.model.names import LEDGER_ANNOTATION
from oarlock_transition_rule.model.pods import uid_of
from oarlock_transition_rule.model.policy.disruption_approvals import newest_approvals
from oarlock_transition_rule.model.policy.zone_budget import NodeZones
from oarlock_transition_rule.model.rule_set import parse_rule_set
from oarlock_transition_rule.model.workloads import Owners
from tests.support.transition_rule.builders import PRE, pod, rule_set

START = 1_800_000_000
LONG_HOLD = 600
REPLACEMENT = 1800


def stamp(seconds):
    return format_time(datetime.fromtimestamp(seconds, UTC))


class Simulation:
    def __init__(self, *rules, extensions=None, skipped_types=(), build=rule_set, **more):
        self.obj = build(*rules, **more)
        self.obj["metadata"] |= {"generation": 1, "namespace": "shop"}
        self.approvals = []
        self.nodes = NodeZones()
        self.pods, self.desired, self.neighbours = {}, {}, []
        self.now, self.replica, self.owners_error = START, "first", ""
        self.extensions, self.skipped_types = extensions or Extensions(), skipped_types
        self.plan, self.recreating = None, set()
        self._owner_names, self._serials = {}, itertools.count()

    def add(self, *names, staged=True, ready=True, owner=None, labels=None, annotations=None):
        for name in names:
            new = pod(name, ({PRE: "1"} if staged else {}) | (labels or {}), annotations)
            uid = f"{next(self._serials):036}"
            new["metadata"] |= {"uid": uid, "creationTimestamp": stamp(self.now)}
            self.pods[name], self._owner_names[uid] = new, owner
            self.set_ready(name, ready)
        return self

    def set_ready(self, name, ready):
        conditions = [{"type": "Ready", "status": str(ready)}]
        self.pods[name]["status"] = {"phase": "Running", "conditions": conditions}

    def terminate(self, name):
        self.pods[name]["metadata"]["deletionTimestamp"] = stamp(self.now)

    def finish(self, name, phase="Failed"):
        ready = {"type": "Ready", "status": "False", "lastTransitionTime": stamp(self.now)}
        self.pods[name]["status"] = {"phase": phase, "conditions": [ready]}

    def labels(self, name):
        return self.pods[name]["metadata"]["labels"]

    def uid(self, name):
        return uid_of(self.pods[name])

    def owner(self, name):
        return self._owner_names[self.uid(name)]

    def edit(self, *rules):
        self.obj["spec"]["rules"] = list(rules)
        self.obj["metadata"]["generation"] += 1

    def request(self, name, seconds=60, request_id="job"):
        return Request(self.uid(name), "PreCheck", request_id, int(self.now) + seconds)

    def eviction(self, name, **more):
        return Request.from_guard(self.uid(name), self.now, **more)

    @property
    def rule_set(self):
        return parse_rule_set(self.obj, self.skipped_types)

    @property
    def environment(self):
        return Environment(self.extensions, Replica(self.replica, 30), LONG_HOLD, REPLACEMENT)

    @property
    def ledger(self):
        return read_ledger(self.obj)

    @property
    def status(self):
        return self.obj["status"]

    def lose_ledger(self):
        del self.obj["metadata"]["annotations"][LEDGER_ANNOTATION]

    def run(self, *changes, after=0):
        """One stored evaluation. Returns the names of the pods that have passed."""
        self.now += after
        parsed = self.rule_set
        pods = [each for each in self.pods.values() if parsed.selects(each)]
        ledger = self.ledger or adopt(parsed, pods, self.extensions, self.replica, self.now)
        neighbours = [neighbour_of(parsed, other.rule_set) for other in self.neighbours]
        snapshot = Snapshot(parsed, ledger, pods, self._owners(pods, ledger), neighbours)
        snapshot = dataclasses.replace(snapshot, nodes=self.nodes)
        approvals = newest_approvals(self.approvals, parsed.name)
        self._snapshot = snapshot = dataclasses.replace(snapshot, disruption_approvals=approvals)
        self.plan = decide(snapshot, changes, self.environment, self.now)
        self._store(self.plan.ledger)
        self.obj["status"] = status_of(snapshot, self.plan, self.extensions.stage_names, self.now)
        return [detail["name"] for detail in self.status.get("details", ()) if detail["passed"]]

    def memo(self):
        """Of the evaluation that has just run."""
        return memo_of(Evaluation(self._snapshot, self.plan, self.obj, self.now), self.extensions)

    def detail(self, name):
        return next((d for d in self.status.get("details", ()) if d["name"] == name), None)

    def rejection(self, name):
        """As `rule: reason`."""
        (found,) = self.detail(name)["rejectInfo"]
        return f"{found['ruleName']}: {found['reason']}"

    def asked(self):
        """For each POST that is due, the pods in it."""
        tasks = (task for task in self.ledger.tasks if task.state == "asking")
        pods = self.plan.staged_pods
        return [sorted(s.name for s in pods if s.entry.task_key == t.key) for t in tasks]

    def answer(self, result, index=0):
        """Store the result of a running task's call, and evaluate again."""
        ledger = self.ledger
        task = [task for task in ledger.tasks if task.running][index]
        names = {uid_of(each): name for name, each in self.pods.items()}
        rule = self.rule_set.rule(task.rule, task.rule_digest)
        record_result(ledger, task, rule, result, names, self.now)
        self._store(ledger)
        return self.run()

    def _store(self, ledger):
        self.obj["metadata"]["annotations"][LEDGER_ANNOTATION] = msgspec.json.encode(
            ledger
        ).decode()

    def _owners(self, pods, ledger):
        """As the service finds them: through a pod, or because the ledger remembers them."""
        if self.owners_error:
            return Owners(error=self.owners_error)
        workloads = {name: Workload("StatefulSet", name, name) for name in self.desired}
        of_pod = {
            uid: workloads[owner]
            for uid in map(uid_of, pods)
            if (owner := self._owner_names[uid]) in workloads
        }
        known = {*of_pod.values(), *ledger.workloads}
        unsized = {
            uid: Workload("UnscalableSet", owner, owner, "example.test/v1")
            for uid in map(uid_of, pods)
            if (owner := self._owner_names[uid]) and owner not in workloads
        }
        return Owners(
            {workload: self.desired[workload.name] for workload in known},
            of_pod,
            unsized=unsized,
            versions=dict.fromkeys(known, "1"),
            recreating={uid for uid, owner in of_pod.items() if owner.name in self.recreating},
        )
