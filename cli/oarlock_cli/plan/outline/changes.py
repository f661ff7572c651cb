"""What happens to one object, as a diff that is short enough to read."""

from collections.abc import Iterator
from typing import Any

from oarlock.errors import one_line
from oarlock.keys import Object
from oarlock_cli.output.diff import Elided, Line, between
from oarlock_cli.output.wording import count

_MOST_LINES = 40
_LONGEST_LINE = 160
_MOST_LINES_OF_NEW = 6
_IDENTITY = ("name", "namespace", "uid", "resourceVersion", "generation", "creationTimestamp")
_RECORDS = ("oarlock.dev/managed-fields", "oarlock.dev/spec-hash", "oarlock.dev/boost-record")
"""Annotations that only repeat the rest of a change."""
_DEFAULTS: Object = {
    "imagePullPolicy": "IfNotPresent",
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
    "protocol": "TCP",
    "scheme": "HTTP",
    "defaultMode": 0o644,
    "failureThreshold": 3,
    "successThreshold": 1,
    "periodSeconds": 10,
    "timeoutSeconds": 1,
    "resources": {},
}
"""What the API server fills in within a new container, port, probe or volume."""
_TELLING = ("replicas", "minReplicas", "maxReplicas", "averageUtilization", "port", "image")
"""The fields that say most about a new object that is too long to show."""


def changes(before: Object | None, after: Object | None, *, full: bool) -> list[Line]:
    """Nothing for an object that goes, or is not to be shown."""
    if after is None:
        return []
    old, new = _content(before or {}, full), _content(after, full)
    if full:
        return between(old, new)
    if before is None:
        return _gist({name: value for name, value in new.items() if name != "metadata"})
    return _first(between(_beside(old, new), _beside(new, old)), _MOST_LINES)


def _content(obj: Object, full: bool) -> Object:
    metadata = {k: v for k, v in obj.get("metadata", {}).items() if k not in _IDENTITY}
    left_out = ["apiVersion", "kind", "metadata"]
    if not full:
        left_out.append("status")
        annotations = metadata.pop("annotations", None) or {}
        if kept := {k: v for k, v in annotations.items() if k not in _RECORDS}:
            metadata["annotations"] = kept
    rest = {name: value for name, value in obj.items() if name not in left_out}
    return rest | ({"metadata": metadata} if metadata else {})


def _beside(value: Any, other: Any) -> Any:
    """`value` without what `other` has too, and without defaults in the parts that it lacks."""
    if isinstance(value, dict):
        if not isinstance(other, dict):
            return {
                name: _beside(inner, None)
                for name, inner in value.items()
                if (name, inner) not in _DEFAULTS.items()
            }
        fields = {
            name: _beside(inner, other.get(name))
            for name, inner in value.items()
            if name == "name" or name not in other or inner != other[name]
        }
        return fields or Elided()
    if not isinstance(value, list):
        return value
    named, others = _by_name(value), _by_name(other)
    if named is None or others is None:
        if isinstance(other, list) and len(value) == len(other) == 1:
            return [_beside(value[0], other[0])]
        return value if other else [_beside(item, None) for item in value]
    in_order = [n for n in named if n in others] == [n for n in others if n in named]
    items = [
        _beside(item, others.get(name))
        for name, item in named.items()
        if item != others.get(name) or not in_order
    ]
    return items or Elided()


def _by_name(items: Any) -> dict[str, Object] | None:
    """Of a list whose items each have a name of their own."""
    if not isinstance(items, list):
        return None
    found = {str(item["name"]): item for item in items if isinstance(item, dict) and "name" in item}
    return found if len(found) == len(items) else None


def _gist(body: Object) -> list[Line]:
    lines = between({}, body)
    found = list(_telling_fields(body))
    if len(lines) <= _MOST_LINES_OF_NEW or not found:
        return _first(lines, _MOST_LINES_OF_NEW)
    ordered = sorted(dict.fromkeys(found), key=lambda field: _TELLING.index(field[0]))
    return [("+", ", ".join(f"{name}: {value}" for name, value in ordered) + ", ...")]


def _telling_fields(value: Any) -> Iterator[tuple[str, str | int]]:
    if isinstance(value, list):
        for item in value:
            yield from _telling_fields(item)
    elif isinstance(value, dict):
        for name, inner in value.items():
            if name in _TELLING and isinstance(inner, str | int):
                yield name, inner
            elif not name.endswith("Probe"):
                yield from _telling_fields(inner)


def _first(lines: list[Line], most: int) -> list[Line]:
    lines = [(sign, one_line(text, _LONGEST_LINE)) for sign, text in lines]
    if len(lines) <= most + 1:
        return lines
    return [*lines[:most], (" ", f"... and {count(len(lines) - most, 'more line')}")]
