"""One namespace of a sandbox, as the transition-rule tests see it."""

import json
import subprocess
from contextlib import contextmanager

from oarlock.objects import annotations
from oarlock.sandbox import tools
from oarlock.sandbox.api import ApiError
from oarlock.sandbox.processes import environment
from oarlock.testing import eventually
from oarlock.v1 import transition_pb2 as pb
from oarlock.v1.transition_pb2_grpc import TransitionServiceStub
from oarlock_transition_rule.model.ledger import Ledger, read_ledger
from oarlock_transition_rule.model.names import GUARD_LABEL, LEDGER_ANNOTATION, detail_annotation
from oarlock_transition_rule.model.pods import is_serving
from tests.support.transition_rule.builders import PRE, pod, workload

NAME = "transition-rule"
KIND = "PodTransitionRule"
POLICY = "DisruptionPolicy"
RESOURCES = {
    KIND: ("apps.kusionstack.io", "podtransitionrules"),
    POLICY: ("oarlock.dev", "disruptionpolicies"),
}
UNSTAGED = {"stage": "Unknown", "passed": True}
READY_AFTER = "sandbox.oarlock.dev/ready-after"
NODE_PRESSURE = {"sandbox.oarlock.dev/evict": "memory"}
"""Has the pod's kubelet end it, which leaves it Failed."""


def refusal(action, *arguments, **options):
    """The ApiError that the action raises, or None."""
    try:
        action(*arguments, **options)
    except ApiError as error:
        return error
    return None


