"""Strategic merge patches, server-side apply, and the `managedFields` that apply depends on."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from oarlock.keys import Object
from oarlock.offline.kinds import Served
from oarlock.offline.refusals import NotImitated
from oarlock.offline.schema import field_schema

Member = tuple[str, ...]
"""A path as `managedFields` writes it: `("f:spec", "f:containers", 'k:{"name":"app"}')`."""


class Manager(NamedTuple):
    name: str
    operation: str = "Update"
    subresource: str = ""


def _keyed(*keys: str) -> Object:
    return {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": keys}


# The lists of built-in kinds that merge item by item, known by their field's name.
_BUILT_IN_LISTS = {
    **dict.fromkeys(("containers", "initContainers", "env", "volumes"), _keyed("name")),
    "imagePullSecrets": _keyed("name"),
    "volumeMounts": _keyed("mountPath"),
    "ports": _keyed("containerPort", "port"),
    "conditions": _keyed("type"),
    "ownerReferences": _keyed("uid"),
    "finalizers": {"x-kubernetes-list-type": "set"},
}
_UNOWNED = {
    ("f:apiVersion",),
    ("f:kind",),
    *(("f:metadata", f"f:{name}") for name in ("name", "namespace", "uid", "resourceVersion")),
    *(("f:metadata", f"f:{name}") for name in ("generation", "creationTimestamp", "managedFields")),
}


class Shape(NamedTuple):
    """How the parts of one value merge. With no schema, they do as in a built-in kind."""

    schema: Object | None
    name: str = ""

    @classmethod
    def of(cls, served: Served) -> "Shape":
        return cls(None if served.built_in else served.schema)

    def inside(self, name: str) -> "Shape":
        if self.schema is None or (name == "metadata" and not self.name):
            return Shape(None, name)
        return Shape(field_schema(self.schema, name) or {}, name)

    def item(self) -> "Shape":
        return Shape(None if self.schema is None else self.schema.get("items", {}), "[]")

    def by_identity(self, items: Any) -> dict[str, Any] | None:
        """The items of a list that merges; None for any other value."""
        schema = _BUILT_IN_LISTS.get(self.name, {}) if self.schema is None else self.schema
        how = schema.get("x-kubernetes-list-type") if isinstance(items, list) else None
        if how == "set":
            return {f"v:{_text(item)}": item for item in items}
        if how != "map" or not all(isinstance(item, dict) for item in items):
            return None
        keys = schema["x-kubernetes-list-map-keys"]
        found = {f"k:{_text({k: item[k] for k in keys if k in item})}": item for item in items}
        return found if len(found) == len(items) else None


def merged(old: Any, patch: Any, shape: Shape, *, new_first: bool = False) -> Any:
    """A strategic merge puts the items that it adds first, and an apply puts them last."""
    if isinstance(patch, dict):
        result = dict(old) if isinstance(old, dict) else {}
        for name, value in patch.items():
            if name.startswith("$") and new_first:
                raise NotImitated(f"the directive {name} of a strategic merge patch")
            if value is None:
                result.pop(name, None)
            else:
                inner = shape.inside(name)
                result[name] = merged(result.get(name), value, inner, new_first=new_first)
        return result
    before, after = shape.by_identity(old), shape.by_identity(patch)
    if before is None or after is None:
        return patch
    items = {
        identity: merged(before.get(identity), item, shape.item(), new_first=new_first)
        for identity, item in after.items()
    }
    added = {name: item for name, item in items.items() if new_first and name not in before}
    return list((added | before | items).values())


def applied(old: Object, body: Object, shape: Shape, manager: Manager) -> Object:
    """A forced apply. What the manager no longer names goes, unless another owns it too."""
    owners = _owners(old)
    dropped = owners.pop(manager, set())
    kept = {*_members(body, shape), *(member for each in owners.values() for member in each)}
    result: Object = _without(merged(old, body, shape), shape, (), dropped - kept, kept)
    return result


def managed_fields(
    old: Object, new: Object, shape: Shape, manager: Manager, body: Object | None
) -> list[Object]:
    """Who owns what after a write. `body` is that of an apply."""
    before, after = _members(old, shape), _members(new, shape)
    changed = {at for at, value in after.items() if at not in before or before[at] != value}
    owners = {who: (owned & after.keys()) - changed for who, owned in _owners(old).items()}
    if body is None:
        owners[manager] = owners.get(manager, set()) | changed
    else:
        owners[manager] = _members(body, shape).keys() & after.keys()
    return [
        {
            "manager": who.name,
            "operation": who.operation,
            "apiVersion": new["apiVersion"],
            "fieldsType": "FieldsV1",
            "fieldsV1": _tree(sorted(owned)),
            **({"subresource": who.subresource} if who.subresource else {}),
        }
        for who, owned in sorted(owners.items())
        if owned
    ]


def _text(value: Any) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def _parts(value: Any, shape: Shape) -> dict[str, tuple[Any, Shape]]:
    """Nothing for a value that is owned whole."""
    if isinstance(value, dict):
        return {f"f:{name}": (each, shape.inside(name)) for name, each in value.items()}
    return {name: (item, shape.item()) for name, item in (shape.by_identity(value) or {}).items()}


def _members(value: Any, shape: Shape, at: Member = ()) -> dict[Member, Any]:
    """All that can be owned: the leaves with their values, and the items of lists that merge."""
    found: dict[Member, Any] = {}
    for name, (each, inner) in _parts(value, shape).items():
        here = (*at, name)
        if here not in _UNOWNED:
            below = _members(each, inner, here)
            if not isinstance(each, dict) and not below:
                found[here] = each
            elif name.startswith("k:"):
                found[here] = None
            found |= below
    return found


def _without(value: Any, shape: Shape, at: Member, gone: set[Member], kept: set[Member]) -> Any:
    if not any(member[: len(at)] == at for member in gone):
        return value
    parts, left = _parts(value, shape), {}
    for name, (each, inner) in parts.items():
        here = (*at, name)
        if here in gone and not any(member[: len(here)] == here for member in kept):
            continue
        rest = _without(each, inner, here, gone, kept)
        if rest or not each:  # a map or a list goes with its last entry
            left[name] = rest
    if isinstance(value, dict):
        return {name.removeprefix("f:"): each for name, each in left.items()}
    return list(left.values()) if parts else value


def _owners(obj: Object) -> dict[Manager, set[Member]]:
    return {
        Manager(entry["manager"], entry["operation"], entry.get("subresource", "")): set(
            _leaves(entry.get("fieldsV1", {}), ())
        )
        for entry in obj.get("metadata", {}).get("managedFields", ())
    }


def _leaves(tree: Object, at: Member) -> Iterator[Member]:
    for name, below in tree.items():
        if below:
            yield from _leaves(below, (*at, name))
        else:
            yield at if name == "." else (*at, name)


def _tree(members: Sequence[Member]) -> Object:
    tree: Object = {}
    for member in members:
        node = tree
        for name in member:
            node = node.setdefault(name, {})
        if member[-1].startswith("k:"):
            node["."] = {}
    return tree
