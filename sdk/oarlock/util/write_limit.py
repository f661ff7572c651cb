"""A limit on repeating one write, for when another controller keeps undoing it."""

from collections import deque
from datetime import datetime, timedelta

from oarlock.util.recent import Recent

_REMEMBERED = 10_000


class WriteLimit:
    """Allows the same write to one object `times` times within `period`.

    A different write is always allowed, and starts the count again.
    """

    def __init__(self, times: int, period: timedelta) -> None:
        self._times = times
        self._period = period
        self._latest: Recent[str, tuple[str, deque[datetime]]] = Recent(_REMEMBERED)

    def wait(self, uid: str, write: str, now: datetime) -> timedelta:
        """How long this write has to wait. Zero if it may be made now."""
        last, moments = self._latest.get(uid, ("", deque()))
        if last != write or len(moments) < self._times:
            return timedelta()
        return min(max(moments[0] + self._period - now, timedelta()), self._period)

    def record(self, uid: str, write: str, now: datetime) -> None:
        last, moments = self._latest.get(uid, (None, deque()))
        if last != write:
            moments = deque(maxlen=self._times)
        moments.append(now)
        self._latest[uid] = (write, moments)
