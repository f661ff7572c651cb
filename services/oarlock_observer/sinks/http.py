"""What the HTTP sinks share. Errors name the host alone, since a URL can hold a secret."""

import asyncio
import contextlib
import itertools
import re
from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import NamedTuple

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from oarlock.errors import describe, one_line
from oarlock.outbound import (
    EgressDenied,
    Outbound,
    Policy,
    ReplyTooLarge,
    read_capped,
    url_as_written,
)
from oarlock.times import Clock, format_duration
from oarlock_observer.routing.sink_config import HttpConfig
from oarlock_observer.sinks.base import SendResult, Sink, SinkUnavailable, render_each
from oarlock_observer.sinks.options import SinkOptions
from oarlock_observer.sinks.outgoing import Outgoing
from oarlock_observer.sinks.secrets import hide, secrets_of
from oarlock_observer.templates import TemplateError

_REPLY_BYTES = 8 << 20
_LONGEST_WAIT_SECONDS = 3600.0
_COMMIT_SECONDS = 1.0
"""A crash repeats what was sent since the last commit, so a slow endpoint gets short batches."""
_NOT_IN_HEADER = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]+")


class Reply(NamedTuple):
    host: str
    status: int
    body: bytes
    retry_after: float | None
    """The seconds that the Retry-After header asks for, if there is one."""
    secrets: Collection[str] = ()
    """Those of the request, which a server may repeat."""
    location: str = ""

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    def __str__(self) -> str:
        text = self.quote(self.body[: 1 << 16].decode(errors="replace"))
        return f"{self.host} answered {self.status}: {text}".removesuffix(": ")

    def quote(self, text: str) -> str:
        """A part of the body, fit for a log."""
        return one_line(hide(text, self.secrets)[:300].strip())

    def settle(self, item: Outgoing, result: SendResult) -> None:
        """As the last word on one item: it is delivered, or else a dead letter."""
        if self.ok:
            result.delivered.append(item.seq)
        else:
            result.refused[item.seq] = str(self)

    def unavailable(self, *, paused: bool = False) -> SinkUnavailable:
        return SinkUnavailable(str(self), wait=self.retry_after or 0, paused=paused)

    def raise_if_unavailable(self) -> None:
        """Returns for a success, and for a refusal that is about the request's content."""
        if self.status in (408, 429) or self.status >= 500:
            raise self.unavailable()
        if self.status in (401, 403, 404) or 300 <= self.status < 400:
            raise self.unavailable(paused=True)


def ending_with(text: str, path: str) -> URL:
    """The URL of an API's method, from that or from the URL of its server."""
    url = url_as_written(text)
    whole = url.raw_path.rstrip("/").removesuffix(path) + path
    return url.with_path(whole, encoded=True, keep_query=True)


def retry_after_seconds(header: str, now: datetime) -> float:
    try:
        if header.strip().isdigit():
            seconds = float(header)
        else:
            date = parsedate_to_datetime(header)
            seconds = (date.replace(tzinfo=date.tzinfo or UTC) - now).total_seconds()
    except (ValueError, OverflowError):
        return 0
    return min(max(0, seconds), _LONGEST_WAIT_SECONDS)


