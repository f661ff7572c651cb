"""Many requests to the API server, a few at a time."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from typing import TypeVar

T = TypeVar("T")

_AT_ONCE = 16


async def for_each(
    items: Collection[T],
    action: Callable[[T], Awaitable[None]],
    *,
    stop: Callable[[], bool] = lambda: False,
) -> None:
    """Starts the actions in order. `stop` is asked only after one, so some are always done."""
    queue = iter(items)

    async def work() -> None:
        for item in queue:
            await action(item)
            if stop():
                return

    workers = [asyncio.create_task(work()) for _ in range(min(len(items), _AT_ONCE))]
    try:
        await asyncio.gather(*workers)
    finally:
        for worker in workers:  # after a failure, nobody waits for the rest
            worker.cancel()
