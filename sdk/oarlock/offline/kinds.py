"""The kinds that the API server in memory serves."""

from dataclasses import dataclass, field

from oarlock.fields import Path, dig
from oarlock.keys import Kind, Object
from oarlock.kube import Resource
from oarlock.resources.crd import plural_of

CRD = Kind("CustomResourceDefinition", "apiextensions.k8s.io", "v1")


@dataclass(frozen=True)
class Served:
    resource: Resource
    built_in: bool = False
    has_generation: bool = True
    schema: Object = field(default_factory=dict)
    """From its CRD. Empty means that objects are stored as they come."""
    replicas: Path = ("spec", "replicas")
    """The field behind `scale`."""

    @property
    def has_status(self) -> bool:
        return "status" in self.resource.subresources


# A kind, then any of: cluster (its scope), generation (it has one), and its subresources.
_BUILT_IN = {
    "v1": (
        "ConfigMap",
        "Endpoints",
        "Event",
        "LimitRange",
        "Namespace cluster status",
        "Node cluster status",
        "PersistentVolume cluster status",
        "PersistentVolumeClaim status",
        "Pod generation status resize",
        "ReplicationController generation status scale",
        "ResourceQuota status",
        "Secret",
        "Service status",
        "ServiceAccount",
    ),
    "admissionregistration.k8s.io/v1": (
        "MutatingWebhookConfiguration cluster generation",
        "ValidatingWebhookConfiguration cluster generation",
    ),
    "apiextensions.k8s.io/v1": ("CustomResourceDefinition cluster generation status",),
    "apps/v1": (
        "ControllerRevision",
        "DaemonSet generation status",
        "Deployment generation status scale",
        "ReplicaSet generation status scale",
        "StatefulSet generation status scale",
    ),
    "autoscaling/v2": ("HorizontalPodAutoscaler status",),
    "batch/v1": ("CronJob generation status", "Job generation status"),
    "coordination.k8s.io/v1": ("Lease",),
    "discovery.k8s.io/v1": ("EndpointSlice generation",),
    "networking.k8s.io/v1": (
        "Ingress generation status",
        "IngressClass cluster generation",
        "NetworkPolicy generation",
    ),
    "policy/v1": ("PodDisruptionBudget generation status",),
    "rbac.authorization.k8s.io/v1": (
        "ClusterRole cluster",
        "ClusterRoleBinding cluster",
        "Role",
        "RoleBinding",
    ),
    "scheduling.k8s.io/v1": ("PriorityClass cluster generation",),
    "storage.k8s.io/v1": ("StorageClass cluster",),
}


def built_in() -> dict[Kind, Served]:
    found = {}
    for api_version, lines in _BUILT_IN.items():
        for name, *traits in map(str.split, lines):
            kind = Kind.of({"apiVersion": api_version, "kind": name})
            subresources = frozenset(traits) - {"cluster", "generation"}
            resource = Resource(kind, _plural(name), "cluster" not in traits, subresources)
            found[kind] = Served(resource, built_in=True, has_generation="generation" in traits)
    return found


def from_crd(crd: Object) -> Served:
    """Only its storage version is served."""
    spec = crd["spec"]
    version = next((each for each in spec["versions"] if each.get("storage")), spec["versions"][0])
    subresources = version.get("subresources") or {}
    resource = Resource(
        Kind(spec["names"]["kind"], spec["group"], version["name"]),
        spec["names"]["plural"],
        spec["scope"] == "Namespaced",
        frozenset(subresources),
    )
    replicas = dig(subresources, "scale", "specReplicasPath", default=".spec.replicas")
    schema = dig(version, "schema", "openAPIV3Schema", default={})
    return Served(resource, schema=schema, replicas=tuple(replicas.split(".")[1:]))


def without_crd(kind: Kind, *, namespaced: bool) -> Served:
    """A custom kind of which only the name is known. Most have a status subresource."""
    exact = Kind(kind.name, kind.group, kind.version or "v1")
    return Served(Resource(exact, _plural(kind.name), namespaced, frozenset({"status"})))


def _plural(name: str) -> str:
    return "endpoints" if name == "Endpoints" else plural_of(name.lower())
