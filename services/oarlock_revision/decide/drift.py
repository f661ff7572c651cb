"""Repairing the fields that we set on a child, and no others.

Server-side apply cannot do this. It would merge our probe handler with one that a hand edit put in
its place, which the server then refuses, and it cannot create an object only if the name is free.
"""

import itertools
from collections.abc import Callable, Container
from typing import Any

import msgspec

from oarlock import Object
from oarlock.errors import InvalidInput
from oarlock.fields import dig
from oarlock.objects import annotations, labels, merge, merge_patch
from oarlock.quantities import parse_quantity
from oarlock_revision.model.names import OARLOCK, fingerprint
from oarlock_revision.model.validation import PROBES

FIELDS_ANNOTATION = OARLOCK + "managed-fields"
"""The names of the fields that we last set, so that one we no longer want can be removed."""

# Lists that others may add to, by the field that identifies an entry.
_SHARED_LISTS = {
    **dict.fromkeys(("containers", "initContainers", "env", "volumes", "ports"), "name"),
    "imagePullSecrets": "name",
    "volumeMounts": "mountPath",
    "ownerReferences": "uid",
}
_APPENDABLE_LISTS = ("tolerations", "envFrom", "hostAliases", "topologySpreadConstraints")
# Their fields exclude each other, so mending one could make them invalid. They are replaced whole.
_UNIONS = (*PROBES, "env", "volumes", "ports", "seccompProfile", "lifecycle", "ownerReferences")
_STRING_MAPS = ("labels", "annotations", "data", "nodeSelector", "matchLabels")
_QUANTITY_MAPS = ("requests", "limits", "maxAllowed")
_QUANTITIES = ("sizeLimit", "divisor", "averageValue")
_OMITTED_IF_FALSE = ("hostNetwork", "hostPID", "hostIPC", "readOnly", "publishNotReadyAddresses")
_MOST_COMPARISONS = 10_000


def stamped(wanted: Object) -> Object:
    """The object to create."""
    outline = msgspec.json.encode(_outline(wanted, ""), order="sorted").decode()
    stamp = {"metadata": {"annotations": {FIELDS_ANNOTATION: outline}}}
    result: Object = merge(wanted, stamp)
    return result


def repair(live: Object, wanted: Object, overruled: Container[str] = ()) -> Object:
    """The merge patch that mends `live`, but for the `differences` that are given as overruled."""
    return merge_patch(live, _mended(live, wanted, overruled.__contains__))


def differences(live: Object, wanted: Object) -> frozenset[str]:
    """A fingerprint for each field that needs mending. It changes when either value does."""
    found: list[str] = []
    _mended(live, wanted, found.append)
    return frozenset(found)


def _mended(live: Object, wanted: Object, stays: Callable[[str], object]) -> Any:
    """`live` as it should be. `stays` is asked about each difference, and may keep it."""
    try:
        before = msgspec.json.decode(annotations(live).get(FIELDS_ANNOTATION, "{}"))
    except (msgspec.DecodeError, RecursionError):
        before = {}

    def choose(old: Any, new: Any, path: tuple[str, ...], name: str) -> Any:
        if old == new:
            return old
        if isinstance(old, dict) and isinstance(new, dict) and name not in _UNIONS:
            both = {k: choose(old.get(k), new.get(k), (*path, k), k) for k in old | new}
            return {key: value for key, value in both.items() if value is not None}
        if (keys := _identities(name, old)) and keys == _identities(name, new):
            entries = zip(old, new, keys, strict=True)
            return [choose(one, other, (*path, key), name) for one, other, key in entries]
        # What holds a count, as the replica guard does, lets go of it when a label changes.
        condition = labels(live) if path == ("spec", "replicas") else None
        return old if stays(fingerprint([live["kind"], path, old, new, condition])[:12]) else new

    return choose(live, _mend_map(live, stamped(wanted), before, ""), (), "")


def _identities(name: str, value: Any) -> list[str]:
    return [entry[_SHARED_LISTS[name]] for entry in value] if _is_shared(name, value) else []


def _is_shared(name: str, value: Any) -> bool:
    """The CRD leaves some fields open, so a list of such a name may hold anything."""
    key = _SHARED_LISTS.get(name, "")
    return bool(key and isinstance(value, list)) and all(
        isinstance(dig(entry, key), str) for entry in value
    )


