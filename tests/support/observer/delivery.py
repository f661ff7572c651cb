"""Waiting for a worker, and reading what it has written."""

import asyncio

from oarlock_observer.model.records import from_line
from oarlock_observer.store import outbox


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


async def drained(history, name="out"):
    """The receiver's counts, once nothing awaits delivery."""
    async with asyncio.timeout(60):
        while True:
            counts = (await history.database.read(outbox.receiver_counts))[name]
            if not (counts.backlog or counts.held):
                return counts
            await asyncio.sleep(0.01)


def read_records(*paths):
    return [from_line(line) for path in paths for line in path.read_text().splitlines()]
