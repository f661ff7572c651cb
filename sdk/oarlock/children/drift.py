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

from oarlock.errors import InvalidInput
from oarlock.fields import Path, dig
from oarlock.keys import Object
from oarlock.objects import annotations, fingerprint, labels, merge, merge_patch
from oarlock.quantities import parse_quantity

MANAGED_FIELDS = "oarlock.dev/managed-fields"
"""The names of the fields that we last set, so that one we no longer want can be removed."""

# Lists that others may add to, by the field that identifies an entry.
_SHARED_LISTS = {
    **dict.fromkeys(("containers", "initContainers", "env", "volumes", "ports"), "name"),
    "imagePullSecrets": "name",
    "volumeMounts": "mountPath",
    "ownerReferences": "uid",
}
_APPENDABLE_LISTS = (
    "tolerations",
    "envFrom",
    "hostAliases",
    "topologySpreadConstraints",
    "finalizers",
)
# Their fields exclude each other, so a partial repair could be invalid. They are replaced whole.
_UNIONS = (
    *("readinessProbe", "livenessProbe", "startupProbe", "lifecycle", "seccompProfile"),
    *("env", "volumes", "ports", "ownerReferences"),
)
# Their `type` decides which other fields they may have.
_STRATEGIES = ("strategy", "updateStrategy")
_STRING_MAPS = ("labels", "annotations", "data", "binaryData", "nodeSelector", "matchLabels")
_QUANTITY_MAPS = ("requests", "limits", "maxAllowed")
_QUANTITIES = ("sizeLimit", "divisor", "averageValue")
_OMITTED_IF_FALSE = ("hostNetwork", "hostPID", "hostIPC", "readOnly", "publishNotReadyAddresses")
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
    return merge_patch(live, _repaired(live, wanted, lambda found, _: found in overruled))


def differences(live: Object, wanted: Object) -> dict[str, str]:
    """The fields that need repair, each by a fingerprint that changes when either value does."""
    found = {}

    def collect(difference: str, path: Path) -> bool:
        found[difference] = ".".join(path)
        return False

    _repaired(live, wanted, collect)
    return found


def _repaired(live: Object, wanted: Object, is_overruled: Callable[[str, Path], bool]) -> Any:
    """`live` as it should be. `is_overruled` is asked about each difference, and may keep it."""

    def choose(old: Any, new: Any, path: Path, name: str) -> Any:
        if old == new:
            return old
        if isinstance(old, dict) and isinstance(new, dict) and name not in _UNIONS:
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


def _entry_keys(name: str, value: Any) -> list[str]:
    return [entry[_SHARED_LISTS[name]] for entry in value] if _is_shared_list(name, value) else []


def _is_shared_list(name: str, value: Any) -> bool:
    """A CRD may leave a field open, so a list of such a name may hold anything."""
    if name not in _SHARED_LISTS or not isinstance(value, list):
        return False
    return all(isinstance(dig(entry, _SHARED_LISTS[name]), str) for entry in value)


def _field_names(value: Any, name: str, deep: bool) -> Object:
    """The tree of its keys, without the values."""
    if _is_shared_list(name, value):
        return {entry[_SHARED_LISTS[name]]: _field_names(entry, name, deep) for entry in value}
    if isinstance(value, dict) and (deep or name not in _UNIONS):
        return {key: _field_names(inner, key, deep) for key, inner in value.items()}
    if not (isinstance(value, list) and deep):
        return {}
    if name in _APPENDABLE_LISTS:
        return {_entry_hash(entry): {} for entry in value}
    entries = (_field_names(entry, name, deep) for entry in value)
    return {str(index): names for index, names in enumerate(entries) if names}


def _covers(names: Object, managed: Any) -> bool:
    """Whether every field that we last set is still wanted."""
    if not isinstance(managed, dict):
        return True
    return all(key in names and _covers(names[key], inner) for key, inner in managed.items())


def _repair_value(live: Any, wanted: Any, managed: Any, name: str) -> Any:
    if name == "selector":  # one more label would select other pods
        return wanted
    if isinstance(wanted, list) and isinstance(live, list):
        if _is_shared_list(name, wanted):
            return _repair_shared_list(live, wanted, managed, name)
        if name in _APPENDABLE_LISTS:
            return _repair_appendable_list(live, wanted, managed, name)
    if isinstance(wanted, dict) and isinstance(live, dict) and name not in _UNIONS:
        if name in _STRATEGIES and wanted.get("type") not in (None, live.get("type")):
            return wanted
        return _repair_map(live, wanted, managed, name)
    if managed and not _covers(_field_names(wanted, name, deep=True), managed):
        return wanted
    return live if _satisfies(live, wanted, name) else wanted


