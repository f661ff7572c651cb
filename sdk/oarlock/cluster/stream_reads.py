"""Reading from a gateway over its dispatch stream, and from the answers that it sent ahead."""

import asyncio
from collections.abc import Iterable

from oarlock import limits
from oarlock.cluster.gateway_client import decode_object, error_of
from oarlock.cluster.readers import GatewayCache
from oarlock.keys import Object
from oarlock.queries import Query
from oarlock.rpc.outbox import Outbox
from oarlock.v1.dispatch_pb2 import ReadAhead, StreamResponse
from oarlock.v1.gateway_pb2 import ANSWER_STATE_OK, Answer

_READ_IDS = 1 << 32


class StreamReads:
    """The reads of all runs on one stream. What that cannot answer goes to `fallback`."""

    def __init__(self, outbox: Outbox[StreamResponse], fallback: GatewayCache) -> None:
        self._outbox = outbox
        self._fallback = fallback
        self._waiting: dict[int, asyncio.Future[Answer | None]] = {}
        self._last_id = 0
        self._closed = False

    async def read(self, query: Query, run_id: str) -> list[Object]:
        if answer := await self._ask(query, run_id):
            return _objects(answer)
        return await self._fallback.read(query, run_id)

    def answer(self, read_id: int, answer: Answer | None) -> None:
        """None sends the read to the fallback."""
        waiting = self._waiting.get(read_id)
        if waiting and not waiting.done():
            waiting.set_result(answer)

    def close(self) -> None:
        """Work that a run left in the background must not wait for a stream that has ended."""
        self._closed = True
        for read_id in self._waiting:
            self.answer(read_id, None)

    async def _ask(self, query: Query, run_id: str) -> Answer | None:
        message = query.to_proto(run_id)
        size = message.ByteSize()
        if self._closed or size > limits.QUERY_BYTES:
            return None
        read_id = self._last_id = (self._last_id + 1) % _READ_IDS
        self._outbox.message(size).reads.add(id=read_id, query=message)
        self._waiting[read_id] = asyncio.get_running_loop().create_future()
        try:
            return await self._waiting[read_id]
        finally:
            del self._waiting[read_id]


class RunReads:
    """The reads of one run. An answer that was sent ahead serves once, so a repeat is fresh."""

    def __init__(self, ahead: Iterable[ReadAhead], stream: GatewayCache) -> None:
        self.used: list[int] = []
        """The positions of the answers that it took."""
        self._stream = stream
        self._ahead = dict(enumerate(ahead))

    async def read(self, query: Query, run_id: str) -> list[Object]:
        message = query.to_proto()
        for position, sent in self._ahead.items():
            if sent.query == message:
                del self._ahead[position]
                self.used.append(position)
                return _objects(sent.answer)
        found = await self._stream.read(query, run_id)
        # What came ahead is older than this, and a run must never see a kind go back in time.
        self._ahead = {
            position: sent
            for position, sent in self._ahead.items()
            if sent.query.kind != message.kind
        }
        return found

    def close(self) -> None:
        """The gateway would not hear of a later use."""
        self._ahead = {}


def _objects(answer: Answer) -> list[Object]:
    if answer.state != ANSWER_STATE_OK:
        raise error_of(answer)
    return [decode_object(text) for text in answer.objects]
