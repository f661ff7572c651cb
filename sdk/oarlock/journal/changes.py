"""The fields that a write changed, with values only where those are surely harmless."""

import re
from collections.abc import Iterator
from types import NoneType
from typing import Any, Literal

import msgspec

from oarlock.errors import one_line
from oarlock.fields import dig
from oarlock.keys import Object

_LONGEST_TEXT = 400
_DEEPEST = 20
"""A longer path stands for all below it, since each level compares its whole content again."""
_NOT_SENT: Any = object()
_METADATA = ("name", "namespace", "uid", "resourceVersion", "generation", "managedFields")
_IDENTITY = {"apiVersion", "kind", *(f"metadata.{name}" for name in _METADATA)}
"""They name the object or guard the write, or the API server keeps them."""
_MAPS = (".labels", ".annotations", ".matchLabels", ".nodeSelector")
"""Their keys are users' words, not fields."""
_COUNTS = ("replicas", "minReplicas", "maxReplicas")
_POD_SPECS = (
    ("spec",),
    ("spec", "template", "spec"),
    ("spec", "jobTemplate", "spec", "template", "spec"),
)
_HARMLESS = re.compile(
    rf"spec\.({'|'.join(_COUNTS)})"
    r"|spec(\.\w+)*\.(containers|initContainers)\[[\w-]+\]"
    r"\.(image|resources\.(limits|requests)(\.\w+|\[[\w./-]+\]))"
)


class Change(msgspec.Struct, omit_defaults=True, gc=False):
    """The fields of the message FieldChange."""

    path: str
    action: Literal["added", "changed", "removed", "set"]
    before: str = ""
    after: str = ""


def changes_of(
    sent: Object, before: Object | None, after: Object, *, applied: bool = False
) -> Iterator[Change]:
    """What differs among the fields that were sent. With no `before`, each of them is `set`.

    Other differences are left out, since `before` may be old and they may be someone else's work.
    An apply, and a list in a patch, also remove what they do not mention.
    """
    return _Comparison(known=before is not None).maps("", sent, before or {}, after, applied)


def first_values(created: Object) -> Iterator[Change]:
    """A new object's replica counts and images."""
    for name in _COUNTS:
        if (value := dig(created, "spec", name)) is not None:
            yield Change(f"spec.{name}", "added", after=_text(value))
    for at in _POD_SPECS:
        for name, container in _by_name(dig(created, *at, "containers")).items():
            path = f"{'.'.join(at)}.containers[{name}].image"
            yield Change(
                one_line(path, _LONGEST_TEXT), "added", after=_text(container.get("image"))
            )


class _Comparison:
    """`removes` says that the write also removes the fields which it does not mention."""

    def __init__(self, *, known: bool) -> None:
        """`known`: whether the object had been read, so that the old values are real."""
        self._known = known

    def maps(
        self, path: str, sent: Object, old: Object, new: Object, removes: bool
    ) -> Iterator[Change]:
        for key in sent | old if removes else sent:
            if (one := old.get(key)) != (other := new.get(key)) or not self._known:
                inner, value = _joined(path, key), sent.get(key, _NOT_SENT)
                if inner not in _IDENTITY and not (inner == "status" and value is _NOT_SENT):
                    yield from self._values(inner, value, one, other, removes)

    def _values(self, path: str, sent: Any, old: Any, new: Any, removes: bool) -> Iterator[Change]:
        whole = (
            path.startswith("status.")  # it can be large, and is written often
            or path.count(".") + path.count("[") >= _DEEPEST
            or (sent is None and not self._known)
        )
        if not whole and _all_are(dict, old, new):
            within = sent if isinstance(sent, dict) else {}
            yield from self.maps(path, within, old or {}, new or {}, removes or sent is None)
        elif not whole and _all_are(list, old, new) and _are_named(old) and _are_named(new):
            yield from self._items(path, _by_name(sent), _by_name(old), _by_name(new))
        elif sent is not _NOT_SENT or new is None:
            yield self._change(path, old, new)

    def _items(self, path: str, sent: Object, old: Object, new: Object) -> Iterator[Change]:
        for name in sent | old:
            if (one := old.get(name)) == (other := new.get(name)):
                continue
            inner = f"{path}[{name}]"
            if other is None or (one is None and self._known):
                yield self._change(inner, one, other)
            else:
                within = {k: v for k, v in sent.get(name, {}).items() if k != "name"}
                yield from self.maps(inner, within, one or {}, other, removes=True)

    def _change(self, path: str, old: Any, new: Any) -> Change:
        change = Change(one_line(path, _LONGEST_TEXT), "changed")
        if new is None:
            change.action = "removed"
        elif old is None:
            change.action = "added" if self._known else "set"
        if _HARMLESS.fullmatch(path):
            change.before, change.after = _text(old), _text(new)
        return change


def _joined(path: str, key: str) -> str:
    if not path:
        return key
    is_field = key.isidentifier() and not (path == "data" or path.endswith(_MAPS))
    return f"{path}.{key}" if is_field else f"{path}[{key}]"


def _all_are(type_: type, old: Any, new: Any) -> bool:
    """One of the two may be absent."""
    either = (type_, NoneType)
    return isinstance(old, either) and isinstance(new, either) and bool(old or new)


def _are_named(items: list[Any] | None) -> bool:
    """Whether each item has a name of its own."""
    return len(_by_name(items)) == len(items or ())


def _by_name(items: Any) -> Object:
    if not isinstance(items, list | tuple):
        return {}
    maps = [item for item in items if isinstance(item, dict)]
    return {item["name"]: item for item in maps if isinstance(item.get("name"), str)}


def _text(value: Any) -> str:
    return one_line(value, _LONGEST_TEXT) if isinstance(value, str | int | float) else ""
