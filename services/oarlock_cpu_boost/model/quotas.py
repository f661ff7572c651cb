"""How much CPU a ResourceQuota has left, and which pods it covers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from oarlock.fields import dig
from oarlock.keys import Kind, Object
from oarlock_cpu_boost.model.cpu import Amounts, parse_millis, parse_optional_millis

RESOURCE_QUOTA = Kind("ResourceQuota", "", "v1")


@dataclass(frozen=True)
class Quota:
    name: str
    room: Amounts
    """What is left. None where the quota sets no bound."""
    scopes: Sequence[Object] = ()

    @property
    def bounds_cpu(self) -> bool:
        return self.room != Amounts()

    def shortfall(self, needed: Amounts) -> list[int]:
        """By how much the requests and the limits would go over it."""
        return [
            0 if room is None else max(0, (amount or 0) - room)
            for amount, room in zip(needed, self.room, strict=True)
        ]

    def has_room_for(self, needed: Amounts) -> bool:
        return not any(self.shortfall(needed))

    def covers(self, pod: Object) -> bool:
        return all(_in_scope(pod["spec"], scope) for scope in self.scopes)


def parse_quota(quota: Object) -> Quota:
    scopes = [{"scopeName": name} for name in dig(quota, "spec", "scopes", default=())]
    scopes += dig(quota, "spec", "scopeSelector", "matchExpressions", default=())
    room = Amounts(_room(quota, "cpu", "requests.cpu"), _room(quota, "limits.cpu"))
    return Quota(quota["metadata"]["name"], room, scopes)


def quota_usage(pod: Object, total: Amounts) -> Amounts:
    """What a quota counts for a pod whose containers come to this total."""
    overhead = parse_optional_millis(dig(pod, "spec", "overhead", "cpu")) or 0
    return Amounts((total.request or 0) + overhead, (total.limit or 0) + overhead)


def _room(quota: Object, *resources: str) -> int | None:
    """The least that is left of these resources; None if the quota bounds none of them."""
    rooms = []
    for resource in resources:
        used = dig(quota, "status", "used", resource, default=0)
        # The status lags the spec, and either may be the one in force when the pod arrives.
        for part in ("spec", "status"):
            hard = dig(quota, part, "hard", resource)
            if hard is not None:
                rooms.append(parse_millis(hard) - parse_millis(used))
    return min(rooms, default=None)


def _in_scope(spec: Object, scope: Object) -> bool:
    match scope["scopeName"]:
        case "Terminating":
            return spec.get("activeDeadlineSeconds") is not None
        case "NotTerminating":
            return spec.get("activeDeadlineSeconds") is None
        case "BestEffort":  # such a pod has no CPU to boost
            return False
        case "PriorityClass":
            return _matches_priority_class(spec.get("priorityClassName"), scope)
        case "CrossNamespacePodAffinity":
            return any(
                term.get("namespaces") or term.get("namespaceSelector") is not None
                for term in _affinity_terms(spec)
            )
    return True  # for an unknown scope, skipping a boost is the lesser harm


def _matches_priority_class(name: str | None, scope: Object) -> bool:
    values = scope.get("values") or ()
    match scope.get("operator", "Exists"):
        case "In":
            return name in values
        case "NotIn":
            return name not in values
        case "Exists":
            return bool(name)
        case _:  # DoesNotExist
            return not name


def _affinity_terms(spec: Object) -> Iterable[Object]:
    for kind in ("podAffinity", "podAntiAffinity"):
        affinity = dig(spec, "affinity", kind, default={})
        yield from affinity.get("requiredDuringSchedulingIgnoredDuringExecution") or ()
        for weighted in affinity.get("preferredDuringSchedulingIgnoredDuringExecution") or ():
            yield weighted["podAffinityTerm"]
