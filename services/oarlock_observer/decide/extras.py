"""What to keep of an Event and its subject, beyond the record, for the exporter's payload."""

from collections.abc import Collection

import msgspec

from oarlock.keys import Object
from oarlock.objects import annotations
from oarlock_observer.decide.subjects import describe_subject, within_limit
from oarlock_observer.model.extras import Extras, FoundSubject, Timing, implied_owners, without
from oarlock_observer.model.records import Occurrence, Subject

_RARE_METADATA = {
    "generateName",
    "generation",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "labels",
    "ownerReferences",
    "finalizers",
}
_FIRST_REAL_YEAR = "1971"


def extras_of(event: Object, occurrence: Occurrence, subject: Subject, *, first: bool) -> Extras:
    metadata, about = event["metadata"], event.get("involvedObject") or {}
    component = (event.get("source") or {}).get("component", "")
    created = metadata.get("creationTimestamp")
    timing = _timing(event)
    extras = Extras(
        first=first,
        version=metadata["resourceVersion"],
        created=None if not timing and created == event["firstTimestamp"] else created,
        metadata=_rare_metadata(metadata),
        timing=timing,
        component=None if component == occurrence.component else component,
        reporter=event.get("reportingComponent") or "",
        instance=event.get("reportingInstance") or "",
        related=event.get("related"),
        subject_version=about.get("resourceVersion") or "",
    )
    if isinstance(subject, FoundSubject):
        extras.owners, extras.deleted = subject.owners, subject.deleted
    return extras


def _rare_metadata(metadata: Object) -> Object | None:
    if _RARE_METADATA.isdisjoint(metadata):
        return None
    rare = {key: value for key, value in metadata.items() if key in _RARE_METADATA}
    if rare.get("labels"):
        rare["labels"] = within_limit(rare["labels"])
    return rare


def _timing(event: Object) -> Timing | None:
    """None for an Event of the core API's usual shape, since its record has these values."""
    first, last = event.get("firstTimestamp"), event.get("lastTimestamp")
    event_time, count, series = event.get("eventTime"), event.get("count"), event.get("series")
    usual = first and last and count and not (event_time or series)
    if usual and min(str(first), str(last)) > _FIRST_REAL_YEAR:
        return None
    return Timing(first, last, event_time, count or 0, series)


def found_subject(obj: Object, annotation_keys: Collection[str]) -> FoundSubject:
    found = FoundSubject(*msgspec.structs.astuple(describe_subject(obj, annotation_keys)))
    owners = obj["metadata"].get("ownerReferences") or []
    found.owners = None if owners == implied_owners(found.owner) else owners
    found.deleted = bool(obj["metadata"].get("deletionTimestamp"))
    found.all_annotations = annotations(obj)
    return found


def kept_annotations(given: dict[str, str], omitted: Collection[str]) -> dict[str, str]:
    return within_limit(without(given, omitted)) if given else given
