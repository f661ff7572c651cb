"""HTTP to the API server: fresh credentials, deadlines, Retry-After, metrics and trace context."""

import asyncio
import functools
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
from prometheus_client import Counter, Histogram

from oarlock import times
from oarlock.errors import InvalidInput, describe
from oarlock.host.logs import log
from oarlock.host.tracing import VERSION, trace_headers
from oarlock.kube import proxy
from oarlock.kube.credentials import Credentials, load_credentials
from oarlock.kube.errors import ApiError, Unreachable, from_response, warning_text
from oarlock.util.planned_run import end_if_planned

REQUEST_SECONDS = 30.0
_CONNECT_SECONDS = 10.0
_NOT_CONNECTED = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)
_CREDENTIAL_SECONDS = 60.0
"""A kubelet renews a token minutes before it expires."""
_TRIES = 10

_requests = Counter(
    "rest_client_requests_total", "Requests to the API server.", ["code", "method", "host"]
)
_latency = Histogram(
    "rest_client_request_duration_seconds",
    "Time until the API server began to answer.",
    ["verb", "host"],
    buckets=(0.005, 0.025, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60),
)
_requests_with = functools.cache(_requests.labels)
_latency_with = functools.cache(_latency.labels)


class Transport:
    def __init__(
        self, credentials: Credentials, kubeconfig: Path | None, context: str | None, agent: str
    ) -> None:
        self.credentials = credentials
        self._source = (kubeconfig, context)
        self._loop = asyncio.get_running_loop()
        self._loaded = self._loop.time()
        self._renewal: asyncio.Task[str] | None = None
        self._host = urlsplit(credentials.server).netloc
        # Compression would cost more CPU than it saves inside a cluster.
        self._session = aiohttp.ClientSession(
            connector=proxy.connector(credentials.proxy),
            headers={"User-Agent": f"{agent}/{VERSION}", "Accept-Encoding": "identity"},
            cookie_jar=aiohttp.DummyCookieJar(),
            read_bufsize=1 << 18,
        )

    async def close(self) -> None:
        if self._renewal:
            self._renewal.cancel()
        await self._session.close()

    async def request(
        self,
        method: str,
        path: str,
        *,
        params: Mapping[str, str] | None = None,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        seconds: float = REQUEST_SECONDS,
        warnings: list[str] | None = None,
    ) -> bytes:
        """The body of a successful answer. Raises ApiError or Unreachable otherwise.

        `seconds` covers it all: renewing credentials, and every try. The server's warnings are
        added to `warnings`.
        """
        async with self._open(method, path, params, body, headers, seconds) as response:
            if warnings is not None:
                warnings += map(warning_text, response.headers.getall("Warning", ()))
            return await response.read()

    @asynccontextmanager
    async def stream(
        self, path: str, params: Mapping[str, str], headers: Mapping[str, str], silence: float
    ) -> AsyncIterator[AsyncIterator[bytes]]:
        """The chunks of a long answer. Raises Unreachable after `silence` seconds without one."""
        async with self._open("GET", path, params, None, headers, silence, long=True) as response:
            yield response.content.iter_any()

    @asynccontextmanager
    async def _open(
        self,
        method: str,
        path: str,
        params: Mapping[str, str] | None,
        body: bytes | None,
        headers: Mapping[str, str] | None,
        seconds: float,
        *,
        long: bool = False,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        end_if_planned("ask the API server")
        deadline = self._loop.time() + seconds
        if self._renewal_due():
            await self._renew(self.credentials, deadline)
        try:
            for attempt in range(1, _TRIES + 1):
                used = self.credentials
                timeout = aiohttp.ClientTimeout(
                    # To aiohttp, zero means no limit.
                    total=None if long else max(deadline - self._loop.time(), 0.001),
                    sock_connect=_CONNECT_SECONDS,
                    sock_read=seconds if long else None,
                )
                async with await self._send(method, path, params, body, headers, timeout) as answer:
                    if answer.status < 300:
                        yield answer
                        return
                    retry_after = answer.headers.get("Retry-After")
                    error = from_response(answer.status, await answer.read(), retry_after)
                if error.code == 401 and attempt == 1:
                    await self._renew(used, deadline)
                    continue
                wait = _asked_to_wait(error)
                if wait is None or attempt == _TRIES or self._loop.time() + wait >= deadline:
                    raise error
                await asyncio.sleep(wait)
        except proxy.CONNECTION_ERRORS as error:
            _requests_with("<error>", method, self._host).inc()
            failure = self._unreachable(proxy.cause_of(error))
            failure.was_sent = not isinstance(error, _NOT_CONNECTED)
            raise failure from None

    async def _send(
        self,
        method: str,
        path: str,
        params: Mapping[str, str] | None,
        body: bytes | None,
        headers: Mapping[str, str] | None,
        timeout: aiohttp.ClientTimeout,
    ) -> aiohttp.ClientResponse:
        credentials = self.credentials
        own = {"Accept": "application/json", **trace_headers(), **(headers or {})}
        started = time.monotonic()
        response = await self._session.request(
            method,
            credentials.server + path,
            params=params,
            data=body,
            headers=[*own.items(), *credentials.headers()],
            timeout=timeout,
            allow_redirects=False,
            **credentials.request_options(),
        )
        _latency_with(method, self._host).observe(time.monotonic() - started)
        _requests_with(response.status, method, self._host).inc()
        return response

    def _renewal_due(self) -> bool:
        if self.credentials.from_plugin:
            return self._expired()
        return self._loop.time() - self._loaded > _CREDENTIAL_SECONDS

    def _expired(self) -> bool:
        return bool(self.credentials.expires and self.credentials.expires <= times.now())

    async def _renew(self, stale: Credentials, deadline: float) -> None:
        """Requests share one renewal, which outlives them: a login may take minutes."""
        if self.credentials is not stale:
            return
        if not self._renewal or self._renewal.done():
            self._renewal = asyncio.create_task(self._reload())
        renewal = self._renewal
        await asyncio.wait([renewal], timeout=deadline - self._loop.time())
        if not renewal.done() or renewal.cancelled():
            raise self._unreachable("the exec plugin has not finished")
        if problem := renewal.result():
            # What came from files may still be good. A plugin's has expired, or was refused.
            if stale.from_plugin:
                raise self._unreachable(problem)
            log.warning("keeping the previous credentials", error=problem)

    async def _reload(self) -> str:
        """Returns why it failed."""
        self._loaded = self._loop.time()
        try:
            self.credentials = await load_credentials(*self._source, self.credentials)
        except InvalidInput as error:
            return describe(error)
        return ""

    def _unreachable(self, cause: str) -> Unreachable:
        via = " through its proxy" if self.credentials.proxy else ""
        return Unreachable(
            f"cannot reach the API server at {self.credentials.server}{via}: {cause}"
        )


def _asked_to_wait(error: ApiError) -> float | None:
    return error.retry_after if error.code == 429 or error.code >= 500 else None
