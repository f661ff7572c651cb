"""A syslog server on loopback, for TCP or UDP."""

import asyncio
import json
import re
import socket
import struct

from tests.support.background import Background

RFC_5424 = re.compile(
    rb"<(?P<priority>\d{1,3})>1 (?P<time>\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,6})?Z) "
    rb"[!-~]{1,255} (?P<tag>[!-~]{1,48}) [!-~]{1,128} [!-~]{1,32} - (?P<text>.*)"
)


class SyslogServer(Background, asyncio.DatagramProtocol):
    """A message is a datagram, or what a stream has before each line feed."""

    def __init__(self, network="tcp", resets=False):
        super().__init__()
        self._resets = resets
        """Whether it ends each connection with a reset, as Fluentd does."""
        self.lines = []
        self.script = []
        """What to do with the next connections instead of reading them: `close` or `hang`."""
        self._never = asyncio.Event()
        self.address = f"127.0.0.1:{self.run(self._listen(network))}"

    @property
    def stored(self):
        return [json.loads(RFC_5424.fullmatch(line)["text"]) for line in self.lines]

    def close(self):
        self.call(self._listener.close)
        super().close()

    def datagram_received(self, data, addr):
        self.lines.append(data.removesuffix(b"\n"))

    async def _listen(self, network):
        if network == "tcp":
            self._listener = await asyncio.start_server(self._serve, "127.0.0.1", 0)
            return self._listener.sockets[0].getsockname()[1]
        self._listener, _ = await self.loop.create_datagram_endpoint(
            lambda: self, ("127.0.0.1", 0), family=socket.AF_INET
        )
        return self._listener.get_extra_info("sockname")[1]

    async def _serve(self, reader, writer):
        order = self.script.pop(0) if self.script else "read"
        try:
            if order == "hang":
                await self._never.wait()
            if order == "read":
                self.lines += (await reader.read()).split(b"\n")[:-1]
        finally:
            if self._resets:
                connection, at_once = writer.get_extra_info("socket"), struct.pack("ii", 1, 0)
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, at_once)
            writer.close()
