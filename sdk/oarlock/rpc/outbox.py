"""The sending side of a stream whose messages are batches."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from oarlock import limits

M = TypeVar("M")


class Outbox(Generic[M]):
    """All that is added in one turn of the event loop, or during a write, goes out together."""

    def __init__(self, new_message: Callable[[], M]) -> None:
        self._new_message = new_message
        self._messages: deque[M] = deque()
        self._last_size = 0
        self._has_work = asyncio.Event()
        self._closed = False

    def message(self, size: int = 0) -> M:
        """The message to add about `size` bytes to. Do so before the next `await`."""
        if not self._messages or self._last_size + size > limits.BATCH_BYTES:
            self._messages.append(self._new_message())
            self._last_size = 0
        self._last_size += size
        self._has_work.set()
        return self._messages[-1]

    def close(self) -> None:
        """Have `send` return once all that was added is written."""
        self._closed = True
        self._has_work.set()

    async def send(self, write: Callable[[M], Awaitable[None]]) -> None:
        while self._messages or not self._closed:
            if self._messages:
                await write(self._messages.popleft())
            else:
                self._has_work.clear()
                await self._has_work.wait()
