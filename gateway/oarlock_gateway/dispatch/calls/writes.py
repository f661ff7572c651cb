"""What reconciles wrote: waiting until the cache shows it, and knowing whose write an event is."""

import asyncio
import contextlib
from collections import OrderedDict
from collections.abc import Iterator

from opentelemetry.trace import SpanContext

from oarlock.errors import InvalidInput
from oarlock.keys import Key
from oarlock.v1.controller_pb2 import Action, ReconcileResponse
from oarlock_gateway.cache.cache import Cache
from oarlock_gateway.causes import Cause
from oarlock_gateway.settings import GatewaySettings

HOLD_SECONDS = 5.0
_REMEMBERED = 4096


class Writes:
    def __init__(self, cache: Cache, settings: GatewaySettings) -> None:
        self._cache = cache
        self._settings = settings
        self._authors: OrderedDict[tuple[str, str], SpanContext] = OrderedDict()

    def remember(self, response: ReconcileResponse, author: SpanContext) -> None:
        for action in () if response.dry_run else response.actions:
            self._authors[action.object, action.resource_version] = author
            if len(self._authors) > _REMEMBERED:
                self._authors.popitem(last=False)

    def author_of(self, cause: Cause) -> SpanContext | None:
        return self._authors.get((str(cause.object), cause.version)) if cause.version else None

    async def visible(self, response: ReconcileResponse) -> None:
        """Wait, for a while, until the next run of the key would read these writes."""
        if response.dry_run or not response.actions:
            return
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(HOLD_SECONDS):
                for key, action in _parsed(response):
                    watch = self._cache.existing(key.kind)
                    if watch and watch.synced and self._settings.covers(key.namespace):
                        await watch.catch_up(key, action.uid, action.resource_version)


def _parsed(response: ReconcileResponse) -> Iterator[tuple[Key, Action]]:
    for action in response.actions:
        if action.resource_version or action.verb == "delete":
            with contextlib.suppress(InvalidInput):
                yield Key.parse(action.object), action
