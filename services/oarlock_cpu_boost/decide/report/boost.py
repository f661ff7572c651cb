"""One boost's report, from its stored figures."""

import statistics
from collections.abc import Sequence

from oarlock.v1 import boosts_pb2 as pb
from oarlock_cpu_boost.decide.report.findings import find
from oarlock_cpu_boost.decide.report.gain import judge_gain
from oarlock_cpu_boost.decide.report.ranks import percentile
from oarlock_cpu_boost.model.boost import Boost
from oarlock_cpu_boost.model.figures.stored import WorkloadFigures


def boost_report(
    boost: Boost, workloads: Sequence[WorkloadFigures], *, namespace: str = "", idle: str = ""
) -> pb.BoostReport:
    """`namespace` is the one that the workloads are narrowed to, if any.

    `idle` says why cpu-boost now boosts no pod there, whatever the boost is like.
    """
    in_order = sorted(workloads, key=lambda figures: figures.workload)
    report = pb.BoostReport(
        kind=boost.key.kind.name,
        namespace=boost.key.namespace,
        name=boost.name,
        control_percent=boost.control_percent,
        inactive=boost.unusable or ("it is paused" if boost.paused else idle),
        workloads=[_workload_report(boost, figures) for figures in in_order],
    )
    if created := boost.obj["metadata"].get("creationTimestamp"):
        report.create_time.FromJsonString(created)
    report.findings.extend(list(find(boost, report, namespace)))
    return report


def _workload_report(boost: Boost, figures: WorkloadFigures) -> pb.WorkloadReport:
    boosted = [each.seconds for each in figures.start_ups if not each.control]
    control = [each.seconds for each in figures.start_ups if each.control]
    has_times = bool(figures.start_ups or figures.endings)
    report = pb.WorkloadReport(
        namespace=figures.workload.namespace,
        kind=figures.workload.kind,
        name=figures.workload.name,
        boosted=figures.boosted,
        control=figures.control,
        skipped=figures.skipped,
        capped=figures.capped,
        boosted_ready=_spread(boosted),
        control_ready=_spread(control),
        lasted=_spread([each.lasted for each in figures.endings]),
        after_ready=_spread([each.after_ready for each in figures.endings]),
        extra_core_seconds=round(figures.extra_core_seconds, 3),
        gain=judge_gain(figures, boost.control_percent),
        boosted_not_ready=boosted.count(None),
        control_not_ready=control.count(None),
        restart_boosts=figures.restart_boosts,
        before_edit=has_times and figures.policy != boost.policy_hash,
    )
    if figures.last_pod_at:
        report.last_pod_time.FromSeconds(figures.last_pod_at)
    return report


def _spread(durations: Sequence[float | None]) -> pb.Spread:
    known = [seconds for seconds in durations if seconds is not None]
    if not known:
        return pb.Spread()
    return pb.Spread(
        samples=len(known),
        median_seconds=round(statistics.median(known), 3),
        p95_seconds=round(percentile(known, 95), 3),
    )
