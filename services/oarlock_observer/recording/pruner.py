"""Keeps the database within its limits of age and size, and watches its volume."""

import asyncio
from collections import Counter
from collections.abc import Collection

from oarlock.errors import OarlockError, describe
from oarlock.host.logs import log
from oarlock.host.tasks import wait_for
from oarlock.quantities import parse_quantity
from oarlock.times import Clock
from oarlock_observer import metrics
from oarlock_observer.settings import ObserverSettings
from oarlock_observer.store import outbox
from oarlock_observer.store.database import Database
from oarlock_observer.store.retention import prune_step

_SHARE_OF_VOLUME = 0.7
_INTERVAL_SECONDS = 15.0


def mebibytes(count: int) -> str:
    return f"{count / (1 << 20):.1f} MiB"


class Pruner:
    def __init__(
        self,
        database: Database,
        settings: ObserverSettings,
        receivers: Collection[str],
        clock: Clock,
    ) -> None:
        self.problem = ""
        """Why the last pruning failed."""
        self.counts: Counter[str] = Counter()
        """For Status."""
        self.over_size = asyncio.Event()
        """Set it to prune without waiting for the interval."""
        self._database = database
        self._receivers = receivers
        self._clock = clock
        self._age = settings.retention_age
        self._size = int(parse_quantity(settings.retention_size))
        self._min_free = int(parse_quantity(settings.min_free_space))
        self._last_limit: int | None = None

    def size_limit(self) -> int:
        """As of the last pruning. Living objects can take it past the setting."""
        return self._last_limit or min(self._size, self._room() or self._size)

    def lack_of_space(self) -> str:
        """Why nothing may be stored; empty if the volume has room."""
        total, free = self._database.volume()
        reserve = self._reserve(total)
        if free >= reserve:
            return ""
        return (
            f"the disk is full: the volume of {self._database.path} has {mebibytes(free)} free, "
            f"and {mebibytes(reserve)} must stay free"
        )

    async def run(self) -> None:
        """Prunes at once, and then whenever it is due."""
        while True:
            busy = self.over_size.is_set()
            self.over_size.clear()
            try:
                while await self._prune_some():
                    pass
                await self._update_gauges()
                if not busy:
                    await self._database.release_memory()
                self.problem = ""
            except OarlockError as error:
                self.problem = f"cannot prune: {describe(error)}"
                log.warning("cannot prune", error=describe(error))
            await wait_for(self.over_size, _INTERVAL_SECONDS)

    def _room(self) -> int | None:
        """How much of the volume the database may take. None if the volume tells no size."""
        total, _ = self._database.volume()
        return int(min(total * _SHARE_OF_VOLUME, total - 2 * self._reserve(total))) or None

    def _reserve(self, total: int) -> int:
        """How much of the volume must stay free."""
        return min(self._min_free, total // 4)

    async def _prune_some(self) -> bool:
        """Returns whether there may be more."""
        pruned = await self._database.write(
            lambda db: prune_step(db, self._clock(), self._age, self._size, self._room())
        )
        self._last_limit = pruned.limit
        metrics.pruned.inc(pruned.records)
        self.counts["pruned_records"] += pruned.records
        for name, count in pruned.undelivered.items():
            metrics.deliveries.labels(name, "pruned").inc(count)
            log.warning("undelivered records pruned", receiver=name, count=count)
        return pruned.more

    async def _update_gauges(self) -> None:
        by_receiver = await self._database.read(outbox.receiver_counts)
        for name in (*self._receivers, ""):  # the empty name has the unreadable changes
            counts = by_receiver.get(name, outbox.ReceiverCounts())
            metrics.dead_letters.labels(name).set(counts.dead_letters)
            if name:
                metrics.backlog.labels(name).set(counts.backlog)
        metrics.database_bytes.set(self._database.disk_bytes())
        metrics.free_bytes.set(self._database.volume()[1])
