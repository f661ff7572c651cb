"""Splitting a stream of messages so that none of its responses is too large."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from google.protobuf.message import Message

from oarlock import limits

M = TypeVar("M", bound=Message)


def batches(messages: Iterable[M]) -> Iterator[list[M]]:
    batch: list[M] = []
    size = 0
    for message in messages:
        batch.append(message)
        size += message.ByteSize()
        if size >= limits.BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
