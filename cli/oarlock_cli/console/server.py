"""The work of `oarlock ui`: listen, say where, and serve until told to stop."""

import asyncio
import contextlib
import json
import logging
import os
import signal
import socket
from collections.abc import AsyncIterator, Iterator

from aiohttp import web
from aiohttp.http import HttpProcessingError

from oarlock.errors import InvalidInput
from oarlock.host.http import bind
from oarlock_cli.client.link import Link
from oarlock_cli.client.session import Session
from oarlock_cli.console import browser, routes
from oarlock_cli.console.addresses import url
from oarlock_cli.console.app import create_app
from oarlock_cli.console.guard import SECRET_PARAMETER, Guard
from oarlock_cli.errors import NoAnswer
from oarlock_cli.options import USUAL_CONSOLE_PORT, ClientOptions, Format

_HOST = "127.0.0.1"
_ROUTE_SECONDS = 5.0
_HEADER_BYTES = 64 << 10
"""A browser also sends the cookies of every other program that it has used on this machine."""
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


async def serve(options: ClientOptions, port: int | None, *, open_browser: bool) -> None:
    async with contextlib.AsyncExitStack() as stack:
        listener = stack.enter_context(_bind(port))
        link = Link(options, route_seconds=_ROUTE_SECONDS)
        session = await stack.enter_async_context(Session(options, link=link))
        # This fixes the context, and lets a login use the terminal. The pages explain a failure.
        with contextlib.suppress(NoAnswer):
            await session.kube()
        guard = Guard()
        app = create_app(session, guard, routes.PAGES, routes.ACTIONS)
        await stack.enter_async_context(listening(app, listener))

        port = listener.getsockname()[1]
        path = url("/", {"namespace": options.namespace, SECRET_PARAMETER: guard.secret})
        address = f"http://{_HOST}:{port}{path}"
        stop = stack.enter_context(_stop_on_signal())
        if options.output is Format.JSON:
            print(json.dumps({"url": address}), flush=True)
        else:
            print(_welcome(address, port, session.context), flush=True)
        if open_browser:
            opening = asyncio.create_task(browser.open_address(address, guard.admitted))
            stack.callback(opening.cancel)
        await stop.wait()


@contextlib.asynccontextmanager
async def listening(app: web.Application, listener: socket.socket) -> AsyncIterator[None]:
    logger = logging.getLogger(__name__)
    logger.addFilter(_is_about_a_bug)
    runner = web.AppRunner(
        app,
        logger=logger,
        access_log=None,
        handler_cancellation=True,
        shutdown_timeout=0.2,
        max_field_size=_HEADER_BYTES,
    )
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        yield
    finally:
        await runner.cleanup()


def _bind(port: int | None) -> socket.socket:
    if port is None:
        with contextlib.suppress(InvalidInput):
            return bind(f"{_HOST}:{USUAL_CONSOLE_PORT}", "port")
    try:
        return bind(f"{_HOST}:{port or 0}", "port")
    except InvalidInput as error:
        raise InvalidInput(f"{error}; choose another port, or leave --port out") from None


@contextlib.contextmanager
def _stop_on_signal() -> Iterator[asyncio.Event]:
    """Only inside the block, so that a second Ctrl-C need not wait for a slow write."""
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for number in _STOP_SIGNALS:
        loop.add_signal_handler(number, stop.set)
    try:
        yield stop
    finally:
        for number in _STOP_SIGNALS:
            loop.remove_signal_handler(number)


def _welcome(address: str, port: int, context: str | None) -> str:
    lines = [
        f"The console{f' for {context}' if context else ''} is at",
        "",
        f"  {address}",
        "",
        "The address holds a secret: whoever has it can act as you. Ctrl-C stops the console.",
    ]
    if os.getenv("SSH_CONNECTION"):
        tunnel = f"ssh -N -L {port}:{_HOST}:{port} {socket.gethostname()}"
        lines.append(f"To open it on your own machine, first run `{tunnel}` there.")
    return "\n".join(lines)


def _is_about_a_bug(record: logging.LogRecord) -> bool:
    """aiohttp also logs each malformed request, with a line of it that may hold the secret."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))
