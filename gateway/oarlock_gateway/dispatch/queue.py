"""One controller's work queue."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass

from oarlock.keys import Key
from oarlock_gateway.causes import Cause, Source

_LOW_PRIORITY_EVERY = 10
"""Every tenth run goes to waiting low-priority work, so that a busy cluster cannot starve it."""


@dataclass(slots=True)
class Job:
    key: Key
    cause: Cause
    low_priority: bool
    due_at: float
    """On the event loop's clock."""


@dataclass(slots=True)
class _Timer:
    job: Job
    handle: asyncio.TimerHandle


class WorkQueue:
    """A key is never lost, never waits twice, and never runs twice at once.

    Due keys wait in one line per shard and priority, so a slow shard holds up only its own.
    The shards are the controller's replicas.
    """

    def __init__(self, shard_of: Callable[[Key], Hashable], on_due: Callable[[], None]) -> None:
        self.running: dict[Key, float] = {}
        """When each run began."""
        self._shard_of = shard_of
        self._on_due = on_due
        self._loop = asyncio.get_running_loop()
        self._due: dict[Key, Job] = {}
        """In a line, unless the key is running: then it joins one when that run is done."""
        self._lines: dict[tuple[Hashable, bool], OrderedDict[Key, None]] = {}
        self._timers: dict[Key, _Timer] = {}
        self._taken = 0

    def __contains__(self, key: Key) -> bool:
        return key in self._due or key in self._timers or key in self.running

    def depth(self, low_priority: bool | None = None) -> int:
        lines = self._lines.items()
        return sum(len(line) for (_, low), line in lines if low_priority in (None, low))

    @property
    def scheduled(self) -> int:
        return len(self._timers)

    def is_due(self, key: Key) -> bool:
        return key in self._due

    def scheduled_for(self, key: Key) -> float | None:
        return self._timers[key].job.due_at if key in self._timers else None

    def add(
        self, key: Key, cause: Cause, delay: float = 0, low_priority: bool | None = None
    ) -> None:
        """Of several adds, the earliest time, the highest priority and the highest source win.

        A negative delay says how long the key has been due.
        """
        low = cause.source is Source.RESYNC if low_priority is None else low_priority
        job = Job(key, cause, low, self._loop.time() + delay)
        if delay <= 0 or key in self._due:
            self._make_due(job)
            return
        if timer := self._timers.get(key):
            timer.handle.cancel()
            if timer.job.due_at <= job.due_at:
                job = _merged(timer.job, job)
            else:
                job = _merged(job, timer.job)
        self._timers[key] = _Timer(job, self._loop.call_at(job.due_at, self._make_due, job))

    def take(self, shard: Hashable) -> Job | None:
        """The shard's next key, which counts as running until `done`."""
        low_first = self._taken % _LOW_PRIORITY_EVERY == _LOW_PRIORITY_EVERY - 1
        for low in (low_first, not low_first):
            if line := self._lines.get((shard, low)):
                key, _ = line.popitem(last=False)
                self._taken += 1
                self.running[key] = self._loop.time()
                return self._due.pop(key)
        return None

    def done(self, key: Key) -> None:
        del self.running[key]
        if job := self._due.get(key):
            self._line(job)[key] = None
            self._on_due()

    def reshard(self) -> None:
        """Call when `shard_of` has changed its answers."""
        self._lines = {}
        for job in sorted(self._waiting(), key=lambda job: job.due_at):
            self._line(job)[job.key] = None

    def clear(self) -> None:
        """Forget all that waits. What runs must still be reported `done`."""
        for timer in self._timers.values():
            timer.handle.cancel()
        self._timers, self._due, self._lines = {}, {}, {}

    def _waiting(self) -> Iterator[Job]:
        return (job for key, job in self._due.items() if key not in self.running)

    def _line(self, job: Job) -> OrderedDict[Key, None]:
        return self._lines.setdefault((self._shard_of(job.key), job.low_priority), OrderedDict())

    def _make_due(self, job: Job) -> None:
        key = job.key
        if timer := self._timers.pop(key, None):
            timer.handle.cancel()
        earlier = self._due.get(key)
        job = self._due[key] = _merged(earlier, job) if earlier else job
        if key in self.running or (earlier and earlier.low_priority == job.low_priority):
            return
        if earlier:
            del self._line(earlier)[key]
        self._line(job)[key] = None
        self._on_due()


def _merged(first: Job, second: Job) -> Job:
    cause = second.cause if second.cause.source > first.cause.source else first.cause
    return Job(first.key, cause, first.low_priority and second.low_priority, first.due_at)
