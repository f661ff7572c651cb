"""Noticing a hot loop: a key that writes, is woken by the result, and writes again."""

from collections.abc import Sequence
from dataclasses import dataclass

from oarlock.util.backoff import TokenBucket

_INDIRECT_COST = 0.1
"""A run that writes other objects than the one that woke it is usually useful work. It takes ten
times as many of them to trip the breaker."""

_TIMER_SLACK = 0.9
"""Two runs that were scheduled an interval apart may begin a little closer together."""


@dataclass(slots=True)
class Breaker:
    """One key's. It opens when the key keeps writing, and closes once a run finds nothing to do
    after a whole interval, in which the other writer would have written again.
    """

    budget: TokenBucket
    interval: float
    last_write: float = 0
    reason: str = ""
    """Why it is open."""

    @classmethod
    def closed(cls, burst: int, interval: float) -> "Breaker":
        return cls(TokenBucket(1, burst), interval)

    def note_run(self, woken_by: str, written: Sequence[str], now: float) -> None:
        """Take note of an event-driven run that began at `now`."""
        if not written:
            if now - self.last_write >= self.interval * _TIMER_SLACK:
                self.reason = ""
            return
        self.last_write = now
        direct = woken_by in written
        if self.budget.delay(now):
            self.reason = (
                f"{woken_by} changes again after each write: is another writer undoing them?"
                if direct
                else f"writes to {written[0]} and changes to {woken_by} follow each other in a loop"
            )
        else:
            self.budget.take(now, 1 if direct else _INDIRECT_COST)
