"""Sprig's functions for maps. Those that change a map refuse one from the template's input."""

from itertools import zip_longest
from typing import Any

from oarlock_observer.templates.calls import Function
from oarlock_observer.templates.errors import TemplateError
from oarlock_observer.templates.values.kinds import OwnDict
from oarlock_observer.templates.values.printing import to_text


def _dict(*items: object) -> OwnDict:
    return OwnDict(zip_longest(map(to_text, items[::2]), items[1::2], fillvalue=""))


def _own(target: dict[str, Any]) -> OwnDict:
    if not isinstance(target, OwnDict):
        raise TemplateError("the record's maps cannot be changed; use deepCopy first")
    return target


def _set(target: dict[str, Any], key: str, value: object) -> OwnDict:
    _own(target)[key] = value
    return _own(target)


def _unset(target: dict[str, Any], key: str) -> OwnDict:
    _own(target).pop(key, None)
    return _own(target)


def _copy(value: Any) -> Any:
    if isinstance(value, dict):
        return OwnDict({key: _copy(item) for key, item in value.items()})
    return list(map(_copy, value)) if isinstance(value, list) and value else value


def _merge(target: dict[str, Any], *sources: dict[str, Any], overwrite: bool = False) -> OwnDict:
    """Maps within maps are merged too. Without `overwrite`, only an empty value gives way."""
    pairs = [(target, source) for source in reversed(_copy(list(sources)))]
    while pairs:
        into, source = pairs.pop()
        for key, value in source.items():
            if isinstance(value, dict) and isinstance(into.get(key), dict):
                pairs.append((into[key], value))
            elif overwrite or (value is not None and not into.get(key)):
                _own(into)[key] = value
    return _own(target)


def _omit(source: dict[str, Any], *keys: str) -> OwnDict:
    return OwnDict({key: source[key] for key in source.keys() - set(keys)})


def _dig(*arguments: Any) -> Any:
    *keys, default, value = arguments
    for key in keys:
        if not isinstance(key, str) or not isinstance(value, dict):
            raise TemplateError("it takes keys, a default, and maps within maps")
        if key not in value:
            return default
        value = value[key]
    return value


FUNCTIONS = {
    "dict": Function(_dict, rest=object),
    "get": Function(lambda source, key: source.get(key, ""), dict, str, shallow=True),
    "hasKey": Function(lambda source, key: key in source, dict, str, shallow=True),
    "dig": Function(_dig, object, object, object, rest=object, shallow=True),
    "set": Function(_set, dict, str, object, shallow=True),
    "unset": Function(_unset, dict, str, shallow=True),
    "keys": Function(lambda *maps: [key for each in maps for key in sorted(each)], rest=dict),
    "values": Function(lambda source: [source[key] for key in sorted(source)], dict),
    "pluck": Function(
        lambda key, *maps: [each[key] for each in maps if key in each], str, rest=dict
    ),
    "pick": Function(
        lambda source, *keys: OwnDict({key: source[key] for key in keys if key in source}),
        dict,
        rest=str,
    ),
    "omit": Function(_omit, dict, rest=str),
    "merge": Function(_merge, dict, rest=dict),
    "mergeOverwrite": Function(lambda *maps: _merge(*maps, overwrite=True), dict, rest=dict),
    "deepCopy": Function(_copy, object),
}
