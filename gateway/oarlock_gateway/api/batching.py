"""Splitting a stream of messages so that no response is too large, or takes too long to make."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from google.protobuf.message import Message

from oarlock import limits
from oarlock.util.time_slices import TimeSlice

M = TypeVar("M", bound=Message)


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
