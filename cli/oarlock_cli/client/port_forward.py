"""A port-forward to a pod, over the API server's WebSocket protocol."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp

from oarlock.errors import OarlockError
from oarlock.kube import proxy
from oarlock.kube.transport import Transport
from oarlock_cli.client import hints
from oarlock_cli.errors import AccessDenied, NoAnswer
from oarlock_cli.options import ClientOptions

# Each message begins with its channel's number, and each channel with two bytes: the port.
_PROTOCOL = "v4.channel.k8s.io"
_DATA, _ERROR = b"\x00", b"\x01"
_PORT_BYTES = 2


class PortForward:
    def __init__(self, transport: Transport, options: ClientOptions, pod: str, port: int) -> None:
        self.failure: OarlockError | None = None
        """Why the latest connection broke. gRPC sees only that it did."""
        self._transport = transport
        self._options = options
        self._namespace = options.system_namespace
        self._pod = pod
        self._port = port

    @contextlib.asynccontextmanager
    async def listening(self) -> AsyncIterator[str]:
        """Yields a gRPC target: a Unix socket, which unlike a port no other user can reach."""
        connections: set[asyncio.Task[None]] = set()

        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            task = asyncio.create_task(self._relay(http, reader, writer))
            connections.add(task)
            task.add_done_callback(connections.discard)

        with TemporaryDirectory(prefix="oarlock-") as directory:
            connector = proxy.connector(self._transport.credentials.proxy)
            async with aiohttp.ClientSession(connector=connector) as http:
                path = Path(directory, "socket")
                server = await asyncio.start_unix_server(accept, path)
                try:
                    yield f"unix:{path}"
                finally:
                    server.close()
                    for task in connections:
                        task.cancel()
                    await asyncio.gather(*connections, return_exceptions=True)

    async def _relay(
        self,
        http: aiohttp.ClientSession,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        credentials = self._transport.credentials  # they may have been renewed since the last time
        path = f"/api/v1/namespaces/{self._namespace}/pods/{self._pod}/portforward"
        try:
            socket = await http.ws_connect(
                f"{credentials.server}{path}?ports={self._port}",
                protocols=[_PROTOCOL],
                headers=credentials.headers(),
                **credentials.request_options(),
            )
            sending = asyncio.create_task(_send(reader, socket))
            try:
                await self._receive(socket, writer)
            finally:
                sending.cancel()
        except aiohttp.WSServerHandshakeError as error:
            self.failure = self._handshake_error(error.status)
        except proxy.CONNECTION_ERRORS as error:
            self.failure = self._connection_error(proxy.cause_of(error))
        finally:
            writer.close()

    async def _receive(
        self, socket: aiohttp.ClientWebSocketResponse, writer: asyncio.StreamWriter
    ) -> None:
        opened_channels: set[bytes] = set()
        async for message in socket:
            if message.type is not aiohttp.WSMsgType.BINARY or not message.data:
                continue
            channel, payload = message.data[:1], message.data[1:]
            if channel not in opened_channels:
                opened_channels.add(channel)
                payload = payload[_PORT_BYTES:]
            if channel == _DATA:
                writer.write(payload)
                await writer.drain()
            elif channel == _ERROR and payload:
                self.failure = self._connection_error(payload.decode(errors="replace")[:300])
                return

    def _handshake_error(self, status: int) -> OarlockError:
        if status in (401, 403):
            return AccessDenied(
                f"you may not port-forward to the pod {self._pod}: ask for `get` and `create` "
                f"on pods/portforward in the namespace {self._namespace}"
            )
        return self._connection_error(f"the API server answered {status}")

    def _connection_error(self, cause: str) -> NoAnswer:
        command = hints.kubectl(self._options, "describe", "pod", "-n", self._namespace, self._pod)
        return NoAnswer(f"cannot port-forward to the pod {self._pod} ({cause}): see `{command}`")


async def _send(reader: asyncio.StreamReader, socket: aiohttp.ClientWebSocketResponse) -> None:
    with contextlib.suppress(OSError):  # the receiving side reports a broken connection
        while data := await reader.read(1 << 15):
            await socket.send_bytes(_DATA + data)
    await socket.close()
