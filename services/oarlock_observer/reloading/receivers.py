"""Keeps one delivery worker running for each receiver of the routes in force."""

import asyncio
import dataclasses
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from oarlock.host.tasks import Tasks
from oarlock.times import Clock
from oarlock_observer import metrics
from oarlock_observer.model.records import Cluster
from oarlock_observer.recording.writer import HistoryWriter
from oarlock_observer.routing.receivers import Receiver
from oarlock_observer.routing.routes import Routes
from oarlock_observer.settings import ObserverSettings
from oarlock_observer.sinks.delivery import DeliveryWorker
from oarlock_observer.sinks.factory import make_sink
from oarlock_observer.sinks.options import SinkOptions, sink_options
from oarlock_observer.store import outbox
from oarlock_observer.store.database import StorageError

_FINISH_SECONDS = 60.0
"""How long a batch that is being sent may take to end. One that is cut off is sent again."""


class _Definition(NamedTuple):
    """All that a worker is made from."""

    receiver: Receiver
    cluster: Cluster
    options: SinkOptions


class Receivers:
    """A backlog belongs to a receiver's name, so a new worker goes on where the old one ended."""

    def __init__(
        self,
        writer: HistoryWriter,
        settings: ObserverSettings,
        environ: Mapping[str, str],
        tasks: Tasks,
        clock: Clock,
    ) -> None:
        self._writer = writer
        self._settings = settings
        self._environ = environ
        self._tasks = tasks
        self._clock = clock
        self._definitions: dict[str, _Definition] = {}
        self._running: dict[str, asyncio.Task[None]] = {}

    async def apply(self, routes: Routes) -> None:
        """If a sink cannot be made, this raises and has changed nothing."""
        writer, before = self._writer, self._definitions
        name = self._settings.cluster_name or routes.cluster_name
        cluster = writer.policy.cluster._replace(name=name)
        options = sink_options(self._settings, routes, self._environ)
        wanted = {each.name: _Definition(each, cluster, options) for each in routes.receivers}
        new = {name: self._worker(it) for name, it in wanted.items() if before.get(name) != it}
        old = [writer.workers.pop(name) for name in before if before[name] != wanted.get(name)]

        # With no pause between them, so that each batch is routed wholly by one version.
        writer.workers.update(new)
        writer.policy = dataclasses.replace(writer.policy, cluster=cluster, routes=routes)
        self._definitions = wanted

        # All of them first, since a new receiver may write to the file of an old one.
        await asyncio.gather(*map(self._retire, old))
        await self._forget_what_is_stale(before)
        for name, worker in new.items():
            self._running[name] = self._tasks.keep_running(worker.run, f"delivery to {name}")

    def _worker(self, definition: _Definition) -> DeliveryWorker:
        receiver, cluster, options = definition
        sink = make_sink(receiver, cluster, self._clock, options)
        return DeliveryWorker(self._writer.database, receiver, sink, self._clock)

    async def _retire(self, worker: DeliveryWorker) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(worker.sending.acquire(), _FINISH_SECONDS)
        task = self._running.pop(worker.name)
        task.cancel()
        await asyncio.wait([task])
        with suppress(Exception):  # its successor must start all the same
            await worker.sink.close()
        if worker.name not in self._definitions:
            metrics.backlog.remove(worker.name)
            metrics.dead_letters.remove(worker.name)

    async def _forget_what_is_stale(self, before: Mapping[str, _Definition]) -> None:
        """A receiver that returns to a file must not cut off what another has added meanwhile."""
        keep = [
            name
            for name, now in self._definitions.items()
            if before.get(name, now).receiver.regular_file == now.receiver.regular_file
        ]
        with suppress(StorageError):
            await self._writer.database.write(lambda db: outbox.keep_positions_of(db, keep))
        await self._writer.forget_annotations()
