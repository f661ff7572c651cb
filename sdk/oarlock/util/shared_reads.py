"""One read for all who ask at the same time, without any of them getting an old answer."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

from oarlock.util.planned_run import is_planned

T = TypeVar("T")


class SharedReads(Generic[T]):
    """Runs one read of a key at a time. All who ask while it is under way share the next.

    Callers must not change what they get. Nothing is kept once the last has its answer.
    """

    def __init__(self) -> None:
        self._keys: WeakValueDictionary[Hashable, _KeyReads[T]] = WeakValueDictionary()

    async def get(self, key: Hashable, read: Callable[[], Awaitable[T]]) -> T:
        """The result or the error of a read that began after this call did."""
        if is_planned():  # its answers are no one else's, and no one else's are for it
            return await read()
        return await self._keys.setdefault(key, _KeyReads()).get(read)


@dataclass
class _Read(Generic[T]):
    task: asyncio.Task[T]
    callers: int = 0


class _KeyReads(Generic[T]):
    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._callers = 0
        self._next: _Read[T] | None = None
        """The read that waits for its turn, and so may still be joined."""

    async def get(self, read: Callable[[], Awaitable[T]]) -> T:
        shared = self._next or _Read(asyncio.create_task(self._in_turn(read)))
        if self._callers:
            self._next = shared
        self._callers += 1
        shared.callers += 1
        try:
            return await asyncio.shield(shared.task)
        finally:
            self._callers -= 1
            shared.callers -= 1
            if not shared.callers:
                self._close(shared.task)
                shared.task.cancel()

    async def _in_turn(self, read: Callable[[], Awaitable[T]]) -> T:
        async with self._turn:
            self._close(asyncio.current_task())
            return await read()

    def _close(self, task: asyncio.Task[T] | None) -> None:
        """Let nobody else join this read."""
        if self._next and self._next.task is task:
            self._next = None
