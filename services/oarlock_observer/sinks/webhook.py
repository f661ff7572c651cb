"""One POST for each record."""

import time
from collections.abc import Sequence

from oarlock.outbound import url_as_written
from oarlock_observer.model.records import Record, to_line
from oarlock_observer.routing.receivers import WebhookBlock
from oarlock_observer.sinks.base import Receipt, shaped
from oarlock_observer.sinks.http import HttpSink

_COMMIT_SECONDS = 1.0
"""A crash repeats what was sent since the last commit, so a slow endpoint gets short batches."""


class WebhookSink(HttpSink):
    batch_size = 50

    def __init__(self, block: WebhookBlock) -> None:
        super().__init__(block)
        self._block = block
        self._url = url_as_written(block.endpoint)

    async def send(self, records: Sequence[Record], receipt: Receipt) -> None:
        deadline = time.monotonic() + _COMMIT_SECONDS
        for record in records:
            body = to_line(shaped(record, self._block)).encode()
            headers = {"Content-Type": "application/json", "Idempotency-Key": record.id}
            reply = await self.request(self._url, body, headers)
            if reply.status == 409 and reply.retry_after:  # an earlier try is still running
                raise reply.unavailable()
            reply.raise_unless_final()
            if reply.ok:
                receipt.delivered.append(record.seq)
            else:
                receipt.refused[record.seq] = str(reply)
            if time.monotonic() > deadline:
                return
