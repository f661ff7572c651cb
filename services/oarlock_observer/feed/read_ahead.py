"""A buffer between reading a feed and storing it, so that one commit takes many responses."""

import asyncio

from oarlock.v1 import gateway_pb2 as pb

_MAX_BYTES = 1 << 20
"""What arrives during one commit goes into the next, up to this. The gateway keeps the rest."""


class ReadAheadBuffer:
    """Responses that are read and not yet stored."""

    def __init__(self) -> None:
        self._responses: list[pb.WatchResponse] = []
        self._bytes = 0
        self._closed = False
        self._filled, self._emptied = asyncio.Event(), asyncio.Event()

    async def put(self, response: pb.WatchResponse) -> None:
        """If this fills the buffer, waits for the next `take`."""
        self._responses.append(response)
        self._bytes += response.ByteSize()
        self._filled.set()
        if self._bytes >= _MAX_BYTES:
            self._emptied.clear()
            await self._emptied.wait()

    def close(self) -> None:
        self._filled.set()
        self._closed = True

    async def take(self) -> list[pb.WatchResponse]:
        """Waits for at least one response, and takes all. Empty once it is closed and drained."""
        if not self._closed:
            await self._filled.wait()
        responses, self._responses, self._bytes = self._responses, [], 0
        self._filled.clear()
        self._emptied.set()
        return responses
