"""The one path by which a service's writes leave it: limited, traced, counted and logged."""

import asyncio
import functools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from opentelemetry.trace import SpanKind
from prometheus_client import Counter

from oarlock.errors import describe
from oarlock.host.logs import write_log
from oarlock.host.quick_spans import QuickSpan
from oarlock.keys import Object
from oarlock.util.backoff import TokenBucket
from oarlock.v1.controller_pb2 import Action

_writes = Counter(
    "oarlock_writes_total", "Writes sent to the API server.", ["controller", "verb", "result"]
)
_writes_with = functools.cache(_writes.labels)
_throttled = Counter(
    "oarlock_write_throttle_seconds_total",
    "Time that writes waited for max-writes-per-second.",
    ["controller"],
)


@dataclass(frozen=True)
class Origin:
    """On whose account a write is made."""

    key: str
    caller: str


class WriteSender:
    def __init__(self, controller: str, per_second: float) -> None:
        self.count = 0
        self._controller = controller
        self._bucket = TokenBucket(per_second, max(1, per_second)) if per_second else None

    async def write(
        self, origin: Origin, action: Action, send: Callable[[], Awaitable[Object]]
    ) -> Object:
        await self._wait_turn()
        attributes = {"oarlock.object": action.object, "oarlock.verb": action.verb}
        if action.subresource:
            attributes["oarlock.subresource"] = action.subresource
        with QuickSpan("write", attributes, SpanKind.CLIENT):
            try:
                written = await send()
            except BaseException as error:  # a cancelled write may have landed, so it is logged
                self.record(origin, action, describe(error))
                raise
            self.record(origin, action)
            return written

    def record(self, origin: Origin, action: Action, error: str = "") -> None:
        self.count += not error
        _writes_with(self._controller, action.verb, "error" if error else "ok").inc()
        extra = {"subresource": action.subresource, "error": error}
        write_log.info(
            "write",
            controller=self._controller,
            key=origin.key,
            object=action.object,
            verb=action.verb,
            reason=action.reason,
            caller=origin.caller,
            **{name: value for name, value in extra.items() if value},
        )

    async def _wait_turn(self) -> None:
        if self._bucket and (delay := self._bucket.take(asyncio.get_running_loop().time())):
            _throttled.labels(self._controller).inc(delay)
            try:
                await asyncio.sleep(delay)
            except asyncio.CancelledError:
                self._bucket.give_back()
                raise
