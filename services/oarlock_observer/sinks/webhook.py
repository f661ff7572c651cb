"""One POST for each record."""

from oarlock.outbound import url_as_written
from oarlock.times import Clock
from oarlock_observer.routing.sink_config import WebhookConfig
from oarlock_observer.sinks.base import SendResult
from oarlock_observer.sinks.http import OneByOneSink
from oarlock_observer.sinks.options import SinkOptions
from oarlock_observer.sinks.outgoing import Outgoing


class WebhookSink(OneByOneSink):
    def __init__(self, config: WebhookConfig, clock: Clock, options: SinkOptions) -> None:
        super().__init__(config, clock, options)
        self._config = config
        self._url = url_as_written(config.endpoint)

    def preview(self, item: Outgoing) -> str:
        return item.line(self._config)

    async def send_one(self, item: Outgoing, result: SendResult) -> None:
        headers = {"Content-Type": "application/json", "Idempotency-Key": item.record.id}
        reply = await self.request(self._url, self.preview(item).encode(), headers, item=item)
        if reply.status == 409 and reply.retry_after is not None:
            raise reply.unavailable()  # an earlier try is still running
        reply.raise_if_unavailable()
        if reply.ok:
            result.delivered.append(item.seq)
        else:
            result.refused[item.seq] = str(reply)
