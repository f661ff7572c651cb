"""Stores batches, and wakes those who wait for new records."""

import asyncio
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from oarlock.errors import describe
from oarlock_observer import metrics
from oarlock_observer.model.records import ON_REQUEST, Record
from oarlock_observer.recording.batch import Batch, BatchResult, RecordingPolicy
from oarlock_observer.recording.pruner import Pruner
from oarlock_observer.recording.recorder import Recorder
from oarlock_observer.sinks.delivery import DeliveryWorker
from oarlock_observer.store.database import Database, StorageError
from oarlock_observer.store.extras import keep_annotations_of
from oarlock_observer.store.retention import used_bytes


class HistoryWriter:
    def __init__(
        self,
        database: Database,
        policy: RecordingPolicy,
        pruner: Pruner,
        workers: dict[str, DeliveryWorker],
    ) -> None:
        self.database = database
        self.policy = policy
        self.pruner = pruner
        self.workers = workers
        self.problem = ""
        """Why the last batch was not stored."""
        self.counts: Counter[str] = Counter()
        """For Status."""
        self.records_added = asyncio.Event()
        """Set, and then replaced, each time."""

    async def store(self, recorder: type[Recorder[Any]], batch: Batch) -> BatchResult:
        """Raises StorageError, having stored none of it."""
        policy = self.policy  # the one that the batch's subjects were looked up for
        return await self.commit(lambda db: recorder(db, policy, batch).store())

    async def commit(self, store: Callable[[sqlite3.Connection], BatchResult]) -> BatchResult:
        """Run `store` in one transaction. Raises StorageError, having kept nothing of it."""

        def work(db: sqlite3.Connection) -> tuple[BatchResult, bool]:
            if problem := self.pruner.lack_of_space():
                raise StorageError(problem)
            result = store(db)
            return result, used_bytes(db) > self.pruner.size_limit()

        try:
            result, over_size = await self.database.write(work)
        except StorageError as error:
            self.problem = describe(error)
            raise
        self.problem = ""
        if over_size:
            self.pruner.over_size.set()
        self.announce(result)
        return result

    async def forget_annotations(self) -> None:
        """Remove those that were kept for receivers which the routes no longer send them to."""
        with suppress(StorageError):  # delivery and retention remove them too
            await self.database.write(
                lambda db: keep_annotations_of(db, self.policy.needs.annotations)
            )

    def wake(self, receivers: Iterable[str]) -> None:
        """A reload may have removed one of them meanwhile."""
        for name in self.workers.keys() & receivers:
            self.workers[name].wake.set()

    def announce(self, result: BatchResult) -> None:
        """Count what has been committed, and wake the workers and the Follow streams."""
        for source, count in Counter(map(_counted_as, result.records)).items():
            metrics.records.labels(source).inc(count)
            self.counts[f"{source}_records"] += count
        metrics.pod_statuses.count(result.pod_statuses)
        self.wake(result.receivers)
        if result.records:
            self.records_added.set()
            self.records_added = asyncio.Event()


def _counted_as(record: Record) -> str:
    """Alerts on `gap` are about pods and Events, and an upgrade often leaves a gap in writes."""
    if record.source == "gap" and record.feed in ON_REQUEST:
        return f"{record.feed}_gap"
    return record.source
