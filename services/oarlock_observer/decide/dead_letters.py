"""What may be kept of a pod that could not be read, so that it can be read again later."""

from collections.abc import Collection
from typing import Any

from oarlock.keys import Object
from oarlock_observer.decide.pods import CONTAINER_FIELDS, MIRROR_ANNOTATION
from oarlock_observer.decide.subjects import select_keys
from oarlock_observer.model.extras import LAST_APPLIED

_OF_METADATA = (
    *("namespace", "name", "uid", "resourceVersion", "labels", "ownerReferences"),
    *("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"),
)
_OF_SPEC = ("nodeName", "restartPolicy")
_OF_CONTAINER = ("name", "image", "resources", "restartPolicy")


def harmless_part(pod: Object, annotation_keys: Collection[str]) -> Object:
    """All that transitions are made from: no variable, argument or probe. Any shape is taken."""
    metadata, spec = _map(pod.get("metadata")), _map(pod.get("spec"))
    annotations = select_keys(
        _map(metadata.get("annotations")), {MIRROR_ANNOTATION, *annotation_keys}
    )
    annotations.pop(LAST_APPLIED, None)
    containers = {
        field: [_only(container, _OF_CONTAINER) for container in spec[field]]
        for field, _ in CONTAINER_FIELDS
        if isinstance(spec.get(field), list)
    }
    return _only(pod, ("apiVersion", "kind", "status")) | {
        "metadata": _only(metadata, _OF_METADATA) | {"annotations": annotations},
        "spec": _only(spec, _OF_SPEC) | containers,
    }


def _only(value: Any, keys: Collection[str]) -> Object:
    return {key: inner for key, inner in _map(value).items() if key in keys}


def _map(value: Any) -> Object:
    return value if isinstance(value, dict) else {}
