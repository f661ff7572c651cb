"""One receiver's worker: it reads the backlog in order, sends, and commits what was achieved."""

import asyncio
import sqlite3
import time
from collections.abc import Awaitable, Sequence
from datetime import datetime
from typing import TypeVar

from oarlock import limits
from oarlock.errors import OarlockError, describe
from oarlock.host.logs import log
from oarlock.host.tasks import wait_for
from oarlock.times import Clock, format_time
from oarlock.util.backoff import Backoff
from oarlock_observer import metrics
from oarlock_observer.routing.receivers import Receiver
from oarlock_observer.routing.templated import templates_in
from oarlock_observer.sinks.base import SendResult, Sink, SinkUnavailable
from oarlock_observer.sinks.outgoing import Outgoing
from oarlock_observer.store import extras, outbox
from oarlock_observer.store.damage import is_damaged
from oarlock_observer.store.database import Database, StorageError
from oarlock_observer.templates import TemplateError

T = TypeVar("T")

MAX_RETRIES = 5
"""For a record that a sink's code cannot handle. A sink that is away is retried without limit."""

_FIRST_RETRY_SECONDS = 0.2
_LONGEST_RETRY_SECONDS = 30.0
_BLOCKED_SECONDS = 60.0
"""A write to a pipe or a mount has no deadline, so one that takes this long is reported."""
_RENDER_SECONDS = 0.5
"""A batch ends when its templates have had this much CPU time."""


