"""An action's request body, as a diff in YAML."""

import difflib
import json
import sys
from typing import Any

import yaml

from oarlock.keys import Object
from oarlock.v1.controller_pb2 import Action

Line = tuple[str, str]
"""`+`, `-` or a space, and the text."""

_IDENTITY_FIELDS = ("name", "namespace", "uid", "resourceVersion")
_CONTEXT_LINES = 3
_NULL = "tag:yaml.org,2002:null"


class Elided(dict[str, Any]):
    """For `between`: a map or a list that has entries, none of which is to be shown."""


def diff(action: Action, before: Object | None) -> list[Line]:
    """With no `before`, everything that the request sets is shown as added."""
    try:
        body = json.loads(action.patch or "{}")
    except ValueError:
        return [("+", action.patch)]
    if not isinstance(body, dict):
        return _added(body)
    body = _without_identity(body)
    if before is None:
        return _added(body)
    # A merge patch replaces a list whole. These two merge its entries by name.
    by_name = action.verb == "apply" or action.subresource == "resize"
    old = _yaml_lines(_touched(before, body, by_name))
    new = _yaml_lines(_without_nulls(body))
    return _folded(_compared(old, new))


def between(old: Any, new: Any) -> list[Line]:
    """Two whole values, with all their fields."""
    return _folded(_compared(_yaml_lines(old, _WholeDumper), _yaml_lines(new, _WholeDumper)))


def _added(value: Any) -> list[Line]:
    return [("+", line) for line in _yaml_lines(value)]


def _compared(old: list[str], new: list[str]) -> list[Line]:
    lines: list[Line] = []
    matcher = difflib.SequenceMatcher(None, old, new, autojunk=False)
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if tag == "equal":
            lines += [(" ", line) for line in old[old_start:old_end]]
        else:
            lines += [("-", line) for line in old[old_start:old_end]]
            lines += [("+", line) for line in new[new_start:new_end]]
    return lines


def _without_identity(body: Object) -> Object:
    """Those fields name the object and guard the write, and change nothing."""
    metadata = {k: v for k, v in (body.get("metadata") or {}).items() if k not in _IDENTITY_FIELDS}
    rest = {k: v for k, v in body.items() if k not in ("apiVersion", "kind", "metadata")}
    return ({"metadata": metadata} if metadata else {}) | rest


def _touched(old: Any, patch: Any, by_name: bool) -> Any:
    """The part of `old` that the patch speaks of."""
    if isinstance(patch, dict) and isinstance(old, dict | None):
        if old is None and not patch:
            return None
        old = old or {}
        parts = {key: _touched(old.get(key), value, by_name) for key, value in patch.items()}
        return {key: value for key, value in parts.items() if value is not None}
    if by_name and _is_named_list(old) and _is_named_list(patch):
        known = {entry["name"]: entry for entry in old}
        return [_touched(known[new["name"]], new, True) for new in patch if new["name"] in known]
    return old


def _is_named_list(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(e, dict) and "name" in e for e in value)


def _without_nulls(patch: Any) -> Any:
    if not isinstance(patch, dict):
        return patch
    return {key: _without_nulls(value) for key, value in patch.items() if value is not None}


class _Dumper(yaml.SafeDumper):
    """Writes an empty map as nothing, so that its key's line stays when it gains an entry."""

    def represent_map(self, value: Object) -> yaml.Node:
        if not value:
            return self.represent_scalar(_NULL, "")
        return self.represent_dict(value)


_Dumper.add_representer(dict, _Dumper.represent_map)


class _WholeDumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


_WholeDumper.add_representer(Elided, lambda self, _: self.represent_scalar(_NULL, ""))


def _yaml_lines(value: Any, dumper: type[yaml.SafeDumper] = _Dumper) -> list[str]:
    text = yaml.dump(value, Dumper=dumper, width=sys.maxsize, allow_unicode=True) if value else ""
    return [line for line in text.split("\n") if line.strip()]


def _folded(lines: list[Line]) -> list[Line]:
    """Keep the changes, their neighbours, and the keys that they are under."""
    kept: set[int] = set()
    parents: list[int] = []
    for index, (sign, text) in enumerate(lines):
        while parents and _depth(lines[parents[-1]][1]) >= _depth(text):
            parents.pop()
        if sign != " ":
            kept.update(parents, range(index - _CONTEXT_LINES, index + _CONTEXT_LINES + 1))
        parents.append(index)
    return [
        line if index in kept else (" ", "...")
        for index, line in enumerate(lines)
        if index in kept or index - 1 in kept
    ]


def _depth(text: str) -> int:
    """A list's entries stand in their key's column, yet are under it."""
    stripped = text.lstrip()
    return len(text) - len(stripped) + stripped.startswith("- ")
