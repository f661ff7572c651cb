"""What the built-in kinds need of a repair. The name of a field selects its rules."""

from typing import Any

from oarlock.errors import InvalidInput
from oarlock.fields import dig
from oarlock.quantities import parse_quantity

SHARED_LISTS = {
    **dict.fromkeys(("containers", "initContainers", "env", "volumes", "ports"), "name"),
    "imagePullSecrets": "name",
    "volumeMounts": "mountPath",
    "ownerReferences": "uid",
}
"""Lists that others may add to, by the field that identifies an entry."""
APPENDABLE_LISTS = (
    *("tolerations", "envFrom", "hostAliases", "topologySpreadConstraints"),
    "finalizers",
)
"""The same, where only its whole content identifies an entry."""
UNIONS = (
    *("readinessProbe", "livenessProbe", "startupProbe", "lifecycle", "seccompProfile"),
    *("env", "volumes", "ports", "port", "ownerReferences"),
)
"""Their fields exclude each other, so a partial repair may be invalid. Each is replaced whole."""
STRATEGIES = ("strategy", "updateStrategy")
"""Their `type` decides which other fields they may have."""
EXCLUDES = {"minAvailable": "maxUnavailable", "maxUnavailable": "minAvailable"}
"""In a PodDisruptionBudget."""
OLD_NAMES = {"serviceAccountName": "serviceAccount"}
"""The server keeps a copy under the old name, and would restore the field from it."""
EXACT = ("podSelector", "namespaceSelector", "from", "to")
"""One more field would select other pods."""
STRING_MAPS = ("labels", "annotations", "data", "binaryData", "nodeSelector", "matchLabels")

_QUANTITY_MAPS = ("requests", "limits", "maxAllowed", "hard")
_QUANTITIES = ("sizeLimit", "divisor", "averageValue")
_OMITTED_IF_ZERO = (
    *("hostNetwork", "hostPID", "hostIPC", "readOnly", "publishNotReadyAddresses"),
    *("initialDelaySeconds", "minReadySeconds", "paused", "stdin", "stdinOnce", "tty"),
)


def entry_key(name: str, entry: Any) -> str | None:
    """What identifies an entry of a shared list. Only a container's ports may mix with no name."""
    key = dig(entry, SHARED_LISTS[name])
    if key is None and name == "ports" and dig(entry, "containerPort"):
        return port_number(entry)
    return key if isinstance(key, str) else None


def is_shared_list(name: str, value: Any) -> bool:
    """A CRD may leave a field open, so a list of such a name may hold anything."""
    if name not in SHARED_LISTS or not isinstance(value, list):
        return False
    return all(entry_key(name, entry) is not None for entry in value)


def port_number(entry: Any) -> str:
    """Identifies one of our ports even after someone has renamed it."""
    number = dig(entry, "port") or dig(entry, "containerPort")
    return f"{number}/{dig(entry, 'protocol', default='TCP')}"


def satisfies(live: Any, wanted: Any, name: str) -> bool:
    """Whether `live` is what the API server makes of `wanted`, with its defaults and spellings."""
    if wanted is None:
        return True
    if live is None:
        # Any other empty object is stored, and means something, as `emptyDir: {}` does.
        empty_map = wanted == {} and name in (*STRING_MAPS, *_QUANTITY_MAPS)
        return wanted in ("", []) or empty_map or (wanted == 0 and name in _OMITTED_IF_ZERO)
    if name in EXACT:
        return bool(live == wanted)
    if isinstance(wanted, dict) and isinstance(live, dict):
        return all(
            satisfies(live.get(key), inner, rule_name(name, key)) for key, inner in wanted.items()
        )
    if isinstance(wanted, list) and isinstance(live, list):
        if len(live) != len(wanted):
            return False
        return all(satisfies(one, other, name) for one, other in zip(live, wanted, strict=True))
    if live != wanted and name in _QUANTITIES:
        try:
            return parse_quantity(live) == parse_quantity(wanted)
        except InvalidInput:
            return False
    return bool(live == wanted)


def rule_name(parent: str, key: str) -> str:
    """The name whose rules apply to a field. An entry such as `limits.cpu` is a quantity."""
    return _QUANTITIES[0] if parent in _QUANTITY_MAPS else key