class HttpSink(Sink):
    obeys_proxy_variables = True
    """Whether the exporter's sink of this kind does."""
    path_is_secret = False

    def __init__(self, config: HttpConfig, clock: Clock, options: SinkOptions) -> None:
        super().__init__(options)
        ignored = options.proxy_is_implied and not self.obeys_proxy_variables
        self._proxy = None if ignored else options.proxy
        self._proxy_secrets = self._proxy.secrets() if self._proxy else []
        self._clock = clock
        self._http_config = config
        self._tls = config.tls.context() if config.tls else None
        self._client = Outbound(Policy())

    async def close(self) -> None:
        await self._client.close()

    def render_templates(self, item: Outgoing) -> int:
        self.headers_of(item)
        return super().render_templates(item)

    def headers_of(self, item: Outgoing) -> dict[str, str]:
        """The config's own. What a template writes stays on one line. Raises TemplateError."""
        return {
            name: _NOT_IN_HEADER.sub(" ", item.render(template)).strip()
            for name, template in self._http_config.headers.items()
        }

    def batches(self, items: Sequence[Outgoing], result: SendResult) -> list[list[Outgoing]]:
        """The runs of items that can share a request, since their headers are the same."""
        runs = itertools.groupby(render_each(items, self.headers_of, result), lambda pair: pair[1])
        return [[item for item, _ in run] for _, run in runs]

    async def request(
        self,
        url: URL,
        body: bytes,
        headers: Mapping[str, str],
        method: str = "POST",
        *,
        item: Outgoing,
    ) -> Reply:
        """With the config's headers for `item`. Raises SinkUnavailable if no answer comes."""
        host = f"{url.host}:{url.port}"
        tls, timeout = self._http_config.tls, self._http_config.timeout
        server_name = tls.server_name if tls and url.scheme == "https" else ""
        merged = CIMultiDict(headers)
        merged.update(self.headers_of(item))
        proxy = self._proxy.for_url(url) if self._proxy else None
        route = f"{host} through the proxy {proxy.host}:{proxy.port}" if proxy else host
        try:
            async with (
                asyncio.timeout(timeout.total_seconds()),
                self._client.request(
                    method,
                    url.with_user(None) if "Authorization" in merged else url,
                    tls=self._tls,
                    server_hostname=server_name or None,
                    data=body,
                    headers=merged,
                    proxy=proxy,
                ) as response,
            ):
                # With no tunnel, a proxy's refusal looks like the server's. It is not the record's.
                if proxy and url.scheme == "http" and response.status in (403, 407):
                    raise SinkUnavailable(f"{route}: refused with {response.status}", paused=True)
                reply = await self._read_reply(host, response)
                secrets = secrets_of(url, merged, path_is_secret=self.path_is_secret)
                return reply._replace(secrets=secrets.union(self._proxy_secrets))
        except TimeoutError:
            problem = f"no answer within {format_duration(timeout)}"
        except aiohttp.ClientHttpProxyError as error:  # its text has the proxy's password
            message = f"{route}: the proxy answered {error.status}"
            raise SinkUnavailable(message, paused=error.status in (403, 407)) from None
        except aiohttp.ClientConnectorError as error:
            problem = describe(error.os_error)
        except (aiohttp.ClientError, OSError) as error:
            problem = type(error).__name__
        except EgressDenied as error:
            raise SinkUnavailable(f"{route}: {error}", paused=True) from None
        if tls:  # the certificates may have been renewed
            with contextlib.suppress(OSError):
                self._tls = tls.context()
        raise SinkUnavailable(f"{route}: {problem}")

    async def _read_reply(self, host: str, response: aiohttp.ClientResponse) -> Reply:
        body = b""
        with contextlib.suppress(ReplyTooLarge):
            body = await read_capped(response, _REPLY_BYTES)
        header = response.headers.get("Retry-After")
        retry_after = retry_after_seconds(header, self._clock()) if header else None
        location = response.headers.get("Location", "")
        return Reply(host, response.status, body, retry_after, location=location)


class OneByOneSink(HttpSink):
    """For a service that takes one record in each request."""

    batch_size = 50
    path_is_secret = True

    @abstractmethod
    async def send_one(self, item: Outgoing, result: SendResult) -> None:
        """Raises SinkUnavailable, or TemplateError to make the item a dead letter."""

    async def send(self, items: Sequence[Outgoing], result: SendResult) -> None:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + _COMMIT_SECONDS
        for item in items:
            try:
                await self.send_one(item, result)
            except TemplateError as error:
                result.refuse_template(item, error)
            if loop.time() > deadline:
                return
