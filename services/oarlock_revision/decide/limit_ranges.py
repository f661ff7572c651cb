"""Resources for a container that a namespace's LimitRanges will admit."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.quantities import format_quantity, parse_quantity

_MEBIBYTE = 1 << 20


def resources_within(
    limit_ranges: Sequence[Object], requests: Mapping[str, str], limits: Mapping[str, str]
) -> Object:
    """These requests and limits, each moved no further than the LimitRanges demand."""
    rules = [
        rule
        for limit_range in limit_ranges
        for rule in dig(limit_range, "spec", "limits", default=())
        if rule.get("type") == "Container"
    ]
    resources: Object = {"requests": {}, "limits": {}}
    for name in limits:
        least = max(_bounds(rules, "min", name), default=Fraction())
        limit = max(least, min([parse_quantity(limits[name]), *_bounds(rules, "max", name)]))
        ratios = _bounds(rules, "maxLimitRequestRatio", name)
        least_by_ratio = [_round_up(limit / ratio, name) for ratio in ratios if ratio]
        request = min(limit, max([parse_quantity(requests[name]), least, *least_by_ratio]))
        resources["requests"][name] = _format(request)
        resources["limits"][name] = _format(limit)
    return resources


def _bounds(rules: Sequence[Object], bound: str, name: str) -> list[Fraction]:
    return [parse_quantity(value) for rule in rules if (value := dig(rule, bound, name))]


def _round_up(value: Fraction, name: str) -> Fraction:
    unit = Fraction(1, 1000) if name == "cpu" else Fraction(_MEBIBYTE)
    return math.ceil(value / unit) * unit


def _format(value: Fraction) -> str:
    return format_quantity(value) if value % _MEBIBYTE else f"{value // _MEBIBYTE}Mi"
