"""A loopback HTTP server that stands where a sink would."""

import asyncio
import json
from typing import NamedTuple

from aiohttp import web

from tests.support.background import Background

NEVER = object()


class Request(NamedTuple):
    method: str
    path: str
    headers: dict
    body: bytes
    target: str
    """The path and query as they were sent."""

    @property
    def json(self):
        return json.loads(self.body)


class Endpoint(Background):
    """An answer is a status, the arguments of a web.Response, or NEVER."""

    def __init__(self, tls=None):
        super().__init__()
        self.requests = []
        self.script = []
        """The next answers. After them, `answer` is asked."""
        self.answer = lambda request: 200
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self.run(self._listen(tls))}"

    def close(self):
        self.run(self._runner.cleanup())
        super().close()

    async def _listen(self, tls):
        app = web.Application(client_max_size=16 << 20)
        app.router.add_route("*", "/{path:.*}", self._serve)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=tls).start()
        return self._runner.addresses[0][1]

    async def _serve(self, incoming):
        body = await incoming.read()
        headers = dict(incoming.headers)
        request = Request(incoming.method, incoming.path, headers, body, incoming.raw_path)
        self.requests.append(request)
        answer = self.script.pop(0) if self.script else self.answer(request)
        if answer is NEVER:
            await asyncio.Event().wait()
        return web.Response(**({"status": answer} if isinstance(answer, int) else answer))
