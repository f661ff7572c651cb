"""Splitting a stream of messages so that no response is too large, or takes too long to make."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from google.protobuf.message import Message

from oarlock import limits

M = TypeVar("M", bound=Message)


_TURN_SECONDS = 0.05


class Turn:
    """The time that one call may hold the event loop, which also renews the Lease."""

    def __init__(self) -> None:
        self._ends = time.monotonic() + _TURN_SECONDS

    def is_over(self) -> bool:
        return time.monotonic() >= self._ends


def batches(messages: Iterable[M]) -> Iterator[list[M]]:
    batch: list[M] = []
    size, turn = 0, Turn()
    for message in messages:
        batch.append(message)
        size += message.ByteSize()
        if size >= limits.BATCH_BYTES or turn.is_over():
            yield batch
            batch, size, turn = [], 0, Turn()
    if batch:
        yield batch
