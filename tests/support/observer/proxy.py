"""An HTTP proxy on loopback. Whatever host is asked for, it connects to that port of loopback."""

import asyncio
import base64
import contextlib

from yarl import URL

from tests.support.background import Background

PASSWORD = "s3cret/pass"


class EgressProxy(Background):
    def __init__(self):
        super().__init__()
        self.asked = []
        """The method and target that each connection began with."""
        self.password = PASSWORD
        self._server = self.run(asyncio.start_server(self._serve, "127.0.0.1", 0))
        port = self._server.sockets[0].getsockname()[1]
        self.url = str(URL(f"http://127.0.0.1:{port}").with_user("me").with_password(PASSWORD))

    def close(self):
        self.call(self._server.close)
        super().close()

    async def _serve(self, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            head = await reader.readuntil(b"\r\n\r\n")
            method, target, _ = head.decode().split(" ", 2)
            self.asked.append((method, target))
            credentials = base64.b64encode(f"me:{self.password}".encode())
            if b"Proxy-Authorization: Basic " + credentials not in head:
                writer.write(b"HTTP/1.1 407 Who\r\nConnection: close\r\n\r\n" + head)
                writer.write_eof()
                await reader.read()
                return
            port = URL(target if "://" in target else f"//{target}").port
            back, onward = await asyncio.open_connection("127.0.0.1", port)
            if method == "CONNECT":
                writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                onward.write(head)
            await asyncio.gather(_copy(reader, onward), _copy(back, writer))


async def _copy(reader, writer):
    with contextlib.closing(writer):
        while data := await reader.read(1 << 16):
            writer.write(data)
