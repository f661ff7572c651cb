"""The names by which the parts of an installation find each other."""

from oarlock.keys import MUTATING_WEBHOOKS, Kind

USUAL_NAMESPACE = "oarlock-system"

CA_NAME = "oarlock-ca"
"""The Secret with the issuer's keys, and the ConfigMap with the `ca.crt` for clients."""

CONTROLLER_LABEL = "oarlock.dev/controller"
"""On a Service, it names the controller whose replicas are behind it."""

LEADER_ADDRESS_ANNOTATION = "oarlock.dev/leader-address"
"""On the gateways' Lease."""

LEADER_TRAILER = "oarlock-leader"
"""On a standby's refusal, it holds the leader's address."""

WEBHOOK_KINDS = {
    "mutating": MUTATING_WEBHOOKS,
    "validating": Kind("ValidatingWebhookConfiguration", "admissionregistration.k8s.io", "v1"),
}


def cluster_name(name: str, system_namespace: str) -> str:
    """A cluster-scoped object's name, which differs between installs that share a cluster."""
    return name if system_namespace == USUAL_NAMESPACE else f"{name}.{system_namespace}"
