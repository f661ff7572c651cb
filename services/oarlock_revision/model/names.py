"""The kinds, labels, annotations and child names that users can rely on."""

import enum
import hashlib

from oarlock.keys import CONFIG_MAP, DEPLOYMENT, HPA, SERVICE, Kind, Object

REVISION = Kind("Revision", "serving.knative.dev", "v1")
KNATIVE_SERVICE = Kind("Service", "serving.knative.dev", "v1")
CONFIGURATION = Kind("Configuration", "serving.knative.dev", "v1")
ROUTE = Kind("Route", "serving.knative.dev", "v1")
GATEWAY = Kind("Gateway", "gateway.networking.k8s.io", "v1")
HTTP_ROUTE = Kind("HTTPRoute", "gateway.networking.k8s.io", "v1")
VPA = Kind("VerticalPodAutoscaler", "autoscaling.k8s.io", "v1")
SERVICE_ACCOUNT = Kind("ServiceAccount", "", "v1")
KNATIVE_AUTOSCALER = Kind("PodAutoscaler", "autoscaling.internal.knative.dev")

SERVING = "serving.knative.dev/"
AUTOSCALING = "autoscaling.knative.dev/"
OARLOCK = "oarlock.dev/"

NAME_LABEL = SERVING + "revision"
UID_LABEL = SERVING + "revisionUID"
ROUTING_STATE_LABEL = SERVING + "routingState"
KNATIVE_HASH_LABEL = SERVING + "deployment-hash"
SERVICE_LABEL = SERVING + "service"
SERVICE_UID_LABEL = SERVING + "serviceUID"
CONFIGURATION_LABEL = SERVING + "configuration"
CONFIGURATION_UID_LABEL = SERVING + "configurationUID"
GENERATION_LABEL = SERVING + "configurationGeneration"
ROUTE_LABEL = SERVING + "route"
VISIBILITY_LABELS = ("networking.knative.dev/visibility", SERVING + "visibility")
CLUSTER_LOCAL = "cluster-local"

# The values of ROUTING_STATE_LABEL.
ACTIVE_STATE = "active"
RESERVE_STATE = "reserve"

ROUTES = SERVING + "routes"
ROUTING_STATE_MODIFIED = SERVING + "routingStateModified"
NO_GC = SERVING + "no-gc"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"

PROGRESS_DEADLINE = SERVING + "progress-deadline"
SERVING_STATE = OARLOCK + "serving-state"
BUILD_REF = OARLOCK + "build-ref"
COLLECT_LOGS = OARLOCK + "collect-logs"
IN_RESERVE = OARLOCK + "in-reserve"
SPEC_HASH = OARLOCK + "spec-hash"
SERVICE_NAME = OARLOCK + "service-name"

PORT_NAME = "user-port"
LOG_SIDECAR = "fluentd-proxy"
LOG_VOLUME = "varlog"
LOG_CONFIG_VOLUME = "fluentd-config"

_LONGEST_NAME = 63


def child_name(parent: str, suffix: str) -> str:
    """Shortened as Knative does it, so that both give a child the same name."""
    name = f"{parent}-{suffix}"
    if len(name) <= _LONGEST_NAME:
        return name
    digest = hashlib.md5(parent.encode(), usedforsecurity=False).hexdigest()
    tail = f"{digest}-{suffix}"
    return parent[: _LONGEST_NAME - len(tail)] + tail


class Child(enum.Enum):
    """What a Revision can own, in the order of creation."""

    LOG_CONFIG = (CONFIG_MAP, "fluentd")
    DEPLOYMENT = (DEPLOYMENT, "deployment")
    SERVICE = (SERVICE, "service")
    HPA = (HPA, "autoscaler")
    VPA = (VPA, "vpa")

    def __init__(self, kind: Kind, suffix: str) -> None:
        self.kind = kind
        self.suffix = suffix

    def name_for(self, revision_name: str) -> str:
        return child_name(revision_name, self.suffix)


OPTIONAL_CHILDREN = (Child.LOG_CONFIG, Child.VPA)


def pod_selector(revision: Object) -> dict[str, str]:
    return {UID_LABEL: revision["metadata"]["uid"]}
