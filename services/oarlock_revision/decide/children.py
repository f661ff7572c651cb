"""The objects that a Revision should own."""

from collections.abc import Mapping, Sequence

from oarlock import Object
from oarlock.objects import annotations, labels, reference_to
from oarlock_revision.decide import log_sidecar
from oarlock_revision.model import names
from oarlock_revision.model.names import Child
from oarlock_revision.model.spec import Intent, State
from oarlock_revision.settings import RevisionSettings

_OWN_LABELS = (
    names.SERVING + "route",
    names.ROUTING_STATE_LABEL,
    names.KNATIVE_HASH_LABEL,
    "pod-template-hash",
)
_OWN_ANNOTATIONS = (
    *(names.SERVING + name for name in ("lastPinned", "no-gc", "routingStateModified", "routes")),
    names.PROGRESS_DEADLINE,
    "kubectl.kubernetes.io/last-applied-configuration",
)
_OWN_PREFIXES = (names.AUTOSCALING, names.OARLOCK, "deployment.kubernetes.io/")
_VPA_CEILING = {"cpu": "1700m", "memory": "3700M"}


def wanted_children(
    revision: Object,
    intent: Intent,
    settings: RevisionSettings,
    *,
    digests: Mapping[str, str],
    replicas: int,
    with_vpa: bool,
    limit_ranges: Sequence[Object] = (),
) -> dict[Child, Object]:
    """For an Active or a Reserve Revision, in the order of creation."""
    bodies: dict[Child, Object] = {}
    pod = intent.workload.pinned(digests)
    if intent.collect_logs:
        bodies[Child.LOG_CONFIG] = {"data": log_sidecar.config_data(settings)}
        pod = log_sidecar.with_sidecar(
            pod, intent.workload.serving, revision, settings, limit_ranges
        )
    bodies[Child.DEPLOYMENT] = {"spec": _deployment(revision, intent, pod, replicas)}
    bodies[Child.SERVICE] = {"spec": _service(revision, intent)}
    if intent.state == State.ACTIVE and intent.scaling.hpa:
        bodies[Child.HPA] = {"spec": {"scaleTargetRef": _target(revision), **intent.scaling.hpa}}
    if intent.state == State.ACTIVE and with_vpa:
        bodies[Child.VPA] = {"spec": _vpa(revision, intent)}
    children = {child: _head(child, revision) | body for child, body in bodies.items()}
    notes = children[Child.DEPLOYMENT]["metadata"]["annotations"]
    notes[names.SPEC_HASH] = intent.spec_hash
    if intent.state == State.RESERVE:  # tells our count of 0 from another autoscaler's
        notes[names.IN_RESERVE] = "true"
    return children


def pod_selector(revision: Object) -> dict[str, str]:
    return {names.UID_LABEL: revision["metadata"]["uid"]}


def _head(child: Child, revision: Object) -> Object:
    owner = reference_to(revision) | {"controller": True, "blockOwnerDeletion": True}
    return {
        "apiVersion": f"{child.kind.group}/{child.kind.version}".removeprefix("/"),
        "kind": child.kind.name,
        "metadata": {
            "name": child.name_for(revision["metadata"]["name"]),
            "namespace": revision["metadata"]["namespace"],
            "ownerReferences": [owner],
            **_inherited(revision),
        },
    }


def _inherited(revision: Object) -> Object:
    name = revision["metadata"]["name"]
    return {
        "labels": {
            "app": name,
            **{key: value for key, value in labels(revision).items() if key not in _OWN_LABELS},
            names.NAME_LABEL: name,
            **pod_selector(revision),
        },
        "annotations": {
            key: value
            for key, value in annotations(revision).items()
            if key not in _OWN_ANNOTATIONS and not key.startswith(_OWN_PREFIXES)
        },
    }


def _deployment(revision: Object, intent: Intent, pod: Object, replicas: int) -> Object:
    metadata = _inherited(revision)
    metadata["annotations"].setdefault(
        "kubectl.kubernetes.io/default-container", intent.workload.serving
    )
    return {
        "replicas": replicas,
        "selector": {"matchLabels": pod_selector(revision)},
        "progressDeadlineSeconds": int(intent.deadline.total_seconds()),
        "revisionHistoryLimit": 0,
        "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 0}},
        "template": {"metadata": metadata, "spec": pod},
    }


def _service(revision: Object, intent: Intent) -> Object:
    port = {"name": "http", "port": 80}
    if intent.workload.h2c:
        port = {"name": "http2", "port": 81, "appProtocol": "kubernetes.io/h2c"}
    return {
        "type": "ClusterIP",
        "selector": pod_selector(revision),
        "ports": [port | {"protocol": "TCP", "targetPort": names.PORT_NAME}],
        # Readiness is read from the endpoints, and with this on they all claim it.
        "publishNotReadyAddresses": False,
    }


def _target(revision: Object) -> Object:
    name = Child.DEPLOYMENT.name_for(revision["metadata"]["name"])
    return {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}


def _vpa(revision: Object, intent: Intent) -> Object:
    policy = {"containerName": intent.workload.serving, "maxAllowed": _VPA_CEILING}
    return {
        "targetRef": _target(revision),
        "updatePolicy": {"updateMode": "Off"},
        "resourcePolicy": {"containerPolicies": [policy]},
    }
