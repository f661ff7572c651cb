"""The work of `oarlock ui`: listen, say where, and serve until told to stop."""

import asyncio
import json
import signal

from aiohttp import web

from oarlock.host.http import bind
from oarlock_cli.client.session import Session
from oarlock_cli.console import routes
from oarlock_cli.console.addresses import url
from oarlock_cli.console.app import create_app
from oarlock_cli.console.guard import SECRET_PARAMETER, Guard
from oarlock_cli.options import ClientOptions, Format

_HOST = "127.0.0.1"


async def serve(options: ClientOptions, port: int | None, *, open_browser: bool) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    guard = Guard()
    with bind(f"{_HOST}:{port or 0}", "port") as listener:
        async with Session(options) as session:
            await session.kube()
            app = create_app(session, guard, routes.PAGES, routes.ACTIONS)
            runner = web.AppRunner(
                app, access_log=None, handler_cancellation=True, shutdown_timeout=1
            )
            await runner.setup()
            try:
                await web.SockSite(runner, listener).start()
                path = url("/", {"namespace": options.namespace, SECRET_PARAMETER: guard.secret})
                address = f"http://{_HOST}:{listener.getsockname()[1]}{path}"
                print(
                    json.dumps({"url": address}) if options.output is Format.JSON else address,
                    flush=True,
                )
                await stop.wait()
            finally:
                await runner.cleanup()
