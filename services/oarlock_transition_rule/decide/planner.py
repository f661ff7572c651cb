"""From a snapshot and the time to a plan. Start here: `decide` calls the rest of the package."""

from collections.abc import Sequence

from oarlock_transition_rule.decide.approval_tasks import tidy_tasks, wake_time
from oarlock_transition_rule.decide.availability import Availability, count_availability
from oarlock_transition_rule.decide.headcounts import expire_headcounts, update_headcounts
from oarlock_transition_rule.decide.ledger_space import choose_recorded
from oarlock_transition_rule.decide.plan import Environment, Plan, Snapshot
from oarlock_transition_rule.decide.policy.surge_records import sync_surges
from oarlock_transition_rule.decide.rule_runner import RuleRunner
from oarlock_transition_rule.decide.staging import find_staged_pods
from oarlock_transition_rule.model.changes import Change
from oarlock_transition_rule.model.encoding import json_size
from oarlock_transition_rule.model.ledger import Ledger, space_for_ledger
from oarlock_transition_rule.model.workloads import Owners

_REREAD_SECONDS = 5
"""How often to look at what cannot wake the key itself."""
_SHORTEST_RECHECK_SECONDS = 0.1
_WORKLOADS_SHARE = 0.4
"""Of the ledger's space, what a zoneBudget may fill with the workloads of its pods."""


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
    choose_recorded(staged_pods, snapshot, extensions, space)
    ledger.entries = [staged.entry for staged in staged_pods if staged.recorded]
    plan = Plan(ledger, staged_pods)

    plan.warnings += expire_headcounts(ledger, now)
    if rule_set.has_budget:
        availability = count_availability(
            snapshot.pods, snapshot.owners, extensions, ledger.headcounts
        )
    else:
        availability = Availability(Owners())
    availability.error = availability.error or snapshot.nodes.error
    if not rule_set.of_type("zoneBudget"):
        ledger.turn = None
    plan.missing = availability.missing
    plan.available = availability.available

    runner = RuleRunner(snapshot, plan, availability, environment, now, grant, preview)
    for stage in rule_set.stages(extensions):
        runner.run_stage(stage)

    tidy_tasks(ledger, environment.replica if grant else None, now)
    room = int(space * _WORKLOADS_SHARE) if rule_set.of_type("zoneBudget") else 0
    _remember_workloads(ledger, availability, room)
    update_headcounts(ledger, snapshot.ledger, availability, now + environment.replacement_seconds)
    ledger.trim(space)
    timers = _timers(plan, availability, environment, now)
    expiries = [until for entry in ledger.entries for until in entry.requests.values()]
    plan.recheck_at = _first_after(now, timers)
    plan.wake_at = _first_after(now, [*timers, *expiries])
    return plan


def _remember_workloads(ledger: Ledger, availability: Availability, room: int) -> None:
    """Keep the owner of each granted pod until it lacks no pod, and others within `room` bytes."""
    owners = availability.owners
    if owners.error:
        return
    granted = {
        owners.of_pod[entry.uid]
        for entry in ledger.entries
        if entry.slot_since and entry.uid in owners.of_pod
    }
    short = {workload for workload in ledger.workloads if availability.missing.get(workload)}
    kept = granted | short
    for workload in sorted(set(owners.of_pod.values())):
        room -= json_size(workload)
        if room < 0:
            break
        kept.add(workload)
    ledger.workloads = sorted(kept)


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
