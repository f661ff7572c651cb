"""The exporter's JSON: a core/v1 Event, with its subject's metadata and the cluster's name.

A record of another source is given the shape of an Event that occurred once.
"""

from collections.abc import Collection, Mapping
from typing import Any

from oarlock.keys import Object
from oarlock.times import format_time
from oarlock_observer.model.extras import Annotations, Extras, Timing, implied_owners, without
from oarlock_observer.model.records import Occurrence, Record

COMPONENT = "oarlock"
"""The `source.component` of a record that comes from no Event."""

_METADATA_ORDER = (
    *("name", "generateName", "namespace", "uid", "resourceVersion", "generation"),
    *("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"),
    *("labels", "annotations", "ownerReferences", "finalizers"),
)


def exporter_event(
    record: Record,
    extras: Extras | None = None,
    annotations: Annotations | None = None,
    *,
    cluster_name: str = "",
    omitted: Collection[str] = (),
) -> Object:
    """Keys are in Go's order. With no extras, it is as near as the record alone allows."""
    extras, annotations = extras or Extras(), annotations or Annotations()
    event = record.event or _as_occurrence(record)
    first_seen = format_time(event.first_seen)
    timing = extras.timing or Timing(first_seen, format_time(record.time), count=event.count)
    metadata = {
        "name": event.name,
        "namespace": event.namespace,
        "uid": event.uid,
        "resourceVersion": extras.version,
        "creationTimestamp": extras.created or first_seen,
        "annotations": without(annotations.event, omitted),
        **(extras.metadata or {}),
    }
    component = event.component if extras.component is None else extras.component
    subject_annotations = without(record.annotations | annotations.subject, omitted)
    return {
        "metadata": _set_only({key: metadata.get(key) for key in _METADATA_ORDER}),
        **_set_only({"reason": record.reason, "message": record.message}),
        "source": _set_only({"component": component, "host": event.host}),
        "firstTimestamp": timing.first,
        "lastTimestamp": timing.last,
        **_set_only({"count": timing.count, "type": record.type}),
        "eventTime": timing.event_time,
        **_set_only({"series": timing.series, "action": event.action}),
        **({} if extras.related is None else {"related": extras.related}),
        "reportingComponent": extras.reporter,
        "reportingInstance": extras.instance,
        "clusterName": cluster_name,
        "involvedObject": _involved_object(record, extras, subject_annotations),
    }


def de_dotted(event: Object) -> Object:
    """With `_` for `.` in the keys of its own labels and annotations, and of its subject's."""
    changed = dict(event)
    for part in ("metadata", "involvedObject"):
        maps = event[part].keys() & {"labels", "annotations"}
        changed[part] = event[part] | {key: de_dot_keys(event[part][key]) for key in maps}
    return changed


def de_dot_keys(values: Mapping[str, str]) -> dict[str, str]:
    return {key.replace(".", "_"): value for key, value in values.items()}


def _as_occurrence(record: Record) -> Occurrence:
    return Occurrence(
        namespace=record.namespace,
        name=f"{record.object.name or COMPONENT}.{record.id[:16]}",
        uid=record.id,
        component=COMPONENT,
        host=record.node,
        first_seen=record.time,
        count=1,
        delta=1,
    )


def _involved_object(record: Record, extras: Extras, annotations: dict[str, str]) -> Object:
    about = record.object
    container = f"spec.containers{{{record.container}}}" if record.container else ""
    ending = not record.event and (record.reason == "deleted" or record.pod_status == "Terminating")
    fields = {
        "kind": about.kind,
        "namespace": about.namespace,
        "name": about.name,
        "uid": about.uid,
        "apiVersion": about.api_version,
        "resourceVersion": extras.subject_version,
        "fieldPath": about.field_path or container,
        "labels": dict(sorted(record.labels.items())),
        "annotations": dict(sorted(annotations.items())),
        "ownerReferences": implied_owners(record.owner) if extras.owners is None else extras.owners,
    }
    return _set_only(fields) | {"deleted": extras.deleted or ending}


def _set_only(fields: Mapping[str, Any]) -> Object:
    return {key: value for key, value in fields.items() if value}
