"""From a snapshot and the time to a plan. Start here: `decide` calls the rest of the package."""

from collections.abc import Sequence

from oarlock_transition_rule.decide.approval_tasks import tidy_tasks, wake_time
from oarlock_transition_rule.decide.availability import Availability, count_availability
from oarlock_transition_rule.decide.headcounts import (
    expire_headcounts,
    remember_workloads,
    update_headcounts,
)
from oarlock_transition_rule.decide.ledger_space import choose_recorded
from oarlock_transition_rule.decide.plan import Decision, Environment, Plan, Snapshot
from oarlock_transition_rule.decide.policy.surge_records import sync_surges
from oarlock_transition_rule.decide.rule_runner import run_stage
from oarlock_transition_rule.decide.staging import find_staged_pods
from oarlock_transition_rule.model.changes import Change
from oarlock_transition_rule.model.extensions import Extensions
from oarlock_transition_rule.model.ledger import Ledger, space_for_ledger
from oarlock_transition_rule.model.workloads import Owners

_REREAD_SECONDS = 5
"""How often to look at what cannot wake the key itself."""
_SHORTEST_RECHECK_SECONDS = 0.1


def decide(
    snapshot: Snapshot,
    changes: Sequence[Change],
    environment: Environment,
    now: float,
    *,
    grant: bool = True,
    preview: bool = False,
) -> Plan:
    """Without `grant`, no slot is given and no task opened: the plan shows what is stored."""
    rule_set, extensions = snapshot.rule_set, environment.extensions
    ledger, space = snapshot.ledger.copy(), space_for_ledger(rule_set.obj)

    changes = [*sync_surges(ledger, snapshot, now), *changes]
    staged_pods = find_staged_pods(ledger, rule_set, snapshot.pods, changes, extensions, now)
    choose_recorded(staged_pods, ledger.surges, snapshot, extensions, space)
    ledger.entries = [staged.entry for staged in staged_pods if staged.recorded]
    if not rule_set.of_type("zoneBudget"):
        ledger.turn = None

    warnings = expire_headcounts(ledger, now)
    availability = _count(snapshot, ledger, extensions)
    plan = Plan(ledger, staged_pods, warnings=warnings)
    plan.missing, plan.available = availability.missing, availability.available
    decision = Decision(snapshot, plan, availability, environment, now, grant, preview)
    for stage in rule_set.stages(extensions):
        run_stage(decision, stage)

    tidy_tasks(ledger, environment.replica if grant else None, now)
    remember_workloads(ledger, availability, rule_set, space)
    update_headcounts(ledger, snapshot.ledger, availability, now + environment.replacement_seconds)
    ledger.trim(space)
    timers = _timers(plan, availability, environment, now)
    expiries = [until for entry in ledger.entries for until in entry.requests.values()]
    plan.recheck_at = _first_after(now, timers)
    plan.wake_at = _first_after(now, [*timers, *expiries])
    return plan


def _count(snapshot: Snapshot, ledger: Ledger, extensions: Extensions) -> Availability:
    if not snapshot.rule_set.has_budget:
        return Availability(Owners())
    found = count_availability(snapshot.pods, snapshot.owners, extensions, ledger.headcounts)
    found.error = found.error or snapshot.nodes.error
    return found


def _timers(
    plan: Plan, availability: Availability, environment: Environment, now: float
) -> list[float]:
    """When time alone may change the plan, other than by ending a request."""
    times = [wake_time(task, environment.replica) for task in plan.ledger.tasks]
    times += plan.timers
    times += (headcount.until for headcount in plan.ledger.headcounts)
    for entry in plan.ledger.entries:
        if entry.acts_until:
            times.append(entry.acts_until)
        if entry.slot_since:
            times.append(entry.slot_since + environment.long_hold_seconds)
    if availability.recheck_after is not None:
        times.append(now + max(availability.recheck_after, _SHORTEST_RECHECK_SECONDS))
    any_waits = not all(staged.passed for staged in plan.staged_pods)
    is_stuck = availability.error and (plan.staged_pods or plan.ledger.turn)
    if is_stuck or (availability.owners.unwatched and any_waits):
        times.append(now + _REREAD_SECONDS)
    return times


def _first_after(now: float, times: Sequence[float]) -> float | None:
    return min((time for time in times if time > now), default=None)
