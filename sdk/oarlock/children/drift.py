"""Repairing the fields that we set on a child, and no others.

Server-side apply cannot do this. It would merge our probe handler with one that a hand edit put in
its place, which the server then refuses, and it cannot create an object only if the name is free.

Throughout, `name` is the name of the field that holds a value. It selects the rules that apply.
`managed` is the matching part of the MANAGED_FIELDS annotation.
"""

import itertools
from collections.abc import Callable, Container
from typing import Any

import msgspec

from oarlock.children import field_rules as rules
from oarlock.fields import Path
from oarlock.keys import Object
from oarlock.objects import annotations, fingerprint, labels, merge, merge_patch, without_nulls

MANAGED_FIELDS = "oarlock.dev/managed-fields"
"""The names of the fields that we last set, so that one we no longer want can be removed."""

_MAX_COMPARISONS = 10_000


def with_managed_fields(wanted: Object, *, deep: bool = True) -> Object:
    """`wanted` with the annotation that names its fields, as the other functions take it.

    `deep` also names those within lists and unions. It is not needed if none is ever dropped.
    """
    field_names = msgspec.json.encode(_field_names(wanted, "", deep), order="sorted").decode()
    result: Object = merge(wanted, {"metadata": {"annotations": {MANAGED_FIELDS: field_names}}})
    return result


def repair_patch(live: Object, wanted: Object, overruled: Container[str] = ()) -> Object:
    """The merge patch that repairs `live`, except for the `differences` that are overruled."""
    live = without_nulls(live)  # the server writes some absent fields as null
    return merge_patch(live, _repaired(live, wanted, lambda found, _: found in overruled))


def differences(live: Object, wanted: Object) -> dict[str, str]:
    """The fields that need repair, each by a fingerprint that changes when either value does."""
    found = {}

    def collect(difference: str, path: Path) -> bool:
        found[difference] = ".".join(path)
        return False

    _repaired(without_nulls(live), wanted, collect)
    return found


def _repaired(live: Object, wanted: Object, is_overruled: Callable[[str, Path], bool]) -> Any:
    """`live` as it should be. `is_overruled` is asked about each difference, and may keep it."""

    def choose(old: Any, new: Any, path: Path, name: str) -> Any:
        if old == new:
            return old
        if isinstance(old, dict) and isinstance(new, dict) and name not in rules.UNIONS:
            both = {k: choose(old.get(k), new.get(k), (*path, k), k) for k in old | new}
            return {key: value for key, value in both.items() if value is not None}
        keys = _entry_keys(name, old)
        if keys and keys == _entry_keys(name, new):
            entries = zip(old, new, keys, strict=True)
            return [choose(one, other, (*path, key), name) for one, other, key in entries]
        # hpa-marker holds a count only while a label says so. So the labels are part of
        # that difference, and the repair is tried again when they change.
        guard_labels = labels(live) if path == ("spec", "replicas") else None
        difference = fingerprint([live["kind"], path, old, new, guard_labels])[:12]
        return old if is_overruled(difference, path) else new

    fully_repaired = _repair_map(live, wanted, _managed_fields(live), "")
    return choose(live, fully_repaired, (), "")


def _managed_fields(live: Object) -> Any:
    try:
        return msgspec.json.decode(annotations(live).get(MANAGED_FIELDS, "{}"))
    except (msgspec.DecodeError, RecursionError):
        return {}


def _entry_keys(name: str, value: Any) -> list[Any]:
    if not rules.is_shared_list(name, value):
        return []
    return [rules.entry_key(name, entry) for entry in value]


def _field_names(value: Any, name: str, deep: bool) -> dict[Any, Any]:
    """The tree of its keys, without the values."""
    if rules.is_shared_list(name, value):
        return {rules.entry_key(name, entry): _field_names(entry, name, deep) for entry in value}
    if isinstance(value, dict) and (deep or name not in rules.UNIONS):
        return {key: _field_names(inner, key, deep) for key, inner in value.items()}
    if not (isinstance(value, list) and deep):
        return {}
    if name in rules.APPENDABLE_LISTS:
        return {_entry_hash(entry): {} for entry in value}
    entries = ((i, entry) for i, entry in enumerate(value) if isinstance(entry, dict | list))
    return {str(index): _field_names(entry, name, deep) for index, entry in entries}


