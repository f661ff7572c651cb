"""Nodes, workloads and their controllers in memory. Each controller acts only when it is told."""

import itertools

from oarlock import DEPLOYMENT, NAMESPACE, POD, Key
from oarlock.objects import controller_of, is_terminating, is_true, labels, merge
from oarlock.offline.kinds import without_crd
from oarlock.offline.store import Change, Store
from oarlock.times import format_time
from oarlock_transition_rule.model import names
from tests.support.transition_rule.builders import pod, workload
from tests.support.transition_rule.zoning import node

HOME = "shop"
NODES = {f"{zone}{number}": f"zone-{zone}" for zone in "abc" for number in (1, 2)}
DEPLOYMENTS = {"cart": 1, "web": 3}
STATEFUL_SETS = {"db": 3, "solo": 1}
"""Each of their pods is bound to a zone, as by a volume."""
APPS = (*DEPLOYMENTS, *STATEFUL_SETS)
MIN_READY_SECONDS = 20


class ModelCluster(Store):
    def __init__(self, clock, rng):
        super().__init__(clock)
        self.clock, self.rng, self.cordoned = clock, rng, set()
        self._serials = itertools.count()
        for kind in (names.RULE_SET, names.POLICY, names.DISRUPTION_APPROVAL):
            self.kinds[kind] = without_crd(kind, namespaced=True)
        guarded = {"name": HOME, "labels": {names.GUARD_LABEL: "enabled"}}
        self.load({"apiVersion": "v1", "kind": NAMESPACE.name, "metadata": guarded}, "test")
        self.restore_nodes()
        for name, replicas in STATEFUL_SETS.items():
            self.add(workload("StatefulSet", name, replicas))
        for name, replicas in DEPLOYMENTS.items():
            manifest = workload("Deployment", name, replicas, {"surges": "yes"})
            manifest["spec"]["minReadySeconds"] = MIN_READY_SECONDS
            hashed = {"surges": "yes", "pod-template-hash": "v1"}
            replica_set = workload("ReplicaSet", name, replicas, hashed)
            replica_set["spec"]["selector"]["matchLabels"] |= hashed
            self.add(replica_set, self.add(manifest))

    def add(self, obj, owner=None):
        obj["metadata"]["namespace"] = HOME
        if owner:
            identity = {"apiVersion": "apps/v1", "kind": owner["kind"], "controller": True}
            identity |= {field: owner["metadata"][field] for field in ("name", "uid")}
            obj["metadata"]["ownerReferences"] = [identity]
        return self.load(obj, "test")

    def change(self, obj, patch):
        key = Key.of(obj)
        self._commit(Change(key, self.objects[key], merge(self.objects[key], patch)))

    def remove(self, obj):
        self.delete(Key.of(obj))

    def find(self, kind, name):
        return self.objects.get(Key("" if kind == names.NODE else HOME, kind, name))

    @property
    def pods(self):
        """Those that are not terminating."""
        return [each for each in self.of_kind(POD) if not is_terminating(each)]

    # What happens to pods and nodes

    def terminate(self, obj):
        """Does nothing to a namesake."""
        current = self.find(POD, obj["metadata"]["name"])
        if current and current["metadata"]["uid"] == obj["metadata"]["uid"]:
            self.change(obj, {"metadata": {"deletionTimestamp": format_time(self.clock())}})

    def set_ready(self, obj, ready):
        if is_true(obj, "Ready") != ready:
            since = format_time(self.clock())
            condition = {"type": "Ready", "status": str(ready), "lastTransitionTime": since}
            self.change(obj, {"status": {"phase": "Running", "conditions": [condition]}})

    def scale(self, name, replicas):
        for kind in (DEPLOYMENT, names.REPLICA_SET):
            self.change(self.find(kind, name), {"spec": {"replicas": replicas}})

    def restore_nodes(self):
        """The pods of a deleted node are collected first."""
        for name in NODES:
            if not self.find(names.NODE, name):
                for each in self.of_kind(POD):
                    if each["spec"].get("nodeName") == name:
                        self.remove(each)
                self.load(node(name, NODES[name]), "test")

    # The controllers. Each does a `share` of its work.

    def create_pods(self, share=1):
        for name, replicas in STATEFUL_SETS.items():
            for index in self._some(range(replicas), share):
                if not self.find(POD, f"{name}-{index}"):
                    self._create_pod(f"{name}-{index}", self.find(names.STATEFUL_SET, name))
        for owner in self.of_kind(names.REPLICA_SET):
            for _ in self._some(range(owner["spec"]["replicas"] - len(self._owned(owner))), share):
                self._create_pod(f"{owner['metadata']['name']}-x{next(self._serials)}", owner)

    def spare_pods(self):
        """Those that the ReplicaSets want to delete: unready ones first, then the newest."""

        def worth(each):
            return not is_true(each, "Ready"), each["metadata"]["creationTimestamp"]

        return [
            spare
            for owner in self.of_kind(names.REPLICA_SET)
            for spare in sorted(self._owned(owner), key=worth)[owner["spec"]["replicas"] :]
        ]

    def schedule(self, share=1):
        usable = [n for n in NODES if n not in self.cordoned and self.find(names.NODE, n)]
        for each in self._some(self.pods, share):
            app, index = each["metadata"]["name"].split("-")
            choices = [n for n in usable if app in DEPLOYMENTS or n[0] == "abc"[int(index)]]
            if choices and not each["spec"].get("nodeName"):
                self.change(each, {"spec": {"nodeName": self.rng.choice(choices)}})

    def run_kubelets(self, share=1):
        for each in self._some(self.of_kind(POD), share):
            if is_terminating(each):
                self.remove(each)
            elif self.find(names.NODE, each["spec"].get("nodeName", "")):
                self.set_ready(each, True)

    def heal(self):
        for controller in (self.run_kubelets, self.create_pods, self.schedule, self.run_kubelets):
            controller()

    def _some(self, items, share):
        return [item for item in items if self.rng.random() < share]

    def _owned(self, owner):
        return [p for p in self.pods if controller_of(p)["uid"] == owner["metadata"]["uid"]]

    def _create_pod(self, name, owner):
        new = pod(name, labels(owner["spec"]["template"])) | {"status": {"phase": "Pending"}}
        self.add(new, owner)
