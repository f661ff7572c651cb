"""A container's CPU, in whole millicores."""

import math
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple, Self

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.quantities import format_quantity, parse_quantity

SIDES = ("requests", "limits")
"""The fields of a container's `resources`, in the order of `Amounts`."""


def parse_millis(quantity: str | int) -> int:
    """Thousandths, rounded up as the API server rounds a pod's resources."""
    return _parse_millis(str(quantity).strip())  # or the cache would keep any amount of padding


@lru_cache(maxsize=1024)
def _parse_millis(quantity: str) -> int:
    return math.ceil(parse_quantity(quantity) * 1000)


def parse_optional_millis(quantity: str | int | None) -> int | None:
    return None if quantity is None else parse_millis(quantity)


@lru_cache(maxsize=1024)
def format_millis(amount: int) -> str:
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
        return cls(parse_optional_millis(request), parse_optional_millis(limit))

    def as_resources(self) -> Object:
        return {
            side: {"cpu": format_millis(amount)}
            for side, amount in zip(SIDES, self, strict=True)
            if amount is not None
        }

    def __str__(self) -> str:
        return "/".join("none" if amount is None else format_millis(amount) for amount in self)


CpuByContainer = Mapping[str, Amounts]


def containers_cpu(pod: Object) -> dict[str, Amounts]:
    """The regular containers' CPU, in order."""
    return {c["name"]: Amounts.of(c) for c in dig(pod, "spec", "containers", default=())}


def describe_changes(before: CpuByContainer, after: CpuByContainer) -> str:
    return ", ".join(f"{name} from {before[name]} to {cpu}" for name, cpu in after.items())
