"""Kubernetes Events. Recording one never blocks or fails a reconcile."""

import asyncio
import socket
import time
from collections.abc import Hashable
from dataclasses import dataclass

from opentelemetry import context as otel

from oarlock import times
from oarlock.cluster.write_sender import Origin, WriteSender
from oarlock.errors import OarlockError, describe, one_line
from oarlock.host.logs import log
from oarlock.keys import Key, Object
from oarlock.kube import ApiError, Conflict, Kube, NotFound
from oarlock.objects import reference_to
from oarlock.util.backoff import Backoff, TokenBucket
from oarlock.util.planned_run import is_planned
from oarlock.util.recent import Recent
from oarlock.v1.controller_pb2 import Action

_QUEUE = 1000
_REMEMBERED = 4096
_TRIES = 6
_SENDERS = 4


@dataclass
class _Series:
    """Repeats of one Event, which raise its count."""

    name: str
    count: int = 0


class EventRecorder:
    def __init__(
        self, kube: Kube, writer: WriteSender, reporter: str, clock: times.Clock = times.now
    ) -> None:
        self.dropped = 0
        self._kube = kube
        self._writer = writer
        self._reporter = reporter
        self._clock = clock
        self._queue: asyncio.Queue[tuple[Object, Origin, otel.Context]] = asyncio.Queue(_QUEUE)
        self._series: Recent[Hashable, _Series] = Recent(_REMEMBERED)
        self._budgets: Recent[Hashable, TokenBucket] = Recent(_REMEMBERED)

    def record(self, origin: Origin, obj: Object, type_: str, reason: str, message: str) -> None:
        if is_planned():
            return
        key, reference = Key.of(obj), reference_to(obj)
        # client-go's limit: a burst of 25 for an object, then one in five minutes.
        budget = self._budgets.get((key, type_)) or TokenBucket(1 / 300, 25)
        self._budgets[key, type_] = budget
        if budget.delay(time.monotonic()) or self._queue.full():
            self.dropped += 1
            return
        budget.take(time.monotonic())
        name = f"{key.name[:200].rstrip('.-')}.{time.time_ns():x}"
        subject = (reference["uid"], reason, message)
        series = self._series.get(subject) or _Series(name)
        self._series[subject] = series
        series.count += 1
        now = times.format_time(self._clock())
        event = {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"namespace": key.namespace or "default", "name": series.name},
            "involvedObject": {**reference, "namespace": key.namespace},
            "type": type_,
            "reason": reason[:128],
            "message": one_line(message),
            "count": series.count,
            "firstTimestamp": now,
            "lastTimestamp": now,
            "source": {"component": self._reporter},
            "reportingComponent": self._reporter,
            "reportingInstance": socket.gethostname(),
        }
        self._queue.put_nowait((event, origin, otel.get_current()))

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for _ in range(_SENDERS):
                group.create_task(self._send_all())

    async def flush(self) -> None:
        await self._queue.join()

    async def _send_all(self) -> None:
        while True:
            event, origin, trace = await self._queue.get()
            token = otel.attach(trace)
            try:
                await self._deliver(event, origin)
            finally:
                otel.detach(token)
                self._queue.task_done()

    async def _deliver(self, event: Object, origin: Origin) -> None:
        backoff = Backoff(1, 10)
        while True:
            try:
                await self._send(event, origin)
                return
            except Conflict:  # an earlier try landed after all
                return
            except OarlockError as error:
                refused = isinstance(error, ApiError) and error.code < 500
                if refused or backoff.failures >= _TRIES:
                    self.dropped += 1
                    log.warning("event dropped", reason=event["reason"], error=describe(error))
                    return
            await asyncio.sleep(backoff.next())

    async def _send(self, event: Object, origin: Origin) -> None:
        key = Key.of(event)
        if event["count"] > 1:
            patch = {name: event[name] for name in ("count", "lastTimestamp")}
            action = Action(verb="patch", object=str(key), reason=event["reason"])
            try:
                await self._writer.write(origin, action, lambda: self._kube.patch(key, patch))
                return
            except NotFound:
                pass  # it expired, and is made again with its count carried on
        action = Action(verb="create", object=str(key), reason=event["reason"])
        await self._writer.write(origin, action, lambda: self._kube.create(event))
