"""The names that the Helm chart gives to what it installs."""

from oarlock.keys import Kind

USUAL_NAMESPACE = "oarlock-system"

CA_NAME = "oarlock-ca"
"""The Secret with the issuer's keys, and the ConfigMap with the `ca.crt` for clients."""

WEBHOOK_KINDS = {
    "mutating": Kind("MutatingWebhookConfiguration", "admissionregistration.k8s.io", "v1"),
    "validating": Kind("ValidatingWebhookConfiguration", "admissionregistration.k8s.io", "v1"),
}


def cluster_name(name: str, system_namespace: str) -> str:
    """A cluster-scoped object's name, which differs between installs that share a cluster."""
    return name if system_namespace == USUAL_NAMESPACE else f"{name}.{system_namespace}"
