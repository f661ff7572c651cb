"""A namespace made of plain values, and its drain as the pure engine plays it."""

import copy

from oarlock.v1 import transition_pb2 as pb
from oarlock_transition_rule.api.drain_answer import DrainAnswer
from oarlock_transition_rule.decide.approval_tasks import Replica
from oarlock_transition_rule.decide.drain.facts import NamespaceFacts
from oarlock_transition_rule.decide.drain.placement import Nodes
from oarlock_transition_rule.decide.drain.waves import NamespaceDrain
from oarlock_transition_rule.decide.plan import Environment
from oarlock_transition_rule.model.extensions import Extensions
from oarlock_transition_rule.model.ledger import Workload
from oarlock_transition_rule.model.policy.zone_budget import node_of
from oarlock_transition_rule.model.rule_set import parse_rule_set
from oarlock_transition_rule.model.workloads import Owners
from tests.support.transition_rule import builders as build
from tests.support.transition_rule.simulation import START, stamp
from tests.support.transition_rule.zoning import node

READY = {"type": "Ready", "status": "True"}
_API_VERSIONS = {"Job": "batch/v1", "Custom": "example.test/v1"}


def ready_node(number, **spec):
    return node(f"node-{number}", f"zone-{number}") | {
        "spec": spec,
        "status": {"conditions": [READY]},
    }


class Played:
    def __init__(self, *holders):
        """`holders` are rule sets and PodDisruptionBudgets."""
        self.holders = copy.deepcopy(holders)
        self.nodes = [ready_node(number) for number in (1, 2, 3)]
        self.pods, self.facts = {}, {}
        self._desired, self._sized, self._unsized = {}, {}, {}
        self._replica_sets, self._deployments = [], []

    def add(self, app, nodes, kind="StatefulSet", wants=None, labels=None, **spec):
        """A pod `APP-N` on each node, given by number. With no `kind` they are bare."""
        owner = {"apiVersion": _API_VERSIONS.get(kind, "apps/v1"), "kind": kind, "name": app}
        owner |= {"uid": app, "controller": True}
        workload = Workload(kind, app, app, _API_VERSIONS.get(kind, ""))
        labels = {"app": app} | (labels or {})
        if kind == "Deployment":
            scale = {"kind": kind, "spec": {"replicas": len(nodes)}}
            self._deployments.append(scale | {"metadata": {"name": app, "uid": app}})
            metadata = {"name": f"{app}-1", "uid": f"{app}-1"}
            self._replica_sets.append(scale | {"metadata": metadata | {"ownerReferences": [owner]}})
            owner = owner | metadata | {"kind": "ReplicaSet"}
            labels["pod-template-hash"] = "1"
        for index, number in enumerate(nodes):
            name = f"{app}-{index}"
            pod = self.pods[name] = build.pod(name, labels)
            pod["metadata"] |= {"uid": name, "namespace": "shop", "creationTimestamp": stamp(0)}
            pod["metadata"]["ownerReferences"] = [owner] if kind else []
            pod["spec"] |= {"nodeName": f"node-{number}", **spec}
            pod["status"] = {"phase": "Running", "conditions": [READY]}
            if kind == "Custom":
                self._unsized[name] = workload
            elif kind:
                self._sized[name], self._desired[workload] = workload, wants or len(nodes)
        return self

    def down(self, name, phase="Running"):
        self.pods[name]["status"] = {"phase": phase}
        return self

    def terminating(self, name, since=START):
        self.pods[name]["metadata"]["deletionTimestamp"] = stamp(since)
        return self

    def unreachable(self, number):
        self.nodes[number - 1]["status"] = {"conditions": [READY | {"status": "Unknown"}]}
        return self

    def drain(self, *numbers, new_nodes=False):
        drained = [f"node-{number}" for number in numbers]
        rule_sets = [each for each in self.holders if "rules" in each["spec"]]
        for each in rule_sets:
            each["metadata"]["namespace"] = "shop"
        facts = NamespaceFacts(
            [pod for pod in self.pods.values() if node_of(pod) in drained],
            list(self.pods.values()),
            Owners(self._desired, self._sized, unsized=self._unsized),
            [each for each in self.holders if each not in rule_sets],
            sorted(map(parse_rule_set, rule_sets), key=lambda each: each.rank),
            replica_sets=self._replica_sets,
            deployments=self._deployments,
            **self.facts,
        )
        environment = Environment(Extensions(), Replica("first", 30), 600, 1800, surge=True)
        return NamespaceDrain(facts, Nodes(self.nodes, set(drained), new_nodes), environment, START)

    def plan(self, *numbers, new_nodes=False):
        before = copy.deepcopy((self.pods, self._sized, self._unsized))
        drain = self.drain(*numbers, new_nodes=new_nodes)
        list(drain.play())
        assert (self.pods, self._sized, self._unsized) == before
        request = pb.PlanDrainRequest(new_nodes=new_nodes)
        answer = DrainAnswer(request, [f"node-{number}" for number in numbers], START)
        answer.add_forecast("shop", drain.forecast)
        return answer.response()


def waves_of(plan):
    """Such as `a-0 a-1 | a-2 | never a-3`."""
    waves = {}
    for pod in plan.pods:
        waves.setdefault(pod.wave, [] if pod.wave else ["never"]).append(pod.name)
    return " | ".join(" ".join(names) for names in waves.values())
