"""Dialling another Oarlock process, with whatever certificate and token are current."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from typing import Any, TypeVar

import grpc

from oarlock.errors import OarlockError, one_line
from oarlock.host.changing_files import ChangingFiles
from oarlock.host.tracing import trace_headers
from oarlock.rpc import options
from oarlock.settings import Settings, split_address

Stub = TypeVar("Stub")
Response = TypeVar("Response")

_RETIRE_SECONDS = 60.0
"""How long calls may go on using a channel that trusts a replaced CA bundle."""
_SILENCE_SECONDS = 25.0
"""A quiet feed sends something every 10 s."""


class StreamFailed(OarlockError):
    """A stream has broken, or ended."""


class Dialer:
    """Speaks TLS where `tls-dir` is set. A token is never sent in plaintext."""

    def __init__(self, settings: Settings) -> None:
        directory = None if settings.insecure else settings.tls_dir
        token = settings.token_file if directory else None
        self.trust = ChangingFiles(directory / "ca.crt") if directory else None
        self.token = ChangingFiles(token) if token else None

    def peer(self, address: str, server_name: str = "") -> "Peer":
        """`server_name` is the name that its certificate must bear, if not the address's host."""
        return Peer(self, address, server_name or split_address(address)[0])


class Peer:
    def __init__(self, dialer: Dialer, address: str, server_name: str) -> None:
        self.address = address
        self.server_name = server_name
        self._dialer = dialer
        self._trusted = b""
        self._channel: grpc.aio.Channel | None = None
        self._stubs: dict[Any, Any] = {}
        self._retiring: set[asyncio.Task[None]] = set()

    def stub(self, stub_type: Callable[[grpc.aio.Channel], Stub]) -> Stub:
        channel = self._current()
        if stub_type not in self._stubs:
            self._stubs[stub_type] = stub_type(channel)
        stub: Stub = self._stubs[stub_type]
        return stub

    async def connection_changed(self) -> None:
        """Wait until a connection is made or lost."""
        channel = self._current()
        await channel.wait_for_state_change(channel.get_state())

    def _current(self) -> grpc.aio.Channel:
        trusted = self._dialer.trust.read()[0] if self._dialer.trust else b""
        # Trust matters only to the next handshake, so a live connection and its streams stay.
        if self._channel is None or (
            trusted != self._trusted
            and self._channel.get_state() is not grpc.ChannelConnectivity.READY
        ):
            if self._channel:
                retiring = asyncio.create_task(self._channel.close(_RETIRE_SECONDS))
                self._retiring.add(retiring)
                retiring.add_done_callback(self._retiring.discard)
            self._channel, self._trusted, self._stubs = self._dial(trusted), trusted, {}
        return self._channel

    def metadata(self) -> tuple[tuple[str, str], ...]:
        """The trace context and the token, for one call."""
        headers = trace_headers()
        if authorization := self.authorization():
            headers["authorization"] = authorization
        return tuple(headers.items())

    def authorization(self) -> str:
        """The header that bears the current token; empty if there is none."""
        token = self._dialer.token
        return f"Bearer {token.read()[0].decode().strip()}" if token else ""

    async def close(self, grace: float | None = None) -> None:
        if self._channel:
            await self._channel.close(grace)

    def _dial(self, trusted: bytes) -> grpc.aio.Channel:
        if not self._dialer.trust:
            return grpc.aio.insecure_channel(self.address, options.CLIENT)
        named = [*options.CLIENT, ("grpc.ssl_target_name_override", self.server_name)]
        return grpc.aio.secure_channel(self.address, grpc.ssl_channel_credentials(trusted), named)


async def read_stream(
    call: "grpc.aio.UnaryStreamCall[Any, Any]", response_type: type[Response]
) -> AsyncGenerator[Response, None]:
    """The responses of a feed, until it raises StreamFailed."""
    try:
        while True:
            async with asyncio.timeout(_SILENCE_SECONDS):
                response = await call.read()
            if not isinstance(response, response_type):
                raise StreamFailed("the feed ended")
            yield response
    except grpc.aio.AioRpcError as error:
        is_older = error.code() is grpc.StatusCode.UNIMPLEMENTED
        raise StreamFailed(
            "its release lacks this feed" if is_older else rpc_message(error)
        ) from None
    except TimeoutError:
        raise StreamFailed("the feed fell silent") from None
    except asyncio.CancelledError:
        # gRPC raises this in a reader whose channel was closed, though nobody cancelled it.
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        raise StreamFailed("it has left") from None
    finally:
        call.cancel()


def rpc_message(error: grpc.aio.AioRpcError) -> str:
    details = error.details() or ""
    if error.code() is grpc.StatusCode.UNAVAILABLE and "Connection refused" in details:
        return "connection refused"
    return one_line(f"{error.code().name}: {details}", 500)
