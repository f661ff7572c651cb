"""What the guard and gRPC callers ask of a rule set."""

import math
from dataclasses import dataclass

from oarlock_transition_rule.model.ledger import GUARD_REQUEST, GUARD_REQUEST_SECONDS, Entry
from oarlock_transition_rule.model.names import PRE_CHECK

MOST_REQUESTS = 16
"""From gRPC callers, for one pod and stage."""

_EXPIRY_STEP_SECONDS = 10
"""The guard's request expires at a multiple of this, so that most retries write nothing."""


@dataclass(frozen=True)
class Request:
    """Put a pod in a stage, or keep it there."""

    uid: str
    stage: str
    id: str
    until: int
    by_controller: bool = False
    """It is a delete by a workload's controller."""
    must_ask_again: bool = False
    """See `Entry.must_ask_again`."""

    @classmethod
    def from_guard(cls, uid: str, now: float, *, by_controller: bool = False) -> "Request":
        """For an eviction or a delete."""
        steps = math.ceil((now + GUARD_REQUEST_SECONDS) / _EXPIRY_STEP_SECONDS)
        return cls(uid, PRE_CHECK, GUARD_REQUEST, steps * _EXPIRY_STEP_SECONDS, by_controller)


@dataclass(frozen=True)
class Release:
    """End the requests that have this id."""

    id: str
    uid: str = ""
    """Empty means every pod."""

    def covers(self, entry: Entry) -> bool:
        return self.id in entry.requests and self.uid in ("", entry.uid)


Change = Request | Release
