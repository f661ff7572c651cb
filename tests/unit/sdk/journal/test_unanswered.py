"""Which failures of a real connection leave a write in doubt."""

import asyncio
import ssl

import pytest

from oarlock.kube.credentials import Credentials
from oarlock.kube.errors import Unreachable, may_have_landed
from oarlock.kube.transport import Transport


async def failure_at(port):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    credentials = Credentials(f"http://127.0.0.1:{port}", None, tls, None, None, ())
    transport = Transport(credentials, None, None, "test")
    with pytest.raises(Unreachable) as raised:
        await transport.request("PATCH", "/thing", body=b"{}")
    await transport.close()
    return raised.value


async def test_a_write_is_in_doubt_only_if_it_had_a_connection():
    async def hang_up(reader, writer):
        await reader.readuntil(b"{}")
        writer.close()

    server = await asyncio.start_server(hang_up, "127.0.0.1", start_serving=False)
    async with server:
        port = server.sockets[0].getsockname()[1]
        assert not may_have_landed(await failure_at(port))  # it is bound, but does not listen
        await server.start_serving()
        assert may_have_landed(await failure_at(port))
