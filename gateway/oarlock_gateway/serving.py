"""Running a gateway."""

import asyncio

from prometheus_client import REGISTRY

from oarlock.host.logs import log
from oarlock.kube import Kube
from oarlock.rpc.handlers import Api
from oarlock.rpc.server import Server
from oarlock.v1 import gateway_pb2
from oarlock_gateway.api.gauges import Gauges
from oarlock_gateway.api.servicer import GatewayServicer
from oarlock_gateway.gateway import Gateway
from oarlock_gateway.settings import GatewaySettings


async def run_gateway(settings: GatewaySettings, kube: Kube, stopping: asyncio.Event) -> None:
    """Serve until `stopping` is set."""
    server = Server(settings, kube)
    gateway = Gateway(settings, kube)
    REGISTRY.register(Gauges(gateway))
    descriptor = gateway_pb2.DESCRIPTOR.services_by_name["GatewayService"]
    api = Api(descriptor, GatewayServicer(gateway), last_streams=["FollowWrites"])
    try:
        # Ready at once, standby or not: services read their feeds from any gateway.
        async with server.serving([api], lambda: "shutting down" if stopping.is_set() else ""):
            gateway.start()
            log.info("serving", identity=gateway.elector.identity)
            await stopping.wait()
            await server.announce_shutdown()
            await gateway.resign()
    finally:
        await gateway.tasks.close()
