"""Sprig's functions for lists. None changes the list that it is given."""

from typing import Any

from oarlock_observer.templates.calls import Function
from oarlock_observer.templates.errors import TemplateError
from oarlock_observer.templates.values.kinds import NIL_LIST
from oarlock_observer.templates.values.printing import type_name
from oarlock_observer.templates.values.structs import Struct


def _identity(value: Any) -> object:
    """Equal for values that are equal in Go, where 1, 1.0 and true all differ."""
    if isinstance(value, Struct):
        return value.type, _identity(dict(value.values))
    if isinstance(value, dict):
        return dict, frozenset((key, _identity(item)) for key, item in value.items())
    if isinstance(value, list):
        return list, tuple(map(_identity, value))
    return type(value), value


def _has(wanted: object, items: object) -> bool:
    if not isinstance(items, list | None):
        raise TemplateError(f"argument 2 must be a list, not {type_name(items)}")
    return _identity(wanted) in map(_identity, items or ())


def _without(items: list[Any], *unwanted: object) -> list[Any]:
    identities = set(map(_identity, unwanted))
    return [item for item in items if _identity(item) not in identities]


def _chunk(size: int, items: list[Any]) -> list[list[Any]]:
    if size < 1:
        raise TemplateError("the size must be at least 1")
    return [items[start : start + size] for start in range(0, len(items), size)]


FUNCTIONS = {
    "list": Function(lambda *items: list(items), rest=object, shallow=True),
    "first": Function(lambda items: items[0] if items else None, list, shallow=True),
    "last": Function(lambda items: items[-1] if items else None, list, shallow=True),
    "rest": Function(lambda items: items[1:] if items else NIL_LIST, list),
    "initial": Function(lambda items: items[:-1] if items else NIL_LIST, list),
    "append": Function(lambda items, item: [*items, item], list, object),
    "prepend": Function(lambda items, item: [item, *items], list, object),
    "concat": Function(
        lambda *lists: [item for each in lists for item in each] or NIL_LIST, rest=list
    ),
    "reverse": Function(lambda items: items[::-1], list),
    "uniq": Function(lambda items: list({_identity(item): item for item in items}.values()), list),
    "compact": Function(lambda items: list(filter(None, items)), list),
    "without": Function(_without, list, rest=object),
    "has": Function(_has, object, object),
    "chunk": Function(_chunk, int, list),
    "deepEqual": Function(lambda left, right: _identity(left) == _identity(right), object, object),
}
