"""The connections to one cluster, which several sessions can share."""

import asyncio
import contextlib
import math

from oarlock.errors import InvalidInput
from oarlock.kube import Kube
from oarlock_cli.client import remedies
from oarlock_cli.client.calls import Calls
from oarlock_cli.client.connection import Route, Server, discover_route, explicit_route
from oarlock_cli.client.tokens import Tokens
from oarlock_cli.errors import NoAnswer
from oarlock_cli.options import ClientOptions


class Link:
    """Opens each connection on first use. It reads the kubeconfig's context only once."""

    def __init__(
        self, options: ClientOptions, context: str | None = None, route_seconds: float = math.inf
    ) -> None:
        """After `route_seconds` it looks for the servers again, since pods come and go."""
        self.context = context or options.context
        self.calls = Calls(options, self.route)
        self.last_gateway: Server | None = None
        """The one that answered last, and is asked first."""
        self._options = options
        self._exit_stack = contextlib.AsyncExitStack()
        self._kube: Kube | None = None
        self._kube_lock = asyncio.Lock()
        self._tokens = Tokens(options.system_namespace)
        self._explicit_route = explicit_route(options)
        self._route: Route | None = None
        self._route_lock = asyncio.Lock()
        self._route_seconds = route_seconds
        self._route_expires = math.inf

    async def close(self) -> None:
        async with self._exit_stack:
            await self.calls.close()

    async def kube(self) -> Kube:
        async with self._kube_lock:
            if not self._kube:
                try:
                    self._kube = await Kube.connect(self._options.kubeconfig, self.context)
                except InvalidInput as error:
                    if self._options.kubeconfig or self._options.context:
                        raise InvalidInput(f"{error}; see `kubectl config get-contexts`") from None
                    raise NoAnswer(f"{error}, or {remedies.sandbox_hint()}") from None
                self._exit_stack.push_async_callback(self._kube.close)
                self.context = self._kube.transport.credentials.context
        return self._kube

    async def route(self) -> Route:
        if self._explicit_route:
            return self._explicit_route
        loop = asyncio.get_running_loop()
        async with self._route_lock:
            if not self._route or loop.time() >= self._route_expires:
                self._route = await discover_route(await self.kube(), self._options, self._tokens)
                self._route_expires = loop.time() + self._route_seconds
            return self._route

    async def gateways(self) -> list[Server]:
        """In the order in which to ask them."""
        route, last = await self.route(), self.last_gateway
        known = route.gateway_at(last.address) if last else None
        others = [server for server in route.gateways if server != known]
        return [known, *others] if known else others

    def forget_route(self) -> None:
        self._route = self.last_gateway = None
