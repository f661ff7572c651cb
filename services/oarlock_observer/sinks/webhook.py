"""One POST for each record."""

from yarl import URL

from oarlock.outbound import url_as_written
from oarlock.times import Clock
from oarlock_observer.routing.sink_config import WebhookConfig
from oarlock_observer.sinks.base import SendResult
from oarlock_observer.sinks.http import OneByOneSink, Reply
from oarlock_observer.sinks.options import SinkOptions
from oarlock_observer.sinks.outgoing import Outgoing

_MOST_REDIRECTS = 10


class WebhookSink(OneByOneSink):
    def __init__(self, config: WebhookConfig, clock: Clock, options: SinkOptions) -> None:
        super().__init__(config, clock, options)
        self._config = config
        self._url = url_as_written(config.endpoint)

    def preview(self, item: Outgoing) -> str:
        return item.line(self._config)

    async def send_one(self, item: Outgoing, result: SendResult) -> None:
        reply = await self._post(item)
        if reply.status == 409 and reply.retry_after is not None:
            raise reply.unavailable()  # an earlier try is still running
        reply.raise_if_unavailable()
        reply.settle(item, result)

    async def _post(self, item: Outgoing) -> Reply:
        url, body = self._url, self.preview(item).encode()
        headers = {"Content-Type": "application/json", "Idempotency-Key": item.record.id}
        reply = await self.request(url, body, headers, item=item)
        for _ in range(_MOST_REDIRECTS if self.options.compatible else 0):
            if not (moved := _redirect(url, reply)):
                break
            url, reply = moved, await self.request(moved, body, headers, item=item)
        return reply


def _redirect(url: URL, reply: Reply) -> URL | None:
    """Only one that keeps the POST, and that shows its headers to no other host or in clear."""
    if reply.status not in (307, 308) or not reply.location:
        return None
    try:
        moved = url.join(url_as_written(reply.location))
    except ValueError:
        return None
    if moved.host != url.host or moved.scheme not in (url.scheme, "https"):
        return None
    return moved.with_user(url.user).with_password(url.password) if url.user else moved
