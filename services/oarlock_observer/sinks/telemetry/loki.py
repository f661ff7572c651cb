"""Loki's push API."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from oarlock.outbound import url_as_written
from oarlock.times import Clock
from oarlock_observer.model.records import to_line
from oarlock_observer.model.timestamps import to_micros
from oarlock_observer.routing.sink_keys.telemetry import LokiConfig
from oarlock_observer.sinks import text
from oarlock_observer.sinks.base import SendResult, Sink, render_each
from oarlock_observer.sinks.batches import Batch, send_or_halve
from oarlock_observer.sinks.http import HttpSink, Reply, ending_with
from oarlock_observer.sinks.options import SinkOptions
from oarlock_observer.sinks.outgoing import Outgoing
from oarlock_observer.sinks.secrets import basic_credentials

_PUSH_CHARACTERS = 1 << 20
"""Well under Loki's default burst of 6 MB, which no retry of a larger push would pass."""
_LONGEST_LABEL = 500
"""Loki takes 2,048 bytes."""
_INGESTION_BLOCKED = 260
_TOO_OLD = re.compile(rb"timestamp too old|too far behind|out of order")
_WRONG_LABELS = re.compile(rb"missing required labels|label names; limit|label name too long")

_Labels = tuple[tuple[str, str], ...]


class _Entry(NamedTuple):
    labels: _Labels
    nanoseconds: int
    line: str


class LokiSink(HttpSink):
    def __init__(self, config: LokiConfig, clock: Clock, options: SinkOptions) -> None:
        super().__init__(config, clock, options)
        self._config = config
        self._url = url_as_written(config.url)
        if self._url.path == "/":
            self._url = ending_with(config.url, "/loki/api/v1/push")
        self._headers = {"Content-Type": "application/json"}
        if config.username:
            credentials = basic_credentials(config.username, config.password)
            self._headers["Authorization"] = f"Basic {credentials}"

    def preview(self, item: Outgoing) -> str:
        return _body([(item, self._entry(item))])

    async def send(self, items: Sequence[Outgoing], result: SendResult) -> None:
        for batch in self.batches(items, result):
            for push in _pushes(render_each(batch, self._entry, result)):
                await send_or_halve(push, self._push_or_redate, result)
        self.batch_size = min(2 * self.batch_size, Sink.batch_size)

    async def _push_or_redate(self, batch: Batch[_Entry]) -> Reply:
        """A record that is too old for its stream goes in at the time when it was observed."""
        reply = await self._push(batch)
        if len(batch) == 1 and not reply.ok and _TOO_OLD.search(reply.body):
            ((item, entry),) = batch
            if (observed := _nanoseconds(item, observed=True)) != entry.nanoseconds:
                return await self._push([(item, entry._replace(nanoseconds=observed))])
        return reply

    async def _push(self, batch: Batch[_Entry]) -> Reply:
        body = _body(batch).encode()
        reply = await self.request(self._url, body, self._headers, item=batch[0][0])
        if reply.status == 429 or reply.status >= 500:  # the push may be over a tenant's limit
            self.batch_size = max(1, len(batch) // 2)
        reply.raise_if_unavailable()
        # Where a label is templated, the next record may have another set of them.
        same_labels = all(label.is_plain for label in self._config.stream_labels.values())
        if reply.status in (_INGESTION_BLOCKED, 405) or (
            same_labels and _WRONG_LABELS.search(reply.body)
        ):
            raise reply.unavailable(paused=True)
        return reply

    def _entry(self, item: Outgoing) -> _Entry:
        labels = text.without_empty(text.render_all(item, self._config.stream_labels))
        default = text.without_empty({"job": "oarlock", "cluster": self.options.cluster_name})
        pairs = (labels or default).items()
        return _Entry(
            tuple((name, text.shorten(value, _LONGEST_LABEL)) for name, value in pairs),
            _nanoseconds(item, observed=self.options.compatible),
            item.line(self._config),
        )


def _nanoseconds(item: Outgoing, *, observed: bool) -> int:
    """The same at every attempt, since Loki keeps one of the entries with equal times and lines.

    For the same reason `seq` fills the last digits: a layout can give two records one line.
    """
    record = item.record
    time = record.observed_time if observed else min(record.time, record.observed_time)
    return to_micros(time) * 1000 + item.seq % 1000


def _pushes(entries: Batch[_Entry]) -> Iterator[Batch[_Entry]]:
    start = size = 0
    for index, (_, entry) in enumerate(entries):
        if size and size + len(entry.line) > _PUSH_CHARACTERS:
            yield entries[start:index]
            start, size = index, 0
        size += len(entry.line)
    yield entries[start:]


def _body(batch: Batch[_Entry]) -> str:
    values: defaultdict[_Labels, list[tuple[str, str]]] = defaultdict(list)
    for entry in sorted(entry for _, entry in batch):
        values[entry.labels].append((str(entry.nanoseconds), entry.line))
    streams = [{"stream": dict(labels), "values": each} for labels, each in values.items()]
    return to_line({"streams": streams})