class Space:
    def __init__(self, sandbox, name, kind=KIND):
        """`kind` is that of the rule sets that its methods name."""
        self.sandbox, self.api, self.name, self.kind = sandbox, sandbox.api, name, kind

    def create(self, obj, **options):
        return self.api.create(obj, self.name, **options)

    def add_pods(self, *names, labels=None, annotations=None):
        for name in names:
            self.create(pod(name, labels, annotations))
        eventually(lambda: set(names) <= set(self.available()))

    def add_workload(self, kind, name, replicas, labels=None):
        """Returns the names of its pods."""
        self.create(workload(kind, name, replicas, labels))
        eventually(lambda: len(self.available(f"app={name}")) == replicas)
        return self.available(f"app={name}")

    def hold_replacements(self, name):
        """From now on, the StatefulSet's new pods are not Ready until `make_ready`."""
        template = {"metadata": {"annotations": {READY_AFTER: "never"}}}
        spec = {"updateStrategy": {"type": "OnDelete", "rollingUpdate": None}, "template": template}
        generation = self.patch("StatefulSet", name, {"spec": spec})["metadata"]["generation"]
        eventually(
            lambda: self.get("StatefulSet", name)["status"]["observedGeneration"] == generation
        )

    def add_rules(self, obj):
        self.create(obj)
        self.wait_evaluated(obj["metadata"]["name"])

    def edit_rules(self, *rules, name="db"):
        self.patch(self.kind, name, {"spec": {"rules": list(rules)}})
        self.wait_evaluated(name)

    def wait_evaluated(self, name="db"):
        generation = self.rule_set(name)["metadata"]["generation"]
        eventually(lambda: self.rule_set(name)["status"]["observedGeneration"] == generation)

    def opt_in(self):
        """Returns once the API server sends this namespace's evictions to the guard."""
        self.api.patch(
            "Namespace", self.name, "", {"metadata": {"labels": {GUARD_LABEL: "enabled"}}}
        )

        def answered():
            metrics = self.sandbox.metrics(NAME)
            return metrics.value("oarlock_transition_guard_verdicts_total", route="eviction")

        before = answered()
        eventually(lambda: refusal(self.evict, "absent") and answered() > before)

    def get(self, kind, name):
        return self.api.get(kind, name, self.name)

    def patch(self, kind, name, patch):
        return self.api.patch(kind, name, self.name, patch)

    def rule_set(self, name="db"):
        return self.get(self.kind, name)

    def ledger(self, name="db"):
        return read_ledger(self.rule_set(name)) or Ledger()

    def write_ledger(self, text, name="db"):
        """As the service does. Any other writer's change is undone."""
        group, plural = RESOURCES[self.kind]
        self.api.request(
            "PATCH",
            f"/apis/{group}/v1alpha1/namespaces/{self.name}/{plural}/{name}",
            {"metadata": {"annotations": {LEDGER_ANNOTATION: text}}},
            params={"fieldManager": f"oarlock-{NAME}"},
            headers={"Content-Type": "application/merge-patch+json"},
        )

    def export(self, name="db"):
        """The rule set as a person would save it, to apply it later."""
        obj = self.rule_set(name)
        kept = ("name", "namespace", "annotations", "finalizers")
        return obj | {"metadata": {field: obj["metadata"][field] for field in kept}}

    def key(self, name="db"):
        kind = "" if self.kind == KIND else f"{POLICY}.oarlock.dev/"
        return f"{self.name}/{kind}{name}"

    def pods(self, labels=""):
        return self.api.list("Pod", self.name, labels=labels)

    def available(self, labels=""):
        return [each["metadata"]["name"] for each in self.pods(labels) if is_serving(each)]

    def uid(self, name):
        return self.get("Pod", name)["metadata"]["uid"]

    def label(self, name, labels):
        self.patch("Pod", name, {"metadata": {"labels": labels}})

    def annotate(self, name, values, kind="Pod"):
        self.patch(kind, name, {"metadata": {"annotations": values}})

    def make_ready(self, name):
        self.annotate(name, {READY_AFTER: "0s"})

    def enter(self, name):
        self.label(name, {PRE: "1"})

    def leave(self, name):
        self.label(name, {PRE: None})

    def verdict(self, name, rule_set="db"):
        """The pod's detail annotation, or None."""
        text = annotations(self.get("Pod", name)).get(detail_annotation(rule_set))
        return text and json.loads(text)

    def wait_passed(self, name, rule_set="db", stage="PreCheck"):
        eventually(lambda: self.verdict(name, rule_set) == {"stage": stage, "passed": True})

    def wait_held(self, name, rule, reason="", rule_set="db"):
        def held():
            (rejection,) = (self.verdict(name, rule_set) or {})["rejectInfo"]
            assert rejection["ruleName"] == rule
            assert reason in rejection["reason"]

        eventually(held)

    def evict(self, name, *, labels=None, params=None, **options):
        metadata = {"name": name, "labels": labels or {}}
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata}
        path = f"/api/v1/namespaces/{self.name}/pods/{name}/eviction"
        return self.api.request("POST", path, body | {"deleteOptions": options}, params=params)

    def delete(self, name):
        self.api.delete("Pod", name, self.name)

    def transitions(self, replica=NAME):
        return self.sandbox.stub(replica, TransitionServiceStub)

    def check(self, name, **fields):
        request = pb.CheckRequest(namespace=self.name, pod=name, **fields)
        return self.transitions().Check(request, timeout=90).transition

    def request(self, name, request_id="job", replica=NAME, timeout=90, **fields):
        request = pb.RequestTransitionRequest(
            namespace=self.name, pod=name, request_id=request_id, **fields
        )
        return self.transitions(replica).RequestTransition(request, timeout=timeout).transition

    def release(self, request_id="job", timeout=90, **fields):
        request = pb.ReleaseTransitionRequest(namespace=self.name, request_id=request_id, **fields)
        return list(self.transitions().ReleaseTransition(request, timeout=timeout).rule_sets)

    def wait_event(self, reason):
        found = eventually(lambda: self.api.list("Event", self.name, fields=f"reason={reason}"))
        return found[0]

    def requests(self, since=0, **fields):
        account = f"oarlock-{NAME}"
        return self.sandbox.audit.requests(since, account=account, namespace=self.name, **fields)

    def drain_arguments(self, node, *more):
        """Only for pods that carry this namespace's name as the label `test`."""
        return ["drain", node, f"--pod-selector=test={self.name}", "--force", *more]

    @contextmanager
    def draining(self, node, log, *more):
        """Run `kubectl drain` in the background, with its output in the file `log`."""
        command = [tools.ensure("kubectl"), f"--cache-dir={self.sandbox.dir / 'kubectl-cache'}"]
        env = environment({"KUBECONFIG": str(self.sandbox.kubeconfig)})
        with log.open("w") as out:
            drain = subprocess.Popen(
                [*command, *self.drain_arguments(node, *more)], env=env, stdout=out, stderr=out
            )
        try:
            yield drain
        finally:
            drain.kill()
            drain.wait()
            self.api.patch("Node", node, "", {"spec": {"unschedulable": None}})
