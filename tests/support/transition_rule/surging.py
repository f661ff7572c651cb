"""The real controller and its guard on the harness, beside a small ReplicaSet controller."""

import functools
import itertools
import json
from pathlib import Path

import yaml

from oarlock import DEPLOYMENT, POD, Key, Kind
from oarlock.admission import Allow, Review
from oarlock.objects import controller_of, labels, reference_to
from oarlock.testing import Harness
from oarlock.times import format_time
from oarlock_transition_rule.controller import TransitionRuleController
from oarlock_transition_rule.model import names
from oarlock_transition_rule.model.changes import Request
from oarlock_transition_rule.model.ledger import Ledger, read_ledger
from oarlock_transition_rule.model.pods import is_serving, name_of, uid_of
from tests.support.transition_rule.builders import pod, policy, workload

SURGE = {"name": "replace", "surge": {}}
REPLICA_SET_CONTROLLER = "system:serviceaccount:kube-system:replicaset-controller"

_NAMESPACE = {
    "apiVersion": "v1",
    "kind": "Namespace",
    "metadata": {"name": "default", "labels": {names.GUARD_LABEL: "enabled"}},
}


@functools.cache
def _crds():
    component = Path(__file__).parents[3] / "deploy/chart/components/transition-rule"
    files = [component / "crd.yaml", *sorted((component / "optional-crds").iterdir())]
    return [crd for file in files for crd in yaml.safe_load_all(file.read_text())]


def owned_by(owner):
    return [reference_to(owner) | {"controller": True, "blockOwnerDeletion": True}]


class Surging:
    """The policy `db`, and the Deployment `cart` with its pods `cart-0`, `cart-1`, ..."""

    def __init__(self, *rules, replicas=1, spec=None, settings=None, **more):
        self.h = Harness(
            TransitionRuleController,
            objects=[*_crds(), _NAMESPACE, policy(*rules or [SURGE], **more)],
            settings={"surge": True} | (settings or {}),
        )
        self._serials = {}
        self.add_deployment("cart", replicas, spec)
        self.settle()

    def add_deployment(self, name, replicas, spec=None):
        manifest = workload("Deployment", name, replicas)
        manifest["spec"] |= spec or {}
        self.h.apply(manifest)
        replica_set = workload("ReplicaSet", f"{name}-abc", replicas)
        replica_set["metadata"]["ownerReferences"] = owned_by(self.h.get(DEPLOYMENT, name))
        self.h.apply(replica_set)
        self._serials[name] = itertools.count()
        self.make_ready(*self.replenish(name))

    def replenish(self, deployment="cart"):
        """What the ReplicaSet does about pods that it lacks. Returns the new ones' names."""
        replica_set = self.h.get(names.REPLICA_SET, f"{deployment}-abc")
        owners = [controller_of(each) or {} for each in self.h.list(POD)]
        present = sum(owner.get("uid") == uid_of(replica_set) for owner in owners)
        lacking = range(replica_set["spec"]["replicas"] - present)
        created = [f"{deployment}-{next(self._serials[deployment])}" for _ in lacking]
        for name in created:
            new = pod(name, {"app": deployment, names.HASH_LABEL: "abc"})
            new["metadata"]["ownerReferences"] = owned_by(replica_set)
            self.h.apply(new)
        return created

    def scale(self, replicas):
        self.h.patch(DEPLOYMENT, "cart", "default", {"spec": {"replicas": replicas}})
        self.h.patch(names.REPLICA_SET, "cart-abc", "default", {"spec": {"replicas": replicas}})

    def make_ready(self, *pods, ready=True):
        since = format_time(self.h.now)
        condition = {"type": "Ready", "status": str(ready), "lastTransitionTime": since}
        for name in pods:
            self.h.patch(POD, name, "default", {"status": {"conditions": [condition]}})

    def replace(self):
        """Start the replacements, and make them Ready."""
        self.make_ready(*self.replenish())
        self.settle()

    def settle(self):
        self.h.converge()

    def edit(self, name, **metadata):
        self.h.patch(POD, name, "default", {"metadata": metadata})

    def edit_policy(self, **fields):
        self.h.patch(names.POLICY, "db", "default", fields)

    def ask(self, name, *, user="alice", dry_run=False):
        """The guard's verdict on an eviction or, for a controller, a delete. The pod stays."""
        fields = {"namespace": "default", "name": name, "user": user, "dry_run": dry_run}
        if user == REPLICA_SET_CONTROLLER:
            review = Review("DELETE", POD, old_object=self.pod(name), **fields)
        else:
            review = Review("CREATE", Kind("Eviction", "policy", "v1"), object={}, **fields)
        (hook,) = (each for each in self.h.controller.webhooks() if each.path == "/guard-pod")
        return self.h._run(hook.handle(review))

    def refusal(self, name, **options):
        """Without the policy's name. Empty if the guard allows it."""
        verdict = self.ask(name, **options)
        return "" if isinstance(verdict, Allow) else verdict.message.partition(", rule ")[2]

    def request(self, name, seconds):
        """As the gRPC caller `job`. Returns whether the pod passes."""
        uid, until = uid_of(self.pod(name)), int(self.h.now.timestamp()) + seconds
        result = self.submit(Request(uid, names.PRE_CHECK, "job", until))
        return result.evaluation.plan.find(uid, names.PRE_CHECK).passed

    def submit(self, change):
        return self.h._run(self.h.controller._batcher.submit(Key.of(self.policy()), change, "job"))

    def pod(self, name):
        return self.h.get(POD, name)

    def policy(self, name="db"):
        return self.h.get(names.POLICY, name)

    def surges(self, name="db"):
        return (read_ledger(self.policy(name)) or Ledger()).surges

    def released(self):
        return [name_of(each) for each in self.h.list(POD) if names.SURGE_KEY in labels(each)]

    def available(self):
        return [name_of(each) for each in self.h.list(POD) if is_serving(each)]

    def mark(self, name):
        return json.loads(self.pod(name)["metadata"]["annotations"][names.SURGE_KEY])

    def events(self, reason):
        return [event.message for event in self.h.events if event.reason == reason]

    def before_each_patch(self, hook):
        """`hook` gets the path and the body of each, and may raise or change something first."""
        transport = self.h.controller.service.transport
        send = transport.request

        async def request(method, path, **options):
            if method == "PATCH":
                hook(path, json.loads(options["body"]))
            return await send(method, path, **options)

        transport.request = request