def _outline(value: Any, name: str) -> Object:
    if _is_shared(name, value):
        return {entry[_SHARED_LISTS[name]]: _outline(entry, name) for entry in value}
    if not isinstance(value, dict) or name in _UNIONS:
        return {}
    return {key: _outline(inner, key) for key, inner in value.items()}


def _mend(live: Any, wanted: Any, before: Any, name: str) -> Any:
    if name == "selector":  # one more label would select other pods
        return wanted
    if isinstance(wanted, list) and isinstance(live, list):
        if _is_shared(name, wanted):
            return _mend_list(live, wanted, before, name)
        if name in _APPENDABLE_LISTS:
            return live + _absent(live, wanted, name)
    if isinstance(wanted, dict) and isinstance(live, dict) and name not in _UNIONS:
        return _mend_map(live, wanted, before, name)
    return live if _holds(live, wanted, name) else wanted


def _mend_map(live: Object, wanted: Object, before: Any, name: str) -> Object:
    before = before if isinstance(before, dict) else {}
    result = dict(live)
    for key in (before.keys() & live.keys()) - wanted.keys():
        shared = key in _SHARED_LISTS and isinstance(live[key], list)
        result[key] = (shared and _mend_list(live[key], [], before[key], key)) or None
    for key, value in wanted.items():
        if name in _STRING_MAPS:
            result[key] = value
        else:
            result[key] = _mend(live.get(key), value, before.get(key), _role(name, key))
    return {key: value for key, value in result.items() if value is not None}


def _mend_list(live: list[Object], wanted: list[Object], before: Any, name: str) -> list[Object]:
    """Our entries, in our order, around everyone else's."""
    before, key = before if isinstance(before, dict) else {}, _SHARED_LISTS[name]
    found = {entry.get(key): entry for entry in live}
    ours = (_mend(found.get(entry[key]), entry, before.get(entry[key]), name) for entry in wanted)
    identities = {entry[key] for entry in wanted}
    numbers = set(map(_port_number, wanted if name == "ports" else ()))
    result: list[Object] = []
    for entry in live:
        if entry.get(key) in identities or (numbers and _port_number(entry) in numbers):
            result += itertools.islice(ours, 1)
        elif entry.get(key) not in before:
            result.append(entry)
    return [*result, *ours]


def _port_number(entry: Object) -> str:
    """By which one of our ports is known under another name."""
    return f"{entry.get('port') or entry.get('containerPort')}/{entry.get('protocol')}"


def _absent(live: list[Any], wanted: list[Any], name: str) -> list[Any]:
    """Equal entries are found by hash, since comparing every pair would stall on a long list."""
    present = {fingerprint(_without_blanks(entry)) for entry in live}
    rest = [entry for entry in wanted if fingerprint(_without_blanks(entry)) not in present]
    if len(rest) * len(live) > _MOST_COMPARISONS:
        return rest
    return [entry for entry in rest if not any(_holds(one, entry, name) for one in live)]


def _without_blanks(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_blanks(item) for item in value]
    if isinstance(value, dict):
        return {k: _without_blanks(v) for k, v in value.items() if v not in (None, "", [], {})}
    return value


def _holds(live: Any, wanted: Any, name: str) -> bool:
    """Whether `live` is what the API server makes of `wanted`, with its defaults and spellings."""
    if wanted is None:
        return True
    if live is None:
        empty_map = wanted == {} and name != "emptyDir"
        return wanted in ("", []) or empty_map or (wanted is False and name in _OMITTED_IF_FALSE)
    if isinstance(wanted, dict) and isinstance(live, dict):
        return all(_holds(live.get(key), inner, _role(name, key)) for key, inner in wanted.items())
    if isinstance(wanted, list) and isinstance(live, list):
        pairs = zip(live, wanted, strict=False)
        return len(live) == len(wanted) and all(_holds(one, other, name) for one, other in pairs)
    if live != wanted and name in _QUANTITIES:
        try:
            return parse_quantity(live) == parse_quantity(wanted)
        except InvalidInput:
            return False
    return bool(live == wanted)


def _role(parent: str, key: str) -> str:
    """The name whose rules apply to a field."""
    return _QUANTITIES[0] if parent in _QUANTITY_MAPS else key
