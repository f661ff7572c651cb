"""One RPC to one server: its connection, its deadline, and what its failure means."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import TypeVar

import grpc
from google.protobuf.descriptor_pb2 import MethodOptions
from google.protobuf.message import Message

from oarlock.v1 import gateway_pb2 as pb
from oarlock_cli.client import remedies
from oarlock_cli.client.connection import Connection, Route, Server
from oarlock_cli.client.pool import Pool
from oarlock_cli.errors import NoAnswer
from oarlock_cli.options import ClientOptions

M = TypeVar("M", bound=Message)

_READY = grpc.ChannelConnectivity.READY
_NOT_CONNECTED = (grpc.ChannelConnectivity.CONNECTING, grpc.ChannelConnectivity.TRANSIENT_FAILURE)


class Calls:
    """Connects to each server once. In each call, `who` is the server's name in an error."""

    def __init__(self, options: ClientOptions, find_route: Callable[[], Awaitable[Route]]) -> None:
        self._options = options
        self._find_route = find_route
        self._pool = Pool()
        self._metadata_lock = asyncio.Lock()

    async def close(self) -> None:
        await self._pool.close()

    async def ask(self, server: Server, who: str, request: Message, response_type: type[M]) -> M:
        path, writes = _rpc_for(request)
        route, metadata = await self._prepare(writes=writes)
        async with self._pool.connection(route, server) as connection:
            call = connection.channel.unary_unary(
                path, type(request).SerializeToString, response_type.FromString
            )
            was_connected = connection.channel.get_state() is _READY
            try:
                response: M = await call(
                    request, metadata=metadata, timeout=self._options.timeout_seconds
                )
            except grpc.aio.AioRpcError as error:
                where = f"{who} at {server.pod or server.address}"
                failure = self._explained(error, route, connection, where)
                was_sent = was_connected or connection.channel.get_state() not in _NOT_CONNECTED
                if writes and was_sent and _may_have_written(request, error, failure):
                    failure = remedies.UnansweredWrite(str(failure))
                raise failure from None
        return response

    async def stream(
        self, server: Server, who: str, request: Message, response_type: type[M]
    ) -> AsyncGenerator[M, None]:
        """The first response is due at once. The caller stops at the last: an end is an error."""
        path, writes = _rpc_for(request)
        route, metadata = await self._prepare(writes=writes)
        where = f"{who} at {server.pod or server.address}"
        async with self._pool.connection(route, server) as connection:
            call = connection.channel.unary_stream(
                path, type(request).SerializeToString, response_type.FromString
            )(request, metadata=metadata)
            try:
                response = await asyncio.wait_for(call.read(), self._options.timeout_seconds)
                while isinstance(response, response_type):
                    yield response
                    response = await call.read()
            except TimeoutError:
                raise NoAnswer(f"no answer from {where} in {self._options.timeout}") from None
            except grpc.aio.AioRpcError as error:
                if error.code() is not grpc.StatusCode.CANCELLED:
                    raise self._explained(error, route, connection, where) from None
            finally:
                call.cancel()
        raise NoAnswer(f"{where} has ended the stream")

    async def _prepare(self, *, writes: bool) -> tuple[Route, tuple[tuple[str, str], ...]]:
        """The route, and the metadata for a call."""
        route = await self._find_route()
        async with self._metadata_lock:
            return route, await route.metadata(writes=writes)

    def _explained(
        self, error: grpc.aio.AioRpcError, route: Route, connection: Connection, where: str
    ) -> Exception:
        if error.code() is grpc.StatusCode.UNAUTHENTICATED:
            route.forget_tokens()
        if connection.channel.get_state() is _READY:
            return remedies.from_rpc_error(error, where, remedy=route.remedy, options=self._options)
        if connection.port_forward and connection.port_forward.failure:
            return connection.port_forward.failure
        return remedies.from_connection_error(error, where, remedy=route.remedy)


def _may_have_written(request: Message, error: grpc.aio.AioRpcError, failure: Exception) -> bool:
    """UNAVAILABLE is no sure refusal: a connection that breaks during the call gives it too."""
    if isinstance(failure, remedies.NotLeader) or error.code() is grpc.StatusCode.UNIMPLEMENTED:
        return False
    return isinstance(failure, NoAnswer) and not getattr(request, "dry_run", False)


def _rpc_for(request: Message) -> tuple[str, bool]:
    """The path of the one RPC that takes this type of request, and whether it may write."""
    # A request of the gateway's may be declared in a file that has no service.
    services = request.DESCRIPTOR.file.services_by_name or pb.DESCRIPTOR.services_by_name
    method = next(
        method
        for service in services.values()
        for method in service.methods
        if method.input_type is request.DESCRIPTOR
    )
    writes = method.GetOptions().idempotency_level != MethodOptions.NO_SIDE_EFFECTS
    return f"/{method.containing_service.full_name}/{method.name}", writes
