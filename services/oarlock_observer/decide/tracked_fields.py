"""The fields of a workload, an HPA or a node whose changes are recorded.

A value is shown only if this module names its field. Of any other, only a keyed hash is kept.
Fields are known by their names, wherever they lie, so that a custom kind needs no code of its own.
"""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import annotations, controller_of, labels
from oarlock_observer.model.extras import LAST_APPLIED
from oarlock_observer.model.timestamps import first_real_time

REVISION = "deployment.kubernetes.io/revision"

_RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"
_LONGEST_VALUE = 512
_DEEPEST_POD_SPEC = 8

_SHOWN = frozenset(
    {
        *("replicas", "minReplicas", "maxReplicas", "paused", "suspend", "unschedulable"),
        *("minReadySeconds", "progressDeadlineSeconds", "revisionHistoryLimit"),
        *("schedule", "timeZone", "concurrencyPolicy"),
        *("parallelism", "completions", "backoffLimit", "activeDeadlineSeconds"),
        *("image", "imagePullPolicy", "restartPolicy", "terminationGracePeriodSeconds"),
        *("serviceAccountName", "priorityClassName", "runtimeClassName", "hostNetwork"),
    }
)
_CONTAINERS = ("containers", "initContainers")
_ITEM_KEYS = {"env": "name", "volumes": "name", "volumeMounts": "mountPath"}
_PROBES = ("livenessProbe", "readinessProbe", "startupProbe")
_PROBE_TIMINGS = {
    "initialDelaySeconds": "delay={}s",
    "timeoutSeconds": "timeout={}s",
    "periodSeconds": "period={}s",
    "failureThreshold": "failures={}",
}


class Place(NamedTuple):
    path: str = ""
    """As a record gives it."""
    steps: tuple[str, ...] = ()
    """As `managedFields` gives it."""

    def child(self, name: str) -> "Place":
        return Place(f"{self.path}.{name}".lstrip("."), (*self.steps, f"f:{name}"))

    def entry(self, key: str) -> "Place":
        """Of a map whose keys may hold dots."""
        return Place(f"{self.path}[{key}]", (*self.steps, f"f:{key}"))

    def item(self, name: str, key: str = "name") -> "Place":
        step = f'k:{{"{key}":{json.dumps(name)}}}'
        return Place(f"{self.path}[{name}]", (*self.steps, step))


class Field(NamedTuple):
    place: Place
    value: Any
    shown: str = ""
    """What may be told of the value."""

    @property
    def is_whole(self) -> bool:
        """Whether `shown` tells all of the value."""
        return self.is_scalar and self.shown == _text(self.value)

    @property
    def is_scalar(self) -> bool:
        return not isinstance(self.value, dict | list)


def tracked_fields(obj: Object) -> Iterator[Field]:
    metadata, is_replica_set = Place().child("metadata"), obj.get("kind") == "ReplicaSet"
    if owner := controller_of(obj):
        yield _shown(metadata.child("ownerReferences"), f"{owner.get('kind')}/{owner.get('name')}")
    # A rollback makes no new ReplicaSet. It gives an old one the next number.
    if is_replica_set and (revision := annotations(obj).get(REVISION)):
        yield _shown(metadata.child("annotations").entry(REVISION), revision)
    spec = _map(obj.get("spec"))
    # Its template copies its Deployment's and never changes, and a cluster has ten for each.
    if is_replica_set and "pod-template-hash" in labels(obj):
        spec = spec | {"template": _only_images(spec.get("template"))}
    yield from _within(Place().child("spec"), spec)


def _only_images(template: Any) -> Object:
    pod = {
        name: [{"name": one.get("name"), "image": one.get("image")} for one in containers]
        for name in _CONTAINERS
        if (containers := dig(template, "spec", name))
    }
    return {"spec": pod}


def _within(place: Place, parent: Object) -> Iterator[Field]:
    for name, value in parent.items():
        if value not in (None, {}, []):
            yield from _fields_of(place.child(name), name, value)


def _fields_of(place: Place, name: str, value: Any) -> Iterator[Field]:
    if isinstance(value, dict):
        yield from _of_map(place, name, value)
    elif isinstance(value, list) and all(isinstance(item, dict) for item in value):
        yield from _of_list(place, name, value)
    elif name in _SHOWN:
        yield _shown(place, value)
    else:
        yield Field(place, value)


