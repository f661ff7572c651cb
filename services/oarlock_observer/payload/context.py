"""What a template's dot is: the exporter's JSON under Go's names, and the record itself."""

from collections.abc import Mapping
from functools import cache
from operator import itemgetter
from typing import Any

import msgspec

from oarlock.keys import Object
from oarlock_observer.model.records import Record
from oarlock_observer.model.timestamps import first_real_time
from oarlock_observer.templates import (
    NIL_LIST,
    NIL_MAP,
    Field,
    KubeMicroTime,
    KubeTime,
    StringMap,
    Struct,
    StructType,
    Template,
    Time,
)


def _optional(name: str, zero: Any = "", json: str = "") -> Field:
    """A field that JSON leaves out when it is empty, and spells in camel case."""
    return Field(name, json or name[0].lower() + name[1:], zero, omit_empty=True)


_UID = _optional("UID", json="uid")
_API_VERSION = _optional("APIVersion", json="apiVersion")
_KIND, _NAMESPACE, _NAME = map(_optional, ("Kind", "Namespace", "Name"))
_LABELS, _ANNOTATIONS = _optional("Labels", NIL_MAP), _optional("Annotations", NIL_MAP)
_OWNERS = _optional("OwnerReferences", NIL_LIST)

_OWNER = StructType(
    "v1.OwnerReference",
    Field("APIVersion", "apiVersion"),
    Field("Kind", "kind"),
    Field("Name", "name"),
    Field("UID", "uid"),
    _optional("Controller", None),
    _optional("BlockOwnerDeletion", None),
)
_METADATA_FIELDS = (
    *(_NAME, _optional("GenerateName"), _NAMESPACE, _optional("SelfLink"), _UID),
    *(_optional("ResourceVersion"), _optional("Generation", 0)),
    Field("CreationTimestamp", "creationTimestamp", KubeTime()),
    *(_optional("DeletionTimestamp", None), _optional("DeletionGracePeriodSeconds", None)),
    *(_LABELS, _ANNOTATIONS, _OWNERS),
    *(_optional("Finalizers", NIL_LIST), _optional("ManagedFields", NIL_LIST)),
)
_METADATA = StructType(
    "v1.ObjectMeta",
    *_METADATA_FIELDS,
    methods={f"Get{field.name}": itemgetter(field.name) for field in _METADATA_FIELDS},
    kubernetes=True,
)
_TYPE = StructType("v1.TypeMeta", _KIND, _API_VERSION, kubernetes=True)
_REFERENCE = StructType(
    "v1.ObjectReference",
    *(_KIND, _NAMESPACE, _NAME, _UID, _API_VERSION),
    *(_optional("ResourceVersion"), _optional("FieldPath")),
    kubernetes=True,
)
_SOURCE = StructType("v1.EventSource", _optional("Component"), _optional("Host"), kubernetes=True)
_SERIES = StructType(
    "v1.EventSeries",
    _optional("Count", 0),
    Field("LastObservedTime", "lastObservedTime", KubeMicroTime()),
    kubernetes=True,
)
_EVENT = StructType(
    "v1.Event",
    Field("TypeMeta", zero=_TYPE(), embedded=True),
    Field("ObjectMeta", "metadata", _METADATA(), embedded=True),
    Field("InvolvedObject", "involvedObject", _REFERENCE()),
    _optional("Reason"),
    _optional("Message"),
    Field("Source", "source", _SOURCE()),
    Field("FirstTimestamp", "firstTimestamp", KubeTime()),
    Field("LastTimestamp", "lastTimestamp", KubeTime()),
    _optional("Count", 0),
    _optional("Type"),
    Field("EventTime", "eventTime", KubeMicroTime()),
    _optional("Series", _SERIES.nil),
    _optional("Action"),
    _optional("Related", _REFERENCE.nil),
    Field("ReportingController", "reportingComponent"),
    Field("ReportingInstance", "reportingInstance"),
    kubernetes=True,
)
_SUBJECT = StructType(
    "kube.EnhancedObjectReference",
    Field("ObjectReference", zero=_REFERENCE(), embedded=True),
    *(_LABELS, _ANNOTATIONS, _OWNERS),
    Field("Deleted", "deleted", False),
)


