"""HTTP to the API server: fresh credentials, deadlines, Retry-After, metrics and trace context."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
from prometheus_client import Counter, Histogram

from oarlock.errors import InvalidInput, describe
from oarlock.kube.credentials import Credentials, load_credentials
from oarlock.kube.errors import Unreachable, from_response
from oarlock.logs import log
from oarlock.telemetry import VERSION, trace_headers

REQUEST_SECONDS = 30.0
_CONNECT_SECONDS = 10.0
_CREDENTIAL_SECONDS = 60.0
"""A kubelet renews a token minutes before it expires."""
_THROTTLED_TRIES = 10

_requests = Counter(
    "rest_client_requests_total", "Requests to the API server.", ["code", "method", "host"]
)
_latency = Histogram(
    "rest_client_request_duration_seconds",
    "Time until the API server began to answer.",
    ["verb", "host"],
    buckets=(0.005, 0.025, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60),
)


class Transport:
    def __init__(
        self, credentials: Credentials, kubeconfig: Path | None, context: str | None, agent: str
    ) -> None:
        self.credentials = credentials
        self._source = (kubeconfig, context)
        self._loaded = time.monotonic()
        self._loading = asyncio.Lock()
        self._host = urlsplit(credentials.server).netloc
        # With no cap on connections, watches can never starve a Lease renewal. Compression would
        # cost more CPU than it saves inside a cluster.
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            headers={"User-Agent": f"{agent}/{VERSION}", "Accept-Encoding": "identity"},
            cookie_jar=aiohttp.DummyCookieJar(),
            read_bufsize=1 << 18,
        )

    async def close(self) -> None:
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
    ) -> bytes:
        """The body of a successful answer. Raises ApiError or Unreachable otherwise."""
        timeout = aiohttp.ClientTimeout(total=seconds, sock_connect=_CONNECT_SECONDS)
        async with self._open(method, path, params, body, headers, timeout) as response:
            return await response.read()

    @asynccontextmanager
    async def stream(
        self, path: str, params: Mapping[str, str], headers: Mapping[str, str], silence: float
    ) -> AsyncIterator[AsyncIterator[bytes]]:
        """The chunks of a long answer. Raises Unreachable after `silence` seconds without one."""
        timeout = aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS, sock_read=silence)
        async with self._open("GET", path, params, None, headers, timeout) as response:
            yield response.content.iter_any()

    @asynccontextmanager
    async def _open(
        self,
        method: str,
        path: str,
        params: Mapping[str, str] | None,
        body: bytes | None,
        headers: Mapping[str, str] | None,
        timeout: aiohttp.ClientTimeout,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        if time.monotonic() - self._loaded > _CREDENTIAL_SECONDS:
            await self._reload(self.credentials)
        try:
            for attempt in range(1, _THROTTLED_TRIES + 1):
                used = self.credentials
                async with await self._send(method, path, params, body, headers, timeout) as answer:
                    if answer.status < 300:
                        yield answer
                        return
                    retry_after = answer.headers.get("Retry-After")
                    error = from_response(answer.status, await answer.read(), retry_after)
                if error.code == 401 and attempt == 1:
                    await self._reload(used)
                elif error.code == 429 and error.retry_after and attempt < _THROTTLED_TRIES:
                    await asyncio.sleep(min(error.retry_after, 60))
                else:
                    raise error
        except (aiohttp.ClientError, OSError) as error:
            _requests.labels("<error>", method, self._host).inc()
            cause = "no answer in time" if isinstance(error, TimeoutError) else _cause(error)
            raise Unreachable(
                f"cannot reach the API server at {self.credentials.server}: {cause}"
            ) from None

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
        sent = {"Accept": "application/json", **trace_headers(), **(headers or {})}
        if credentials.authorization:
            sent["Authorization"] = credentials.authorization
        started = time.monotonic()
        response = await self._session.request(
            method,
            credentials.server + path,
            params=params,
            data=body,
            headers=sent,
            timeout=timeout,
            ssl=credentials.tls,
            server_hostname=credentials.server_name,
            proxy=credentials.proxy,
            allow_redirects=False,
        )
        _latency.labels(method, self._host).observe(time.monotonic() - started)
        _requests.labels(response.status, method, self._host).inc()
        return response

    async def _reload(self, stale: Credentials) -> None:
        async with self._loading:
            if self.credentials is not stale:
                return
            self._loaded = time.monotonic()
            try:
                fresh = await load_credentials(*self._source, stale)
            except InvalidInput as error:
                log.warning("keeping the previous credentials", error=describe(error))
                return
            # `kubectl config use-context` must never move a running controller to another cluster.
            if fresh.server == stale.server:
                self.credentials = fresh


def _cause(error: Exception) -> str:
    if isinstance(error, aiohttp.ClientConnectorError):
        error = error.os_error
    return "connection refused" if isinstance(error, ConnectionRefusedError) else describe(error)
