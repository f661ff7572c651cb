"""One command's connections, opened on first use. Every failure says what to do next."""

import asyncio
import contextlib
from collections.abc import Sequence
from typing import Self, TypeVar

import grpc
from google.protobuf.descriptor_pb2 import MethodOptions
from google.protobuf.message import Message

from oarlock.errors import InvalidInput, OarlockError, describe
from oarlock.kube import ApiError, Kube, Unreachable
from oarlock.v1 import gateway_pb2 as pb
from oarlock_cli.client.connection import (
    Forwarded,
    Link,
    Route,
    Server,
    find_route,
    given_route,
    sandbox_hint,
)
from oarlock_cli.errors import NoAnswer, Refused, Unknown
from oarlock_cli.options import ClientOptions

M = TypeVar("M", bound=Message)

_Code = grpc.StatusCode


class _Standby(NoAnswer):
    def __init__(self, message: str, leader: str) -> None:
        super().__init__(f"{message}: try again in a few seconds")
        self.leader = leader


class Session:
    def __init__(self, options: ClientOptions, context: str | None = None) -> None:
        """`context` is that of an earlier session, to stay in the cluster that it reached."""
        self.options = options
        self.context = context or options.context
        self._cleanup = contextlib.AsyncExitStack()
        self._kube: Kube | None = None
        self._route: Route | None = given_route(options)
        self._leader: Server | None = None
        self._directory: pb.OverviewResponse | None = None
        self._links: dict[Server, Link] = {}
        self._connecting, self._routing, self._opening = (asyncio.Lock() for _ in range(3))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        await self._cleanup.aclose()
        if isinstance(error, OarlockError):
            raise with_remedy(error) from None

    async def kube(self) -> Kube:
        async with self._connecting:
            if not self._kube:
                try:
                    self._kube = await Kube.connect(self.options.kubeconfig, self.context)
                except InvalidInput as error:
                    if self.options.kubeconfig or self.options.context:
                        raise InvalidInput(f"{error}; see `kubectl config get-contexts`") from None
                    raise NoAnswer(f"{error}, or {sandbox_hint()}") from None
                self._cleanup.push_async_callback(self._kube.close)
                self.context = self._kube.transport.credentials.context
        return self._kube

    async def namespace(self) -> str:
        return self.options.namespace or (await self.kube()).transport.credentials.namespace

    async def overview(self) -> pb.OverviewResponse:
        """The leader's if it can be reached, since a standby has no queues."""
        overview = await self.ask_gateway(pb.OverviewRequest(), pb.OverviewResponse)
        if not overview.leading and overview.leader_address:
            with contextlib.suppress(NoAnswer):
                if leader := (await self._find_route()).gateway_at(overview.leader_address):
                    return await self._ask_gateways(
                        [leader], pb.OverviewRequest(), pb.OverviewResponse
                    )
        return overview

    async def ask_gateway(self, request: Message, answer: type[M]) -> M:
        route = await self._find_route()
        servers = [self._leader] if self._leader else route.gateways
        try:
            return await self._ask_gateways(servers, request, answer)
        except _Standby as standby:
            if not (leader := route.gateway_at(standby.leader)):
                raise
            return await self._ask_gateways([leader], request, answer)

    async def ask_service(self, controller: str, request: Message, answer: type[M]) -> M:
        route = await self._find_route()
        if isinstance(route, Forwarded):
            servers = route.replicas(controller)
        else:
            self._directory = self._directory or await self.overview()
            found = [each for each in self._directory.controllers if each.name == controller]
            servers = [Server(r.address) for each in found for r in each.replicas if r.ready]
        if not servers:
            raise NoAnswer(f"no replica of {controller} is ready: see `oarlock status`")
        return (await self._ask_any(servers, controller, request, answer))[1]

    async def _ask_gateways(
        self, servers: Sequence[Server], request: Message, answer: type[M]
    ) -> M:
        self._leader, response = await self._ask_any(servers, "the gateway", request, answer)
        return response

    async def _ask_any(
        self, servers: Sequence[Server], who: str, request: Message, answer: type[M]
    ) -> tuple[Server, M]:
        for server in servers[:-1]:
            with contextlib.suppress(NoAnswer):
                return server, await self._call(server, who, request, answer)
        return servers[-1], await self._call(servers[-1], who, request, answer)

    async def _find_route(self) -> Route:
        async with self._routing:
            if not self._route:
                self._route = await find_route(await self.kube(), self.options.system_namespace)
        return self._route

    async def _call(self, server: Server, who: str, request: Message, answer: type[M]) -> M:
        """Each RPC has a request message of its own, so that names it."""
        services = request.DESCRIPTOR.file.services_by_name.values()
        method = next(m for s in services for m in s.methods if m.input_type is request.DESCRIPTOR)
        route = await self._find_route()
        async with self._opening:
            writes = method.GetOptions().idempotency_level != MethodOptions.NO_SIDE_EFFECTS
            metadata = await route.metadata(writes=writes)
            if server not in self._links:
                self._links[server] = await route.open(server, self._cleanup)
        link = self._links[server]
        call = link.channel.unary_unary(
            f"/{method.containing_service.full_name}/{method.name}",
            type(request).SerializeToString,
            answer.FromString,
        )
        try:
            response: M = await call(request, metadata=metadata, timeout=self.options.seconds)
        except grpc.aio.AioRpcError as error:
            where = f"{who} at {server.pod or server.address}"
            if link.channel.get_state() is grpc.ChannelConnectivity.READY:
                raise self._refusal(error, where, route.remedy) from None
            cause = _cause(error.details() or "")
            raise link.failure() or NoAnswer(
                f"cannot reach {where} ({cause}): {route.remedy}"
            ) from None
        return response

    def _refusal(self, error: grpc.aio.AioRpcError, where: str, remedy: str) -> OarlockError:
        details = error.details() or ""
        if leader := (error.trailing_metadata() or {}).get("oarlock-leader"):
            return _Standby(details, str(leader))
        match error.code():
            case _Code.INVALID_ARGUMENT:
                return InvalidInput(details)
            case _Code.NOT_FOUND:
                return Unknown(details)
            case _Code.UNAUTHENTICATED:
                return Refused(f"{where} refused your token ({details}): log in again")
            case _Code.PERMISSION_DENIED:
                return Refused(
                    f"{details}: ask for that right, or for the role oarlock-viewer to look "
                    "or oarlock-operator to act"
                )
            case _Code.UNIMPLEMENTED:
                return NoAnswer(f"some other server answers in place of {where}: {remedy}")
            case _Code.DEADLINE_EXCEEDED:
                return NoAnswer(
                    f"no answer from {where} in {self.options.timeout}: "
                    "see `oarlock status`, or raise --timeout"
                )
            case _Code.UNAVAILABLE:
                return NoAnswer(f"{details}; see `oarlock status`")
        return OarlockError(details)


def with_remedy(error: OarlockError) -> OarlockError:
    """The API server's errors say what happened, but not what to do."""
    match error:
        case Unreachable():
            return NoAnswer(f"{error}; check --context and your network, or {sandbox_hint()}")
        case ApiError(code=401):
            return Refused("the API server does not accept your credentials: log in again")
        case ApiError(code=403):
            return Refused(f"{error.message}; ask for that right, or use another --context")
    return error


def explained(error: OarlockError) -> str:
    return describe(with_remedy(error))


def _cause(details: str) -> str:
    """gRPC's own words run to several lines of addresses."""
    for sign, cause in (
        ("connection refused", "connection refused"),
        ("resolv", "the name does not resolve"),
        ("dns", "the name does not resolve"),
        ("deadline", "no answer in time"),
        ("timeout", "no answer in time"),
        ("certificate", "its certificate is not trusted"),
        ("handshake", "the TLS handshake failed"),
    ):
        if sign in details.lower():
            return cause
    return "the connection was closed"
