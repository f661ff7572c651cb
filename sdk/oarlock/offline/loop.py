"""An event loop whose clock jumps to the next timer, so that a sleep takes no real time."""

import asyncio
import selectors
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")


class VirtualLoop(asyncio.SelectorEventLoop):
    """A thread, a socket or a process takes real time. While work waits for one, so do timers."""

    def __init__(self) -> None:
        self._seconds = 0.0
        self._work: set[asyncio.Future[Any]] = set()
        self._threads: set[asyncio.Future[Any]] = set()
        self._processes: list[asyncio.SubprocessTransport] = []
        self._idle: list[asyncio.Future[None]] = []
        self._real = _Selector(self._select)
        super().__init__(self._real)
        self._own_sockets = len(self._real.get_map())
        # After some months, a float is too coarse for the default, and no timer would be due.
        self._clock_resolution = 5e-7

    def time(self) -> float:
        return self._seconds

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        """A thread runs one loop at a time, so a caller inside another gets a second thread."""
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            pass
        else:
            with ThreadPoolExecutor(1) as thread:
                return thread.submit(self.run_until_complete, work).result()
        return self.run_until_complete(work)

    def expect(self, task: asyncio.Task[T]) -> asyncio.Task[T]:
        """Count a task as work that ends by itself, and so may be waiting for a socket."""
        self._work.add(task)
        task.add_done_callback(self._work.discard)
        return task

    async def idle(self) -> None:
        """Wait until only the clock could make anything happen."""
        self._idle.append(self.create_future())
        await self._idle[-1]

    def create_future(self) -> asyncio.Future[Any]:
        future = _Future(loop=self)
        future.threads = self._threads
        return future

    async def subprocess_exec(self, *arguments: Any, **options: Any) -> Any:
        return self._note_process(await super().subprocess_exec(*arguments, **options))

    async def subprocess_shell(self, *arguments: Any, **options: Any) -> Any:
        return self._note_process(await super().subprocess_shell(*arguments, **options))

    def _note_process(self, started: tuple[asyncio.SubprocessTransport, Any]) -> Any:
        self._processes.append(started[0])
        return started

    def _select(self, timeout: float | None) -> list[tuple[selectors.SelectorKey, int]]:
        has_sockets = len(self._real.get_map()) > self._own_sockets
        self._processes = [each for each in self._processes if each.get_returncode() is None]
        waits = bool(self._threads or (self._work and (has_sockets or self._processes)))
        ready = self._real.wait(timeout if waits else 0)
        if ready or timeout == 0:
            return ready
        idle, self._idle = [each for each in self._idle if not each.done()], []
        if idle and not waits:
            for future in idle:
                future.set_result(None)
        elif timeout is None:
            return self._real.wait(None)
        else:
            self._idle = idle
            self._seconds = round(self._seconds + timeout, 6)
        return []


class _Future(asyncio.Future[Any]):
    """Notes that it waits for a thread. `wrap_future` tells a loop nothing, but adds a callback."""

    threads: set[asyncio.Future[Any]]

    def add_done_callback(self, callback: Callable[[Any], object], /, **options: Any) -> None:
        if getattr(callback, "__module__", "") == asyncio.wrap_future.__module__:
            self.threads.add(self)
            super().add_done_callback(self.threads.discard)
        super().add_done_callback(callback, **options)


class _Selector(selectors.DefaultSelector):
    def __init__(self, select: Callable[[float | None], Any]) -> None:
        super().__init__()
        self._select = select

    def select(self, timeout: float | None = None) -> Any:
        return self._select(timeout)

    def wait(self, timeout: float | None) -> list[tuple[selectors.SelectorKey, int]]:
        return super().select(timeout)
