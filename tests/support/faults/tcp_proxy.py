"""A loopback proxy that can cut or freeze the connections through it."""

import asyncio
import collections
import contextlib

from oarlock.settings import split_address
from tests.support.background import Background, open_gate


class TcpProxy(Background):
    def __init__(self, *targets):
        """Connections go to the targets in turn, and pass over one that refuses."""
        super().__init__()
        self._targets = collections.deque(map(split_address, targets))
        self._flowing = open_gate()
        self._writers = set()
        self._server = self.run(asyncio.start_server(self._serve, "127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    def frozen(self):
        """Connections stay open, and nothing passes until the block ends."""
        return self.shut(self._flowing)

    def cut(self):
        """Reset every open connection."""
        self.call(lambda: [writer.transport.abort() for writer in list(self._writers)])

    def close(self):
        self.call(self._server.close)
        super().close()

    async def _serve(self, reader, writer):
        writers = [writer]
        try:
            with contextlib.suppress(OSError, asyncio.CancelledError):
                target_reader, target_writer = await self._connect()
                writers.append(target_writer)
                self._writers.update(writers)
                await asyncio.gather(
                    self._pipe(reader, target_writer), self._pipe(target_reader, writer)
                )
        finally:
            self._writers.difference_update(writers)
            for each in writers:
                each.transport.abort()

    async def _connect(self):
        self._targets.rotate()
        *others, last = self._targets
        for target in others:
            with contextlib.suppress(OSError):
                return await asyncio.open_connection(*target)
        return await asyncio.open_connection(*last)

    async def _pipe(self, reader, writer):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while data := await reader.read(1 << 16):
                await self._flowing.wait()
                writer.write(data)
                await writer.drain()
