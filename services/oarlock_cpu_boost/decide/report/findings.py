"""A boost that matches nothing, is always skipped, or far outlasts start-up."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta

from oarlock.fields import dig
from oarlock.times import format_duration
from oarlock.v1 import boosts_pb2 as pb
from oarlock_cpu_boost.model.boost import Boost
from oarlock_cpu_boost.model.duration_policy import HOLD_AFTER, DurationPolicy

_MIN_PODS = 3
"""So that one late revert is not taken for the rule."""
_MIN_EXCESS_SECONDS = 20
_MIN_EXCESS_IN_START_UPS = 2


def find(boost: Boost, report: pb.BoostReport, namespace: str) -> Iterator[pb.BoostFinding]:
    """`namespace` is the one that the report is narrowed to, if any."""
    if not report.workloads:
        # The status also counts pods from before there were figures, and those that were dropped.
        if not report.inactive and not dig(boost.obj, "status", "totalContainerBoosts"):
            yield _matches_nothing(boost, namespace)
        return
    if all(map(_is_always_skipped, report.workloads)):
        yield _always_skipped(report.workloads, "")
        return
    policy = DurationPolicy.of(boost.obj)
    for workload in report.workloads:
        path = f"{workload.namespace}/{workload.kind}/{workload.name}"
        if _is_always_skipped(workload):
            yield _always_skipped([workload], path)
        elif excess := _excess(workload, policy):
            message = f"It far outlasts start-up: {excess}. {_how_to_shorten(policy)}"
            kind = pb.BOOST_FINDING_TYPE_OUTLASTS_START_UP
            yield pb.BoostFinding(type=kind, workload=path, message=message)


def _matches_nothing(boost: Boost, namespace: str) -> pb.BoostFinding:
    where = f" in {namespace}" if namespace and boost.is_cluster_wide else ""
    selectors = "selector and namespaceSelector" if boost.is_cluster_wide else "selector"
    return pb.BoostFinding(
        type=pb.BOOST_FINDING_TYPE_MATCHES_NOTHING,
        message=f"It has matched no pod{where} since its figures began. Only new pods count. "
        f"If there were some, check its {selectors}, and whether another boost wins.",
    )


def _is_always_skipped(workload: pb.WorkloadReport) -> bool:
    return bool(workload.skipped) and not (workload.boosted or workload.control)


def _always_skipped(workloads: Sequence[pb.WorkloadReport], path: str) -> pb.BoostFinding:
    reasons: Counter[str] = Counter()
    for workload in workloads:
        reasons.update(dict(sorted(workload.skipped.items())))
    listed = ", ".join(f"{pods} for {reason}" for reason, pods in reasons.most_common())
    return pb.BoostFinding(
        type=pb.BOOST_FINDING_TYPE_ALWAYS_SKIPPED,
        workload=path,
        message=f"It is always skipped: {listed}. `oarlock why pod/NAME` explains each pod.",
    )


def _excess(workload: pb.WorkloadReport, policy: DurationPolicy) -> str:
    """How the boost outlasts start-up, if it does so by far."""
    if workload.before_edit:
        return ""
    after, ready = workload.after_ready, workload.boosted_ready
    if after.samples >= _MIN_PODS:
        if _is_far(after.median_seconds, ready.p95_seconds):
            return f"it goes on for {_text(after.median_seconds)} after a pod is Ready"
    # A boost of an hour need not end before it is pointed out.
    elif ready.samples >= _MIN_PODS and policy.fixed and not policy.condition:
        seconds = policy.fixed.total_seconds()
        if _is_far(seconds - ready.p95_seconds, ready.p95_seconds):
            return f"it lasts {_text(seconds)}, and pods are Ready in {_text(ready.p95_seconds)}"
    return ""


def _is_far(excess: float, start_up: float) -> bool:
    return excess >= max(_MIN_EXCESS_SECONDS, _MIN_EXCESS_IN_START_UPS * start_up)


def _how_to_shorten(policy: DurationPolicy) -> str:
    if not policy.condition:
        return "Shorten fixedDuration, or add the podCondition Ready."
    if policy.condition != ("Ready", "True"):
        return "End it on the podCondition Ready."
    return f"Shorten {HOLD_AFTER}." if policy.hold else "See `oarlock status` for late reverts."


def _text(seconds: float) -> str:
    return format_duration(timedelta(seconds=round(seconds)))
