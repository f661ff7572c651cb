"""Splitting a stream of messages so that no response is too large, or takes too long to make."""

import asyncio
from collections.abc import Iterable, Iterator
from typing import TypeVar

from google.protobuf.message import Message

from oarlock import limits

M = TypeVar("M", bound=Message)

_SLICE_SECONDS = 0.05


class TimeSlice:
    """The time that one call may hold the event loop, which also has to renew the Lease."""

    def __init__(self) -> None:
        self._now = asyncio.get_running_loop().time
        self._ends = self._now() + _SLICE_SECONDS

    def is_over(self) -> bool:
        return self._now() >= self._ends


def batches(messages: Iterable[M]) -> Iterator[list[M]]:
    batch: list[M] = []
    size, time_slice = 0, TimeSlice()
    for message in messages:
        batch.append(message)
        size += message.ByteSize()
        if size >= limits.BATCH_BYTES or time_slice.is_over():
            yield batch
            batch, size, time_slice = [], 0, TimeSlice()
    if batch:
        yield batch
