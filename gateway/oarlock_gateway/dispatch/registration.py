"""Which description of a controller is in force, and what follows: watches, roots and resyncs."""

import asyncio
import random
from collections.abc import Sequence

from oarlock.v1.controller_pb2 import DescribeResponse
from oarlock_gateway.cache.cache import Cache
from oarlock_gateway.causes import Cause, Source
from oarlock_gateway.dispatch.calls.description import Description
from oarlock_gateway.dispatch.scheduler import Scheduler


class Registration:
    def __init__(self, cache: Cache, scheduler: Scheduler) -> None:
        self.description: Description | None = None
        """It stays in force while no replica is ready."""
        self._cache = cache
        self._scheduler = scheduler
        self._last_offered: list[DescribeResponse] = []
        self._resync_timer: asyncio.TimerHandle | None = None

    def update(self, offered: Sequence[Description]) -> None:
        """Take the descriptions of the ready replicas, of which there is at least one.

        During a rollout they differ. The newest is used, and both its arrival and the departure
        of the last old replica queue every key.
        """
        messages = [description.message for description in offered]
        arrived = [each for each in offered if each.message not in self._last_offered]
        departed = any(message not in messages for message in self._last_offered)
        if arrived or departed:
            if arrived:
                chosen = arrived[-1]
            elif self.description and self.description.message in messages:
                chosen = self.description
            else:
                chosen = offered[-1]
            self._adopt(chosen)
            self._scheduler.wake_all(Cause(Source.RESYNC, "the controller described itself anew"))
        self._last_offered = messages

    def close(self) -> None:
        self._release()
        self.description = None
        self._scheduler.root_keys.follow(())

    def _adopt(self, description: Description) -> None:
        self._release()
        for kind, options in description.watch_options.items():
            self._cache.watch(kind, options).users.add(self)
        self.description = description
        self._scheduler.retry_limit = description.message.retry_limit
        self._scheduler.root_keys.follow(description.roots)
        if description.resync_period:
            self._schedule_resync(description.resync_period)

    def _release(self) -> None:
        for watch in self._cache:
            watch.users.discard(self)
        if self._resync_timer:
            self._resync_timer.cancel()

    def _schedule_resync(self, period: float) -> None:
        delay = period * random.uniform(1, 1.1)
        self._resync_timer = asyncio.get_running_loop().call_later(delay, self._resync, period)

    def _resync(self, period: float) -> None:
        self._scheduler.wake_all(Cause(Source.RESYNC, "periodic resync"))
        self._schedule_resync(period)
