"""Whether a process is ready, and whether the gateways agree."""

from collections import Counter
from collections.abc import Sequence

import grpc
import urllib3

from oarlock.rpc.options import CLIENT
from oarlock.sandbox.options import GATEWAY
from oarlock.sandbox.processes import Process
from oarlock.v1 import gateway_pb2, gateway_pb2_grpc

http = urllib3.PoolManager(num_pools=64, retries=False, timeout=30)


def not_ready(process: Process) -> str:
    if process.probe:
        return process.probe()
    if not (address := process.settings.get("probe-address")):
        return ""
    try:
        response = http.request("GET", f"http://{address}/readyz", timeout=5)
    except urllib3.exceptions.HTTPError:
        return "/readyz does not answer"
    return "" if response.status == 200 else response.data.decode().strip() or "not ready"


def not_dispatching(gateways: Sequence[Process], services: Sequence[Process]) -> str:
    """Why the leader among these gateways would not yet send work to these services."""
    problem = "no gateway leads"
    for gateway in gateways:
        try:
            with grpc.insecure_channel(gateway.address, CLIENT) as channel:
                stub = gateway_pb2_grpc.GatewayServiceStub(channel)
                overview = stub.Overview(gateway_pb2.OverviewRequest(), timeout=5)
        except grpc.RpcError as error:
            if error.code() == grpc.StatusCode.UNAUTHENTICATED:
                return ""
            problem = f"{gateway.name} does not answer: {error.details()}"
            continue
        if overview.leading:
            return _unseen(overview, Counter(service.component for service in services))
    return problem


def _unseen(overview: gateway_pb2.OverviewResponse, running: Counter[str]) -> str:
    for controller in overview.controllers:
        ready = sum(replica.ready for replica in controller.replicas)
        if ready < min(running[controller.name], len(controller.replicas)):
            causes = [replica.problem for replica in controller.replicas if not replica.ready]
            return f"the {GATEWAY} cannot use {controller.name}: {controller.problem or causes[0]}"
    return ""
