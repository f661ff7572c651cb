"""What Status says of the mode, and of the kinds that can and cannot be marked."""

import asyncio
from collections.abc import Iterable

from oarlock import Kind
from oarlock.cluster.gateway_client import GatewayClient, GatewayUnavailable
from oarlock.errors import OarlockError, describe
from oarlock.queries import Query
from oarlock_hpa_marker.discovery import KindDiscovery
from oarlock_hpa_marker.model.kinds import describe_missing_rights

_GATEWAY_SECONDS = 3.0


async def status_details(discovery: KindDiscovery, gateways: GatewayClient) -> dict[str, str]:
    """The mode, the kinds in use, and an entry `unreadable KIND` for each that is not."""
    kinds = discovery.kinds
    problems = {
        kind: describe_missing_rights(resource) for kind, resource in kinds.forbidden.items()
    }
    readable = sorted((kinds.scalable | kinds.autoscalers) - problems.keys())
    answers = await asyncio.gather(
        *(_gateway_problem(gateways, kind, discovery.probe_namespace) for kind in readable)
    )
    problems |= {kind: problem for kind, problem in zip(readable, answers, strict=True) if problem}
    return {
        "mode": discovery.mode,
        "autoscaler kinds": _listed(kinds.autoscalers - problems.keys()),
        "target kinds": _listed(kinds.scalable - problems.keys()),
        **{f"unreadable {kind}": problem for kind, problem in problems.items()},
    }


async def _gateway_problem(gateways: GatewayClient, kind: Kind, namespace: str) -> str:
    """Only the gateway knows what it may watch, so ask it for an object: any name will do."""
    query = Query(kind, namespace or "default", "any", fields=(("kind",),))
    try:
        async with asyncio.timeout(_GATEWAY_SECONDS):
            await gateways.read(query, run_id="")
    except (GatewayUnavailable, TimeoutError):  # this says nothing about the kind
        pass
    except OarlockError as error:
        return f"through the gateway: {describe(error)}"
    return ""


def _listed(kinds: Iterable[Kind]) -> str:
    return ", ".join(sorted(map(str, kinds)))
