"""What kubernetes-event-exporter's payload has and a record lacks. It is stored beside the record.

Field names are part of the database's format.
"""

from collections.abc import Collection, Mapping
from typing import Any

import msgspec

from oarlock_observer.model.records import CompactStruct, Record, Reference, Subject

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
"""It holds a whole manifest, with its environment values."""

OwnerReferences = list[dict[str, Any]]


class Timing(CompactStruct):
    """How an Event tells when and how often it occurred, as it spells that."""

    first: str | None = None
    last: str | None = None
    event_time: str | None = None
    count: int = 0
    series: dict[str, Any] | None = None


class Extras(CompactStruct):
    """A field that is None is as the record implies. That is the usual case, and takes no room."""

    first: bool = False
    """No earlier record is of this Event."""
    version: str = ""
    created: str | None = None
    metadata: dict[str, Any] | None = None
    """The Event's labels and its rarer metadata, but not its annotations."""
    timing: Timing | None = None
    component: str | None = None
    """Of `source`."""
    reporter: str = ""
    instance: str = ""
    related: dict[str, str] | None = None
    subject_version: str = ""
    owners: OwnerReferences | None = None
    deleted: bool = False


class Annotations(CompactStruct):
    """All of them. They are kept only until the receivers that need them have had the record."""

    event: dict[str, str] = {}  # noqa: RUF012 - msgspec copies it
    subject: dict[str, str] = {}  # noqa: RUF012


class FoundSubject(Subject):
    """A subject with what a payload needs beyond the record."""

    owners: OwnerReferences | None = None
    deleted: bool = False
    """It is gone or terminating."""
    all_annotations: dict[str, str] = {}  # noqa: RUF012


def implied_owners(owner: Reference | None) -> OwnerReferences:
    """The usual `ownerReferences` of an object that has this controller."""
    if not owner:
        return []
    named = {"apiVersion": owner.api_version, "kind": owner.kind, "name": owner.name}
    return [named | {"uid": owner.uid, "controller": True, "blockOwnerDeletion": True}]


def is_first(record: Record, extras: Extras | None) -> bool:
    """Whether the record is no recurrence of an Event. With no extras, its counts must tell."""
    if extras:
        return extras.first
    return not record.event or record.event.delta == record.event.count


def without(annotations: Mapping[str, str], omitted: Collection[str] = ()) -> dict[str, str]:
    """Less `LAST_APPLIED`, and these keys, or these prefixes where one ends in `*`."""
    prefixes = tuple(key[:-1] for key in omitted if key.endswith("*"))
    return {
        key: value
        for key, value in annotations.items()
        if not (key == LAST_APPLIED or key in omitted or key.startswith(prefixes))
    }


decode_extras = msgspec.json.Decoder(Extras).decode
decode_annotations = msgspec.json.Decoder(Annotations).decode