def _repair_map(live: Object, wanted: Object, managed: Any, name: str) -> Object:
    managed = managed if isinstance(managed, dict) else {}
    result = dict(live)
    for key in (managed.keys() & live.keys()) - wanted.keys():
        result[key] = _left_to_others(live[key], managed[key], key) or None
    for key, value in wanted.items():
        if name in _STRING_MAPS:
            result[key] = value
        else:
            rule_name = _rule_name(name, key)
            result[key] = _repair_value(live.get(key), value, managed.get(key), rule_name)
    return {key: value for key, value in result.items() if value is not None}


def _left_to_others(live: Any, managed: Any, name: str) -> Any:
    """What stays of a field that we set and no longer want."""
    if name in _SHARED_LISTS and _is_shared_list(name, live):
        return _repair_shared_list(live, [], managed, name)
    if name in _APPENDABLE_LISTS and isinstance(live, list) and managed:
        return _repair_appendable_list(live, [], managed, name)
    if name in (*_STRING_MAPS, "metadata") and isinstance(live, dict):
        return _repair_map(live, {}, managed, name)
    return None


def _repair_shared_list(
    live: list[Object], wanted: list[Object], managed: Any, name: str
) -> list[Object]:
    """Our entries, in our order, around everyone else's."""
    managed = managed if isinstance(managed, dict) else {}
    key = _SHARED_LISTS[name]
    found = {entry.get(key): entry for entry in live}
    ours = (
        _repair_value(found.get(entry[key]), entry, managed.get(entry[key]), name)
        for entry in wanted
    )
    our_keys = {entry[key] for entry in wanted}
    our_ports = set(map(_port_number, wanted)) if name == "ports" else set()
    result: list[Object] = []
    for entry in live:
        if entry.get(key) in our_keys or (our_ports and _port_number(entry) in our_ports):
            result += itertools.islice(ours, 1)  # the next of ours, if one is left
        elif entry.get(key) not in managed:
            result.append(entry)
    return [*result, *ours]


def _port_number(entry: Object) -> str:
    """Identifies one of our ports even after someone has renamed it."""
    return f"{entry.get('port') or entry.get('containerPort')}/{entry.get('protocol')}"


def _repair_appendable_list(live: list[Any], wanted: list[Any], managed: Any, name: str) -> Any:
    """Without the entries that we added and no longer want, and with those that are missing."""
    dropped = set(managed if isinstance(managed, dict) else ()) - set(map(_entry_hash, wanted))
    kept = [entry for entry in live if _entry_hash(entry) not in dropped] if dropped else live
    return kept + _missing_entries(kept, wanted, name)


def _entry_hash(entry: Any) -> str:
    return fingerprint(_without_blanks(entry))[:12]


def _missing_entries(live: list[Any], wanted: list[Any], name: str) -> list[Any]:
    """Equal entries are found by hash, since comparing every pair would stall on a long list."""
    present = set(map(_entry_hash, live))
    rest = [entry for entry in wanted if _entry_hash(entry) not in present]
    if len(rest) * len(live) > _MAX_COMPARISONS:
        return rest
    return [entry for entry in rest if not any(_satisfies(one, entry, name) for one in live)]


def _without_blanks(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_blanks(item) for item in value]
    if isinstance(value, dict):
        return {k: _without_blanks(v) for k, v in value.items() if v not in (None, "", [], {})}
    return value


def _satisfies(live: Any, wanted: Any, name: str) -> bool:
    """Whether `live` is what the API server makes of `wanted`, with its defaults and spellings."""
    if wanted is None:
        return True
    if live is None:
        empty_map = wanted == {} and name != "emptyDir"
        return wanted in ("", []) or empty_map or (wanted is False and name in _OMITTED_IF_FALSE)
    if isinstance(wanted, dict) and isinstance(live, dict):
        return all(
            _satisfies(live.get(key), inner, _rule_name(name, key)) for key, inner in wanted.items()
        )
    if isinstance(wanted, list) and isinstance(live, list):
        if len(live) != len(wanted):
            return False
        return all(_satisfies(one, other, name) for one, other in zip(live, wanted, strict=True))
    if live != wanted and name in _QUANTITIES:
        try:
            return parse_quantity(live) == parse_quantity(wanted)
        except InvalidInput:
            return False
    return bool(live == wanted)


def _rule_name(parent: str, key: str) -> str:
    """The name whose rules apply to a field. An entry such as `limits.cpu` is a quantity."""
    return _QUANTITIES[0] if parent in _QUANTITY_MAPS else key
