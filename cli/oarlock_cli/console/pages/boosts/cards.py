"""One page of boosts and workloads, with the words for each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from oarlock.v1 import boosts_pb2 as pb
from oarlock_cli.client import hints
from oarlock_cli.console.addresses import object_url, url
from oarlock_cli.console.pages.boosts import reasons
from oarlock_cli.console.pages.boosts.chart import Chart, chart_of
from oarlock_cli.facts import boosts
from oarlock_cli.options import ClientOptions

ROWS_PER_PAGE = 20
_ENOUGH_PODS = 5
"""In each group, for cpu-boost to compare them."""
_GROUPS = {
    "StartupCPUBoost": "autoscaling.x-k8s.io",
    "ClusterStartupCPUBoost": "oarlock.dev",
    "Rollout": "argoproj.io",
    **dict.fromkeys(("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"), "apps"),
    **dict.fromkeys(("CronJob", "Job"), "batch"),
}
"""The figures name a kind without its group."""


class Verdict(NamedTuple):
    word: str
    tone: str


_VERDICTS = {
    pb.GAIN_VERDICT_FASTER: Verdict("Faster", "ok"),
    pb.GAIN_VERDICT_SLOWER: Verdict("Slower", "bad"),
    pb.GAIN_VERDICT_NO_DIFFERENCE: Verdict("No difference", "info"),
}


@dataclass(frozen=True)
class Row:
    workload: pb.WorkloadReport
    address: str
    verdict: Verdict
    is_judged: bool
    chart: Chart | None
    pods: str
    reasons: list[str]
    cost: str
    findings: list[str]


@dataclass(frozen=True)
class Card:
    boost: pb.BoostReport
    address: str
    rows: list[Row]
    """Of those of its workloads that are on this page."""
    total: str
    findings: list[str]
    control_command: str
    """Gives it a control group, if it needs one."""


def page_count(listed: Sequence[pb.BoostReport]) -> int:
    return max(math.ceil(sum(map(_row_count, listed)) / ROWS_PER_PAGE), 1)


def cards_on(page: int, listed: Sequence[pb.BoostReport], options: ClientOptions) -> list[Card]:
    """A boost with many workloads goes on from one page to the next."""
    cards, start = [], (page - 1) * ROWS_PER_PAGE
    for boost in listed:
        if -ROWS_PER_PAGE < start < _row_count(boost):
            shown = boosts.by_importance(boost)[max(start, 0) : start + ROWS_PER_PAGE]
            cards.append(_card(boost, shown, options))
        start -= _row_count(boost)
    return cards


def verdict_of(workload: pb.WorkloadReport, control_percent: int) -> Verdict:
    if verdict := _VERDICTS.get(workload.gain.verdict):
        return verdict
    boosted = workload.boosted_ready.samples + workload.boosted_not_ready
    control = workload.control_ready.samples + workload.control_not_ready
    if not (workload.boosted or workload.control):
        return Verdict("Never boosted", "warn")
    if not (control_percent or control):
        return Verdict("No control group", "neutral")
    # An interval with no verdict is one that so few pods leave too wide.
    too_few = min(boosted, control) < _ENOUGH_PODS or workload.gain.HasField("low_seconds")
    return Verdict("Too few to say" if too_few else "Not known", "neutral")


def _row_count(boost: pb.BoostReport) -> int:
    return max(len(boost.workloads), 1)


def _card(
    boost: pb.BoostReport, shown: Sequence[pb.WorkloadReport], options: ClientOptions
) -> Card:
    findings = boosts.Findings(boost)
    rows = [
        Row(
            workload=each,
            address=_address(each),
            verdict=verdict_of(each, boost.control_percent),
            is_judged=each.gain.verdict in _VERDICTS,
            chart=chart_of(each),
            pods=boosts.describe_pods(each),
            reasons=reasons.explained(each),
            cost=boosts.describe_cost(each),
            findings=findings.of(each),
        )
        for each in shown
    ]
    command = ""
    if boosts.needs_control_group(boost):
        target = [boost.kind.lower(), boost.name, *hints.namespace_flag(boost.namespace)]
        command = hints.kubectl(options, "annotate", *target, boosts.CONTROL_GROUP, "--overwrite")
    total = boosts.describe_total(boost)
    return Card(boost, _address(boost), rows, total, findings.of_boost, command)


def _address(named: pb.BoostReport | pb.WorkloadReport) -> str:
    """Of its page, or of a search for it."""
    if group := _GROUPS.get(named.kind):
        return object_url(f"{named.kind}.{group}", named.namespace, named.name)
    return url("/search", q=f"{named.kind}/{named.name}", namespace=named.namespace)
