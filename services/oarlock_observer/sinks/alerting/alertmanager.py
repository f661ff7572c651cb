"""Alertmanager's API v2."""

import asyncio
from collections.abc import Sequence
from functools import partial

from yarl import URL

from oarlock.keys import Object
from oarlock.times import Clock, format_time
from oarlock_observer.model.records import to_line
from oarlock_observer.routing.sink_keys.alerting import AlertmanagerConfig
from oarlock_observer.sinks import text
from oarlock_observer.sinks.base import SendResult, SinkUnavailable, render_each
from oarlock_observer.sinks.batches import Batch, send_or_halve
from oarlock_observer.sinks.http import HttpSink, Reply, ending_with
from oarlock_observer.sinks.options import SinkOptions
from oarlock_observer.sinks.outgoing import Outgoing

_LONGEST_LABEL = 256
_LONGEST_ANNOTATION = 3000


class AlertmanagerSink(HttpSink):
    batch_size = 100

    def __init__(self, config: AlertmanagerConfig, clock: Clock, options: SinkOptions) -> None:
        super().__init__(config, clock, options)
        self._config = config
        self._urls = [ending_with(url, "/api/v2/alerts") for url in config.urls]

    def preview(self, item: Outgoing) -> str:
        return to_line([self._alert(item)])

    async def send(self, items: Sequence[Outgoing], result: SendResult) -> None:
        for batch in self.batches(items, result):
            alerts = render_each(batch, self._alert, result)
            await send_or_halve(alerts, partial(self._post_to_all, result), result)

    async def _post_to_all(self, result: SendResult, batch: Batch[Object]) -> Reply:
        """Replicas share no alerts, but agree on who notifies. So each is told, and one will do."""
        body = to_line([alert for _, alert in batch]).encode()
        answers = await asyncio.gather(*(self._post(url, body, batch[0][0]) for url in self._urls))
        replies = [answer for answer in answers if isinstance(answer, Reply)]
        failures = [answer for answer in answers if isinstance(answer, SinkUnavailable)]
        if not replies:
            raise min(failures, key=lambda failure: failure.paused)
        if failures:
            result.warning = f"a replica missed alerts: {failures[0]}"
        return max(replies, key=lambda reply: reply.ok)

    async def _post(self, url: URL, body: bytes, item: Outgoing) -> Reply | SinkUnavailable:
        try:
            reply = await self.request(url, body, {"Content-Type": "application/json"}, item=item)
            reply.raise_if_unavailable()
        except SinkUnavailable as failure:
            return failure
        return reply.unavailable(paused=True) if reply.status in (405, 410) else reply

    def _alert(self, item: Outgoing) -> Object:
        config, record = self._config, item.record
        labels = {
            "alertname": record.reason or "Event",
            "severity": "warning" if record.type == "Warning" else "info",
            **text.facts(item),
            **text.render_all(item, config.labels),
        }
        annotations = {
            "summary": text.headline(item),
            "description": record.message,
            "id": record.id,
            **text.render_all(item, config.annotations),
        }
        alert = {
            "labels": {
                name: text.shorten_key(value, _LONGEST_LABEL)
                for name, value in text.without_empty(labels).items()
            },
            "annotations": {
                name: text.shorten(value, _LONGEST_ANNOTATION)
                for name, value in text.without_empty(annotations).items()
            },
            "startsAt": format_time(min(record.time, item.now)),
            # From now, since an alert that has ended when it arrives notifies nobody.
            "endsAt": format_time(item.now + config.resolve_after, micro=True),
        }
        return alert | text.without_empty({"generatorURL": item.render(config.generator_url)})
