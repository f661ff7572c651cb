"""The HTTP client that obeys a policy."""

import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from oarlock.errors import OarlockError
from oarlock.outbound.policy import EgressDenied, Policy
from oarlock.outbound.urls import url_as_written
from oarlock.util.planned_run import end_if_planned


class ReplyTooLarge(OarlockError):
    """The reply is over the size that the caller accepts."""


class GuardedResolver(AbstractResolver):
    """Checks the very addresses that are then dialled, so a name cannot change in between."""

    def __init__(self, policy: Policy, inner: AbstractResolver) -> None:
        self._policy = policy
        self._inner = inner

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        results = await self._inner.resolve(host, port, family)
        for result in results:
            self._policy.check_address(host, port, result["host"])
        return results

    async def close(self) -> None:
        await self._inner.close()


class Outbound:
    """A client under a policy. It follows no redirect, and uses no cookie or .netrc.

    It uses a proxy only if a request names one, and that proxy then resolves the host.
    `close` it after use. It sets no deadline: use `asyncio.timeout`.
    """

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._session: aiohttp.ClientSession | None = None
        """Opened by the first request."""

    @asynccontextmanager
    async def request(
        self, method: str, url: str | URL, *, tls: ssl.SSLContext | None = None, **options: Any
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """`options` are aiohttp's, such as `headers` and `data`.

        Text is sent as written. For the same from a URL, make it with `url_as_written`.
        Raises EgressDenied or aiohttp's ClientError. In a plan it ends the forecast.
        """
        end_if_planned("call another server")
        try:
            parsed = url if isinstance(url, URL) else url_as_written(url)
        except ValueError:
            raise EgressDenied("the URL is malformed") from None
        self._policy.check_url(parsed)
        self._session = self._session or _open_session(self._policy)
        async with self._session.request(
            method, parsed, allow_redirects=False, ssl=tls or True, **options
        ) as response:
            yield response

    async def close(self) -> None:
        if self._session:
            await self._session.close()


def _open_session(policy: Policy) -> aiohttp.ClientSession:
    resolver = GuardedResolver(policy, aiohttp.ThreadedResolver())
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(resolver=resolver, limit=0),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(),
        headers={"User-Agent": "oarlock"},
        trust_env=False,
    )


async def read_capped(response: aiohttp.ClientResponse, limit: int) -> bytes:
    """The body, decompressed. Raises ReplyTooLarge as soon as it passes `limit` bytes."""
    body = bytearray()
    async for chunk in response.content.iter_chunked(1 << 16):
        body += chunk
        if len(body) > limit:
            raise ReplyTooLarge(f"the reply is over the limit of {limit} bytes")
    return bytes(body)
