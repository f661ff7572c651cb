"""Slack's `chat.postMessage`."""

import re
from urllib.parse import urlencode

import msgspec

from oarlock.keys import Object
from oarlock.outbound import url_as_written
from oarlock.times import Clock
from oarlock_observer.model.records import to_line
from oarlock_observer.routing.sink_keys.alerting import SlackConfig
from oarlock_observer.sinks.alerting.markup import escape_slack
from oarlock_observer.sinks.base import SendResult, SinkUnavailable
from oarlock_observer.sinks.http import OneByOneSink, Reply
from oarlock_observer.sinks.options import SinkOptions
from oarlock_observer.sinks.outgoing import Outgoing
from oarlock_observer.sinks.text import headline, shorten, without_empty
from oarlock_observer.templates import Template

_LONGEST_TEXT = 40_000
_LONGEST_PART = 3000

_PASSING_ERRORS = {
    *("ratelimited", "rate_limited", "message_limit_exceeded", "request_timeout"),
    *("internal_error", "fatal_error", "service_unavailable"),
    *("team_added_to_org", "org_login_required"),
}
_SETUP_ERRORS = {
    *("not_authed", "invalid_auth", "account_inactive", "token_revoked", "token_expired"),
    *("missing_scope", "not_allowed_token_type", "two_factor_setup_required", "accesslimited"),
    *("enterprise_is_restricted", "unknown_method", "method_deprecated", "deprecated_endpoint"),
}
_CHANNEL_ERRORS = (
    *("channel_not_found", "not_in_channel", "is_archived", "restricted_action"),
    *("no_permission", "access_denied", "ekm_access_denied", "messages_tab_disabled"),
    *("team_not_found", "team_access_not_granted"),
)
"""How their codes begin."""


class _Answer(msgspec.Struct):
    ok: bool
    error: str = ""


class SlackSink(OneByOneSink):
    def __init__(self, config: SlackConfig, clock: Clock, options: SinkOptions) -> None:
        super().__init__(config, clock, options)
        self._config = config
        self._url = url_as_written(config.url)

    def preview(self, item: Outgoing) -> str:
        return to_line(self._message(item))

    async def send_one(self, item: Outgoing, result: SendResult) -> None:
        if not self._config.token:
            raise SinkUnavailable("its token is empty", paused=True)
        form = {
            name: value if isinstance(value, str) else to_line(value)
            for name, value in self._message(item).items()
        }
        headers = {
            "Content-Type": "application/x-www-form-urlencoded",
            "Authorization": f"Bearer {self._config.token}",
        }
        reply = await self.request(self._url, urlencode(form).encode(), headers, item=item)
        if self._was_posted(reply):
            result.delivered.append(item.seq)
        else:
            result.refused[item.seq] = f"{reply} (channel {form['channel'][:80]!r})"

    def _was_posted(self, reply: Reply) -> bool:
        """Raises SinkUnavailable, unless a refusal is about this record alone."""
        reply.raise_if_unavailable()
        try:
            answer = msgspec.json.decode(reply.body, type=_Answer)
        except ValueError:
            if reply.status == 413:
                return False
            raise SinkUnavailable(f"this is not Slack's API: {reply}", paused=True) from None
        if answer.error in _PASSING_ERRORS:
            raise reply.unavailable()
        # A templated channel can be wrong for one record and right for the next.
        no_channel = self._config.channel.is_plain and answer.error.startswith(_CHANNEL_ERRORS)
        if no_channel or answer.error in _SETUP_ERRORS:
            raise reply.unavailable(paused=True)
        return answer.ok

    def _message(self, item: Outgoing) -> Object:
        message: Object = {
            "channel": item.render(self._config.channel).strip(),
            "text": _shorten_escaped(self._text(item), _LONGEST_TEXT),
            "unfurl_links": False,
            "unfurl_media": False,
        }
        if attachment := self._attachment(item):
            message["attachments"] = [attachment]
        return message

    def _text(self, item: Outgoing) -> str:
        if not self._config.message.text:
            sign = ":warning: " if item.record.type == "Warning" else ""
            title, body = shorten(headline(item), 500), shorten(item.record.message, _LONGEST_PART)
            return f"{sign}*{escape_slack(title)}*\n{escape_slack(body)}".rstrip()
        if self.options.compatible:  # a mention that the exporter escaped must not begin to page
            return escape_slack(item.render(self._config.message))
        return item.render(self._config.message, escape_slack)

    def _attachment(self, item: Outgoing) -> Object:
        def render(template: Template) -> str:
            return _shorten_escaped(item.render(template, escape_slack), _LONGEST_PART)

        config = self._config
        if self.options.compatible and "fields" not in config.model_fields_set:
            return {}
        parts = ("color", "author_name", "title", "footer")
        attachment: Object = without_empty({part: render(getattr(config, part)) for part in parts})
        if config.fields:
            titles = sorted(config.fields) if self.options.compatible else config.fields
            attachment["fields"] = [
                {"title": title, "value": render(config.fields[title]), "short": False}
                for title in titles
            ]
        return attachment


def _shorten_escaped(text: str, limit: int) -> str:
    """A cut leaves no half of an entity."""
    short = shorten(text, limit)
    return text if short == text else re.sub(r"&[a-z]{0,3}…$", "…", short)
