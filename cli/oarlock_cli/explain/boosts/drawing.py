"""Draws each boost with its findings, and below it a block for each workload."""

from collections.abc import Sequence
from datetime import timedelta

from oarlock.v1 import boosts_pb2 as pb
from oarlock_cli.client import hints
from oarlock_cli.facts import boosts
from oarlock_cli.options import ClientOptions
from oarlock_cli.output.page import BAD, BOLD, COMMAND, DIM, GOOD, WARN, Page
from oarlock_cli.output.wording import ago, count, short_duration

_MOST_WORKLOADS = 20
_VERDICT_STYLES = {pb.GAIN_VERDICT_FASTER: GOOD, pb.GAIN_VERDICT_SLOWER: BAD}


def draw(
    found: pb.ListBoostsResponse, namespace: str, options: ClientOptions, *, in_full: bool = False
) -> Page:
    """An empty namespace means all. Unless `in_full`, a boost shows only its chief workloads."""
    page = Page()
    for boost in found.boosts:
        _draw_boost(page.blank(), boost, namespace, options, in_full=in_full)
    if not found.boosts and namespace:
        page.line(f"No boost applies in {namespace}.")
        page.command("For every namespace", hints.oarlock(options, "boosts", "-A"))
    elif namespace and not any(boost.namespace or boost.workloads for boost in found.boosts):
        page.blank().command("For every namespace", hints.oarlock(options, "boosts", "-A"))
    elif not found.boosts:
        page.line(f"There are no boosts. {boosts.WHAT_BOOSTS_DO}")
    for note in found.notes:
        page.blank().line((f"Note: {note}", WARN))
    return page


def _draw_boost(
    page: Page, boost: pb.BoostReport, namespace: str, options: ClientOptions, *, in_full: bool
) -> None:
    findings = boosts.Findings(boost)
    _draw_heading(page, boost, namespace, findings.of_boost)

    shown = list(boost.workloads)
    if not in_full and len(shown) > _MOST_WORKLOADS:
        shown = boosts.by_importance(boost)[:_MOST_WORKLOADS]
    for workload in shown:
        _draw_workload(page.blank(), workload, findings.of(workload))

    if left_out := len(boost.workloads) - len(shown):
        scope = hints.namespace_flag(boost.namespace or namespace) or ["-A"]
        command = hints.oarlock(options, "boosts", boost.name, *scope)
        page.blank().command(f"For {count(left_out, 'more workload')}", command)
    if boosts.needs_control_group(boost):
        page.blank().line(
            "To measure the gain, annotate the boost with ",
            (boosts.CONTROL_GROUP, COMMAND),
            ". One pod in five then starts unboosted, for comparison.",
            indent=2,
        )


def _draw_heading(
    page: Page, boost: pb.BoostReport, namespace: str, findings: Sequence[str]
) -> None:
    name = f"{boost.namespace}/{boost.name}" if boost.namespace else boost.name
    page.line(
        (f"{boost.kind} {name}", BOLD),
        f" in {namespace}" if namespace and not boost.namespace else "",
        f", with a control group of {boost.control_percent}%" if boost.control_percent else "",
    )
    if boost.inactive:
        page.field("Inactive", (boost.inactive, WARN))
    if len(boost.workloads) > 1:
        page.field("In all", boosts.describe_total(boost))
    elif not (boost.workloads or findings):
        page.field("Pods", "none counted yet")
    for message in findings:
        page.field("Finding", (message, WARN))
    if boost.dropped_workloads:
        dropped = count(boost.dropped_workloads, "workload")
        page.field("Dropped", f"the figures of {dropped}, to stay within their bound")
    if boost.HasField("last_miss_time"):
        page.field("Missed", f"pods seen too late to count, the last {ago(boost.last_miss_time)}")


def _draw_workload(page: Page, workload: pb.WorkloadReport, findings: Sequence[str]) -> None:
    if workload.name:
        page.line(f"{workload.kind} {workload.namespace}/{workload.name}", indent=2)
    else:
        page.line(f"Pods with no controller in {workload.namespace}", indent=2)

    def field(label: str, text: str, style: str = "") -> None:
        page.wrap([(f"    {label:<9}", DIM)], (text, style))

    field("Pods", boosts.describe_pods(workload))
    if workload.boosted or workload.control:
        gain = workload.gain
        unknown = "not known: " if gain.verdict == pb.GAIN_VERDICT_UNKNOWN else ""
        field("Gain", unknown + gain.message, _VERDICT_STYLES.get(gain.verdict, ""))
        field("Cost", boosts.describe_cost(workload))
    for message in findings:
        field("Finding", message, WARN)
    _draw_times(page, workload)
    if workload.before_edit:
        field("Note", "These times are from before the boost's last edit.")


def _draw_times(page: Page, workload: pb.WorkloadReport) -> None:
    rows = [
        ("Start to Ready, boosted", workload.boosted_ready, workload.boosted_not_ready),
        ("Start to Ready, control", workload.control_ready, workload.control_not_ready),
        ("Boost lasted", workload.lasted, 0),
        ("  of that, after Ready", workload.after_ready, 0),
    ]
    rows = [(label, spread, never) for label, spread, never in rows if spread.samples or never]
    if rows:
        page.line((f"{'':<23}{'MEDIAN':>9}{'P95':>9}{'SAMPLES':>9}", DIM), indent=13)
    for label, spread, never in rows:
        median, p95 = (
            short_duration(timedelta(seconds=seconds)) if spread.samples else "-"
            for seconds in (spread.median_seconds, spread.p95_seconds)
        )
        rest = (f"  +{never} not Ready" if never else "", WARN)
        page.line(f"{label:<23}{median:>9}{p95:>9}{spread.samples:>9}", rest, indent=13)
