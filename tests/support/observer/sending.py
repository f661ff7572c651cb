"""One attempt of a sink, without a worker."""

from typing import NamedTuple

from oarlock_observer.sinks.base import SendResult, SinkUnavailable
from oarlock_observer.sinks.factory import make_sink
from oarlock_observer.sinks.options import SinkOptions
from oarlock_observer.sinks.outgoing import Outgoing
from tests.support.observer.builders import CLUSTER, event, load_routes
from tests.support.observer.observers import write_routes

DEAD, RETRIED, PAUSED, DELIVERED = "dead", "retried", "paused", "delivered"


class Attempt(NamedTuple):
    result: SendResult
    failure: SinkUnavailable | None

    @property
    def outcome(self):
        if self.failure:
            return PAUSED if self.failure.paused else RETRIED
        return DEAD if self.result.refused else DELIVERED

    @property
    def error(self):
        """All that it gave to the log, Status and the dead letters."""
        texts = [str(self.failure or ""), *self.result.refused.values(), self.result.warning]
        return " ".join(filter(None, texts))


class Sender:
    def __init__(self, history, directory):
        self.history, self._path = history, directory / "sending.yaml"
        self._events = 0

    def record(self, **fields):
        """That of a new Event."""
        self._events += 1
        return self.history.add(event(f"web.{self._events}", **fields))[0]

    def make(self, block, *, name="out", compatible=False):
        routes, _ = load_routes(write_routes(self._path, {name: block}), {}, compatible=compatible)
        options = SinkOptions(compatible=compatible, cluster_name="prod")
        return make_sink(routes.receivers[0], CLUSTER, self.history.clock, options)

    async def __call__(self, block, *records, **options):
        """With a new sink."""
        sink = self.make(block, **options)
        try:
            return await self.through(sink, *records or [self.record()])
        finally:
            await sink.close()

    async def through(self, sink, *records):
        items = [Outgoing(record, sink.options, self.history.now) for record in records]
        result = SendResult()
        try:
            # A sink may leave some for its next batch.
            while left := [i for i in items if i.seq not in {*result.delivered, *result.refused}]:
                await sink.send(left, result)
        except SinkUnavailable as failure:
            return Attempt(result, failure)
        return Attempt(result, None)
