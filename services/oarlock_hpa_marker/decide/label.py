"""The label on a target: who owns it, and how it is taken off."""

from enum import Enum, auto

from oarlock import Object
from oarlock.fields import dig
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


def is_marked(target: Object | None, label: str) -> bool:
    return labels(target).get(label) == VALUE


def owners(target: Object, label: str) -> set[str]:
    """The field managers of the label. A cached object shows only ours and upstream's."""
    return {
        entry.get("manager", "")
        for entry in dig(target, "metadata", "managedFields", default=())
        if f"f:{label}" in dig(entry, "fieldsV1", "f:metadata", "f:labels", default=())
    }


def release(target: Object, label: str) -> Release:
    managers = owners(target, label)
    if is_marked(target, label) and managers - {MANAGER} == {UPSTREAM_MANAGER}:
        return Release.REMOVE
    return Release.WITHDRAW if MANAGER in managers else Release.LEAVE


def claim(target: Object, wanted: dict[str, str]) -> Object:
    """An apply after which we own these labels and nothing else.

    The UID keeps it from landing on a namesake, or creating a target that has just gone.
    """
    metadata = {name: target["metadata"][name] for name in ("namespace", "name", "uid")}
    if wanted:
        metadata["labels"] = wanted
    return {"apiVersion": target["apiVersion"], "kind": target["kind"], "metadata": metadata}
