"""Long work on the event loop, which must also renew Leases and answer calls."""

import asyncio
import time

SLICE_SECONDS = 0.02


class TimeSlice:
    """The time for which one piece of work may hold the event loop."""

    def __init__(self) -> None:
        self._ends = time.monotonic() + SLICE_SECONDS

    def is_over(self) -> bool:
        return time.monotonic() >= self._ends

    async def give_way(self) -> None:
        """Let other tasks run, and begin the next slice."""
        await asyncio.sleep(0)
        self._ends = time.monotonic() + SLICE_SECONDS
