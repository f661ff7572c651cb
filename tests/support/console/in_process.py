"""The console's server with pages of a test's own, and no cluster."""

import contextlib
import socket
from dataclasses import dataclass

import aiohttp
from yarl import URL

from oarlock_cli.client.session import Session
from oarlock_cli.console.app import create_app
from oarlock_cli.console.guard import Guard
from oarlock_cli.console.server import listening
from oarlock_cli.options import ClientOptions


@dataclass(frozen=True)
class Answer:
    status: int
    headers: object
    text: str


class Client:
    def __init__(self, http, port, secret):
        self.http, self.port, self.secret = http, port, secret
        self.origin = f"http://127.0.0.1:{port}"

    async def enter(self):
        return await self.get(f"/?secret={self.secret}")

    async def get(self, path, headers=None):
        return await self.request("GET", path, headers)

    async def post(self, path, data=None, headers=None):
        return await self.request("POST", path, {"Origin": self.origin, **(headers or {})}, data)

    async def request(self, method, path, headers=None, data=None):
        address = URL(self.origin + path, encoded=True)
        async with self.http.request(
            method, address, headers=headers, data=data, allow_redirects=False
        ) as response:
            return Answer(response.status, response.headers, await response.text())


@contextlib.asynccontextmanager
async def served(pages, actions=None, *, jar=None, **options):
    """Yields a client that has no cookie yet. The context is called `production`."""
    guard, listener = Guard(), socket.create_server(("127.0.0.1", 0))
    jar = aiohttp.CookieJar(unsafe=True) if jar is None else jar
    async with (
        Session(ClientOptions(context="production", **options)) as session,
        listening(create_app(session, guard, pages, actions or {}), listener),
        aiohttp.ClientSession(cookie_jar=jar) as http,
    ):
        yield Client(http, listener.getsockname()[1], guard.secret)
