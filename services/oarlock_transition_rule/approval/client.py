"""HTTP to approval servers. Whatever a server does, a call ends in a CallResult."""

import asyncio
import dataclasses
import functools
import os
import ssl
import uuid
import weakref
from collections.abc import Callable, Mapping
from datetime import timedelta

import aiohttp
from yarl import URL

from oarlock.errors import OarlockError, describe, one_line
from oarlock.fields import dig
from oarlock.host.tracing import trace_headers
from oarlock.outbound import Outbound, Policy, read_capped
from oarlock.times import format_duration
from oarlock_transition_rule.approval import protocol
from oarlock_transition_rule.approval.protocol import BadReply
from oarlock_transition_rule.metrics import approval_calls
from oarlock_transition_rule.model.approvals import CallResult, PollConfig, poll_config
from oarlock_transition_rule.model.rules import Rule

REPLY_BYTES = 1 << 20
_POLLS_PER_URL = 16
"""Not per process, or one slow server would hold up the polls of every other."""

_tls_context = functools.lru_cache(maxsize=64)(protocol.parse_ca_bundle)


class ApprovalClient:
    """`close` it after use."""

    def __init__(self, policy: Policy, timeout: timedelta, honor_failure_policy: bool) -> None:
        self._outbound = Outbound(policy)
        self._timeout = timeout
        self._honor_failure_policy = honor_failure_policy
        self._poll_limits: weakref.WeakValueDictionary[str, asyncio.Semaphore] = (
            weakref.WeakValueDictionary()
        )

    async def close(self) -> None:
        await self._outbound.close()

    async def ask(self, rule: Rule, pods: Mapping[str, Mapping[str, str]]) -> CallResult:
        """`pods` has the parameters of each, by name."""
        trace = str(uuid.uuid4())
        config = dig(rule.spec, "clientConfig", default={})
        result = await self._call(
            lambda: protocol.parse_url(config.get("url", "")),
            config.get("caBundle", ""),
            protocol.request_body(rule, trace, pods),
            lambda body: protocol.read_answer(body, can_poll=poll_config(rule) is not None),
        )
        ignores_failure = self._honor_failure_policy and rule.spec.get("failurePolicy") == "Ignore"
        kind = "approved" if ignores_failure and result.kind == "failed" else result.kind
        return dataclasses.replace(result, kind=kind, trace=trace)

    async def poll(self, poll: PollConfig, task_id: str) -> CallResult:
        limit = self._poll_limits.setdefault(poll.url, asyncio.Semaphore(_POLLS_PER_URL))
        async with limit:
            return await self._call(
                lambda: protocol.poll_url(poll, task_id), poll.ca_bundle, None, protocol.read_poll
            )

    async def _call(
        self,
        url: Callable[[], URL],
        ca_bundle: str,
        body: bytes | None,
        read: Callable[[bytes], CallResult],
    ) -> CallResult:
        """`url` is a function, so that a malformed one fails the call like any other error."""
        method = "GET" if body is None else "POST"
        headers = trace_headers() | ({} if body is None else {"Content-Type": "application/json"})
        try:
            async with (
                asyncio.timeout(self._timeout.total_seconds()),
                self._outbound.request(
                    method, url(), tls=_tls_context(ca_bundle), data=body, headers=headers
                ) as response,
            ):
                if not 200 <= response.status < 300:
                    raise BadReply(f"it answered HTTP {response.status}")
                result = read(await read_capped(response, REPLY_BYTES))
        except (OarlockError, aiohttp.ClientError, OSError, ValueError) as error:
            cause = one_line(self._cause(error), protocol.MESSAGE_LENGTH)
            result = CallResult("failed", f"the call to the approval server failed: {cause}")
        approval_calls.labels(method, result.kind).inc()
        return result

    def _cause(self, error: Exception) -> str:
        """It quotes nothing of the reply, which the rule's author may have no right to read."""
        match error:
            case TimeoutError():
                return f"no answer within {format_duration(self._timeout)}"
            case aiohttp.ClientConnectorCertificateError(
                certificate_error=ssl.SSLCertVerificationError(verify_message=why)
            ):
                return f"its certificate is not trusted ({why})"
            case aiohttp.ClientSSLError():
                return "the TLS handshake failed"
            case aiohttp.ClientConnectorDNSError():
                return "its name does not resolve"
            case OSError(errno=int(number)) if number > 0:
                return os.strerror(number).lower()
            case aiohttp.ClientResponseError() | aiohttp.ClientPayloadError():
                return "its reply is cut short, or is not HTTP"
            case aiohttp.ServerDisconnectedError():
                return "it closed the connection"
        return describe(error)
