"""Describing a child as its owner's, and telling it from a stranger's object."""

import base64

from oarlock.errors import Terminal
from oarlock.fields import dig
from oarlock.keys import SECRET, Kind, Object
from oarlock.objects import controller_of, labels, merge, reference_to, without_nulls

OWNER_LABEL = "oarlock.dev/owner"
"""The owner's UID, so that its children can be listed without all others of their kind."""
CONTROLLER_LABEL = "oarlock.dev/ensured-by"
"""Two controllers may make children for one owner, and each must leave the other's alone."""

_DESCRIBED_METADATA = ("name", "namespace", "labels", "annotations", "finalizers")


def owner_reference(owner: Object) -> Object:
    """The entry of `metadata.ownerReferences` that makes an object this one's child."""
    return reference_to(owner) | {"controller": True, "blockOwnerDeletion": True}


def is_controlled_by(obj: Object, uid: str) -> bool:
    """Whether the object with this UID is its controlling owner."""
    return bool(dig(controller_of(obj), "uid") == uid)


def child_labels(owner: Object, controller: str) -> dict[str, str]:
    return {OWNER_LABEL: owner["metadata"]["uid"], CONTROLLER_LABEL: controller}


def is_child(obj: Object, owner: Object, controller: str) -> bool:
    """One that has lost its label still is, and gets it back."""
    by_us = labels(obj).get(CONTROLLER_LABEL, controller) == controller
    return by_us and is_controlled_by(obj, owner["metadata"]["uid"])


def as_child(described: Object, owner: Object, controller: str) -> Object:
    """The object to make: in its owner's namespace, marked as a child, and with no status."""
    child: Object = without_nulls(described)
    for field in ("apiVersion", "kind", "metadata.name"):
        if not dig(child, *field.split(".")):
            raise Terminal(f"a child needs the field {field}")
    metadata = {k: v for k, v in child["metadata"].items() if k in _DESCRIBED_METADATA}
    namespace = owner["metadata"].get("namespace")
    if namespace and metadata.setdefault("namespace", namespace) != namespace:
        # The garbage collector would not find its owner, and would delete it.
        what = f"the {child['kind']} {metadata['name']}"
        raise Terminal(f"{what} cannot be a child outside its owner's namespace, {namespace}")
    marks = {"labels": child_labels(owner, controller), "ownerReferences": [owner_reference(owner)]}
    child["metadata"] = merge(metadata, marks)
    child.pop("status", None)
    if Kind.of(child) == SECRET and (plain := child.pop("stringData", None)):
        # The server stores only `data`, so `stringData` would never seem to be there.
        encoded = {name: base64.b64encode(text.encode()).decode() for name, text in plain.items()}
        child["data"] = child.get("data", {}) | encoded
    return child
