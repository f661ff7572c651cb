"""Paths into objects."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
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
    """A field as its segments."""
    return tuple(field.split(".") if isinstance(field, str) else field)


def paths(fields: Iterable[Field]) -> tuple[Path, ...]:
    """Each field as its segments."""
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
    return _outline(tuple(fields)).pick(obj)


class _Outline:
    """Paths merged into a tree, so that each map of an object is visited once."""

    def __init__(self) -> None:
        self.whole: list[str] = []
        self.prefixes: tuple[str, ...] = ()
        self.inside: dict[str, _Outline] = {}

    def pick(self, source: Object) -> Object:
        picked = {name: value for name in self.whole if (value := source.get(name)) is not None}
        if self.prefixes:
            picked |= {key: value for key, value in source.items() if key.startswith(self.prefixes)}
        for name, outline in self.inside.items():
            value = source.get(name)
            if name not in picked and isinstance(value, dict) and (part := outline.pick(value)):
                picked[name] = part
        return picked


@lru_cache(maxsize=256)
def _outline(fields: tuple[Path, ...]) -> _Outline:
    top = _Outline()
    for *parents, last in (*IDENTITY, *fields):
        outline = top
        for segment in parents:
            outline = outline.inside.setdefault(segment, _Outline())
        if last.endswith("*"):
            outline.prefixes += (last[:-1],)
        else:
            outline.whole.append(last)
    return top
