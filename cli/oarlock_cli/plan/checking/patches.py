"""The patch that `kubectl apply` sends for an object that exists.

It sets what the manifest has and the object lacks, and removes what the last applied manifest had
and this one lacks. Whatever else the object has, such as a default or an HPA's replicas, stays.
"""

import json
from collections import defaultdict
from typing import Any, NamedTuple

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import annotations

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class Rules(NamedTuple):
    """How one field merges, by the API server's OpenAPI. With no schema, as in a merge patch."""

    schema: Object
    definitions: Object

    @property
    def strategies(self) -> list[str]:
        return str(self.schema.get("x-kubernetes-patch-strategy", "")).split(",")

    @property
    def merge_key(self) -> str:
        return str(self.schema.get("x-kubernetes-patch-merge-key", ""))

    def inside(self, name: str) -> "Rules":
        """Those of a field of this map, or of this list's items."""
        schema = self.schema.get("items", self.schema)
        if reference := schema.get("allOf", [schema])[0].get("$ref"):
            schema = self.definitions.get(reference.rpartition("/")[2], {})
        return Rules(dig(schema, "properties", name, default={}), self.definitions)


MERGE_PATCH = Rules({}, {})


def last_applied(live: Object | None) -> Object | None:
    """The manifest that `kubectl apply` has left on the object, if any."""
    try:
        manifest = json.loads(annotations(live).get(LAST_APPLIED, ""))
    except ValueError:
        return None
    return manifest if isinstance(manifest, dict) else None


def with_last_applied(manifest: Object, live: Object | None) -> Object:
    """With the annotation, since admission sees it and it counts towards the size of them all."""
    own = {name: text or "" for name, text in annotations(manifest).items() if name != LAST_APPLIED}

    def annotated(entries: dict[str, str]) -> Object:
        return {**manifest, "metadata": {**manifest["metadata"], "annotations": entries}}

    if last_applied(live) == annotated(own):
        return annotated(own | {LAST_APPLIED: annotations(live)[LAST_APPLIED]})
    text = json.dumps(annotated(own), sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return annotated(own | {LAST_APPLIED: text + "\n"})


def without_bookkeeping(obj: Object) -> Object:
    """Without the records of who applied what, which repeat the rest of it."""
    metadata = {
        k: v for k, v in obj["metadata"].items() if k not in ("managedFields", "annotations")
    }
    if kept := {k: v for k, v in annotations(obj).items() if k != LAST_APPLIED}:
        metadata["annotations"] = kept
    return {**obj, "metadata": metadata}


def three_way(last: Any, wanted: Object, live: Object, rules: Rules) -> Object:
    """Empty if there is nothing to change."""
    last = last if isinstance(last, dict) else {}
    patch: Object = {name: None for name in last if name not in wanted}
    for name, value in wanted.items():
        inner = rules.inside(name)
        present: Any = live.get(name)
        if _are(dict, value, present) and "replace" not in inner.strategies:
            if changes := three_way(last.get(name), value, present, inner):
                patch[name] = changes
        elif _are(list, value, present) and "merge" in inner.strategies:
            earlier = last[name] if isinstance(last.get(name), list) else []
            merge = _merged_by_key if inner.merge_key else _merged_as_set
            patch |= merge(name, earlier, value, present, inner)
        elif not _same(value, present):
            patch[name] = value
    # Such a map holds one of several choices, and the old choice goes even if nobody applied it.
    kept = sorted(name for name, value in wanted.items() if value is not None)
    if "retainKeys" in rules.strategies and kept and (patch or live.keys() - wanted.keys()):
        patch["$retainKeys"] = kept
    return patch


def _are(sort: type, value: Any, present: Any) -> bool:
    return isinstance(value, sort) and isinstance(present, sort)


def _same(value: Any, present: Any) -> bool:
    """To Python, True is 1."""
    return json.dumps(value, sort_keys=True) == json.dumps(present, sort_keys=True)


def _merged_as_set(
    name: str, last: list[Any], wanted: list[Any], live: list[Any], _: Rules
) -> Object:
    if wanted == live:
        return {}
    patch: Object = {f"$setElementOrder/{name}": wanted}
    if added := [item for item in wanted if item not in live]:
        patch[name] = added
    if removed := [item for item in last if item not in wanted]:
        patch[f"$deleteFromPrimitiveList/{name}"] = removed
    return patch


def _merged_by_key(
    name: str, last: list[Any], wanted: list[Any], live: list[Any], rules: Rules
) -> Object:
    key = rules.merge_key
    if not all(isinstance(item, dict) and key in item for item in wanted):
        return {name: wanted}  # for the API server to say what is missing
    earlier, now, present = (_by_key(items, key) for items in (last, wanted, live))
    entries = []
    for identity, item in now.items():
        if identity not in present:
            entries.append(item)
        elif changes := three_way(earlier.get(identity), item, present[identity], rules):
            entries.append(changes | {key: item[key]})
    entries += [
        {"$patch": "delete", key: item[key]}
        for identity, item in earlier.items()
        if identity not in now
    ]
    order = {f"$setElementOrder/{name}": [{key: item[key]} for item in wanted]}
    if entries:
        return order | {name: entries}
    return {} if list(now) == list(present) else order


def _by_key(items: list[Any], key: str) -> dict[tuple[str, int], Object]:
    """Two items may share a key, as a port for TCP and UDP does. They are then paired in turn."""
    found = {}
    seen: dict[str, int] = defaultdict(int)
    for item in items:
        if isinstance(item, dict) and key in item:
            value = repr(item[key])
            found[value, seen[value]] = item
            seen[value] += 1
    return found
