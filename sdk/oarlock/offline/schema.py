"""What the API server does to an object before it stores it: defaults, pruning and validation."""

import base64
import re
from collections.abc import Iterator
from typing import Any

from oarlock.keys import CONFIG_MAP, SECRET, Key, Object, is_name
from oarlock.objects import annotations, labels, without_nulls
from oarlock.offline.kinds import Served
from oarlock.offline.refusals import invalid
from oarlock.selectors import is_label_key, is_label_value

_SUBDOMAIN = re.compile(r"[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*")
_TYPES = {
    "object": (dict,),
    "array": (list,),
    "string": (str,),
    "boolean": (bool,),
    "integer": (int,),
    "number": (int, float),
}
_ENVELOPE = ("apiVersion", "kind", "metadata")


def field_schema(schema: Object, name: str) -> Object | None:
    """The schema of a map's entry; None if it has none."""
    found = schema.get("properties", {}).get(name, schema.get("additionalProperties"))
    return found if isinstance(found, dict) else None


def as_stored(obj: Object, served: Served) -> Object:
    content = {name: value for name, value in obj.items() if name not in _ENVELOPE}
    if served.schema:
        content = _conform(content, served.schema)
    elif served.built_in:
        content = without_nulls(content)
    if served.resource.kind == SECRET:
        for name, text in content.pop("stringData", {}).items():
            content.setdefault("data", {})[name] = base64.b64encode(str(text).encode()).decode()
        content.setdefault("type", "Opaque")
    if served.resource.kind in (CONFIG_MAP, SECRET):
        content = {name: value for name, value in content.items() if value != {}}
    metadata = {k: v for k, v in obj["metadata"].items() if v not in (None, "", {}, [])}
    identity = {"apiVersion": served.resource.api_version, "kind": served.resource.kind.name}
    return {**identity, "metadata": metadata, **content}


def validate(new: Object, old: Object | None, served: Served) -> None:
    """Raises Invalid. As on a real server, a value that was stored already may stay."""
    for field, problem in (*_common_problems(new, old), *_problems(new, old, served.schema, "")):
        raise invalid(Key.of(new), field.removeprefix("."), problem)


def _conform(value: Any, schema: Object) -> Any:
    """With the schema's defaults, and without the fields that it does not know."""
    if isinstance(value, list) and "items" in schema:
        return [_conform(item, schema["items"]) for item in value]
    if not isinstance(value, dict):
        return value
    keeps_unknown = (
        schema.get("x-kubernetes-preserve-unknown-fields")
        or schema.get("additionalProperties") is True
    )
    result = {}
    for name, each in value.items():
        inner = field_schema(schema, name)
        if name in _ENVELOPE and schema.get("x-kubernetes-embedded-resource"):
            result[name] = each
        elif inner is None:
            if keeps_unknown:
                result[name] = each
        elif each is not None or inner.get("nullable"):
            result[name] = _conform(each, inner)
    for name, inner in schema.get("properties", {}).items():
        if name not in result and inner.get("default") is not None:
            result[name] = _conform(inner["default"], inner)
    return result


def _common_problems(new: Object, old: Object | None) -> Iterator[tuple[str, str]]:
    key = Key.of(new)
    if key.kind.group == "rbac.authorization.k8s.io":
        if not is_name(key.name):
            yield "metadata.name", f"{key.name!r} cannot be part of a URL"
    elif not old and (len(key.name) > 253 or not _SUBDOMAIN.fullmatch(key.name)):
        yield "metadata.name", "must be a lowercase RFC 1123 subdomain of at most 253 characters"
    for name, value in labels(new).items():
        if not (is_label_key(name) and isinstance(value, str) and is_label_value(value)):
            yield "metadata.labels", f"{name}={value!r} is not a valid label"
    texts = {"metadata.annotations": annotations(new)}
    if key.kind in (CONFIG_MAP, SECRET):
        texts["data"] = new.get("data", {})
    for field, entries in texts.items():
        for name, value in entries.items():
            if not isinstance(value, str):
                yield field, f"{name} must be a string, not {value!r}"
    owners = new["metadata"].get("ownerReferences", ())
    if not all(owner.get(part) for owner in owners for part in ("uid", "name", *_ENVELOPE[:2])):
        yield "metadata.ownerReferences", "each needs apiVersion, kind, name and uid"
    if sum(bool(owner.get("controller")) for owner in owners) > 1:
        yield "metadata.ownerReferences", "only one reference can have controller set to true"
    if old and old["metadata"].get("deletionTimestamp"):
        had = old["metadata"].get("finalizers", ())
        if any(name not in had for name in new["metadata"].get("finalizers", ())):
            yield "metadata.finalizers", "none can be added while the object is being deleted"


def _problems(value: Any, old: Any, schema: Object, at: str) -> Iterator[tuple[str, str]]:
    if value == old or value is None or not schema:
        return
    wanted = schema.get("type", "")
    if wanted in _TYPES and type(value) not in _TYPES[wanted]:
        yield at, f"must be of type {wanted}, not {value!r}"
    elif "enum" in schema and value not in schema["enum"]:
        yield at, f"{value!r} is not one of {', '.join(map(str, schema['enum']))}"
    elif isinstance(value, list):
        for index, item in enumerate(value):
            if not (isinstance(old, list) and item in old):
                yield from _problems(item, None, schema.get("items", {}), f"{at}[{index}]")
    elif isinstance(value, dict):
        for name in schema.get("required", ()):
            if name not in value:
                yield f"{at}.{name}", "Required value"
        for name, each in value.items():
            before = old.get(name) if isinstance(old, dict) else None
            yield from _problems(each, before, field_schema(schema, name) or {}, f"{at}.{name}")
