"""The alert API of Opsgenie, which Jira Service Management also serves."""

from collections.abc import Mapping
from functools import partial

from oarlock.keys import Object
from oarlock.times import Clock
from oarlock_observer.model.records import digest, to_line
from oarlock_observer.routing.sink_keys.alerting import OpsgenieConfig
from oarlock_observer.sinks import text
from oarlock_observer.sinks.alerting.markup import escape_html
from oarlock_observer.sinks.base import SendResult, SinkUnavailable
from oarlock_observer.sinks.http import OneByOneSink, ending_with
from oarlock_observer.sinks.options import SinkOptions
from oarlock_observer.sinks.outgoing import Outgoing

_LONGEST_MESSAGE = 130
_LONGEST_ALIAS = 512
_LONGEST_DESCRIPTION = 15_000
_LONGEST_TAG = 50
_ALL_DETAILS = 8000
"""Their keys count too."""


class OpsgenieSink(OneByOneSink):
    def __init__(self, config: OpsgenieConfig, clock: Clock, options: SinkOptions) -> None:
        super().__init__(config, clock, options)
        self._config = config
        self._url = ending_with(config.url, "/v2/alerts")

    def preview(self, item: Outgoing) -> str:
        return to_line({key: value for key, value in self._alert(item).items() if value})

    async def send_one(self, item: Outgoing, result: SendResult) -> None:
        if not (key := self._config.api_key):
            raise SinkUnavailable("its apiKey is empty", paused=True)
        headers = {"Content-Type": "application/json", "Authorization": f"GenieKey {key}"}
        reply = await self.request(self._url, self.preview(item).encode(), headers, item=item)
        reply.raise_if_unavailable()
        # A malformed key gets 422, as a malformed alert does.
        if reply.status in (402, 405, 410) or b"Key format is not valid" in reply.body:
            raise reply.unavailable(paused=True)
        reply.settle(item, result)

    def _alert(self, item: Outgoing) -> Object:
        config, record = self._config, item.record
        render = partial(item.render, escape=escape_html)
        message = render(config.message).strip() or escape_html(text.headline(item))
        description = render(config.description)
        details = {name: render(value) for name, value in config.details.items()}
        if not config.message.text:
            facts = {name: escape_html(fact) for name, fact in text.facts(item).items()}
            description, details = description or escape_html(record.message), details or facts
        tags = filter(None, (item.render(tag).strip() for tag in config.tags))
        return {
            "message": text.shorten(message, _LONGEST_MESSAGE),
            "alias": text.shorten_key(self._alias(item), _LONGEST_ALIAS),
            "description": text.shorten(description, _LONGEST_DESCRIPTION),
            "tags": [text.shorten(tag, _LONGEST_TAG) for tag in tags],
            "details": _fitted(details),
            "priority": config.priority,
        }

    def _alias(self, item: Outgoing) -> str:
        """An open alert absorbs those with its alias, so a repeated delivery pages nobody."""
        if alias := item.render(self._config.alias).strip():
            return alias
        if self.options.compatible:  # the exporter opens an alert for each Event
            return item.record.id
        return digest(item.record.cluster, item.record.reason, text.facts(item))


def _fitted(details: Mapping[str, str]) -> dict[str, str]:
    """The longest values give way."""
    fitted, room = dict(details), _ALL_DETAILS - sum(map(len, details))
    for done, name in enumerate(sorted(details, key=lambda name: len(details[name]))):
        fitted[name] = text.shorten(details[name], max(1, room // (len(details) - done)))
        room -= len(fitted[name])
    return fitted
