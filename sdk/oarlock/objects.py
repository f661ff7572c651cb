"""Small questions about objects that most controllers ask."""

import hashlib
from collections.abc import Iterable
from datetime import datetime
from typing import Any

import msgspec

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.times import format_time

FINAL_PHASES = ("Succeeded", "Failed")


def labels(obj: Object | None) -> dict[str, str]:
    """Its labels; empty if it has none, or there is no object."""
    found: dict[str, str] = dig(obj, "metadata", "labels", default={})
    return found


def annotations(obj: Object | None) -> dict[str, str]:
    """Its annotations; empty if it has none, or there is no object."""
    found: dict[str, str] = dig(obj, "metadata", "annotations", default={})
    return found


def is_terminating(obj: Object) -> bool:
    """Whether it is being deleted."""
    return bool(obj["metadata"].get("deletionTimestamp"))


def has_finished(pod: Object) -> bool:
    """Whether a pod has succeeded or failed, after which none of its containers runs again."""
    return dig(pod, "status", "phase") in FINAL_PHASES


def is_sidecar(init_container: Object) -> bool:
    """Whether this init container goes on running beside the others."""
    return init_container.get("restartPolicy") == "Always"


def controller_of(obj: Object) -> Object | None:
    """The owner reference that controls this object."""
    owners = obj["metadata"].get("ownerReferences") or ()
    return next((owner for owner in owners if owner.get("controller")), None)


def reference_to(obj: Object) -> Object:
    """`apiVersion`, `kind`, `name` and `uid`: the core of owner and Event references."""
    metadata = obj["metadata"]
    return {
        "apiVersion": obj["apiVersion"],
        "kind": obj["kind"],
        "name": metadata["name"],
        "uid": metadata.get("uid", ""),
    }


def condition(obj: Object | None, type_: str) -> Object | None:
    """The entry of `status.conditions` with this type."""
    conditions: Iterable[Object] = dig(obj, "status", "conditions", default=())
    for entry in conditions:
        if entry.get("type") == type_:
            return entry
    return None


def is_true(obj: Object | None, type_: str) -> bool:
    """Whether the object has this condition, with the status True."""
    return bool(dig(condition(obj, type_), "status") == "True")


def stamp_conditions(obj: Object, wanted: Iterable[Object], now: datetime) -> list[Object]:
    """`wanted`, each with a `lastTransitionTime` that moves only when its status does."""

    def since(new: Object) -> str:
        old = condition(obj, new["type"]) or {}
        kept = old.get("status") == new["status"] and old.get("lastTransitionTime")
        return kept or format_time(now)

    return [{**new, "lastTransitionTime": since(new)} for new in wanted]


def adding_finalizer(obj: Object, name: str) -> Object:
    """The part of a patch's `metadata` that adds a finalizer; empty if there is nothing to do.

    It replaces the whole list, so send it with `if_unchanged`. A terminating object takes none.
    """
    present = obj["metadata"].get("finalizers") or []
    return {} if name in present or is_terminating(obj) else {"finalizers": [*present, name]}


def removing_finalizer(obj: Object, name: str) -> Object:
    """As `adding_finalizer`, to remove one."""
    present = obj["metadata"].get("finalizers") or []
    return {"finalizers": [one for one in present if one != name]} if name in present else {}


def fingerprint(value: object) -> str:
    """A hash of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:32]


def without_nulls(value: Any) -> Any:
    """A copy of a JSON value, without the fields that are None."""
    if isinstance(value, dict):
        return {key: without_nulls(inner) for key, inner in value.items() if inner is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list | tuple) else value


def merge(target: Any, patch: Any) -> Any:
    """A copy of `target` with a JSON merge patch applied."""
    if not isinstance(patch, dict):
        return patch
    result = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merge(result.get(key), value)
    return result


def merge_patch(old: Object, new: Object) -> Object:
    """The JSON merge patch that turns `old` into `new`; empty if they are equal."""
    patch: Object = {key: None for key in old if key not in new}
    for key, value in new.items():
        if value == old.get(key):
            continue
        if not (isinstance(value, dict) and isinstance(old.get(key), dict)):
            patch[key] = value
        elif inner := merge_patch(old[key], value):  # they may differ only by a None
            patch[key] = inner
    return patch


def version_number(resource_version: str) -> int | None:
    """A resourceVersion as a number to compare within one kind, where the server allows that."""
    ordered = resource_version.isascii() and resource_version.isdigit()
    # The server's have at most 128 bits, and a caller's cursor may be of any length.
    fits = len(resource_version) < 40 and not resource_version.startswith("0")
    return int(resource_version) if ordered and fits else None


def is_newer(version: str, other: str) -> bool:
    """Whether one resourceVersion of a kind is known to be later than another."""
    first, second = version_number(version), version_number(other)
    return first is not None and second is not None and first > second
