"""What cpu-boost's boosts gain and cost, and the words for it."""

import contextlib
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from oarlock.errors import suggestion
from oarlock.v1 import boosts_pb2 as pb
from oarlock_cli.client import hints
from oarlock_cli.client.session import Session
from oarlock_cli.errors import AccessDenied, DoesNotExist
from oarlock_cli.output.wording import count

CONTROLLER = "cpu-boost"
CONTROL_GROUP = "oarlock.dev/control-percent=20"
"""The annotation that is suggested to a boost that has no control group."""
WHAT_BOOSTS_DO = (
    "A StartupCPUBoost gives a namespace's pods more CPU while they start, and a "
    "ClusterStartupCPUBoost does so in many namespaces."
)


@dataclass(frozen=True)
class Boosts:
    listed: pb.ListBoostsResponse
    namespace: str
    """The one that the figures are narrowed to, if any."""


async def gather(session: Session, namespace: str, name: str, *, may_widen: bool) -> Boosts:
    """An empty namespace or name means all. With `may_widen`, the user did not choose it."""
    found = await list_boosts(session, namespace, name)
    if any(boost.namespace or boost.workloads for boost in found.boosts):
        return Boosts(found, namespace)
    if name:
        elsewhere = await _list_elsewhere(session, namespace, name)
        cluster_wide = [boost for boost in elsewhere if not boost.namespace]
        # Whoever names a cluster boost and no namespace does not mean the context's.
        if cluster_wide and may_widen:
            return Boosts(pb.ListBoostsResponse(boosts=cluster_wide, notes=found.notes), "")
        if not found.boosts:
            raise await _not_found(session, namespace, name, exists_elsewhere=bool(elsewhere))
    return Boosts(found, namespace)


async def list_boosts(session: Session, namespace: str, name: str = "") -> pb.ListBoostsResponse:
    """All of its pages, as one response. An empty namespace means all."""
    request = pb.ListBoostsRequest(namespace=namespace, name=name)
    found = await session.ask_service(CONTROLLER, request, pb.ListBoostsResponse)
    while found.next_page_token:
        request.page_token = found.next_page_token
        more = await session.ask_service(CONTROLLER, request, pb.ListBoostsResponse)
        found.boosts.extend(more.boosts)
        found.next_page_token = more.next_page_token
    return found


async def _list_elsewhere(session: Session, namespace: str, name: str) -> list[pb.BoostReport]:
    if namespace:
        with contextlib.suppress(AccessDenied):
            return list((await list_boosts(session, "", name)).boosts)
    return []


async def _not_found(
    session: Session, namespace: str, name: str, *, exists_elsewhere: bool
) -> DoesNotExist:
    problem = f"there is no boost {name[:80]!r} {f'for {namespace}' if namespace else 'anywhere'}"
    if exists_elsewhere:
        command = hints.oarlock(session.options, "boosts", name, "-A")
        return DoesNotExist(f"{problem}, but there is one elsewhere: see `{command}`")
    others = await list_boosts(session, namespace)
    close = suggestion(name.rpartition("/")[2], {boost.name for boost in others.boosts})
    return DoesNotExist("; ".join([problem + close, *others.notes]))


class Findings:
    """The messages of one boost's findings, by what they are about."""

    def __init__(self, boost: pb.BoostReport) -> None:
        self._messages: dict[str, list[str]] = defaultdict(list)
        for finding in boost.findings:
            self._messages[finding.workload].append(finding.message)
        self.of_boost = self._messages[""]

    def of(self, workload: pb.WorkloadReport) -> list[str]:
        return self._messages[f"{workload.namespace}/{workload.kind}/{workload.name}"]


def by_importance(boost: pb.BoostReport) -> list[pb.WorkloadReport]:
    """Its workloads that have a finding, and then the costliest."""
    findings = Findings(boost)
    return sorted(
        boost.workloads,
        key=lambda workload: (bool(findings.of(workload)), workload.extra_core_seconds),
        reverse=True,
    )


def needs_control_group(boost: pb.BoostReport) -> bool:
    return not boost.control_percent and any(
        each.boosted and not each.control_ready.samples for each in boost.workloads
    )


def describe_total(boost: pb.BoostReport) -> str:
    pods = count(sum(each.boosted for each in boost.workloads), "pod")
    workloads = count(sum(bool(each.boosted) for each in boost.workloads), "workload")
    cost = _core_seconds(sum(each.extra_core_seconds for each in boost.workloads))
    return f"{pods} boosted in {workloads}, for {cost}"


def describe_pods(workload: pb.WorkloadReport) -> str:
    parts = [f"{workload.boosted} boosted"]
    if workload.control:
        parts.append(f"{workload.control} control")
    if workload.skipped:
        parts.append(_by_reason("skipped", workload.skipped))
    if workload.capped:
        parts.append(_by_reason("capped", workload.capped))
    return ", ".join(parts)


def describe_cost(workload: pb.WorkloadReport) -> str:
    boosts = workload.restart_boosts
    restarts = f", with {count(boosts, 'boost')} after a restart" if boosts else ""
    return _core_seconds(workload.extra_core_seconds) + restarts


def _by_reason(what: str, pods: Mapping[str, int]) -> str:
    reasons = sorted(pods, key=lambda reason: (-pods[reason], reason))
    listed = reasons if len(reasons) == 1 else [f"{pods[each]} {each}" for each in reasons]
    return f"{sum(pods.values())} {what} ({', '.join(listed)})"


def _core_seconds(cost: float) -> str:
    return f"{cost:,.{1 if 0.05 <= cost < 10 else 0}f} extra core-seconds"
