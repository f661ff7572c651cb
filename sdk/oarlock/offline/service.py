"""A Service that dials nothing."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from oarlock import times
from oarlock.cluster.gateway_client import GatewayClient
from oarlock.cluster.write_sender import Origin, WriteSender
from oarlock.controller import Controller
from oarlock.host.tasks import Tasks
from oarlock.kube import Kube
from oarlock.kube.transport import Transport
from oarlock.rpc.channels import Dialer
from oarlock.service import Service
from oarlock.settings import ServiceSettings
from oarlock.v1.controller_pb2 import Action


class OfflineService(Service):
    """`transport` stands for the API server. Writes are neither paced nor logged."""

    def __init__(
        self,
        controller: type[Controller[Any]],
        settings: ServiceSettings,
        transport: Transport,
        clock: times.Clock,
        *,
        tasks: Tasks | None = None,
        gateways: GatewayClient | None = None,
    ) -> None:
        """With no `tasks`, background work never runs. With no `gateways`, there are none."""
        name = controller.name
        kube = Kube(transport, f"oarlock-{name}")
        super().__init__(name, controller.reporter or name, settings, kube, clock)
        self.tasks = tasks or _NoTasks()
        self.gateways = gateways or GatewayClient((), Dialer(settings), self.tasks)
        self.write_sender = _QuietSender(name, 0)


class _NoTasks(Tasks):
    def spawn(self, work: Coroutine[Any, Any, Any], name: str = "") -> asyncio.Task[Any]:
        work.close()
        return super().spawn(asyncio.sleep(0), name)

    def keep_running(self, work: Callable[[], Awaitable[Any]], name: str) -> asyncio.Task[Any]:
        return super().spawn(asyncio.sleep(0), name)


class _QuietSender(WriteSender):
    def record(self, origin: Origin, action: Action, error: str = "") -> None:
        self.count += not error
