"""One command's way to the API server, and its choice of the gateway or replica to ask."""

import asyncio
import contextlib
import dataclasses
from collections.abc import AsyncGenerator, Sequence
from typing import Self

from google.protobuf.message import Message

from oarlock.errors import OarlockError
from oarlock.kube import Kube
from oarlock.v1 import gateway_pb2 as pb
from oarlock_cli.client import hints, remedies
from oarlock_cli.client.calls import M
from oarlock_cli.client.connection import ForwardedRoute, Server
from oarlock_cli.client.link import Link
from oarlock_cli.errors import NoAnswer, NoReplica
from oarlock_cli.options import ClientOptions


class Session:
    """Opens each connection on first use. Every error that leaves it says what to do next."""

    def __init__(
        self, options: ClientOptions, context: str | None = None, *, link: Link | None = None
    ) -> None:
        """`context` is that of an earlier session, to stay in the cluster that it reached."""
        self.options = options
        self._link = link or Link(options, context)
        self._calls = self._link.calls
        self._cached_overview: pb.OverviewResponse | None = None
        """For the services' addresses, on a direct route."""

    @property
    def context(self) -> str | None:
        return self._link.context

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        await self._link.close()
        if isinstance(error, OarlockError):
            raise remedies.with_remedy(error) from None

    def in_namespace(self, namespace: str | None) -> "Session":
        """As if `-n` had named this, or nothing. It borrows the connections: do not close it."""
        options = dataclasses.replace(self.options, namespace=namespace or None)
        return Session(options, link=self._link)

    async def kube(self) -> Kube:
        return await self._link.kube()

    async def namespace(self) -> str:
        """That of `-n`, else the kubeconfig context's."""
        return self.options.namespace or (await self.kube()).transport.credentials.namespace

    async def overview(self) -> pb.OverviewResponse:
        """The leader's if it can be reached, since a standby has no queues."""
        request = pb.OverviewRequest(attention_namespace=self.options.namespace or "")
        overview = await self.ask_gateway(request, pb.OverviewResponse)
        if not overview.leading and overview.leader_address:
            route = await self._link.route()
            if leader := route.gateway_at(overview.leader_address):
                with contextlib.suppress(NoAnswer):
                    overview = await self._ask_gateways([leader], request, pb.OverviewResponse)
        self._cached_overview = overview
        return overview

    async def ask_gateway(self, request: Message, response_type: type[M]) -> M:
        """Call the RPC that takes this request. If a standby names the leader, ask that."""
        route, servers = await self._link.route(), await self._link.gateways()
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
                    return await self._calls.ask(server, controller, request, response_type)
            except TimeoutError:
                return NoAnswer(f"no answer from {server.pod or server.address} in {seconds:g}s")
            except OarlockError as error:
                return error

        answers = await asyncio.gather(*map(ask, await self._replicas(controller)))
        return answers or [NoReplica(f"no replica of {controller} is ready", controller)]

    async def stream_service(
        self, controller: str, request: Message, response_type: type[M]
    ) -> AsyncGenerator[M, None]:
        """The responses of a stream that has no end of its own. The first is due at once."""
        server, *_ = await self._ready_replicas(controller)
        async with contextlib.aclosing(
            self._calls.stream(server, controller, request, response_type)
        ) as responses:
            async for response in responses:
                yield response

    async def stream_gateway(
        self, request: Message, response_type: type[M]
    ) -> AsyncGenerator[M, None]:
        """The responses of the gateway that leads. The caller stops at the last response."""
        route = await self._link.route()
        servers, redirected = await self._link.gateways(), False
        while True:
            responses = self._calls.stream(servers.pop(0), "the gateway", request, response_type)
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

    async def has_replica(self, controller: str) -> bool:
        return bool(await self._replicas(controller))

    def forget_route(self) -> None:
        """The next call looks for the servers again."""
        self._link.forget_route()

    async def _ready_replicas(self, controller: str) -> list[Server]:
        if servers := await self._replicas(controller):
            return servers
        status = hints.oarlock(self.options, "status")
        raise NoReplica(
            f"no replica of {controller} is ready, or it is not installed: see `{status}`",
            controller,
        )

    async def _replicas(self, controller: str) -> list[Server]:
        route = await self._link.route()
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
        self._link.last_gateway = server
        return response

    async def _ask_in_turn(
        self, servers: Sequence[Server], who: str, request: Message, response_type: type[M]
    ) -> tuple[Server, M]:
        """The first server that answers, and its answer. If none does, the last one's error."""
        *others, last = servers
        for server in others:
            try:
                return server, await self._calls.ask(server, who, request, response_type)
            except remedies.UnansweredWrite:
                raise
            except NoAnswer:
                continue
        return last, await self._calls.ask(last, who, request, response_type)
