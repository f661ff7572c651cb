"""Loops that keep failing: they say so, and fail the liveness probe if waiting cannot help."""

import asyncio
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from oarlock.errors import OarlockError, describe
from oarlock.host.logs import log

PATIENCE_SECONDS = 120.0
"""How long a loop may be stuck. Failures that lie further apart than this are separate ones."""
STEADY_SECONDS = 5.0
"""A loop that has gone this long without a failure is taken to work."""
_REMINDER_SECONDS = 60.0


@dataclass
class _Failure:
    problem: str
    since: float
    latest: float
    logged: float
    stuck_since: float | None = None


# By event loop, since its clock gives the times.
_failures: WeakKeyDictionary[asyncio.AbstractEventLoop, dict["Health", _Failure]] = (
    WeakKeyDictionary()
)


class Health:
    """How one loop is doing. It tells of each failure, and of each time that it works."""

    def __init__(self, name: str) -> None:
        self.name = name

    def failed(self, error: BaseException, *, stuck: bool = False) -> None:
        """`stuck` says that this is no outage to wait out, as is true of any bug too."""
        now, failures, problem = asyncio.get_running_loop().time(), _current(), describe(error)
        known = failures.get(self)
        failure = failures[self] = known or _Failure(problem, now, now, now)
        bug = _is_bug(error)
        if not known or problem != failure.problem or now - failure.logged >= _REMINDER_SECONDS:
            failure.logged = now
            (log.error if bug else log.warning)(
                "background task failed",
                task=self.name,
                error=problem,
                for_seconds=round(now - failure.since),
                exc_info=error if bug else None,
            )
        failure.problem, failure.latest = problem, now
        if not (stuck or bug):
            failure.stuck_since = None
        elif failure.stuck_since is None:
            failure.stuck_since = now

    def worked(self) -> None:
        if _current().pop(self, None):
            log.info("background task recovered", task=self.name)

    def no_news(self) -> None:
        """It has run for a while. That ends an outage, but a bug may only be slow to come back."""
        if (failure := _current().get(self)) and failure.stuck_since is None:
            self.forget()

    def forget(self) -> None:
        """The loop has ended."""
        _current().pop(self, None)


def problems() -> list[str]:
    """One line for each loop that is failing."""
    return [f"{health.name}: {failure.problem}" for health, failure in _current().items()]


def not_alive() -> str:
    """Why the process should be restarted; empty if it should not."""
    for health, failure in _current().items():
        seconds = 0 if failure.stuck_since is None else failure.latest - failure.stuck_since
        if seconds >= PATIENCE_SECONDS:
            return f"{health.name} has been failing for {seconds:.0f} s: {failure.problem}"
    return ""


def _current() -> dict[Health, _Failure]:
    loop = asyncio.get_running_loop()
    failures = _failures.setdefault(loop, {})
    for health, failure in list(failures.items()):
        if loop.time() - failure.latest >= PATIENCE_SECONDS:
            del failures[health]
    return failures


def _is_bug(error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return any(map(_is_bug, error.exceptions))
    return not isinstance(error, OarlockError)
