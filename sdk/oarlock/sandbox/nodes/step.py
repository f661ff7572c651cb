"""One look at a pod: the time, and what comes of it beside a new status."""

import math
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from oarlock.times import format_time, parse_time


class Notice(NamedTuple):
    """An Event to record."""

    reason: str
    message: str
    field_path: str = ""


@dataclass
class Step:
    now: float
    moments: dict[str, float]
    """When things happened to the pod, more exactly than its status says. The caller keeps it."""
    wake_at: float = math.inf
    notices: list[Notice] = field(default_factory=list)
    crashed: bool = False
    """The `crash` annotation has been carried out."""
    gone: bool = False
    """The deletion can be finished."""

    @property
    def timestamp(self) -> str:
        return format_time(datetime.fromtimestamp(self.now, UTC))

    def mark(self, what: str) -> None:
        self.moments[what] = self.now

    def passed(self, seconds: float, what: str, recorded: str | None = None) -> bool:
        """Whether this long has gone by since something happened. If not, wake when it has."""
        if what not in self.moments:
            self.moments[what] = parse_time(recorded).timestamp() if recorded else self.now
        due = self.moments[what] + seconds
        if seconds and due > self.now:
            self.wake_at = min(self.wake_at, due)
            return False
        return True