def _began(event: Struct) -> Time:
    """With neither of the first two, the exporter would give the year 1."""
    times: list[Time] = [event[f] for f in ("FirstTimestamp", "EventTime", "CreationTimestamp")]
    return next((time for time in times if not time.is_zero), Time())


_CONTEXT = StructType(
    "kube.EnhancedEvent",
    Field("Event", zero=_EVENT(), embedded=True),
    Field("ClusterName", "clusterName"),
    Field("InvolvedObject", "involvedObject", _SUBJECT()),
    methods={
        "GetTimestampMs": lambda event: _began(event).nanos // 1_000_000,
        "GetTimestampISO8601": lambda event: _began(event).format("2006-01-02T15:04:05.000Z"),
    },
)

_RECORD_ZEROS: Object = {
    "object": {},
    "labels": {},
    "annotations": {},
    "details": {},
    "changes": [],
}
_RECORD = StructType(
    "Record",
    *(
        Field(key, key, _RECORD_ZEROS.get(key, field.default), omit_empty=not field.required)
        for field in msgspec.structs.fields(Record)
        for key in [field.encode_name]
    ),
)

_STRUCTS = {"Series": _SERIES, "Related": _REFERENCE}
"""The types of the fields that are nil when they are not set."""


def context_of(event: Object, record: Record) -> Struct:
    """`event` is the exporter's JSON for the record."""
    maps = {"labels": StringMap(record.labels), "annotations": StringMap(record.annotations)}
    own = _RECORD(**msgspec.json.decode(msgspec.json.encode(record)) | maps)
    # Not one of the type's fields, so that `toJson .` gives what the exporter gives.
    return Struct(_CONTEXT, {**_read(_CONTEXT, event).values, "Record": own})


def _read(type_: StructType, given: Mapping[str, Any]) -> Struct:
    values = {}
    for field in type_.fields:
        value = given.get(field.json) if field.json else given
        if value is not None:
            values[field.name] = _value(field, value)
    return type_(**values)


def _value(field: Field, value: Any) -> Any:
    if isinstance(field.zero, Struct):
        return _read(field.zero.type, value)
    if field.name in _STRUCTS:
        return _read(_STRUCTS[field.name], value)
    if field is _OWNERS:
        return [_read(_OWNER, owner) for owner in value]
    if isinstance(field.zero, Time) or field.name == "DeletionTimestamp":
        moment = first_real_time(value, accept=lambda _: True)
        return (KubeMicroTime if type(field.zero) is KubeMicroTime else KubeTime).of(moment)
    return StringMap(value) if field.zero is NIL_MAP else value


@cache
def sample_context() -> Struct:
    """One that has every field, for checking the names in a template."""
    event = _read(_CONTEXT, {"series": {}, "related": {}, "metadata": {"deletionTimestamp": ""}})
    return Struct(_CONTEXT, {**event.values, "Record": _RECORD()})


def reads_subject(template: Template) -> bool:
    """Whether it reads what only a look-up of an Event's subject can give."""
    fields = ("Labels", "Annotations", "OwnerReferences", "Deleted")
    named = any(template.reads("InvolvedObject", field) for field in fields)
    copied = ("labels", "annotations", "owner")
    return named or any(template.reads("Record", field) for field in copied)


def reads_annotations(template: Template) -> bool:
    """The subject's, or the Event's own."""
    holders = (("InvolvedObject",), ("ObjectMeta",), ("Event", "ObjectMeta"))
    named = not template.fields.isdisjoint(("Annotations", "GetAnnotations"))
    return named or any(template.reads(*holder, "Annotations") for holder in holders)
