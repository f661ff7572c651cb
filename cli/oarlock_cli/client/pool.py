"""One connection to each server, shared by all calls, and replaced when it fails."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass

import grpc

from oarlock.host.tasks import Tasks
from oarlock_cli.client.connection import Connection, Route, Server

IDLE_SECONDS = 120.0
"""Nothing else tells that a pod is gone for good."""


@dataclass(eq=False)
class _Entry:
    connection: Connection
    exit_stack: contextlib.AsyncExitStack
    calls: int = 0
    idle_timer: asyncio.TimerHandle | None = None

    def has_failed(self) -> bool:
        """gRPC would now dial a dead pod for ever, and refuse calls between its attempts."""
        return self.connection.channel.get_state() is grpc.ChannelConnectivity.TRANSIENT_FAILURE


class Pool:
    def __init__(self) -> None:
        self._entries: dict[Server, _Entry] = {}
        self._lock = asyncio.Lock()
        self._closing = Tasks()

    @contextlib.asynccontextmanager
    async def connection(self, route: Route, server: Server) -> AsyncIterator[Connection]:
        """A failed one is closed only when its last call has ended, since that may be a write."""
        entry = await self._entry(route, server)
        entry.calls += 1
        if entry.idle_timer:
            entry.idle_timer.cancel()
        try:
            yield entry.connection
        finally:
            entry.calls -= 1
            if not self._has(server, entry) or entry.has_failed():
                self._retire(server, entry)
            elif not entry.calls:
                loop = asyncio.get_running_loop()
                entry.idle_timer = loop.call_later(IDLE_SECONDS, self._retire, server, entry)

    async def close(self) -> None:
        while self._entries:
            _, entry = self._entries.popitem()
            self._close(entry)
        await self._closing.drain(5)

    async def _entry(self, route: Route, server: Server) -> _Entry:
        async with self._lock:
            if (entry := self._entries.get(server)) and entry.has_failed():
                self._retire(server, entry)
            if server not in self._entries:
                async with contextlib.AsyncExitStack() as stack:
                    connection = await route.connect(server, stack)
                    self._entries[server] = _Entry(connection, stack.pop_all())
            return self._entries[server]

    def _has(self, server: Server, entry: _Entry) -> bool:
        return self._entries.get(server) is entry

    def _retire(self, server: Server, entry: _Entry) -> None:
        if self._has(server, entry):
            del self._entries[server]
        if not entry.calls:
            self._close(entry)

    def _close(self, entry: _Entry) -> None:
        if entry.idle_timer:
            entry.idle_timer.cancel()
        self._closing.spawn(entry.exit_stack.aclose(), "closing a connection")
