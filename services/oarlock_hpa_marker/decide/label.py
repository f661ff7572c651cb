"""The label on a target: who owns it, and how it is taken off."""

from enum import Enum, auto

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import labels

VALUE = "true"
MANAGER = "oarlock-hpa-marker"
UPSTREAM_MANAGER = "karmada-controller-manager"


class Release(Enum):
    """What to do about the label of a target that no autoscaler wants labelled."""

    LEAVE = auto()
    WITHDRAW = auto()
    """An empty apply. The API server keeps the label if anyone else owns it too."""
    REMOVE = auto()
    """A merge patch, since an apply cannot take away what Karmada's marker wrote."""


def is_marked(target: Object | None, label_key: str) -> bool:
    return labels(target).get(label_key) == VALUE


def owners(target: Object, label_key: str) -> set[str]:
    """The field managers of the label. A cached object shows only ours and upstream's."""
    return {
        entry.get("manager", "")
        for entry in dig(target, "metadata", "managedFields", default=())
        if f"f:{label_key}" in dig(entry, "fieldsV1", "f:metadata", "f:labels", default=())
    }


def how_to_release(target: Object, label_key: str) -> Release:
    managers = owners(target, label_key)
    if is_marked(target, label_key) and managers - {MANAGER} == {UPSTREAM_MANAGER}:
        return Release.REMOVE
    return Release.WITHDRAW if MANAGER in managers else Release.LEAVE


def apply_body(target: Object, wanted: dict[str, str]) -> Object:
    """A server-side apply after which we own these labels and nothing else.

    The UID keeps it from landing on a namesake, or creating a target that has just gone.
    """
    metadata = {name: target["metadata"][name] for name in ("namespace", "name", "uid")}
    if wanted:
        metadata["labels"] = wanted
    return {"apiVersion": target["apiVersion"], "kind": target["kind"], "metadata": metadata}
