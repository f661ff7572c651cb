"""Sending many records in one request, to a server that does not say which of them it refused."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from oarlock_observer.sinks.base import SendResult
from oarlock_observer.sinks.http import Reply
from oarlock_observer.sinks.outgoing import Outgoing

T = TypeVar("T")

Batch = Sequence[tuple[Outgoing, T]]
"""Items, each with what is sent for it."""


async def send_or_halve(
    batch: Batch[T], post: Callable[[Batch[T]], Awaitable[Reply]], result: SendResult
) -> None:
    """A refused batch is halved until the records to blame are alone, and become dead letters.

    That sends the others again, so the server must absorb repeats. `post` raises SinkUnavailable.
    """
    if not batch:
        return
    reply = await post(batch)
    if reply.ok:
        result.delivered += [item.seq for item, _ in batch]
    elif len(batch) == 1:
        result.refused[batch[0][0].seq] = str(reply)
    else:
        middle = len(batch) // 2
        await send_or_halve(batch[:middle], post, result)
        await send_or_halve(batch[middle:], post, result)
