"""Waiting longer after each failure."""

import random
from dataclasses import dataclass


def doubled(first: float, longest: float, failures: int) -> float:
    """Seconds to wait after `failures` earlier failures in a row."""
    return min(longest, first * (1 << min(failures, 40)))


@dataclass
class Backoff:
    """Doubling delays in seconds, with jitter so that many clients do not return in step."""

    first: float
    longest: float
    failures: int = 0

    def next(self) -> float:
        self.failures += 1
        return doubled(self.first, self.longest, self.failures - 1) * random.uniform(0.75, 1)

    def reset(self) -> None:
        self.failures = 0


@dataclass(slots=True)
class TokenBucket:
    """Allows `burst` at once and `rate` a second thereafter. Times are monotonic seconds."""

    rate: float
    burst: float
    _debt: float = 0
    _at: float = 0

    def delay(self, now: float) -> float:
        """Seconds until a token is free."""
        self._debt = max(0, self._debt - (now - self._at) * self.rate)
        self._at = now
        return max(0, (self._debt + 1 - self.burst) / self.rate)

    def take(self, now: float, cost: float = 1) -> float:
        """Reserve a token, and return the seconds to wait before using it."""
        delay = self.delay(now)
        self._debt += cost
        return delay

    def give_back(self) -> None:
        """Return a reserved token that was not used."""
        self._debt = max(0, self._debt - 1)
