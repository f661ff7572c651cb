"""Loki's push API."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from oarlock.outbound import url_as_written
from oarlock.times import Clock, parse_time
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
_STREAM_START = re.compile(rb"too far behind.*?acceptable timestamp is: ([-+:.\dTZ]+)")
_STREAM_START_MARGIN = timedelta(minutes=1)
"""The start moves on as others write to the stream."""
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
        """A record that is too old goes in when it was observed, or else where its stream starts.

        Never at the present time, which would put the rest of the backlog too far behind.
        """
        reply = await self._push(batch)
        if len(batch) > 1:
            return reply
        ((item, entry),) = batch
        observed = _nanoseconds(item, item.record.observed_time)
        if _TOO_OLD.search(reply.body) and observed != entry.nanoseconds:
            reply = await self._push([(item, entry._replace(nanoseconds=observed))])
        if found := _STREAM_START.search(reply.body):
            start = _nanoseconds(item, parse_time(found[1].decode()) + _STREAM_START_MARGIN)
            reply = await self._push([(item, entry._replace(nanoseconds=start))])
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
        observed = item.record.observed_time
        time = observed if self.options.compatible else min(item.record.time, observed)
        return _Entry(
            tuple((name, text.shorten(value, _LONGEST_LABEL)) for name, value in pairs),
            _nanoseconds(item, time),
            item.line(self._config),
        )


def _nanoseconds(item: Outgoing, time: datetime) -> int:
    """Loki keeps one of the entries with equal times and lines, which absorbs a repeat.

    A layout can give two records the same line, so `seq` fills the last digits.
    """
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