class DeliveryWorker:
    def __init__(self, database: Database, receiver: Receiver, sink: Sink, clock: Clock) -> None:
        self.name = receiver.name
        self.sink = sink
        self.wake = asyncio.Event()
        """Set it when the backlog has grown."""
        self.sending = asyncio.Lock()
        """Whoever holds this can cancel the worker with no batch half sent."""
        self.state = "ok"
        """Or `retrying`, `paused` or `blocked`."""
        self.last_error = ""
        self._database = database
        self._clock = clock
        self._throttle = receiver.throttle
        self._has_templates = any(templates_in(receiver))
        self._backoff = Backoff(_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS)
        if key := receiver.empty_credential:  # say so before the first record is held up
            self.state = "paused"
            self._set_last_error(f"its {key} is empty")

    async def run(self) -> None:
        while True:
            self.wake.clear()
            try:
                await self._step()
            except Exception as error:  # one receiver's trouble must not restart the observer
                await asyncio.sleep(self._note_failure(error))

    async def _step(self) -> None:
        """End the throttle windows that are due and deliver one batch, or else wait for work."""
        items, position, window_end = await self._database.read(self._read_work)
        now = self._clock()
        # One that ends later than a new one would is damaged, or from a longer throttle.
        window_due = window_end and (window_end <= now or window_end > now + self._throttle)
        if window_due:
            await self._database.write(self._end_windows)
        if items:  # even if a window was due, since under load one always is
            async with self.sending:
                await self._deliver(items, position)
            self.state = "ok"
            self._backoff.reset()
        elif window_end is None:
            await self.wake.wait()
        elif not window_due:
            await wait_for(self.wake, (window_end - now).total_seconds())

    def _read_work(self, db: sqlite3.Connection) -> tuple[list[Outgoing], str, datetime | None]:
        now, options = self._clock(), self.sink.options
        records, position = outbox.pending(db, self.name, self.sink.batch_size, now=now)
        uses_extras = options.compatible or self._has_templates
        stored = extras.load(db, records, self.name) if uses_extras else map(extras.Stored, records)
        items = [Outgoing(one.record, options, now, one.extras, one.annotations) for one in stored]
        return items, position, outbox.next_window_end(db, self.name)

    def _end_windows(self, db: sqlite3.Connection) -> None:
        outbox.end_windows(db, self.name, self._throttle, self._clock())

    async def _deliver(self, items: Sequence[Outgoing], position: str) -> None:
        result = SendResult(await self._report_if_blocked(self.sink.prepare(position)))
        if result.position != position:
            await self._commit(result)
        result.refused |= {it.seq: it.record.message for it in items if is_damaged(it.record)}
        batch = [item for item in items if item.seq not in result.refused]
        if self._has_templates:  # a slow one must not hold up the feeds or the health checks
            batch = await asyncio.to_thread(self._render, batch, result)
        try:
            if batch:
                await self._report_if_blocked(self._send(batch, result))
        finally:  # also at shutdown, so that an orderly restart repeats next to nothing
            if result.delivered or result.refused:
                await self._commit(result)
            if result.delivered:  # a record that has to wait must not slow the others
                self._backoff.reset()

    def _render(self, items: Sequence[Outgoing], result: SendResult) -> list[Outgoing]:
        """The first items that fit in a batch, rendered. The others stay in the backlog."""
        batch, room = [], limits.BATCH_BYTES
        deadline = time.thread_time() + _RENDER_SECONDS
        for item in items:
            try:
                room -= self.sink.render_templates(item)
            except TemplateError as error:
                result.refuse_template(item, error)
            except Exception as error:  # a fault in the sink's code costs only this record
                log.error("sink crashed", receiver=self.name, exc_info=error)
                result.refused[item.seq] = describe(error)
            else:
                batch.append(item)
            if room < 0 or time.thread_time() > deadline:
                break
        return batch

    async def _report_if_blocked(self, work: Awaitable[T]) -> T:
        def blocked() -> None:
            self.state = "blocked"
            self._set_last_error(f"a write has not ended after {_BLOCKED_SECONDS:g}s")
            log.warning("delivery blocked", receiver=self.name)

        timer = asyncio.get_running_loop().call_later(_BLOCKED_SECONDS, blocked)
        try:
            return await work
        finally:
            timer.cancel()

    async def _send(self, items: Sequence[Outgoing], result: SendResult) -> None:
        try:
            await self.sink.send(items, result)
        except SinkUnavailable:
            raise
        except Exception as error:
            log.error("sink crashed", receiver=self.name, exc_info=error)
            # One at a time, to find the record that is to blame.
            done = {*result.delivered, *result.refused}
            for item in items:
                if item.seq not in done:
                    await self._send_alone(item, result)

    async def _send_alone(self, item: Outgoing, result: SendResult) -> None:
        for _ in range(MAX_RETRIES):
            try:
                await self.sink.send([item], result)
                return
            except SinkUnavailable:
                raise
            except Exception as error:
                problem = describe(error)
        result.refused[item.seq] = problem

    async def _commit(self, result: SendResult) -> None:
        """Keeps trying: to go back to the backlog on a full disk would send it over and over."""

        def save(db: sqlite3.Connection) -> None:
            outbox.save_result(
                db,
                self.name,
                delivered=result.delivered,
                refused=result.refused,
                position=result.position,
                now=self._clock(),
            )

        while True:
            try:
                await self._database.write(save)
                break
            except StorageError as error:
                if (task := asyncio.current_task()) and task.cancelling():
                    return
                await asyncio.sleep(self._note_failure(error))
        metrics.deliveries.labels(self.name, "delivered").inc(len(result.delivered))
        metrics.deliveries.labels(self.name, "refused").inc(len(result.refused))
        if problem := next(iter(result.refused.values()), result.warning):
            self._set_last_error(problem)
            log.warning("records refused", receiver=self.name, error=problem)

    def _note_failure(self, error: Exception) -> float:
        """Returns the seconds to wait before the next attempt."""
        wait, state = self._backoff.next(), "retrying"
        if isinstance(error, SinkUnavailable):
            wait = max(wait, error.wait)
            if error.paused:
                wait, state = max(wait, _LONGEST_RETRY_SECONDS), "paused"
        if state != self.state:
            log.warning(
                "delivery failed",
                receiver=self.name,
                state=state,
                error=describe(error),
                exc_info=None if isinstance(error, OarlockError) else error,
            )
        self.state = state
        self._set_last_error(describe(error))
        metrics.delivery_failures.labels(self.name).inc()
        return wait

    def _set_last_error(self, problem: str) -> None:
        self.last_error = f"{format_time(self._clock())} {problem}"
