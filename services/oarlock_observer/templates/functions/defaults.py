"""Sprig's functions that choose a value, or ask what it is."""

from typing import NoReturn

from oarlock_observer.templates.calls import Function
from oarlock_observer.templates.errors import TemplateError
from oarlock_observer.templates.values.kinds import NilPointer
from oarlock_observer.templates.values.printing import type_name

_KINDS: dict[type, str] = {
    type(None): "invalid",
    bool: "bool",
    int: "int",
    float: "float64",
    str: "string",
    list: "slice",
    dict: "map",
    NilPointer: "ptr",
}


def _kind(value: object) -> str:
    return next((name for kind, name in _KINDS.items() if isinstance(value, kind)), "struct")


def _fail(message: str) -> NoReturn:
    raise TemplateError(message[:200])


FUNCTIONS = {
    "default": Function(
        lambda default, value=None, *_: value or default, object, rest=object, shallow=True
    ),
    "empty": Function(lambda value: not value, object, shallow=True),
    "coalesce": Function(
        lambda *values: next(filter(None, values), None), rest=object, shallow=True
    ),
    "all": Function(lambda *values: all(values), rest=object, shallow=True),
    "any": Function(lambda *values: any(values), rest=object, shallow=True),
    "ternary": Function(
        lambda yes, no, test: yes if test else no, object, object, bool, shallow=True
    ),
    "kindOf": Function(_kind, object, shallow=True),
    "kindIs": Function(lambda kind, value: kind == _kind(value), str, object, shallow=True),
    "typeOf": Function(type_name, object, shallow=True),
    "typeIs": Function(lambda name, value: name == type_name(value), str, object, shallow=True),
    "fail": Function(_fail, str),
}
