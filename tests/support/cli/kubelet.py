"""The kubelet's end of a port-forward, which simulated nodes lack. Every pod is on loopback."""

import asyncio
import contextlib
import ssl
import sys
from pathlib import Path

from aiohttp import web


async def forward(request):
    port = int(request.query["port"])
    socket = web.WebSocketResponse(protocols=["v4.channel.k8s.io"])
    await socket.prepare(request)
    for channel in (b"\x00", b"\x01"):
        await socket.send_bytes(channel + port.to_bytes(2, "little"))
    try:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
    except OSError:
        await socket.send_bytes(b"\x01error forwarding port: connection refused")
        return socket

    async def answer():
        while data := await reader.read(4096):
            await socket.send_bytes(b"\x00" + data)
        await socket.close()

    answering = asyncio.create_task(answer())
    with contextlib.closing(writer):
        async for message in socket:
            writer.write(message.data[1:])
    answering.cancel()
    return socket


if __name__ == "__main__":
    port, pki = int(sys.argv[1]), Path(sys.argv[2])
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(pki / "tls.crt", pki / "tls.key")
    app = web.Application()
    app.router.add_get("/portForward/{namespace}/{pod}", forward)
    web.run_app(app, host="127.0.0.1", port=port, ssl_context=tls)