def _repair_value(live: Any, wanted: Any, managed: Any, name: str) -> Any:
    if name == "selector" or name in rules.EXACT:
        return wanted
    if live is None and managed is None:  # newly described, so even an empty value is tried
        return wanted
    if isinstance(wanted, list) and isinstance(live, list):
        if rules.is_shared_list(name, wanted):
            return _repair_shared_list(live, wanted, managed, name)
        if name in rules.APPENDABLE_LISTS:
            return _repair_appendable_list(live, wanted, managed, name)
    if isinstance(wanted, dict) and isinstance(live, dict) and name not in rules.UNIONS:
        if name in rules.STRATEGIES and wanted.get("type") not in (None, live.get("type")):
            return wanted
        return _repair_map(live, wanted, managed, name)
    if managed and managed != _field_names(wanted, name, deep=True):  # other fields than before
        return wanted
    return live if rules.satisfies(live, wanted, name) else wanted


def _repair_map(live: Object, wanted: Object, managed: Any, name: str) -> Object:
    managed = managed if isinstance(managed, dict) else {}
    result = dict(live)
    for key in (managed.keys() & live.keys()) - wanted.keys():
        result[key] = _left_to_others(live[key], managed[key], key) or None
        if (old_name := rules.OLD_NAMES.get(key)) and old_name not in wanted:
            result[old_name] = None
    for key, value in wanted.items():
        if name in rules.STRING_MAPS:
            result[key] = value
        else:
            rule_name = rules.rule_name(name, key)
            result[key] = _repair_value(live.get(key), value, managed.get(key), rule_name)
            if (excluded := rules.EXCLUDES.get(key)) and excluded not in wanted:
                result[excluded] = None
    return {key: value for key, value in result.items() if value is not None}


def _left_to_others(live: Any, managed: Any, name: str) -> Any:
    """What stays of a field that we set and no longer want."""
    if rules.is_shared_list(name, live):
        return _repair_shared_list(live, [], managed, name)
    if name in rules.APPENDABLE_LISTS and isinstance(live, list) and managed:
        return _repair_appendable_list(live, [], managed, name)
    if name in (*rules.STRING_MAPS, "metadata") and isinstance(live, dict):
        return _repair_map(live, {}, managed, name)
    return None


def _repair_shared_list(
    live: list[Object], wanted: list[Object], managed: Any, name: str
) -> list[Object]:
    """Our entries, in our order, around everyone else's."""
    managed = managed if isinstance(managed, dict) else {}
    found = {rules.entry_key(name, entry): entry for entry in live}
    our_keys = _entry_keys(name, wanted)
    ours = (
        _repair_value(found.get(key), entry, managed.get(key), name)
        for key, entry in zip(our_keys, wanted, strict=True)
    )
    taken = {*our_keys, *(map(rules.port_number, wanted) if name == "ports" else ())}
    result: list[Object] = []
    for index, entry in enumerate(live):
        key = rules.entry_key(name, entry)
        if key in taken or (name == "ports" and rules.port_number(entry) in taken):
            result += itertools.islice(ours, 1)  # the next of ours, if one is left
        elif (key or str(index)) not in managed:  # entries with no key were noted by their place
            result.append(entry)
    return [*result, *ours]


def _repair_appendable_list(live: list[Any], wanted: list[Any], managed: Any, name: str) -> Any:
    """Without the entries that we added and no longer want, and with those that are missing."""
    dropped = set(managed if isinstance(managed, dict) else ()) - set(map(_entry_hash, wanted))
    kept = [entry for entry in live if _entry_hash(entry) not in dropped] if dropped else live
    result = kept + _missing_entries(kept, wanted, name)
    if name == "envFrom":  # the last one wins, so ours go in our order
        hashes = set(map(_entry_hash, wanted))
        places = [index for index, entry in enumerate(result) if _entry_hash(entry) in hashes]
        if len(places) == len(wanted):
            for index, entry in zip(places, wanted, strict=True):
                if _entry_hash(result[index]) != _entry_hash(entry):
                    result[index] = entry
    return result


def _entry_hash(entry: Any) -> str:
    return fingerprint(_without_blanks(entry))[:12]


def _missing_entries(live: list[Any], wanted: list[Any], name: str) -> list[Any]:
    """Equal entries are found by hash, since comparing every pair would stall on a long list."""
    present = set(map(_entry_hash, live))
    rest = [entry for entry in wanted if _entry_hash(entry) not in present]
    if len(rest) * len(live) > _MAX_COMPARISONS:
        return rest
    return [entry for entry in rest if not any(rules.satisfies(one, entry, name) for one in live)]


def _without_blanks(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_blanks(item) for item in value]
    if isinstance(value, dict):
        return {k: _without_blanks(v) for k, v in value.items() if v not in (None, "", [], {})}
    return value
