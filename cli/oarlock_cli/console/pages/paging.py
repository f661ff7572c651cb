"""One page of a long list. Its number is in the address."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from oarlock_cli.console.addresses import url
from oarlock_cli.console.visit import Visit

T = TypeVar("T")


@dataclass(frozen=True)
class Paged(Generic[T]):
    items: Sequence[T]
    total: int
    summary: str
    """Such as `21 to 40 of 1,000`."""
    previous_url: str
    next_url: str


def page_of(visit: Visit, items: Sequence[T], size: int, parameter: str = "page") -> Paged[T]:
    """A number past the end gives the last page, since a list can shrink under its reader."""
    last = max(math.ceil(len(items) / size), 1)
    number = min(visit.number(parameter, 1), last)
    start, end = (number - 1) * size, min(number * size, len(items))

    def address(other: int) -> str:
        query = {**visit.query, parameter: other if other > 1 else None}
        return url(visit.path, query) if 1 <= other <= last else ""

    summary = f"{start + 1:,} to {end:,} of {len(items):,}"
    return Paged(items[start:end], len(items), summary, address(number - 1), address(number + 1))
