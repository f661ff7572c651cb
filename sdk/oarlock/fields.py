"""Paths into objects."""

from collections.abc import Iterable, Sequence
from typing import Any

from oarlock.keys import Object

Path = tuple[str, ...]
"""Map keys from the top. A last segment ending in `*` matches a key prefix."""

Field = str | Sequence[str]
"""A path as `spec.replicas`, or as segments where one holds a dot."""

IDENTITY: tuple[Path, ...] = (
    ("apiVersion",),
    ("kind",),
    ("metadata", "name"),
    ("metadata", "namespace"),
    ("metadata", "uid"),
    ("metadata", "resourceVersion"),
)


def path(field: Field) -> Path:
    return tuple(field.split(".") if isinstance(field, str) else field)


def paths(fields: Iterable[Field]) -> tuple[Path, ...]:
    return tuple(map(path, fields))


def dig(value: Any, *segments: str, default: Any = None) -> Any:
    """The value at a path, or `default` where it is absent or null."""
    for segment in segments:
        if not isinstance(value, dict):
            return default
        value = value.get(segment)
    return default if value is None else value


def value_at(obj: Object, at: Path) -> Any:
    """The value at a path. For a prefix, the map of entries that match it; None if none do."""
    if not at[-1].endswith("*"):
        return dig(obj, *at)
    parent, prefix = dig(obj, *at[:-1]), at[-1][:-1]
    if not isinstance(parent, dict):
        return None
    return {key: value for key, value in parent.items() if key.startswith(prefix)} or None


def project(obj: Object, fields: Iterable[Path]) -> Object:
    """The object with only its identity and these fields."""
    result: Object = {}
    for at in (*IDENTITY, *fields):
        value = value_at(obj, at)
        if value is None:
            continue
        parent = result
        for segment in at[:-1]:
            parent = parent.setdefault(segment, {})
        parent.update(value if at[-1].endswith("*") else {at[-1]: value})
    return result
