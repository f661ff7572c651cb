"""Two custom workloads: a ScalableSet has a scale subresource, and an UnscalableSet has none."""

from oarlock.objects import reference_to
from tests.support.transition_rule.builders import pod

GROUP = "workloads.example.test"

_SCALE = {
    "specReplicasPath": ".spec.replicas",
    "statusReplicasPath": ".status.replicas",
    "labelSelectorPath": ".status.selector",
}


def _definition(kind, subresources):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1", "served": True, "storage": True, "schema": schema}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.lower()}s.{GROUP}"},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "versions": [version | {"subresources": subresources}],
        },
    }


def install(sandbox):
    sandbox.cluster.install_crds(
        [_definition("ScalableSet", {"scale": _SCALE}), _definition("UnscalableSet", {})]
    )


def manifest(kind, name, replicas):
    head = {"apiVersion": f"{GROUP}/v1", "kind": kind}
    return head | {"metadata": {"name": name}, "spec": {"replicas": replicas}}


def pod_of(owner, name, labels=None):
    new = pod(name, {"app": owner["metadata"]["name"]} | (labels or {}))
    new["metadata"]["ownerReferences"] = [reference_to(owner) | {"controller": True}]
    return new
