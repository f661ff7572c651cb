"""Which CPU boosts have selected a workload's pods, and to what effect."""

import asyncio
import contextlib
from collections.abc import Container
from dataclasses import dataclass

from oarlock.errors import OarlockError
from oarlock.keys import Key
from oarlock.v1 import boosts_pb2 as pb
from oarlock_cli.client.session import Session
from oarlock_cli.facts import boosts
from oarlock_cli.facts.objects.pod_boost import Detail

WORKLOAD_GROUPS = ("apps", "batch")
_PATIENCE_SECONDS = 5.0
"""The rest of the explanation must not wait long for a cpu-boost that is stuck."""


@dataclass(frozen=True)
class WorkloadBoost:
    title: str
    details: list[Detail]


async def read(
    session: Session, key: Key, controllers: Container[str] | None
) -> list[WorkloadBoost]:
    """Empty if cpu-boost cannot be asked. `controllers` is None if they are unknown."""
    is_installed = controllers is None or boosts.CONTROLLER in controllers
    if is_installed and key.kind.group in WORKLOAD_GROUPS:
        with contextlib.suppress(OarlockError, TimeoutError):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                listed = await boosts.list_boosts(session, key.namespace)
            return [
                WorkloadBoost(f"{boost.kind} {boost.name}", _details(boost, workload))
                for boost in listed.boosts
                for workload in boost.workloads
                if (workload.kind, workload.name) == (key.kind.name, key.name)
            ]
    return []


def _details(boost: pb.BoostReport, workload: pb.WorkloadReport) -> list[Detail]:
    details = [Detail("Inactive", boost.inactive, warns=True)] if boost.inactive else []
    details.append(Detail("Pods", boosts.describe_pods(workload)))
    if workload.gain.verdict not in (pb.GAIN_VERDICT_UNSPECIFIED, pb.GAIN_VERDICT_UNKNOWN):
        details.append(Detail("Gain", workload.gain.message))
    if workload.boosted:
        details.append(Detail("Cost", boosts.describe_cost(workload)))
    findings = boosts.Findings(boost).of(workload)
    return details + [Detail("Finding", message, warns=True) for message in findings]
