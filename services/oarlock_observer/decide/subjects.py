"""A record's subject is the object that it is about. This says which one, and what is copied."""

from collections.abc import Collection, Mapping
from typing import NamedTuple, Self

import msgspec

from oarlock.fields import dig
from oarlock.keys import POD, Kind, Object
from oarlock.objects import annotations, controller_of, labels
from oarlock_observer.model.extras import LAST_APPLIED
from oarlock_observer.model.records import Reference, Subject

_COPIED_LENGTH = 32 << 10
"""Of an object's labels, and of its annotations. Each of its records and Events has a copy."""


class SubjectKey(NamedTuple):
    kind: Kind
    namespace: str
    name: str
    uid: str
    """Empty if the Event gives none."""

    @classmethod
    def of(cls, reference: Reference) -> Self:
        name, group = reference.kind, reference.api_version.rpartition("/")[0]
        kind = POD if name == POD.name and not group else Kind(name, group)  # for speed
        return cls(kind, reference.namespace, reference.name, reference.uid)

    @property
    def path(self) -> str:
        return f"{self.namespace}/{self.name}"


def describe_subject(obj: Object, annotation_keys: Collection[str], status: str = "") -> Subject:
    owner = controller_of(obj)
    all_labels, all_annotations = labels(obj), select_keys(annotations(obj), annotation_keys)
    all_annotations.pop(LAST_APPLIED, None)
    kept_labels, kept_annotations = within_limit(all_labels), within_limit(all_annotations)
    return Subject(
        uid=obj["metadata"]["uid"],
        node=dig(obj, "spec", "nodeName", default=""),
        owner=msgspec.convert(owner, Reference) if owner else None,
        labels=kept_labels,
        annotations=kept_annotations,
        pod_status=status,
        omitted=len(all_labels) - len(kept_labels) + len(all_annotations) - len(kept_annotations),
    )


def select_keys(values: Mapping[str, str], wanted: Collection[str]) -> dict[str, str]:
    """The entries with these keys, or with these prefixes where one ends in `*`."""
    if not wanted:
        return {}
    prefixes = tuple(key[:-1] for key in wanted if key.endswith("*"))
    return {k: v for k, v in values.items() if k in wanted or k.startswith(prefixes)}


def within_limit(values: dict[str, str]) -> dict[str, str]:
    """As many entries as fit in `_COPIED_LENGTH`. The longest are left out."""
    if not values or sum(map(len, values)) + sum(map(len, values.values())) <= _COPIED_LENGTH:
        return values
    kept, room = {}, _COPIED_LENGTH
    for length, key in sorted((len(key) + len(value), key) for key, value in values.items()):
        room -= length
        if room < 0:
            break
        kept[key] = values[key]
    return kept
