"""Microsoft Teams, through a workflow's webhook or that of an old Office 365 connector."""

import re
from functools import partial

from oarlock.keys import Object
from oarlock.outbound import url_as_written
from oarlock.times import Clock, format_time
from oarlock_observer.model.records import to_line
from oarlock_observer.routing.sink_keys.alerting import TeamsConfig
from oarlock_observer.routing.templated import map_layout
from oarlock_observer.sinks.alerting.markup import ZERO_WIDTH_SPACE, escape_markdown
from oarlock_observer.sinks.base import SendResult
from oarlock_observer.sinks.http import OneByOneSink, Reply
from oarlock_observer.sinks.options import SinkOptions
from oarlock_observer.sinks.outgoing import Outgoing
from oarlock_observer.sinks.text import headline, shorten
from oarlock_observer.templates import to_text

_LARGEST_MESSAGE = 28_000
"""In bytes. A workflow accepts a larger one, and then fails to post it."""
_LONGEST_VALUE = 3000

_CONNECTOR_FAILURE = re.compile(rb"delivery failed|endpoint returned HTTP error")
_CONNECTOR_STATUS = re.compile(rb"returned HTTP error (\d{3})")


def _escape(text: str) -> str:
    return escape_markdown(shorten(text, _LONGEST_VALUE))


class TeamsSink(OneByOneSink):
    def __init__(self, config: TeamsConfig, clock: Clock, options: SinkOptions) -> None:
        super().__init__(config, clock, options)
        self._config = config
        self._url = url_as_written(config.endpoint)

    def preview(self, item: Outgoing) -> str:
        return to_line(self._message(item))

    async def send_one(self, item: Outgoing, result: SendResult) -> None:
        body = self.preview(item).encode()
        if len(body) > _LARGEST_MESSAGE:
            result.refused[item.seq] = f"it has {len(body)} bytes; Teams takes {_LARGEST_MESSAGE}"
            return
        headers = {"Content-Type": "application/json"}
        reply = _unwrapped(await self.request(self._url, body, headers, item=item))
        reply.raise_if_unavailable()
        if reply.status in (405, 410) or b"WorkflowTriggerIsNotEnabled" in reply.body:
            raise reply.unavailable(paused=True)
        reply.settle(item, result)

    def _message(self, item: Outgoing) -> Object:
        render = partial(item.render, escape=_escape, de_dot=self._config.de_dot)
        layout = map_layout(self._config.layout or {}, render, sort=False)
        assert isinstance(layout, dict)
        if layout.get("type") == "AdaptiveCard":
            return _with_card(layout)
        if layout.keys() & {"attachments", "sections", "text"} and "message" not in layout:
            return layout
        if self._config.sends_text(self.options.compatible):
            return _exporters_text(item, layout)
        return _with_card(_card(item, layout))


def _unwrapped(reply: Reply) -> Reply:
    """A connector answers 200 to anything, and has the true status in its text."""
    if not (reply.ok and _CONNECTOR_FAILURE.search(reply.body)):
        return reply
    found = _CONNECTOR_STATUS.search(reply.body)
    return reply._replace(status=int(found[1]) if found else 502)


def _exporters_text(item: Outgoing, layout: Object) -> Object:
    values = {"message": _escape(item.record.message), "reason": _escape(item.record.reason)}
    if not layout:
        values["metadata"] = _escape(to_text(item.event["metadata"]))
    message, reason, metadata = (
        to_text((values | layout).get(key, "")).removesuffix(ZERO_WIDTH_SPACE)
        for key in ("message", "reason", "metadata")
    )
    text = f"Event: {message} \nStatus: {reason} \nMetadata: {metadata}"
    return {"summary": "event", "text": text}


def _card(item: Outgoing, layout: Object) -> Object:
    """A layout's `message` is the text, and its other keys are the lines below."""
    record = item.record
    lines = dict(layout) or {
        "Time": format_time(record.time),
        "Node": _escape(record.node),
        "Count": record.event.count if record.event and record.event.count > 1 else "",
    }
    message = lines.pop("message", _escape(record.message))
    color = "Attention" if record.type == "Warning" else "Default"
    blocks = [_block(_escape(shorten(headline(item), 500)), weight="Bolder", color=color)]
    blocks += [_block(to_text(message))] if message else []
    blocks += [
        _block(f"{name}: {to_text(value)}", isSubtle=True) | {"spacing": "None"}
        for name, value in lines.items()
        if value != ""
    ]
    return {"type": "AdaptiveCard", "version": "1.4", "body": blocks, "msteams": {"width": "Full"}}


def _block(text: str, **style: object) -> Object:
    """Unlike a TextBlock or a FactSet, it reads no Markdown."""
    return {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text, **style}]}


def _with_card(card: Object) -> Object:
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return {"type": "message", "attachments": [attachment]}
