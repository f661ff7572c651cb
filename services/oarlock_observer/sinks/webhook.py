"""One POST for each record."""

import asyncio
from collections.abc import Sequence

from oarlock.outbound import url_as_written
from oarlock.times import Clock
from oarlock_observer.model.records import Record, to_line
from oarlock_observer.routing.receivers import WebhookConfig
from oarlock_observer.sinks.base import SendResult, payload_of
from oarlock_observer.sinks.http import HttpSink

_COMMIT_SECONDS = 1.0
"""A crash repeats what was sent since the last commit, so a slow endpoint gets short batches."""


class WebhookSink(HttpSink):
    batch_size = 50

    def __init__(self, config: WebhookConfig, clock: Clock) -> None:
        super().__init__(config, clock)
        self._config = config
        self._url = url_as_written(config.endpoint)

    async def send(self, records: Sequence[Record], result: SendResult) -> None:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + _COMMIT_SECONDS
        for record in records:
            body = to_line(payload_of(record, self._config)).encode()
            headers = {"Content-Type": "application/json", "Idempotency-Key": record.id}
            reply = await self.request(self._url, body, headers)
            if reply.status == 409 and reply.retry_after is not None:
                raise reply.unavailable()  # an earlier try is still running
            reply.raise_if_unavailable()
            if reply.ok:
                result.delivered.append(record.seq)
            else:
                result.refused[record.seq] = str(reply)
            if loop.time() > deadline:
                return
