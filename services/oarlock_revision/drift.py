"""Repairing the fields that we set on a child, and no others.

Server-side apply cannot do this. It would merge our probe handler with one that a hand edit put in
its place, which the server then refuses, and it cannot create an object only if the name is free.
"""

from typing import Any

import msgspec

from oarlock import Object
from oarlock.errors import InvalidInput
from oarlock.fields import dig
from oarlock.objects import annotations, merge, merge_patch
from oarlock.quantities import parse_quantity
from oarlock_revision.names import OARLOCK
from oarlock_revision.validation import PROBES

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
_UNIONS = (*PROBES, "env", "volumes", "ports", "seccompProfile", "ownerReferences")
_STRING_MAPS = ("labels", "annotations", "data", "nodeSelector", "matchLabels")
_QUANTITY_MAPS = ("requests", "limits", "maxAllowed")
_QUANTITIES = ("sizeLimit", "divisor", "averageValue")
_OMITTED_IF_FALSE = ("hostNetwork", "hostPID", "hostIPC", "readOnly", "publishNotReadyAddresses")


def stamped(wanted: Object) -> Object:
    """The object to create."""
    outline = msgspec.json.encode(_outline(wanted, ""), order="sorted").decode()
    stamp = {"metadata": {"annotations": {FIELDS_ANNOTATION: outline}}}
    result: Object = merge(wanted, stamp)
    return result


def repair(live: Object, wanted: Object) -> Object:
    """The merge patch that mends `live`; empty if it needs none."""
    try:
        before = msgspec.json.decode(annotations(live).get(FIELDS_ANNOTATION, "{}"))
    except msgspec.DecodeError:
        before = {}
    return merge_patch(live, _mend_map(live, stamped(wanted), before, ""))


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
            return live + [w for w in wanted if not any(_holds(it, w, name) for it in live)]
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
    ours = [_mend(found.get(entry[key]), entry, before.get(entry[key]), name) for entry in wanted]
    identities = {entry[key] for entry in wanted}
    result = []
    for entry in live:
        if entry.get(key) in identities or (name == "ports" and _same_number(entry, wanted)):
            result += ours[:1]
            del ours[:1]
        elif entry.get(key) not in before:
            result.append(entry)
    return result + ours


def _same_number(port: Object, wanted: list[Object]) -> bool:
    """Whether this is one of our ports under another name."""

    def number(entry: Object) -> tuple[Any, Any]:
        return entry.get("port") or entry.get("containerPort"), entry.get("protocol")

    return number(port) in map(number, wanted)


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
