"""Revisions, and the objects around them, as the API server would hold them."""

import copy
from datetime import UTC, datetime

from oarlock_revision.decide.children import wanted_children
from oarlock_revision.model.names import Child
from oarlock_revision.model.spec import parse_spec
from oarlock_revision.settings import RevisionSettings

IMAGE = "registry.example/web:1"
DIGEST = "sha256:" + "ab" * 32
UID = "uid-of-web"
NOW = datetime(2026, 1, 31, 10, tzinfo=UTC)

STATE = "oarlock.dev/serving-state"
BUILD_REF = "oarlock.dev/build-ref"
DEADLINE = "serving.knative.dev/progress-deadline"
ROUTING_STATE = "serving.knative.dev/routingState"
HPA_CLASS = "hpa.autoscaling.knative.dev"


def container(**fields):
    return {"image": IMAGE, **fields}


def revision(name="web", *, annotations=None, labels=None, **spec):
    return {
        "apiVersion": "serving.knative.dev/v1",
        "kind": "Revision",
        "metadata": {"name": name, "annotations": annotations or {}, "labels": labels or {}},
        "spec": {"containers": [container()], **spec},
    }


def stored(obj):
    return obj | {"metadata": obj["metadata"] | {"namespace": "shop", "uid": UID, "generation": 1}}


def scale(**given):
    """Autoscaling annotations. `class_` and `min_scale` stand for `class` and `min-scale`."""
    return {
        f"autoscaling.knative.dev/{name.strip('_').replace('_', '-')}": str(value)
        for name, value in given.items()
    }


def on_node(**given):
    """Annotations that tell a simulated node what to do with a pod."""
    return {f"sandbox.oarlock.dev/{name.replace('_', '-')}": value for name, value in given.items()}


def build_ref(name="build", kind="Job", api_version="batch/v1"):
    return {BUILD_REF: f'{{"apiVersion": "{api_version}", "kind": "{kind}", "name": "{name}"}}'}


def job(name="build", **node):
    pod = {"restartPolicy": "Never", "containers": [container(name="build")]}
    template = {"metadata": {"annotations": on_node(**node)}, "spec": pod}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name},
        "spec": {"backoffLimit": 0, "template": template},
    }


def parsed(obj, **settings):
    return parse_spec(stored(obj), "", RevisionSettings(**settings).spec_options())


def children_of(obj, *, digests=None, replicas=1, with_vpa=False, **settings):
    return wanted_children(
        stored(obj),
        parsed(obj, **settings),
        digests=digests or {},
        replicas=replicas,
        with_vpa=with_vpa,
    )


def wanted_deployment(**fields):
    return children_of(revision(**fields))[Child.DEPLOYMENT]


def as_created(wanted):
    live = copy.deepcopy(wanted)
    live["metadata"]["uid"] = "child"
    return live


def pod_of(deployment):
    return deployment["spec"]["template"]["spec"]


def conditions_of(obj):
    """Each condition as `Status/Reason`, by type."""
    return {
        entry["type"]: f"{entry['status']}/{entry.get('reason', '')}".rstrip("/")
        for entry in obj.get("status", {}).get("conditions", ())
    }
