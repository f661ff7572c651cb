"""Short ways to write a workload's stored figures, and to get a boost's report from them."""

from oarlock_cpu_boost.decide.report.boost import boost_report
from oarlock_cpu_boost.model.boost_parser import parse_boost
from oarlock_cpu_boost.model.figures.stored import StartUp, Workload, WorkloadFigures
from tests.support.cpu_boost.builders import boost, cluster_boost


def start_ups(boosted=(), control=(), template="v1"):
    """None is the time of a pod that did not become Ready."""
    return [
        StartUp(is_control, seconds, template)
        for is_control, times in ((False, boosted), (True, control))
        for seconds in times
    ]


def figures(samples=(), name="web", **more):
    control = sum(each.control for each in samples)
    counts = {"boosted": len(samples) - control, "control": control}
    workload = Workload("shop", "Deployment" if name else "Pod", name)
    return WorkloadFigures(workload=workload, start_ups=list(samples), **counts | more)


def report_of(*workloads, cluster=False, status=None, narrowed_to="", **options):
    """Figures that name no policy were taken under the boost as it is."""
    obj = (cluster_boost if cluster else boost)(**options) | {"status": status or {}}
    if not cluster:
        obj["metadata"]["namespace"] = "shop"
    parsed = parse_boost(obj)
    for workload in workloads:
        workload.policy = workload.policy or parsed.policy_hash
    return boost_report(parsed, workloads, namespace=narrowed_to)
