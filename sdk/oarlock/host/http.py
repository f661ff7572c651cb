"""Listening for HTTP: probes, metrics and webhooks."""

import os
import socket
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import prometheus_client
from aiohttp import web

from oarlock.errors import InvalidInput
from oarlock.host import liveness
from oarlock.host.logs import log
from oarlock.settings import split_address


def bind(address: str, setting: str) -> socket.socket:
    """A listening socket, or an error that names the setting and the cause."""
    host, port = split_address(address)
    try:
        if host == "::" and not socket.has_dualstack_ipv6():
            host = "0.0.0.0"
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise InvalidInput(f"cannot listen on {address} (--{setting}): {cause}") from None


@asynccontextmanager
async def listening(
    app: web.Application, address: str, setting: str, tls: ssl.SSLContext | None = None
) -> AsyncIterator[None]:
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=5)
    await runner.setup()
    try:
        await web.SockSite(runner, bind(address, setting), ssl_context=tls, backlog=1024).start()
        yield
    finally:
        await runner.cleanup()


def probes(not_ready: Callable[[], str]) -> web.Application:
    async def healthz(_: web.Request) -> web.Response:
        if reason := liveness.not_alive():
            log.error("failing the liveness probe", error=reason)
        return _verdict(reason)

    async def readyz(_: web.Request) -> web.Response:
        return _verdict(not_ready())

    async def metrics(_: web.Request) -> web.Response:
        headers = {"Content-Type": prometheus_client.CONTENT_TYPE_LATEST}
        return web.Response(body=prometheus_client.generate_latest(), headers=headers)

    prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
    app = web.Application()
    for handler in (healthz, readyz, metrics):
        app.router.add_get(f"/{handler.__name__}", handler)
    return app


def _verdict(problem: str) -> web.Response:
    return web.Response(status=503 if problem else 200, text=f"{problem or 'ok'}\n")
