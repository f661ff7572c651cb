"""What the HTTP sinks share. Errors name the host alone, since a URL can hold a secret."""

import asyncio
import contextlib
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import NamedTuple

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from oarlock.errors import describe, one_line
from oarlock.outbound import EgressDenied, Outbound, Policy, ReplyTooLarge, read_capped
from oarlock.times import Clock, format_duration
from oarlock_observer.routing.receivers import HttpConfig
from oarlock_observer.sinks.base import Sink, SinkUnavailable

_REPLY_BYTES = 8 << 20
_LONGEST_WAIT_SECONDS = 3600.0


class Reply(NamedTuple):
    host: str
    status: int
    body: bytes
    retry_after: float | None
    """The seconds that the Retry-After header asks for, if there is one."""

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    def __str__(self) -> str:
        text = one_line(self.body[:300].decode(errors="replace").strip())
        return f"{self.host} answered {self.status}: {text}".removesuffix(": ")

    def unavailable(self, *, paused: bool = False) -> SinkUnavailable:
        return SinkUnavailable(str(self), wait=self.retry_after or 0, paused=paused)

    def raise_if_unavailable(self) -> None:
        """Returns for a success, and for a refusal that is about the request's content."""
        if self.status in (408, 429) or self.status >= 500:
            raise self.unavailable()
        if self.status in (401, 403, 404) or 300 <= self.status < 400:
            raise self.unavailable(paused=True)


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
    def __init__(self, config: HttpConfig, clock: Clock) -> None:
        self._clock = clock
        self._http_config = config
        self._tls = config.tls.context() if config.tls else None
        self._client = Outbound(Policy())

    async def close(self) -> None:
        await self._client.close()

    async def request(
        self, url: URL, body: bytes, headers: Mapping[str, str], method: str = "POST"
    ) -> Reply:
        """Raises SinkUnavailable if there is no answer in time."""
        host = f"{url.host}:{url.port}"
        tls, timeout = self._http_config.tls, self._http_config.timeout
        server_name = tls.server_name if tls and url.scheme == "https" else ""
        merged = CIMultiDict(headers)
        merged.update(self._http_config.headers)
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
                ) as response,
            ):
                return await self._read_reply(host, response)
        except TimeoutError:
            problem = f"no answer within {format_duration(timeout)}"
        except aiohttp.ClientConnectorError as error:
            problem = describe(error.os_error)
        except (aiohttp.ClientError, OSError) as error:
            problem = type(error).__name__
        except EgressDenied as error:
            raise SinkUnavailable(f"{host}: {error}", paused=True) from None
        if tls:  # the certificates may have been renewed
            with contextlib.suppress(OSError):
                self._tls = tls.context()
        raise SinkUnavailable(f"{host}: {problem}")

    async def _read_reply(self, host: str, response: aiohttp.ClientResponse) -> Reply:
        body = b""
        with contextlib.suppress(ReplyTooLarge):
            body = await read_capped(response, _REPLY_BYTES)
        header = response.headers.get("Retry-After")
        retry_after = retry_after_seconds(header, self._clock()) if header else None
        return Reply(host, response.status, body, retry_after)
