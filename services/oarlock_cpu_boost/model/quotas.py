"""What a namespace's LimitRanges and ResourceQuotas allow of a pod's CPU."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from oarlock.fields import dig
from oarlock.keys import Kind, Object
from oarlock_cpu_boost.model.cpu import Amounts, millis

LIMIT_RANGE = Kind("LimitRange", "", "v1")
RESOURCE_QUOTA = Kind("ResourceQuota", "", "v1")

_BOUNDS = ("min", "max", "maxLimitRequestRatio")


@dataclass(frozen=True)
class Range:
    """The CPU part of one entry of a LimitRange, in thousandths."""

    name: str
    per_pod: bool
    least: int | None = None
    most: int | None = None
    ratio: int | None = None

    def allows(self, cpu: Amounts) -> bool:
        request, limit = cpu.request or 0, cpu.limit or 0
        if self.least is not None and min(request, limit or request) < self.least:
            return False
        if self.most is not None and (not limit or max(request, limit) > self.most):
            return False
        # In floats, because the API server does: it refuses some ratios that are exactly the bound.
        return self.ratio is None or bool(
            request and limit and limit / request * 1000 <= self.ratio
        )


def parse_ranges(limit_range: Object) -> list[Range]:
    """An entry with only a default counts too: it would put a removed limit back."""
    return [
        Range(
            limit_range["metadata"]["name"],
            entry["type"] == "Pod",
            *(_cpu(entry.get(bound)) for bound in _BOUNDS),
        )
        for entry in dig(limit_range, "spec", "limits", default=())
        if entry["type"] in ("Container", "Pod")
        and any(dig(entry, part, "cpu") for part in (*_BOUNDS, "default", "defaultRequest"))
    ]


@dataclass(frozen=True)
class Quota:
    name: str
    room: Amounts
    """What is left. None where the quota sets no bound."""
    scopes: Sequence[Object] = ()

    @property
    def bounds_cpu(self) -> bool:
        return self.room != Amounts()

    def lacking(self, needed: Amounts) -> list[int]:
        """By how much the requests and the limits would go over it."""
        return [
            0 if room is None else max(0, (amount or 0) - room)
            for amount, room in zip(needed, self.room, strict=True)
        ]

    def covers(self, pod: Object) -> bool:
        return all(_in_scope(pod["spec"], scope) for scope in self.scopes)


def charge(pod: Object, total: Amounts) -> Amounts:
    """What a quota counts for a pod whose containers come to this total."""
    overhead = _cpu(pod["spec"].get("overhead")) or 0
    return Amounts(*((amount or 0) + overhead for amount in total))


def parse_quota(quota: Object) -> Quota:
    def room(*resources: str) -> int | None:
        # The status lags the spec, and either may be the one in force when the pod arrives.
        return min(
            (
                millis(hard) - millis(dig(quota, "status", "used", resource, default=0))
                for resource in resources
                for part in ("spec", "status")
                if (hard := dig(quota, part, "hard", resource)) is not None
            ),
            default=None,
        )

    scopes = [{"scopeName": name} for name in dig(quota, "spec", "scopes", default=())]
    scopes += dig(quota, "spec", "scopeSelector", "matchExpressions", default=())
    left = Amounts(room("cpu", "requests.cpu"), room("limits.cpu"))
    return Quota(quota["metadata"]["name"], left, scopes)


@dataclass(frozen=True)
class Constraints:
    """All that bear on one pod."""

    ranges: Sequence[Range] = ()
    quotas: Sequence[Quota] = ()
    siblings: int = 0
    """Pods like it that are still to be created, for which quotas must keep room."""

    @property
    def need_limits(self) -> bool:
        """Without a limit, a container would be refused or given a default one."""
        return bool(self.ranges) or any(quota.room.limit is not None for quota in self.quotas)

    def objection(
        self, pod: Object, containers: Collection[Amounts], total: Amounts, unboosted: Amounts
    ) -> str:
        """What would refuse the pod with this CPU, or its siblings; empty if nothing would."""
        for entry in self.ranges:
            if not all(map(entry.allows, [total] if entry.per_pod else containers)):
                return f"the LimitRange {entry.name} does not allow it"
        sides = zip(charge(pod, total), charge(pod, unboosted), strict=True)
        needed = Amounts(*((own or 0) + self.siblings * (each or 0) for own, each in sides))
        others = f" and {self.siblings} more of its controller's pods" if self.siblings else ""
        for quota in self.quotas:
            if any(quota.lacking(needed)):
                return f"the ResourceQuota {quota.name} has no room for it{others}"
        return ""


def _cpu(resources: Object | None) -> int | None:
    given = dig(resources, "cpu")
    return None if given is None else millis(given)


def _in_scope(spec: Object, scope: Object) -> bool:
    match scope["scopeName"]:
        case "Terminating":
            return spec.get("activeDeadlineSeconds") is not None
        case "NotTerminating":
            return spec.get("activeDeadlineSeconds") is None
        case "BestEffort":  # such a pod has no CPU to boost
            return False
        case "PriorityClass":
            name, operator = spec.get("priorityClassName"), scope.get("operator", "Exists")
            found = name in (scope.get("values") or ()) if "In" in operator else bool(name)
            return found == (operator in ("In", "Exists"))
        case "CrossNamespacePodAffinity":
            return any(
                term.get("namespaces") or term.get("namespaceSelector") is not None
                for term in _affinity_terms(spec)
            )
    return True  # for an unknown scope, skipping a boost is the lesser harm


def _affinity_terms(spec: Object) -> Iterable[Object]:
    for kind in ("podAffinity", "podAntiAffinity"):
        affinity = dig(spec, "affinity", kind, default={})
        yield from affinity.get("requiredDuringSchedulingIgnoredDuringExecution") or ()
        for weighted in affinity.get("preferredDuringSchedulingIgnoredDuringExecution") or ():
            yield weighted["podAffinityTerm"]
