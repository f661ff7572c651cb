"""Percentiles, and the shift between two groups. Neither assumes a shape of distribution."""

import bisect
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_Z = 1.96
"""The standard normal deviate that leaves 2.5% on each side."""


class Stratum(NamedTuple):
    """The start-up times of pods that are alike but for the boost."""

    control: Sequence[float]
    boosted: Sequence[float]


class Shift(NamedTuple):
    estimate: float
    low: float
    high: float
    """With `low`, the ends of a 95% confidence interval."""


def percentile(values: Sequence[float], percent: int) -> float:
    """By nearest rank, so it is a value that was seen."""
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]


def shift(strata: Iterable[Stratum]) -> Shift | None:
    """How much lower the boosted times are. None if there are too few for an interval.

    This is the Hodges-Lehmann estimate with the Mann-Whitney interval. Both are read from the
    sorted differences of all pairs of a control time and a boosted time in one stratum. The ranks
    are those for times with no ties, which is the cautious choice while the interval includes
    its ends.
    """
    differences: Counter[float] = Counter()
    variance = 0.0
    for control, boosted in strata:
        variance += len(control) * len(boosted) * (len(control) + len(boosted) + 1) / 12
        # Times are whole seconds, so there are far fewer distinct values than pods.
        distinct = itertools.product(Counter(control).items(), Counter(boosted).items())
        for (control_time, control_pods), (boosted_time, boosted_pods) in distinct:
            differences[control_time - boosted_time] += control_pods * boosted_pods

    last = differences.total() - 1
    left_out = math.floor(last / 2 - _Z * math.sqrt(variance))
    if left_out < 0:
        return None
    ordered = sorted(differences)
    totals = list(itertools.accumulate(differences[each] for each in ordered))

    def at(index: int) -> float:
        return ordered[bisect.bisect_right(totals, index)]

    median = (at(last // 2) + at((last + 1) // 2)) / 2
    return Shift(median, at(left_out), at(last - left_out))
