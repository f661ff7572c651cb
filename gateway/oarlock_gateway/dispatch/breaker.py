"""Noticing a key that writes and is woken again, round and round."""

from collections.abc import Sequence
from dataclasses import dataclass

from oarlock.backoff import TokenBucket

_INDIRECT_COST = 0.1
"""A run that writes other objects than the one that woke it is usually honest work. It takes ten
times as many of them to trip the breaker."""


@dataclass(slots=True)
class Breaker:
    """One key's. It opens when the key keeps writing, and closes when a run finds nothing to do."""

    budget: TokenBucket
    reason: str = ""
    """Why it is open."""

    @classmethod
    def with_burst(cls, burst: int) -> "Breaker":
        return cls(TokenBucket(1, burst))

    def note_run(self, woken_by: str, written: Sequence[str], now: float) -> None:
        """Take note of an event-driven run."""
        if not written:
            self.reason = ""
            return
        direct = woken_by in written
        if self.budget.delay(now):
            self.reason = (
                f"{woken_by} changes again after each write: is another writer undoing them?"
                if direct
                else f"writes to {written[0]} and changes to {woken_by} follow each other in a loop"
            )
        else:
            self.budget.take(now, 1 if direct else _INDIRECT_COST)
