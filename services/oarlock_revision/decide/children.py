"""The objects that a Revision should own."""

from collections.abc import Mapping, Sequence

from oarlock.children.drift import with_managed_fields
from oarlock.children.ownership import owner_reference
from oarlock.keys import Object
from oarlock.objects import annotations, labels
from oarlock_revision.decide.log_sidecar import config_data, with_sidecar
from oarlock_revision.model import names
from oarlock_revision.model.names import Child, pod_selector
from oarlock_revision.model.spec import ParsedSpec, ServingState

# What the children and the pods do not inherit from the Revision.
_EXCLUDED_LABELS = (
    names.SERVING + "route",
    names.ROUTING_STATE_LABEL,
    names.KNATIVE_HASH_LABEL,
    "pod-template-hash",
)
_EXCLUDED_ANNOTATIONS = (
    *(names.SERVING + name for name in ("lastPinned", "no-gc", "routingStateModified", "routes")),
    names.PROGRESS_DEADLINE,
    "kubectl.kubernetes.io/last-applied-configuration",
)
_EXCLUDED_PREFIXES = (names.AUTOSCALING, names.OARLOCK, "deployment.kubernetes.io/")
_VPA_MAX_ALLOWED = {"cpu": "1700m", "memory": "3700M"}


def wanted_children(
    revision: Object,
    spec: ParsedSpec,
    *,
    digests: Mapping[str, str],
    replicas: int,
    with_vpa: bool,
    limit_ranges: Sequence[Object] = (),
) -> dict[Child, Object]:
    """For an Active or a Reserve Revision, in the order of creation."""
    bodies: dict[Child, Object] = {}
    pod = spec.workload.pinned_pod(digests)
    if spec.log_sidecar:
        bodies[Child.LOG_CONFIG] = {"data": config_data(spec.log_sidecar)}
        pod = with_sidecar(pod, spec.workload.serving, revision, spec.log_sidecar, limit_ranges)
    bodies[Child.DEPLOYMENT] = {"spec": _deployment_spec(revision, spec, pod, replicas)}
    bodies[Child.SERVICE] = {"spec": _service_spec(revision, spec)}
    if spec.state == ServingState.ACTIVE and spec.scaling.hpa:
        target = _deployment_reference(revision)
        bodies[Child.HPA] = {"spec": {"scaleTargetRef": target, **spec.scaling.hpa}}
    if spec.state == ServingState.ACTIVE and with_vpa:
        bodies[Child.VPA] = {"spec": _vpa_spec(revision, spec)}
    children = {child: _type_and_metadata(child, revision) | body for child, body in bodies.items()}
    deployment_annotations = children[Child.DEPLOYMENT]["metadata"]["annotations"]
    deployment_annotations[names.SPEC_HASH] = spec.spec_hash
    if spec.state == ServingState.RESERVE:  # tells our count of 0 from another autoscaler's
        deployment_annotations[names.IN_RESERVE] = "true"
    # A Revision's spec never changes, so no field within a list or a union is ever dropped.
    return {child: with_managed_fields(obj, deep=False) for child, obj in children.items()}


def _type_and_metadata(child: Child, revision: Object) -> Object:
    return {
        "apiVersion": f"{child.kind.group}/{child.kind.version}".removeprefix("/"),
        "kind": child.kind.name,
        "metadata": {
            "name": child.name_for(revision["metadata"]["name"]),
            "namespace": revision["metadata"]["namespace"],
            "ownerReferences": [owner_reference(revision)],
            **_inherited_metadata(revision),
        },
    }


def _inherited_metadata(revision: Object) -> Object:
    name = revision["metadata"]["name"]
    return {
        "labels": {
            "app": name,
            **{k: v for k, v in labels(revision).items() if k not in _EXCLUDED_LABELS},
            names.NAME_LABEL: name,
            **pod_selector(revision),
        },
        "annotations": {
            key: value
            for key, value in annotations(revision).items()
            if key not in _EXCLUDED_ANNOTATIONS and not key.startswith(_EXCLUDED_PREFIXES)
        },
    }


def _deployment_spec(revision: Object, spec: ParsedSpec, pod: Object, replicas: int) -> Object:
    metadata = _inherited_metadata(revision)
    metadata["annotations"].setdefault(
        "kubectl.kubernetes.io/default-container", spec.workload.serving
    )
    return {
        "replicas": replicas,
        "selector": {"matchLabels": pod_selector(revision)},
        "progressDeadlineSeconds": int(spec.progress_deadline.total_seconds()),
        "revisionHistoryLimit": 0,
        "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 0}},
        "template": {"metadata": metadata, "spec": pod},
    }


def _service_spec(revision: Object, spec: ParsedSpec) -> Object:
    port = {"name": "http", "port": 80}
    if spec.workload.h2c:
        port = {"name": "http2", "port": 81, "appProtocol": "kubernetes.io/h2c"}
    return {
        "type": "ClusterIP",
        "selector": pod_selector(revision),
        "ports": [port | {"protocol": "TCP", "targetPort": names.PORT_NAME}],
        # Readiness is read from the endpoints, and with this on they all claim it.
        "publishNotReadyAddresses": False,
    }


def _deployment_reference(revision: Object) -> Object:
    name = Child.DEPLOYMENT.name_for(revision["metadata"]["name"])
    return {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}


def _vpa_spec(revision: Object, spec: ParsedSpec) -> Object:
    policy = {"containerName": spec.workload.serving, "maxAllowed": _VPA_MAX_ALLOWED}
    return {
        "targetRef": _deployment_reference(revision),
        "updatePolicy": {"updateMode": "Off"},
        "resourcePolicy": {"containerPolicies": [policy]},
    }
