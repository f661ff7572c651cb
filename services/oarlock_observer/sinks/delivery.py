"""One receiver's worker: it reads the backlog in order, sends, and commits what was achieved."""

import asyncio
import sqlite3
from collections.abc import Awaitable, Sequence
from datetime import datetime
from typing import TypeVar

from oarlock import times
from oarlock.errors import OarlockError, describe
from oarlock.host.logs import log
from oarlock.host.tasks import wait_for
from oarlock.util.backoff import Backoff
from oarlock_observer import metrics
from oarlock_observer.model.records import Record
from oarlock_observer.routing.receivers import Receiver
from oarlock_observer.sinks.base import Receipt, Sink, Unavailable
from oarlock_observer.store import outbox
from oarlock_observer.store.damage import is_damaged
from oarlock_observer.store.database import Database, StorageError

T = TypeVar("T")

MAX_RETRIES = 5
"""For a record that a sink's code cannot handle. A sink that is away is retried without limit."""

_FIRST_SECONDS = 0.2
_LONGEST_SECONDS = 30.0
_BLOCKED_SECONDS = 60.0
"""A write to a pipe or a mount has no deadline, so one that takes this long is reported."""


class Worker:
    def __init__(self, database: Database, receiver: Receiver, sink: Sink) -> None:
        self.name = receiver.name
        self.sink = sink
        self.wake = asyncio.Event()
        """Set it when the backlog has grown."""
        self.state = "ok"
        self.last_error = ""
        self._database = database
        self._throttle = receiver.throttle
        self._backoff = Backoff(_FIRST_SECONDS, _LONGEST_SECONDS)

    async def run(self) -> None:
        while True:
            self.wake.clear()
            try:
                records, position, release_at = await self._database.read(self._next)
                idle = (release_at - times.now()).total_seconds() if release_at else None
                if due := idle is not None and idle <= 0:
                    await self._database.write(self._release)
                if records:  # also then, since under load another window is always due
                    await self._deliver(records, position)
                    self.state = "ok"
                    self._backoff.reset()
                elif not due:
                    await (self.wake.wait() if idle is None else wait_for(self.wake, idle))
            except Exception as error:  # one receiver's trouble must not restart the observer
                await asyncio.sleep(self._failed(error))

    def _next(self, db: sqlite3.Connection) -> tuple[list[Record], str, datetime | None]:
        records, position = outbox.pending(db, self.name, self.sink.batch_size)
        return records, position, outbox.next_release(db, self.name)

    def _release(self, db: sqlite3.Connection) -> None:
        outbox.release(db, self.name, self._throttle, times.now())

    async def _deliver(self, records: Sequence[Record], position: str) -> None:
        receipt = Receipt(await self._watched(self.sink.prepare(position)))
        if receipt.position != position:
            await self._commit(receipt)
        receipt.refused |= {record.seq: record.message for record in records if is_damaged(record)}
        try:
            if whole := [record for record in records if not is_damaged(record)]:
                await self._watched(self._send(whole, receipt))
        finally:  # also at shutdown, so that an orderly restart repeats next to nothing
            if receipt.delivered or receipt.refused:
                await self._commit(receipt)
            if receipt.delivered:  # a record that has to wait must not slow the others
                self._backoff.reset()

    async def _watched(self, work: Awaitable[T]) -> T:
        def blocked() -> None:
            self.state = "blocked"
            self._note(f"a write has not ended after {_BLOCKED_SECONDS:g}s")
            log.warning("delivery blocked", receiver=self.name)

        timer = asyncio.get_running_loop().call_later(_BLOCKED_SECONDS, blocked)
        try:
            return await work
        finally:
            timer.cancel()

    async def _send(self, records: Sequence[Record], receipt: Receipt) -> None:
        try:
            await self.sink.send(records, receipt)
        except Unavailable:
            raise
        except Exception as error:
            log.error("sink crashed", receiver=self.name, exc_info=error)
            # One at a time, to find the record that is to blame.
            done = {*receipt.delivered, *receipt.refused}
            for record in records:
                if record.seq not in done:
                    await self._send_suspect(record, receipt)

    async def _send_suspect(self, record: Record, receipt: Receipt) -> None:
        for _ in range(MAX_RETRIES):
            try:
                await self.sink.send([record], receipt)
                return
            except Unavailable:
                raise
            except Exception as error:
                problem = describe(error)
        receipt.refused[record.seq] = problem

    async def _commit(self, receipt: Receipt) -> None:
        """Keeps trying: to go back to the backlog on a full disk would send it over and over."""

        def settle(db: sqlite3.Connection) -> None:
            outbox.settle(
                db,
                self.name,
                delivered=receipt.delivered,
                refused=receipt.refused,
                position=receipt.position,
                now=times.now(),
            )

        while True:
            try:
                await self._database.write(settle)
                break
            except StorageError as error:
                if (task := asyncio.current_task()) and task.cancelling():
                    return
                await asyncio.sleep(self._failed(error))
        metrics.deliveries.labels(self.name, "delivered").inc(len(receipt.delivered))
        metrics.deliveries.labels(self.name, "refused").inc(len(receipt.refused))
        if problem := next(iter(receipt.refused.values()), receipt.warning):
            self._note(problem)
            log.warning("records refused", receiver=self.name, error=problem)

    def _failed(self, error: Exception) -> float:
        """Returns the seconds to wait."""
        wait, state = self._backoff.next(), "retrying"
        if isinstance(error, Unavailable):
            wait = max(wait, error.wait, _LONGEST_SECONDS if error.paused else 0)
            state = "paused" if error.paused else state
        if state != self.state:
            log.warning(
                "delivery failed",
                receiver=self.name,
                state=state,
                error=describe(error),
                exc_info=None if isinstance(error, OarlockError) else error,
            )
        self.state = state
        self._note(describe(error))
        metrics.delivery_failures.labels(self.name).inc()
        return wait

    def _note(self, problem: str) -> None:
        self.last_error = f"{times.format_time(times.now())} {problem}"
