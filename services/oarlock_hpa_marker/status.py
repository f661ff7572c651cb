"""What Status says of the mode, and of the kinds that can and cannot be marked."""

import asyncio
from collections.abc import Iterable

from oarlock import Kind
from oarlock.cluster.gateway_client import GatewayClient, GatewayUnavailable
from oarlock.errors import OarlockError, describe
from oarlock.queries import Query
from oarlock_hpa_marker.discovery import Survey

_GATEWAY_SECONDS = 3.0


def grant_needed(resource: str) -> str:
    return (
        f"hpa-marker may not list {resource}: grant it get, list and, for a target, patch; "
        "and the gateway list and watch"
    )


async def describe_kinds(survey: Survey, gateways: GatewayClient, namespace: str) -> dict[str, str]:
    """The kinds in use, and an entry `unreadable KIND` for each that is not."""
    problems = {kind: grant_needed(resource) for kind, resource in survey.forbidden.items()}
    kinds = sorted((survey.scalable | survey.autoscalers) - problems.keys())
    answers = await asyncio.gather(*(_gateway_problem(gateways, k, namespace) for k in kinds))
    problems |= {kind: problem for kind, problem in zip(kinds, answers, strict=True) if problem}
    return {
        "autoscaler kinds": _listed(survey.autoscalers - problems.keys()),
        "target kinds": _listed(survey.scalable - problems.keys()),
        **{f"unreadable {kind}": problem for kind, problem in problems.items()},
    }


async def _gateway_problem(gateways: GatewayClient, kind: Kind, namespace: str) -> str:
    """Only the gateway knows what it may watch, so ask it for an object: any name will do."""
    try:
        async with asyncio.timeout(_GATEWAY_SECONDS):
            await gateways.read(Query(kind, namespace or "default", "any", fields=(("kind",),)), "")
    except (GatewayUnavailable, TimeoutError):  # this says nothing about the kind
        pass
    except OarlockError as error:
        return f"through the gateway: {describe(error)}"
    return ""


def _listed(kinds: Iterable[Kind]) -> str:
    return ", ".join(sorted(map(str, kinds)))
