"""What becomes of each surge once the pods have their verdicts: it goes on, or it is undone."""

import contextlib
from collections.abc import Set
from datetime import timedelta

from oarlock.times import format_duration
from oarlock_transition_rule.decide.plan import Decision, PlannedEvent
from oarlock_transition_rule.decide.policy.surge_promise import obstacle
from oarlock_transition_rule.decide.policy.surge_records import due_moves
from oarlock_transition_rule.decide.staging import StagedPod
from oarlock_transition_rule.model.extensions import ExtensionFailed
from oarlock_transition_rule.model.ledger import GUARD_REQUEST, Surge
from oarlock_transition_rule.model.names import PRE_CHECK
from oarlock_transition_rule.model.policy.surge_marks import is_back, released_by

RETURNING = "the pod is being returned"


def settle_surges(decision: Decision, exempt: Set[str]) -> None:
    """`exempt` has the UIDs of the pods that passed with no need of a surge."""
    plan, view = decision.plan, decision.snapshot.surges
    for surge in list(plan.ledger.surges):
        pod, staged = view.pods[surge.uid], plan.find(surge.uid, PRE_CHECK)
        if staged and not surge.returning:
            _note_admission(surge, staged)
        needless = surge.uid in exempt and not released_by(pod)
        if surge.returning or needless or not staged or not _keeps_surge(decision, staged):
            _give_back(decision, surge, None if surge.uid in exempt else staged)
        elif not staged.entry.slots:  # the runner reports those that have a slot
            _report_long_wait(decision, surge, staged)
    plan.moves = list(due_moves(plan, view, decision.now))


def _note_admission(surge: Surge, staged: StagedPod) -> None:
    """An eviction is tied to the pod's UID alone, so no patch can stop one that is under way."""
    if staged.passed:
        expiries = [ask.until for ask in staged.asks if ask.id == GUARD_REQUEST]
        surge.admitted_until = max([surge.admitted_until, *expiries])


def _keeps_surge(decision: Decision, staged: StagedPod) -> bool:
    rule, entry = decision.snapshot.rule_set.of_type("surge"), staged.entry
    if not rule or rule.fault or not staged.recorded or entry.has_forfeited(decision.now):
        return False
    # Whoever gets its slot next may be of the same Deployment, and would wait for this surge.
    before = decision.snapshot.ledger.find(entry.uid, PRE_CHECK)
    if before and before.slots and not entry.slots and staged.held_by not in (None, rule.name):
        return False
    with contextlib.suppress(ExtensionFailed):
        if not rule.applies_to(staged.pod, decision.environment.extensions):
            return False
    return not obstacle(decision, rule, staged.pod)


def _give_back(decision: Decision, surge: Surge, staged: StagedPod | None) -> None:
    """Its ReplicaSet will remove the replacement, so not while an eviction may yet land."""
    plan, snapshot = decision.plan, decision.snapshot
    if is_back(snapshot.surges.pods[surge.uid]):
        plan.ledger.surges.remove(surge)
        return
    if decision.now < surge.admitted_until and not surge.returning:
        plan.timers.append(surge.admitted_until)
        return
    if not surge.returning:
        surge.returning, surge.failure = True, None
    rule = snapshot.rule_set.of_type("surge")
    if not (staged and staged.passed):
        return
    # Skipping the rule stays a way out, even if the return is refused.
    if not (rule and rule.is_skipped_by(staged.pod)):
        decision.hold_unless_preview(staged, rule.name if rule else "", RETURNING)


def _report_long_wait(decision: Decision, surge: Surge, staged: StagedPod) -> None:
    due = surge.since + decision.environment.long_hold_seconds
    decision.plan.timers.append(due)
    if decision.now >= due and not surge.long_hold_reported:
        surge.long_hold_reported = True
        duration = format_duration(timedelta(seconds=int(decision.now) - surge.since))
        why = f"the rule {staged.held_by} holds it: {staged.reason}"
        if staged.passed:
            why = "it has passed, and is still in its stage"
        message = f"the pod {staged.name} has had a surge for {duration}; {why}"
        decision.plan.warnings.append(PlannedEvent("SlotHeldLong", message))
