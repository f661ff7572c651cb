"""A pod's CPU in whole millicores, and what Kubernetes derives from it."""

import math
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Literal, NamedTuple, Self

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.quantities import format_quantity, parse_quantity

QosClass = Literal["BestEffort", "Burstable", "Guaranteed"]


def millis(quantity: str | int) -> int:
    """Thousandths, rounded up as the API server rounds a pod's resources."""
    return _millis(str(quantity).strip())  # or the cache would keep any amount of padding


@lru_cache(maxsize=1024)
def _millis(quantity: str) -> int:
    return math.ceil(parse_quantity(quantity) * 1000)


@lru_cache(maxsize=1024)
def quantity(amount: int) -> str:
    return format_quantity(Fraction(amount, 1000))


class Amounts(NamedTuple):
    """A request and a limit, in thousandths. None is absent, which differs from zero."""

    request: int | None = None
    limit: int | None = None

    @classmethod
    def of(cls, container: Object, resource: str = "cpu") -> Self:
        """From a container, or from its status."""
        request = dig(container, "resources", "requests", resource)
        limit = dig(container, "resources", "limits", resource)
        return cls(
            None if request is None else millis(request), None if limit is None else millis(limit)
        )

    def as_resources(self) -> Object:
        sides = zip(("requests", "limits"), self, strict=True)
        return {side: {"cpu": quantity(amount)} for side, amount in sides if amount is not None}

    def __str__(self) -> str:
        return "/".join("none" if amount is None else quantity(amount) for amount in self)


ByContainer = Mapping[str, Amounts]


def containers_cpu(pod: Object) -> dict[str, Amounts]:
    """The regular containers' CPU, in order."""
    return {c["name"]: Amounts.of(c) for c in dig(pod, "spec", "containers", default=())}


def resize_patch(wanted: ByContainer) -> Object:
    """A strategic merge patch for `pods/resize`."""
    containers = [{"name": name, "resources": cpu.as_resources()} for name, cpu in wanted.items()]
    return {"spec": {"containers": containers}}


def describe_changes(before: ByContainer, after: ByContainer) -> str:
    return ", ".join(f"{name} from {before[name]} to {cpu}" for name, cpu in after.items())


class Footprint:
    """Answers what a pod would amount to if its regular containers had some other CPU."""

    def __init__(self, pod: Object) -> None:
        spec = pod["spec"]
        init = spec.get("initContainers") or ()
        self._init = [(Amounts.of(c), c.get("restartPolicy") == "Always") for c in init]
        self._memory = [Amounts.of(c, "memory") for c in (*spec["containers"], *init)]

    def qos_class(self, cpu: ByContainer) -> QosClass:
        amounts = [*cpu.values(), *(own for own, _ in self._init), *self._memory]
        if not any(request or limit for request, limit in amounts):
            return "BestEffort"
        exact = all(limit and request == limit for request, limit in amounts)
        return "Guaranteed" if exact else "Burstable"

    def total(self, cpu: ByContainer) -> Amounts:
        """The most that the pod uses at once, as LimitRanges and quotas count it."""
        return Amounts(self._peak(cpu, 0), self._peak(cpu, 1))

    def _peak(self, cpu: ByContainer, side: int) -> int:
        sidecars = starting = 0
        for own, is_sidecar in self._init:
            amount = own[side] or 0
            starting = max(starting, sidecars + amount)
            sidecars += amount if is_sidecar else 0
        return max(starting, sidecars + sum(own[side] or 0 for own in cpu.values()))
