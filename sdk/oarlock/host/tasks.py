"""Background work that can neither vanish nor die unnoticed."""

import asyncio
import contextlib
import contextvars
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from oarlock.errors import OarlockError, describe
from oarlock.host.liveness import STEADY_SECONDS, Health
from oarlock.host.logs import log
from oarlock.util.backoff import Backoff
from oarlock.util.planned_run import end_if_planned, is_planned


class Tasks:
    """Owns tasks: keeps them alive, logs their failures, and ends them on `close`."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[Any, Any, Any], name: str = "") -> asyncio.Task[Any]:
        """Run once, outside the trace and the request that started it. A plan ends here."""
        if is_planned():
            work.close()
            end_if_planned("start background work")
        task = asyncio.create_task(work, name=name or None, context=contextvars.Context())
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def keep_running(self, work: Callable[[], Awaitable[Any]], name: str) -> asyncio.Task[Any]:
        """Run until it returns, starting it again whenever it fails.

        If it keeps raising anything but an OarlockError, the process fails its liveness probe.
        """

        async def supervise() -> None:
            backoff, health = Backoff(0.2, 10), Health(name)
            try:
                while True:
                    steady = asyncio.get_running_loop().call_later(STEADY_SECONDS, health.no_news)
                    try:
                        await work()
                        return
                    except Exception as error:
                        health.failed(error)
                    finally:
                        steady.cancel()
                    await asyncio.sleep(backoff.next())
            finally:
                health.forget()

        return self.spawn(supervise(), name)

    async def drain(self, seconds: float) -> None:
        """Wait for the tasks to finish, but no longer than this."""
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=seconds)

    async def close(self) -> None:
        """Cancel every task, and wait for them."""
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            _report(task.get_name(), error)


def _report(name: str, error: BaseException) -> None:
    unexpected = None if isinstance(error, OarlockError) else error
    log.error("background task failed", task=name, error=describe(error), exc_info=unexpected)


async def wait_for(event: asyncio.Event, seconds: float) -> bool:
    """Wait until the event is set, but no longer than this. Returns whether it is set."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


async def first_to_end(*work: Coroutine[Any, Any, None]) -> None:
    """Run these together until one returns or raises, and then cancel the others."""
    tasks = [asyncio.create_task(each) for each in work]
    try:
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in ended:
        task.result()
