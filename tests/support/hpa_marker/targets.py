"""One namespace of a sandbox, as the hpa-marker tests see it."""

from oarlock.keys import HPA
from oarlock.testing import eventually
from oarlock.v1.controller_pb2 import OUTCOME_DONE
from oarlock_hpa_marker.decide.label import UPSTREAM_MANAGER
from tests.support.hpa_marker.builders import LABEL, hpa, label_of, workload

NAME = "hpa-marker"
ACCOUNT = "oarlock-hpa-marker"
DEPLOYMENT = "Deployment.apps"


def crd(kind, group, *, scalable=False):
    plural = f"{kind.lower()}s"
    scale = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1alpha1", "served": True, "storage": True}
    version["schema"] = {"openAPIV3Schema": anything}
    version["subresources"] = {"scale": scale} if scalable else {}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [version],
        },
    }


class Targets:
    def __init__(self, sandbox, namespace):
        self.sandbox, self.api, self.namespace = sandbox, sandbox.api, namespace

    def create(self, *objects):
        for obj in objects:
            self.api.create(obj, self.namespace)

    def autoscaled(self, name="web", **options):
        """A Deployment and its HPA, once the label is there."""
        self.create(workload(name, **options), hpa(name))
        self.wait_label("true", name)

    def get(self, name="web", kind=DEPLOYMENT):
        return self.api.get(kind, name, self.namespace)

    def key(self, name="web", kind=DEPLOYMENT):
        return f"{self.namespace}/{kind}/{name}"

    def set_labels(self, labels, name="web", kind=DEPLOYMENT):
        self.api.patch(kind, name, self.namespace, {"metadata": {"labels": labels}})

    def label_as_upstream(self, name="web"):
        self.api.request(
            "PATCH",
            f"/apis/apps/v1/namespaces/{self.namespace}/deployments/{name}",
            {"metadata": {"labels": {LABEL: "true"}}},
            params={"fieldManager": UPSTREAM_MANAGER},
            headers={"Content-Type": "application/merge-patch+json"},
        )

    def retarget(self, target, name="web"):
        self.api.patch(HPA, name, self.namespace, {"spec": {"scaleTargetRef": target}})

    def delete(self, name="web", kind=HPA):
        self.api.delete(kind, name, self.namespace)

    def scale(self, replicas, name="web", kind=DEPLOYMENT):
        """As an autoscaler does."""
        patch = {"spec": {"replicas": replicas}}
        self.api.patch(kind, name, self.namespace, patch, subresource="scale")

    def set_replicas(self, replicas, name="web", kind=DEPLOYMENT):
        """Through the main resource. Returns the count that results."""
        patch = {"spec": {"replicas": replicas}}
        return self.api.patch(kind, name, self.namespace, patch)["spec"]["replicas"]

    def enable_guard(self):
        labels = {"oarlock.dev/retain-replicas": "enabled"}
        self.api.patch("Namespace", self.namespace, "", {"metadata": {"labels": labels}})

    def guard(self, name, replicas, kind=DEPLOYMENT):
        """Switch the guard on, and wait until it holds an autoscaled workload at this count."""

        def held():
            self.scale(replicas, name, kind)
            return self.set_replicas(1, name, kind) == replicas

        self.enable_guard()
        eventually(held)

    def wait_label(self, value, name="web", kind=DEPLOYMENT):
        eventually(lambda: label_of(self.get(name, kind)) == value)

    def wait_summary(self, words, name="web", kind=DEPLOYMENT):
        """Until a run says this and writes nothing, so that "no change" is not "not yet seen"."""

        def concluded():
            run = self.sandbox.trigger(NAME, self.key(name, kind))
            assert (run.outcome, run.changed) == (OUTCOME_DONE, False), run.summary
            assert words in run.summary

        eventually(concluded)

    def wait_not_marked_event(self, words, name="web"):
        fields = f"reason=TargetNotMarked,involvedObject.name={name}"

        def matching_events():
            events = self.api.list("Event", self.namespace, fields=fields)
            return [event for event in events if words in event["message"]]

        return eventually(matching_events)[0]

    def requests(self, **fields):
        return self.sandbox.audit.requests(account=ACCOUNT, namespace=self.namespace, **fields)

    def patched(self):
        """The names of the Deployments that the marker has tried to write, once for each try."""
        return [request.name for request in self.requests(verb="patch", resource="deployments")]
