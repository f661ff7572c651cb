"""Where the API server asks the guard."""

from oarlock.keys import Object
from oarlock.objects import labels
from oarlock_transition_rule.model.names import GUARD_LABEL

_AKS_LABEL = "kubernetes.azure.com/managedby"


def why_unguarded(name: str, namespace: Object | None, system_namespace: str) -> str:
    """Empty if the guard acts there. It follows the `namespaceSelector` of its webhooks."""
    if name in ("kube-system", system_namespace) or labels(namespace).get(_AKS_LABEL) == "aks":
        return f"nothing is ever guarded in the namespace {name}"
    if labels(namespace).get(GUARD_LABEL) != "enabled":
        return f"nothing is guarded until the namespace has the label {GUARD_LABEL}=enabled"
    return ""
