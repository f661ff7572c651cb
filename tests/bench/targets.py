"""The targets, and how each is judged from a case's medians."""

import operator
from collections.abc import Callable
from typing import Literal, NamedTuple

from oarlock.sandbox.options import GATEWAY, SERVICES
from tests.bench.results import CaseResult, Results
from tests.support import release

Reading = Callable[[CaseResult], float]

_RELATIONS = {"≥": operator.ge, "≤": operator.le, "<": operator.lt}


class Target(NamedTuple):
    case: str
    title: str
    """Names in braces are the case's sizes."""
    read: Reading
    relation: Literal["≥", "≤", "<"]
    bound: float
    unit: str = "x"

    def value(self, results: Results) -> float | None:
        """None if the case was not run, or failed: its times may then mean nothing."""
        result = results.get(self.case)
        return self.read(result) if result and result.samples and not result.error else None

    def holds(self, value: float) -> bool:
        return _RELATIONS[self.relation](value, self.bound)


def _figure(name: str) -> Reading:
    return lambda result: result.median(name)


def _ratio(ours: str, theirs: str, unit: str) -> Reading:
    return lambda result: result.median(f"{ours}, {unit}") / result.median(f"{theirs}, {unit}")


def _growth(unit: str) -> Reading:
    return _ratio("large", "small", unit)


def _added_p99(result: CaseResult) -> float:
    return result.median("boost, p99 ms") - result.median("idle, p99 ms")


def _added_lag(result: CaseResult) -> float:
    return result.median("late lag, p50 ms") - result.median("early lag, p50 ms")


def _relist_memory(result: CaseResult) -> float:
    return max(result.samples["relist, peak MiB"]) / result.median("steady, MiB")


def _longest_pause(result: CaseResult) -> float:
    return max(result.samples["relist, longest pause ms"])


def _leases_lost(result: CaseResult) -> float:
    """In all rounds, since a median would hide two losses in five."""
    return sum(result.samples["relist, Leases lost"])


def _ingest_ratio(result: CaseResult) -> float:
    return result.median("records/s") / result.median("release, records/s")


def _largest_process(result: CaseResult) -> float:
    return max(result.median(f"{name}, MiB") for name in (GATEWAY, *SERVICES))


def _worst_page(unit: str) -> Reading:
    return lambda result: max(result.median(name) for name in result.samples if name.endswith(unit))


_MARKS = "Mark {hpas:,} workloads: rate against"
_SYNC = "Sync {pods:,} pods:"
_SCALE = "{pods:,} pods, {changes:,} changes a second:"
_STORY = "A workload's timeline among {records:,} records:"
_PLAN = "Plan {objects:,} Services:"
_CONSOLE = "{pods:,} pods, {nodes:,} nodes and {records:,} records:"
_RELIST = "A relist of those pods:"
_TENTH = "against a tenth as many"
_RELEASE = f"against {release.COMMIT}"
_MARK_CPU = _ratio("oarlock", "release", "CPU ms/mark")
_EVENT_CPU = _ratio("large", "release", "CPU ms/event")

TARGETS = (
    Target("marks", f"{_MARKS} no controller", _ratio("oarlock", "limit", "marks/s"), "≥", 0.75),
    Target("marks", f"{_MARKS} kopf", _ratio("oarlock", "kopf", "marks/s"), "≥", 0.9),
    Target("marks", f"Total CPU per mark {_RELEASE}", _MARK_CPU, "≤", 1 / 3),
    Target(
        "marks",
        "One mark: p50 against no controller",
        _ratio("oarlock", "limit", "p50 ms"),
        "≤",
        1.25,
    ),
    Target("cache", f"Gateway CPU per event {_RELEASE}", _EVENT_CPU, "≤", 1 / 3),
    Target(
        "refusals",
        f"A refused eviction among {{pods:,}} pods: CPU {_TENTH}",
        _growth("CPU ms/refusal"),
        "≤",
        2,
    ),
    Target("scale", f"{_SCALE} gateway CPU", _figure("gateway, cores"), "<", 0.7, " cores"),
    # A gateway that falls behind by a third of a percent gains this much in one round.
    Target("scale", f"{_SCALE} growth of lag", _added_lag, "≤", 25, " ms"),
    Target("scale", f"{_RELIST} peak against steady memory", _relist_memory, "≤", 1.3),
    Target("scale", f"{_RELIST} longest pause", _longest_pause, "≤", 250, " ms"),
    Target("scale", f"{_RELIST} Leases lost", _leases_lost, "≤", 0, ""),
    Target("cache", f"{_SYNC} peak memory", _figure("gateway, peak MiB"), "≤", 150, " MiB"),
    Target("cache", f"{_SYNC} time against kopf", _ratio("gateway", "kopf", "sync s"), "≤", 0.25),
    Target("synthetic", f"Store {{pods:,}} pods: time {_TENTH}", _growth("s"), "≤", 11),
    Target("synthetic", f"Store {{pods:,}} pods: memory {_TENTH}", _growth("MiB"), "≤", 11),
    Target("cache", "CPU per event: {pods:,} pods against 100", _growth("CPU ms/event"), "≤", 1.5),
    Target("revisions", f"{{objects:,}} Revisions to Ready: time {_TENTH}", _growth("s"), "≤", 12),
    Target("services", f"{{objects:,}} Services to Ready: time {_TENTH}", _growth("s"), "≤", 12),
    Target("plan", f"{_PLAN} the command's time {_TENTH}", _growth("command s"), "≤", 12),
    Target("plan", f"{_PLAN} the RPC's time {_TENTH}", _growth("RPC s"), "≤", 12),
    Target("boosts", f"Revert {{objects:,}} pods: time {_TENTH}", _growth("s"), "≤", 12),
    Target("rules", f"Check rules for {{objects:,}} pods: time {_TENTH}", _growth("s"), "≤", 12),
    Target("webhook", "cpu-boost's webhook: p99 above an idle webhook", _added_p99, "≤", 5, " ms"),
    Target(
        "cluster-webhook",
        "The same, with {boosts:,} cluster boosts and {namespaces:,} namespaces",
        _added_p99,
        "≤",
        5,
        " ms",
    ),
    Target("observer", "Observer: rate of stored records", _figure("records/s"), "≥", 3000, "/s"),
    Target("observer", f"Observer: rate of stored records {_RELEASE}", _ingest_ratio, "≥", 0.8),
    Target(
        "observer",
        "Timeline among {records:,} records: p99",
        _figure("timeline, p99 ms"),
        "≤",
        50,
        " ms",
    ),
    Target("story", f"{_STORY} the command", _figure("large, command s"), "<", 1, " s"),
    Target("story", f"{_STORY} the RPC", _figure("large, RPC ms"), "<", 1000, " ms"),
    Target("story", f"{_STORY} the RPC {_TENTH}", _growth("RPC ms"), "≤", 2),
    Target(
        "rest",
        "Idle: all six processes' share of a core",
        _figure("suite, % of a core"),
        "≤",
        2,
        "%",
    ),
    Target("rest", "Idle: memory of the largest process", _largest_process, "≤", 100, " MiB"),
    Target(
        "console", f"{_CONSOLE} the slowest first load", _worst_page("first ms"), "<", 2000, " ms"
    ),
    Target(
        "console", f"{_CONSOLE} the slowest refresh", _worst_page("refresh ms"), "<", 1000, " ms"
    ),
    Target("console", f"{_CONSOLE} the largest page", _worst_page("KiB"), "≤", 500, " KiB"),
)
