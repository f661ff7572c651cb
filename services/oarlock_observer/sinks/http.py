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

from oarlock import times
from oarlock.errors import describe, one_line
from oarlock.outbound import EgressDenied, Outbound, Policy, ReplyTooLarge, read_capped
from oarlock_observer.routing.receivers import HttpBlock
from oarlock_observer.sinks.base import Sink, Unavailable

_REPLY_BYTES = 8 << 20
_LONGEST_WAIT_SECONDS = 3600.0


class Reply(NamedTuple):
    host: str
    status: int
    body: bytes
    retry_after: str

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    def __str__(self) -> str:
        said = one_line(self.body[:300].decode(errors="replace").strip())
        return f"{self.host} answered {self.status}: {said}".removesuffix(": ")

    def unavailable(self, *, paused: bool = False) -> Unavailable:
        wait = retry_after_seconds(self.retry_after, times.now())
        return Unavailable(str(self), wait=wait, paused=paused)

    def raise_unless_final(self) -> None:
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
    def __init__(self, block: HttpBlock) -> None:
        self._http = block
        self._tls = block.tls.context() if block.tls else None
        self._client = Outbound(Policy())

    async def close(self) -> None:
        await self._client.close()

    async def request(
        self, url: URL, body: bytes, headers: Mapping[str, str], method: str = "POST"
    ) -> Reply:
        """Raises Unavailable if there is no answer in time."""
        host, tls, timeout = f"{url.host}:{url.port}", self._http.tls, self._http.timeout
        merged = CIMultiDict(headers)
        merged.update(self._http.headers)
        try:
            async with (
                asyncio.timeout(timeout.total_seconds()),
                self._client.request(
                    method,
                    url.with_user(None) if "Authorization" in merged else url,
                    tls=self._tls,
                    server_hostname=(url.scheme == "https" and tls and tls.server_name) or None,
                    data=body,
                    headers=merged,
                ) as response,
            ):
                said = b""
                with contextlib.suppress(ReplyTooLarge):
                    said = await read_capped(response, _REPLY_BYTES)
                return Reply(host, response.status, said, response.headers.get("Retry-After", ""))
        except TimeoutError:
            problem = f"no answer within {times.format_duration(timeout)}"
        except aiohttp.ClientConnectorError as error:
            problem = describe(error.os_error)
        except (aiohttp.ClientError, OSError) as error:
            problem = type(error).__name__
        except EgressDenied as error:
            raise Unavailable(f"{host}: {error}", paused=True) from None
        if tls:  # the certificates may have been renewed
            with contextlib.suppress(OSError):
                self._tls = tls.context()
        raise Unavailable(f"{host}: {problem}")
