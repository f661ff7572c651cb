"""Live lists that many reconciles can share without any of them seeing an old one."""

import asyncio
from collections.abc import Awaitable, Callable
from weakref import WeakValueDictionary

from oarlock import Object


class FreshLists:
    """Each caller gets a list of its namespace that was begun after it asked.

    All who ask while one is under way share the next, so deleting a thousand autoscalers does not
    list their namespace a thousand times.
    """

    def __init__(self, fetch: Callable[[str], Awaitable[list[Object]]]) -> None:
        self._fetch = fetch
        self._next: dict[str, asyncio.Task[list[Object]]] = {}
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def of(self, namespace: str) -> list[Object]:
        if namespace not in self._next:
            task = self._next[namespace] = asyncio.create_task(self._in_turn(namespace))
            # All who asked may have timed out by the time it fails.
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
        return await asyncio.shield(self._next[namespace])

    async def _in_turn(self, namespace: str) -> list[Object]:
        async with self._turns.setdefault(namespace, asyncio.Lock()):
            del self._next[namespace]
            return await self._fetch(namespace)