def _of_map(place: Place, name: str, value: Object) -> Iterator[Field]:
    if name == "metadata":
        yield from _template_metadata(place, value)
    elif name == "resources" and value.keys() <= {"limits", "requests", "claims"}:
        yield from _resources(place, value)
    elif name in _PROBES:
        yield Field(place, value, _probe(value)[:_LONGEST_VALUE])
    elif name == "scaleTargetRef":
        yield _shown(place, f"{value.get('kind')}/{value.get('name')}")
    elif _holds_containers(value):
        yield from _within(place, value)
    else:
        yield Field(place, value)


def _of_list(place: Place, name: str, items: list[Object]) -> Iterator[Field]:
    key = _ITEM_KEYS.get(name)
    if name in _CONTAINERS or _holds_containers(items):
        for index, item in enumerate(items):
            yield from _within(place.item(_text(item.get("name")) or str(index)), item)
    elif key and all(isinstance(item.get(key), str) for item in items):
        for item in items:
            yield _named_item(place.item(item[key], key), item)
    elif name == "taints":
        for taint in items:
            label = f"{taint.get('key')}:{taint.get('effect')}"
            yield _shown(place.item(label), taint.get("value", ""))
    elif name == "metrics":
        yield Field(place, items, ", ".join(map(_metric, items))[:_LONGEST_VALUE])
    else:
        yield Field(place, items)


def _named_item(place: Place, item: Object) -> Field:
    if item.keys() == {"name", "value"}:  # the two can have different managers
        return Field(Place(place.path, (*place.steps, "f:value")), item["value"])
    return Field(place, item)


def _template_metadata(place: Place, metadata: Object) -> Iterator[Field]:
    for key, value in _map(metadata.get("labels")).items():
        yield _shown(place.child("labels").entry(key), value)
    for key, value in _map(metadata.get("annotations")).items():
        at = place.child("annotations").entry(key)
        if key == _RESTARTED_AT and first_real_time(_text(value)):
            yield _shown(at, value)
        elif key != LAST_APPLIED:
            yield Field(at, value)


def _resources(place: Place, resources: Object) -> Iterator[Field]:
    for part, amounts in resources.items():
        if isinstance(amounts, dict):
            for name, amount in amounts.items():
                yield _shown(place.child(part).child(name), amount)
        else:
            yield Field(place.child(part), amounts)


def _probe(probe: Object) -> str:
    """Without its command, its headers or its query, any of which can hold a secret."""
    words = ["exec"] if "exec" in probe else []
    for handler in ("httpGet", "tcpSocket", "grpc"):
        if handler in probe:
            port, path = (_text(dig(probe, handler, key)) for key in ("port", "path"))
            words.append(f"{handler} :{port}{path.partition('?')[0]}")
    words += [
        form.format(_text(probe[key])) for key, form in _PROBE_TIMINGS.items() if key in probe
    ]
    return " ".join(words)


def _metric(metric: Object) -> str:
    """One of an HPA's, such as `cpu 70%`."""
    source = next((part for part in metric.values() if isinstance(part, dict)), {})
    name = _text(source.get("name") or dig(source, "metric", "name"))
    target = _map(source.get("target"))
    if "averageUtilization" in target:
        return f"{name} {_text(target['averageUtilization'])}%"
    return f"{name} {_text(target.get('averageValue') or target.get('value'))}".strip()


def _holds_containers(value: Any, depth: int = _DEEPEST_POD_SPEC) -> bool:
    if not depth or not isinstance(value, dict | list):
        return False
    if isinstance(value, dict) and isinstance(value.get("containers"), list):
        return True
    parts = value.values() if isinstance(value, dict) else value
    return any(_holds_containers(part, depth - 1) for part in parts)


def _shown(place: Place, value: Any) -> Field:
    return Field(place, value, _text(value)[:_LONGEST_VALUE])


def _text(value: Any) -> str:
    """A scalar as text. A map or a list, where a scalar was expected, is not for showing."""
    if isinstance(value, str):
        return value
    return json.dumps(value) if isinstance(value, int | float) else ""


def _map(value: Any) -> Object:
    return value if isinstance(value, dict) else {}
