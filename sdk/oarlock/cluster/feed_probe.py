"""Tells a feed that is quiet from one whose gateway hangs, long before the feed times out."""

import asyncio
import contextlib
import math
from typing import Any

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from oarlock.host.tasks import Tasks
from oarlock.rpc.channels import Peer

_TRUSTED_SECONDS = 0.8
_ASK_EVERY_SECONDS = 0.25
_WAIT_SECONDS = 0.1


class FeedProbe:
    """Calls the gateway only while it is asked, so a service at rest stays idle."""

    def __init__(self, peer: Peer, tasks: Tasks) -> None:
        self._peer = peer
        self._tasks = tasks
        self._asked_at = -math.inf
        self._alive_at = -math.inf
        self._asking: asyncio.Task[None] | None = None

    async def is_alive(self) -> bool:
        """With no recent answer to go by, it waits a moment for one."""
        now = asyncio.get_running_loop().time()
        if now - self._asked_at >= _ASK_EVERY_SECONDS:
            self._asked_at = now
            self._asking = self._tasks.spawn(self._ask(now), "probe a gateway")
        if self._asking and now - self._alive_at >= _TRUSTED_SECONDS:
            await asyncio.wait([self._asking], timeout=_WAIT_SECONDS)
        return now - self._alive_at < _TRUSTED_SECONDS

    async def _ask(self, now: float) -> None:
        stub: Any = self._peer.stub(health_pb2_grpc.HealthStub)  # its type lacks the methods
        with contextlib.suppress(grpc.aio.AioRpcError, grpc.aio.UsageError):
            await stub.Check(
                health_pb2.HealthCheckRequest(),
                metadata=self._peer.metadata(),
                timeout=_TRUSTED_SECONDS,
            )
            self._alive_at = max(self._alive_at, now)
