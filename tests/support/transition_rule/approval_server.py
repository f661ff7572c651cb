"""An approval server on loopback, whose replies a test chooses."""

import asyncio
import inspect
import socket
import time
from contextlib import contextmanager
from dataclasses import dataclass

from aiohttp import web

from tests.support.background import Background

APPROVE = {"success": True}
FINISHED = {"success": True, "finished": True}


def refuse(message="not yet", **more):
    return {"success": False, "message": message, **more}


def start_task(task_id="t1", **more):
    return {"success": True, "poll": True, "taskId": task_id, **more}


async def never(_):
    await asyncio.Event().wait()


@contextmanager
def closed_port():
    """The URL of a port that is ours, and that refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}/"


@dataclass
class Call:
    path: str
    query: list
    headers: dict
    body: dict | None
    time: float
    target: str
    """The path and query as they were sent."""

    @property
    def pods(self):
        return [resource["name"] for resource in self.body["resources"]]


class ApprovalServer(Background):
    def __init__(self, tls=None):
        super().__init__()
        self.replies = {}
        """By path: JSON, or a function from the Call to JSON or a Response."""
        self._calls = []
        self._runner = self.run(self._listen(tls))
        self.origin = f"{'https' if tls else 'http'}://127.0.0.1:{self._runner.addresses[0][1]}"

    def serve(self, reply, path="/ask"):
        """Returns the URL."""
        self.replies[path] = reply
        return self.origin + path

    def calls(self, path=None):
        return [call for call in self._calls if path in (None, call.path)]

    def close(self):
        self.run(self._runner.cleanup())
        super().close()

    async def _listen(self, tls):
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", self._answer)
        runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        return runner

    async def _answer(self, request):
        body = await request.json() if request.method == "POST" else None
        query, headers = list(request.query.items()), dict(request.headers)
        call = Call(request.path, query, headers, body, time.time(), request.raw_path)
        self._calls.append(call)
        reply = self.replies[request.path]
        reply = reply(call) if callable(reply) else reply
        reply = await reply if inspect.isawaitable(reply) else reply
        return reply if isinstance(reply, web.Response) else web.json_response(reply)
