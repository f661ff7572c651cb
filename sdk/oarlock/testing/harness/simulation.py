"""A store, a clock and a controller, and the running of keys until none is due."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Coroutine
from datetime import datetime, timedelta
from typing import Any

from oarlock import times
from oarlock.errors import NotServed
from oarlock.keys import Key, Kind
from oarlock.offline.garbage import collect_garbage
from oarlock.offline.kinds import CRD
from oarlock.offline.loop import VirtualLoop
from oarlock.offline.store import Store
from oarlock.testing.harness.given import Setup, put
from oarlock.testing.harness.instance import Instance
from oarlock.testing.harness.observed import Journal
from oarlock.testing.harness.recorded import objects_of
from oarlock.testing.harness.results import NotSettled, Run, write_lines

_FEWEST_KEYS = 10


class Simulation:
    """Its coroutines run on `loop`. The controller starts when it is first needed."""

    def __init__(self, setup: Setup, crash_after: int = 0) -> None:
        self.setup = setup
        self.journal = Journal(crash_after=crash_after)
        self.loop = VirtualLoop()
        self.store = Store(self.now)
        self._instance: Instance | None = None
        self.store.kinds = {each.resource.kind: each for each in setup.kinds} | self.store.kinds
        definitions = [obj for obj in setup.objects if Kind.of(obj) == CRD]
        try:
            for obj in (*definitions, *(objects_of(setup.recording) if setup.recording else ())):
                put(self.store, obj)
            for obj in setup.objects:
                if Kind.of(obj) != CRD:
                    self.journal.added.add(put(self.store, obj))
        except BaseException:
            self.loop.close()
            raise

    def now(self) -> datetime:
        return self.setup.now + timedelta(seconds=self.loop.time())

    def close(self) -> None:
        if not self.loop.is_closed():
            with contextlib.closing(self.loop):
                self.loop.run(self._end())

    async def stop(self) -> None:
        instance, self._instance = self._instance, None
        if instance:
            await self._within_timeout(instance.stop(), "stop()")
        self.journal.crashed = False

    async def instance(self) -> Instance:
        """One that runs, and that has no background work left to do at this time."""
        while True:
            if not self._instance:
                await self._start()
            assert self._instance
            collect_garbage(self.store)
            await self._within_timeout(self.loop.idle(), "background work", expected=False)
            if refusal := self._instance.transport.not_imitated:
                self._instance.transport.not_imitated = None
                raise refusal
            if not self.journal.crashed:
                self._instance.queue.follow_declarations()
                return self._instance
            await self.stop()

    async def reconcile(self, key: Key, *, dry_run: bool = False) -> Run:
        while True:
            instance = await self.instance()
            task = asyncio.create_task(instance.run(instance.queue.expand(key), dry_run=dry_run))
            await asyncio.wait([self.loop.expect(task)])
            if not self.journal.crashed:
                run = task.result()
                await self.instance()
                return run

    async def run_for(self, duration: timedelta, *, limit: int, failing_ok: bool) -> list[Run]:
        first, end = len(self.journal.runs), self.now() + duration
        queue = (await self._run_all_due(limit)).queue
        while self.now() < end:
            queue.woken.clear()
            seconds = (min([end, *queue.due.values()]) - self.now()).total_seconds()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await queue.woken.wait()
            queue = (await self._run_all_due(limit)).queue
        for run in () if failing_ok else queue.last_runs.values():
            if run.outcome == "retry":
                hint = "If it should, pass failing_ok=True."
                if isinstance(run.error, NotServed):
                    hint = "Name the kind in `kinds`, or give its CRD in `objects`."
                raise NotSettled(f"{run.key} keeps failing: {run.summary}\n{hint}") from run.error
        return self.journal.runs[first:]

    async def _run_all_due(self, limit: int) -> Instance:
        counts: Counter[Key] = Counter()
        # A controller can also run for ever by making a new key each time.
        limit_in_all = limit * max(_FEWEST_KEYS, len(self.store.objects))
        while True:
            instance = await self.instance()
            due, now = instance.queue.due, self.now()
            key = next((key for key, at in due.items() if at <= now), None)
            if not key:
                return instance
            if counts[key] >= limit:
                runs = [run for run in self.journal.runs if run.key == key]
                raise _not_settled(f"{key} has not settled after {limit} runs", runs)
            if counts.total() >= limit_in_all:
                what = f"new keys still appear after {limit_in_all} runs"
                raise _not_settled(what, self.journal.runs)
            counts[key] += 1
            task = self.loop.expect(asyncio.create_task(instance.run(key)))
            await asyncio.wait([task])
            if not self.journal.crashed:
                task.result()

    async def _start(self) -> None:
        self._instance = Instance(self.setup, self.store, self.journal, self.loop, self.now)
        try:
            await self._within_timeout(self._instance.start(), "start()")
        except BaseException:
            if not self.journal.crashed:
                await self.stop()
                raise

    async def _within_timeout(
        self, work: Coroutine[Any, Any, None], what: str, *, expected: bool = True
    ) -> None:
        limit, task = self.setup.settings.reconcile_timeout, asyncio.create_task(work)
        watched = self.loop.expect(task) if expected else task
        await asyncio.wait([watched], timeout=limit.total_seconds())
        if task.cancel():
            raise NotSettled(f"{what} has not ended within {times.format_duration(limit)}")
        task.result()

    async def _end(self) -> None:
        try:
            await self.stop()
        finally:
            others = asyncio.all_tasks() - {asyncio.current_task()}
            for task in others:
                task.cancel()
            await asyncio.gather(*others, return_exceptions=True)
            await self.loop.shutdown_asyncgens()


def _not_settled(what: str, runs: list[Run]) -> NotSettled:
    lines = [f"{what}. The last ones:"]
    for run in runs[-2:]:
        again = ", and asked to run again at once" if run.requeue_after == timedelta() else ""
        again += "".join(f", and enqueued {key}" for key in run.enqueued)
        lines.append(f"{run.key} ended in {run.outcome} ({run.summary}){again}")
        lines += [line for write in run.writes for line in write_lines(write)]
    return NotSettled("\n".join(lines))
