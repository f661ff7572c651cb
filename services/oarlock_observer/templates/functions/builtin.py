"""The functions of text/template itself."""

from typing import Any
from urllib.parse import quote_plus

from oarlock_observer.templates.calls import Function
from oarlock_observer.templates.errors import TemplateError
from oarlock_observer.templates.limits import Run
from oarlock_observer.templates.values.kinds import (
    StringMap,
    from_bytes,
    is_int,
    is_nil,
    is_stray_byte,
    map_characters,
    to_bytes,
)
from oarlock_observer.templates.values.printing import to_text, type_name

_HTML = str.maketrans(
    {"<": "&lt;", ">": "&gt;", "&": "&amp;", '"': "&#34;", "'": "&#39;", "\0": "\ufffd"}
)


def _length(value: object) -> int:
    if isinstance(value, str):
        return len(value) if value.isascii() else len(to_bytes(value))
    if isinstance(value, list | dict):
        return len(value)
    raise TemplateError(f"{type_name(value)} has no length")


def _index(run: Run, value: Any, *keys: Any) -> Any:
    if value is None:
        raise TemplateError("there is no value to look in")
    for key in keys:
        if isinstance(value, dict) and isinstance(key, str):
            value = value.get(key, "" if isinstance(value, StringMap) else None)
        elif isinstance(value, list | str) and is_int(key):
            items = to_bytes(value) if isinstance(value, str) else value
            if isinstance(value, str):
                run.spend_on(value)
            if not 0 <= key < len(items):
                raise TemplateError(f"{key} is out of range for a length of {len(items)}")
            value = items[key]
        else:
            raise TemplateError(f"cannot look up {type_name(key)} in {type_name(value)}")
    return value


def _slice(value: object, *bounds: int) -> Any:
    if not isinstance(value, str | list):
        raise TemplateError(f"cannot take a part of {type_name(value)}")
    if len(bounds) > 2:
        raise TemplateError("it takes only a start and an end")
    length = _length(value)
    start, end = (*bounds, *(0, length)[len(bounds) :])
    if not 0 <= start <= end <= length:
        raise TemplateError(f"{start} to {end} is out of range for a length of {length}")
    return from_bytes(to_bytes(value)[start:end]) if isinstance(value, str) else value[start:end]


def _kind(value: object) -> type:
    return next((kind for kind in (bool, int, list, dict) if isinstance(value, kind)), type(value))


def _incomparable(left: object, right: object) -> TemplateError:
    return TemplateError(f"cannot compare {type_name(left)} with {type_name(right)}")


def _equal(left: object, right: object) -> bool:
    if left is not None and right is not None and _kind(left) is not _kind(right):
        raise _incomparable(left, right)
    if is_nil(left) or is_nil(right):
        return is_nil(left) and is_nil(right)
    if isinstance(left, list | dict):
        raise _incomparable(left, right)
    return left == right


def _less(left: Any, right: Any) -> bool:
    if _kind(left) is not _kind(right) or _kind(left) not in (int, float, str):
        raise _incomparable(left, right)
    return bool(to_bytes(left) < to_bytes(right) if isinstance(left, str) else left < right)


def _at_most(left: object, right: object) -> bool:
    return _less(left, right) or left == right


def _print(*values: object) -> str:
    """A space goes between two values if neither is a string."""
    parts, after_string = [], True
    for value in values:
        is_string = isinstance(value, str)
        parts.append(to_text(value) if is_string or after_string else " " + to_text(value))
        after_string = is_string
    return "".join(parts)


def _to_escape(values: tuple[object, ...]) -> str:
    return _print(*("<no value>" if value is None else value for value in values))


def _escape_for_js(char: str) -> str:
    if char in "\\'\"":
        return "\\" + char
    is_kept = char.isprintable() or char == "\x7f" or is_stray_byte(char)
    return char if is_kept and char not in "<>&=" else f"\\u{ord(char):04X}"


FUNCTIONS = {
    # The evaluator stops at an argument that settles these two. Otherwise the last one does.
    "and": Function(lambda *values: values[-1], object, rest=object, shallow=True),
    "or": Function(lambda *values: values[-1], object, rest=object, shallow=True),
    "not": Function(lambda value: not value, object, shallow=True),
    "len": Function(_length, object, shallow=True),
    "index": Function(_index, object, rest=object, needs_run=True, shallow=True),
    "slice": Function(_slice, object, rest=int),
    "eq": Function(
        lambda left, *others: any(_equal(left, other) for other in others),
        object,
        object,
        rest=object,
    ),
    "ne": Function(lambda left, right: not _equal(left, right), object, object),
    "lt": Function(_less, object, object),
    "le": Function(_at_most, object, object),
    "gt": Function(lambda left, right: not _at_most(left, right), object, object),
    "ge": Function(lambda left, right: not _less(left, right), object, object),
    "print": Function(_print, rest=object),
    "println": Function(lambda *values: " ".join(map(to_text, values)) + "\n", rest=object),
    "html": Function(lambda *values: _to_escape(values).translate(_HTML), rest=object),
    "js": Function(lambda *values: map_characters(_to_escape(values), _escape_for_js), rest=object),
    "urlquery": Function(lambda *values: quote_plus(to_bytes(_to_escape(values))), rest=object),
}
