"""What a LimitRange allows of a pod's CPU."""

from dataclasses import dataclass

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock_cpu_boost.model.cpu import Amounts, parse_optional_millis

_CPU_FIELDS = ("min", "max", "maxLimitRequestRatio", "default", "defaultRequest")


@dataclass(frozen=True)
class CpuRange:
    """The CPU part of one entry of a LimitRange, in thousandths."""

    name: str
    """The LimitRange's."""
    per_pod: bool
    minimum: int | None = None
    maximum: int | None = None
    max_ratio: int | None = None
    """Of the limit to the request."""

    def allows(self, cpu: Amounts) -> bool:
        request, limit = cpu.request or 0, cpu.limit or 0
        if self.minimum is not None and min(request, limit or request) < self.minimum:
            return False
        if self.maximum is not None and (not limit or max(request, limit) > self.maximum):
            return False
        if self.max_ratio is None:
            return True
        # In floats, because the API server does: it refuses some ratios that are exactly the bound.
        return bool(request and limit) and limit / request * 1000 <= self.max_ratio


def parse_ranges(limit_range: Object) -> list[CpuRange]:
    """An entry with only a default counts too: it would put a removed limit back."""
    return [
        CpuRange(
            name=limit_range["metadata"]["name"],
            per_pod=entry["type"] == "Pod",
            minimum=parse_optional_millis(dig(entry, "min", "cpu")),
            maximum=parse_optional_millis(dig(entry, "max", "cpu")),
            max_ratio=parse_optional_millis(dig(entry, "maxLimitRequestRatio", "cpu")),
        )
        for entry in dig(limit_range, "spec", "limits", default=())
        if entry["type"] in ("Container", "Pod")
        and any(dig(entry, field, "cpu") for field in _CPU_FIELDS)
    ]
