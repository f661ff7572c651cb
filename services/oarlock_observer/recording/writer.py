"""The single writer of the history, and the news of what it has written."""

import asyncio
import sqlite3
from collections import Counter
from collections.abc import Mapping
from typing import Any

from oarlock import times
from oarlock.errors import OarlockError, describe
from oarlock.host.logs import log
from oarlock.host.tasks import wait_for
from oarlock.quantities import parse_quantity
from oarlock_observer import metrics
from oarlock_observer.recording.recorder import Batch, Policy, Recorder, Stored
from oarlock_observer.settings import ObserverSettings
from oarlock_observer.sinks.delivery import Worker
from oarlock_observer.store import outbox
from oarlock_observer.store.database import Database, StorageError
from oarlock_observer.store.retention import prune_step, used_bytes

_SHARE_OF_VOLUME = 0.7
_TIDY_SECONDS = 15.0


def mebibytes(count: int) -> str:
    return f"{count / (1 << 20):.1f} MiB"


class Journal:
    def __init__(
        self,
        database: Database,
        policy: Policy,
        settings: ObserverSettings,
        workers: Mapping[str, Worker],
    ) -> None:
        self.database = database
        self.policy = policy
        self.workers = workers
        self.problem = ""
        """Why the last batch was not stored."""
        self.retention_problem = ""
        """Why the last pruning failed."""
        self.counts: Counter[str] = Counter()
        self.grown = asyncio.Event()
        """Set, and then replaced, when records have been added."""
        self._age = settings.retention_age
        self._size = int(parse_quantity(settings.retention_size))
        self._min_free = int(parse_quantity(settings.min_free_space))
        self._over_size = asyncio.Event()
        self._limit: int | None = None

    def size_limit(self) -> int:
        """As of the last pruning. Living objects can take it past the setting."""
        return self._limit or min(self._size, self._room() or self._size)

    def lack_of_space(self) -> str:
        total, free = self.database.volume()
        if free >= (reserve := self._reserve(total)):
            return ""
        return (
            f"the disk is full: the volume of {self.database.path} has {mebibytes(free)} free, "
            f"and {mebibytes(reserve)} must stay free"
        )

    async def store(self, recorder: type[Recorder[Any]], batch: Batch) -> Stored:
        """Raises StorageError, having stored none of it."""

        def work(db: sqlite3.Connection) -> tuple[Stored, bool]:
            if lack := self.lack_of_space():
                raise StorageError(lack)
            return recorder(db, self.policy, batch).store(), used_bytes(db) > self.size_limit()

        try:
            stored, over_size = await self.database.write(work)
        except StorageError as error:
            self.problem = describe(error)
            raise
        self.problem = ""
        if over_size:
            self._over_size.set()
        self.announce(stored)
        return stored

    def announce(self, stored: Stored) -> None:
        for source, count in Counter(record.source for record in stored.records).items():
            metrics.records.labels(source).inc(count)
            self.counts[f"{source}_records"] += count
        metrics.pod_statuses.count(stored.pod_updates)
        for name in stored.receivers:
            self.workers[name].wake.set()
        if stored.records:
            self.grown.set()
            self.grown = asyncio.Event()

    async def keep_tidy(self) -> None:
        """Prunes at once, and then whenever it is due."""
        while True:
            pressed = self._over_size.is_set()
            self._over_size.clear()
            try:
                while await self._prune():
                    pass
                await self._measure()
                if not pressed:
                    await self.database.release_memory()
                self.retention_problem = ""
            except OarlockError as error:
                self.retention_problem = f"cannot prune: {describe(error)}"
                log.warning("cannot prune", error=describe(error))
            await wait_for(self._over_size, _TIDY_SECONDS)

    def _room(self) -> int | None:
        """Less than the volume, so that pruning begins before it fills. Not all tell their size."""
        total, _ = self.database.volume()
        return int(min(total * _SHARE_OF_VOLUME, total - 2 * self._reserve(total))) or None

    def _reserve(self, total: int) -> int:
        return min(self._min_free, total // 4)

    async def _prune(self) -> bool:
        pruned = await self.database.write(
            lambda db: prune_step(db, times.now(), self._age, self._size, self._room())
        )
        self._limit = pruned.limit
        metrics.pruned.inc(pruned.records)
        self.counts["pruned_records"] += pruned.records
        for name, count in pruned.undelivered.items():
            metrics.deliveries.labels(name, "pruned").inc(count)
            log.warning("undelivered records pruned", receiver=name, count=count)
        return pruned.more

    async def _measure(self) -> None:
        tallies = await self.database.read(outbox.tallies)
        for name in (*self.workers, ""):
            tally = tallies.get(name, outbox.Tally())
            metrics.dead_letters.labels(name).set(tally.dead_letters)
            if name:
                metrics.backlog.labels(name).set(tally.backlog)
        metrics.database_bytes.set(self.database.disk_bytes())
        metrics.free_bytes.set(self.database.volume()[1])
