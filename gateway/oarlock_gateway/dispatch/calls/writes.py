"""What reconciles wrote: waiting until the cache shows it, and knowing whose write an event is."""

import asyncio
import contextlib
from collections.abc import Iterator

from opentelemetry.trace import SpanContext

from oarlock.errors import InvalidInput
from oarlock.keys import Key
from oarlock.util.recent import Recent
from oarlock.v1.controller_pb2 import Action, ReconcileResponse
from oarlock_gateway.cache.cache import Cache
from oarlock_gateway.causes import Cause
from oarlock_gateway.settings import GatewaySettings

_BARRIER_SECONDS = 5.0
_REMEMBERED_WRITES = 4096


class WriteBarrier:
    """Keeps a key from running again on a cache that lacks its own writes."""

    def __init__(self, cache: Cache, settings: GatewaySettings) -> None:
        self._cache = cache
        self._settings = settings

    async def wait(self, response: ReconcileResponse) -> None:
        """Return once the cache has these writes, or after a few seconds."""
        if response.dry_run or not response.actions:
            return
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_BARRIER_SECONDS):
                for key, action in _awaitable_writes(response):
                    watch = self._cache.existing(key.kind)
                    if watch and watch.synced and self._settings.covers(key.namespace):
                        await watch.wait_for_write(key, action.uid, action.resource_version)


class WriteAuthors:
    """The span behind each recent write, so that the run which it causes can link to it."""

    def __init__(self) -> None:
        self._authors: Recent[tuple[str, str], SpanContext] = Recent(_REMEMBERED_WRITES)

    def remember(self, response: ReconcileResponse, author: SpanContext) -> None:
        if not response.dry_run:
            for action in response.actions:
                self._authors[action.object, action.resource_version] = author

    def author_of(self, cause: Cause) -> SpanContext | None:
        return self._authors.get((str(cause.object), cause.version)) if cause.version else None


def _awaitable_writes(response: ReconcileResponse) -> Iterator[tuple[Key, Action]]:
    """The actions that say enough to be recognized in the cache."""
    for action in response.actions:
        if action.resource_version or action.verb == "delete":
            with contextlib.suppress(InvalidInput):
                yield Key.parse(action.object), action
