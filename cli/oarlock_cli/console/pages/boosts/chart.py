"""The geometry of one workload's chart. Every place is a percentage of the chart's width."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from oarlock.v1 import boosts_pb2 as pb

_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1200, 3600)
"""In seconds. No start-up of over an hour is counted."""
_MOST_STEPS = 5


class Tick(NamedTuple):
    seconds: int
    at: float


@dataclass(frozen=True)
class Chart:
    """One axis, which always has zero on it, for the start-up times and the gain."""

    start: int
    end: int
    step: int

    def at(self, seconds: float) -> float:
        return round(100 * (seconds - self.start) / (self.end - self.start), 2)

    @property
    def ticks(self) -> list[Tick]:
        return [Tick(each, self.at(each)) for each in range(self.start, self.end + 1, self.step)]


def chart_of(workload: pb.WorkloadReport) -> Chart | None:
    """None until some pod has become Ready."""
    spreads = [each for each in (workload.boosted_ready, workload.control_ready) if each.samples]
    if not spreads:
        return None
    gain = workload.gain
    least = min(0, gain.low_seconds)
    most = max(1, gain.high_seconds, *(each.p95_seconds for each in spreads))
    step = next((each for each in _STEPS if most - least <= each * _MOST_STEPS), _STEPS[-1])
    return Chart(math.floor(least / step) * step, math.ceil(most / step) * step, step)
