"""The geometry of a bar that is divided among several amounts."""

from collections.abc import Iterable
from typing import NamedTuple

_NARROWEST = 1.5
"""In percent. One node in a thousand must still be seen."""


class Segment(NamedTuple):
    style: str
    x: float
    width: float
    """Like `x`, in percent of the bar."""


def segments(parts: Iterable[tuple[str, int, *tuple[str, ...]]]) -> list[Segment]:
    """Each part is a CSS class, an amount and any words. Together they fill the bar."""
    present = [(style, amount) for style, amount, *_ in parts if amount > 0]
    total = sum(amount for _, amount in present)
    widths = [max(100 * amount / total, _NARROWEST) for _, amount in present]
    found, x = [], 0.0
    for (style, _), width in zip(present, widths, strict=True):
        fitted = 100 * width / sum(widths)
        found.append(Segment(style, round(x, 2), round(fitted, 2)))
        x += fitted
    return found
