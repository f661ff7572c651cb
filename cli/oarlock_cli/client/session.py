"""One command's calls to the gateway, the services and the API server."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Sequence
from typing import Self, TypeVar

import grpc
from google.protobuf.descriptor_pb2 import MethodOptions
from google.protobuf.message import Message

from oarlock.errors import InvalidInput, OarlockError
from oarlock.kube import Kube
from oarlock.v1 import gateway_pb2 as pb
from oarlock_cli.client import hints, remedies
from oarlock_cli.client.connection import (
    Connection,
    ForwardedRoute,
    Route,
    Server,
    discover_route,
    explicit_route,
)
from oarlock_cli.errors import NoAnswer
from oarlock_cli.options import ClientOptions

M = TypeVar("M", bound=Message)


class Session:
    """Opens each connection on first use. Every error that leaves it says what to do next."""

    def __init__(self, options: ClientOptions, context: str | None = None) -> None:
        """`context` is that of an earlier session, to stay in the cluster that it reached."""
        self.options = options
        self.context = context or options.context
        self._exit_stack = contextlib.AsyncExitStack()
        self._kube: Kube | None = None
        self._kube_lock = asyncio.Lock()
        self._route: Route | None = explicit_route(options)
        self._route_lock = asyncio.Lock()
        self._connections: dict[Server, Connection] = {}
        self._connections_lock = asyncio.Lock()
        self._last_gateway: Server | None = None
        """The one that answered last, and is asked next."""
        self._cached_overview: pb.OverviewResponse | None = None
        """For the services' addresses, on a direct route."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        await self._exit_stack.aclose()
        if isinstance(error, OarlockError):
            raise remedies.with_remedy(error) from None

    async def kube(self) -> Kube:
        async with self._kube_lock:
            if not self._kube:
                try:
                    self._kube = await Kube.connect(self.options.kubeconfig, self.context)
                except InvalidInput as error:
                    if self.options.kubeconfig or self.options.context:
                        raise InvalidInput(f"{error}; see `kubectl config get-contexts`") from None
                    raise NoAnswer(f"{error}, or {remedies.sandbox_hint()}") from None
                self._exit_stack.push_async_callback(self._kube.close)
                self.context = self._kube.transport.credentials.context
        return self._kube

    async def namespace(self) -> str:
        """That of `-n`, else the kubeconfig context's."""
        return self.options.namespace or (await self.kube()).transport.credentials.namespace

    async def overview(self) -> pb.OverviewResponse:
        """The leader's if it can be reached, since a standby has no queues."""
        request = pb.OverviewRequest(attention_namespace=self.options.namespace or "")
        overview = await self.ask_gateway(request, pb.OverviewResponse)
        if not overview.leading and overview.leader_address:
            route = await self._find_route()
            if leader := route.gateway_at(overview.leader_address):
                with contextlib.suppress(NoAnswer):
                    overview = await self._ask_gateways([leader], request, pb.OverviewResponse)
        self._cached_overview = overview
        return overview

    async def ask_gateway(self, request: Message, response_type: type[M]) -> M:
        """Call the RPC that takes this request. If a standby names the leader, ask that."""
        route = await self._find_route()
        servers = [self._last_gateway] if self._last_gateway else route.gateways
        try:
            return await self._ask_gateways(servers, request, response_type)
        except remedies.NotLeader as error:
            leader = route.gateway_at(error.leader_address)
            if not leader:
                raise
            return await self._ask_gateways([leader], request, response_type)

    async def ask_service(
        self, controller: str, request: Message, response_type: type[M], prefer: str = ""
    ) -> M:
        """Call the RPC that takes this request, on any ready replica. `prefer` is an address."""
        servers = await self._ready_replicas(controller)
        servers.sort(key=lambda each: each.address != prefer)
        _, response = await self._ask_in_turn(servers, controller, request, response_type)
        return response

    async def ask_every_replica(
        self, controller: str, request: Message, response_type: type[M], *, seconds: float
    ) -> list[M | OarlockError]:
        """Each one's answer within `seconds`, or its error."""

        async def ask(server: Server) -> M | OarlockError:
            try:
                async with asyncio.timeout(seconds):
                    return await self._call(server, controller, request, response_type)
            except TimeoutError:
                return NoAnswer(f"no answer from {server.pod or server.address} in {seconds:g}s")
            except OarlockError as error:
                return error

        answers = await asyncio.gather(*map(ask, await self._replicas(controller)))
        return answers or [NoAnswer(f"no replica of {controller} is ready")]

    async def stream_service(
        self, controller: str, request: Message, response_type: type[M]
    ) -> AsyncGenerator[M, None]:
        """The responses of a stream that has no end of its own. The first is due at once."""
        server, *_ = await self._ready_replicas(controller)
        async with contextlib.aclosing(
            self._stream(server, controller, request, response_type)
        ) as responses:
            async for response in responses:
                yield response

    async def stream_gateway(
        self, request: Message, response_type: type[M]
    ) -> AsyncGenerator[M, None]:
        """Likewise from the gateway that leads. The caller stops at the last response."""
        route = await self._find_route()
        servers, redirected = list(route.gateways), False
        while True:
            responses = self._stream(servers.pop(0), "the gateway", request, response_type)
            try:
                first = await anext(responses)
                break
            except remedies.NotLeader as error:
                if redirected or not (leader := route.gateway_at(error.leader_address)):
                    raise
                servers, redirected = [leader], True
            except NoAnswer:
                if not servers:
                    raise
        async with contextlib.aclosing(responses):
            yield first
            async for response in responses:
                yield response

    async def _stream(
        self, server: Server, who: str, request: Message, response_type: type[M]
    ) -> AsyncGenerator[M, None]:
        path, writes = _rpc_for(request)
        connection, metadata = await self._connect(server, writes=writes)
        call = connection.channel.unary_stream(
            path, type(request).SerializeToString, response_type.FromString
        )(request, metadata=metadata)
        where = f"{who} at {server.pod or server.address}"
        try:
            response = await asyncio.wait_for(call.read(), self.options.timeout_seconds)
            while isinstance(response, response_type):
                yield response
                response = await call.read()
        except TimeoutError:
            raise NoAnswer(f"no answer from {where} in {self.options.timeout}") from None
        except grpc.aio.AioRpcError as error:
            if error.code() is not grpc.StatusCode.CANCELLED:
                raise await self._explained(error, connection, where) from None
        finally:
            call.cancel()
        raise NoAnswer(f"{where} has ended the stream")

    async def has_replica(self, controller: str) -> bool:
        return bool(await self._replicas(controller))

    def forget_route(self) -> None:
        """The next call looks for the servers again."""
        self._route, self._last_gateway = explicit_route(self.options), None

    async def _ready_replicas(self, controller: str) -> list[Server]:
        if servers := await self._replicas(controller):
            return servers
        status = hints.oarlock(self.options, "status")
        raise NoAnswer(
            f"no replica of {controller} is ready, or it is not installed: see `{status}`"
        )

    async def _find_route(self) -> Route:
        async with self._route_lock:
            if not self._route:
                self._route = await discover_route(await self.kube(), self.options)
        return self._route

    async def _replicas(self, controller: str) -> list[Server]:
        route = await self._find_route()
        if isinstance(route, ForwardedRoute):
            return route.replicas(controller)
        if self._cached_overview is None:
            self._cached_overview = await self.overview()
        return [
            Server(replica.address)
            for status in self._cached_overview.controllers
            if status.name == controller
            for replica in status.replicas
            if replica.ready
        ]

    async def _ask_gateways(
        self, servers: Sequence[Server], request: Message, response_type: type[M]
    ) -> M:
        server, response = await self._ask_in_turn(servers, "the gateway", request, response_type)
        self._last_gateway = server
        return response

    async def _ask_in_turn(
        self, servers: Sequence[Server], who: str, request: Message, response_type: type[M]
    ) -> tuple[Server, M]:
        """The first server that answers, and its answer. If none does, the last one's error."""
        *others, last = servers
        for server in others:
            with contextlib.suppress(NoAnswer):
                return server, await self._call(server, who, request, response_type)
        return last, await self._call(last, who, request, response_type)

    async def _call(self, server: Server, who: str, request: Message, response_type: type[M]) -> M:
        path, writes = _rpc_for(request)
        connection, metadata = await self._connect(server, writes=writes)
        call = connection.channel.unary_unary(
            path, type(request).SerializeToString, response_type.FromString
        )
        try:
            response: M = await call(
                request, metadata=metadata, timeout=self.options.timeout_seconds
            )
        except grpc.aio.AioRpcError as error:
            where = f"{who} at {server.pod or server.address}"
            raise await self._explained(error, connection, where) from None
        return response

    async def _connect(
        self, server: Server, *, writes: bool
    ) -> tuple[Connection, tuple[tuple[str, str], ...]]:
        """With the metadata for a call."""
        route = await self._find_route()
        async with self._connections_lock:
            metadata = await route.metadata(writes=writes)
            if server not in self._connections:
                self._connections[server] = await route.connect(server, self._exit_stack)
        return self._connections[server], metadata

    async def _explained(
        self, error: grpc.aio.AioRpcError, connection: Connection, where: str
    ) -> Exception:
        remedy = (await self._find_route()).remedy
        if connection.channel.get_state() is grpc.ChannelConnectivity.READY:
            return remedies.from_rpc_error(error, where, remedy=remedy, options=self.options)
        if connection.port_forward and connection.port_forward.failure:
            return connection.port_forward.failure
        return remedies.from_connection_error(error, where, remedy=remedy)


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
