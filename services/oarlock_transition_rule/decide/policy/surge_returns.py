"""What becomes of each surge once the pods have their verdicts: it goes on, or it is undone."""

import contextlib
from collections.abc import Set
from datetime import timedelta

from oarlock.objects import has_finished
from oarlock.times import format_duration
from oarlock_transition_rule.decide.plan import Decision, PlannedEvent
from oarlock_transition_rule.decide.policy.surge_promise import obstacle
from oarlock_transition_rule.decide.staging import StagedPod
from oarlock_transition_rule.model.extensions import ExtensionFailed
from oarlock_transition_rule.model.ledger import GUARD_REQUEST, Surge
from oarlock_transition_rule.model.names import PRE_CHECK
from oarlock_transition_rule.model.policy.surge_marks import is_back, released_by
from oarlock_transition_rule.model.policy.surge_view import Move

RETURNING = "the pod is being returned"


def settle_surges(decision: Decision, exempt: Set[str]) -> None:
    """Also plans the patches. `exempt` has the UIDs of the pods that passed with no surge."""
    plan = decision.plan
    for surge in list(plan.ledger.surges):
        staged = plan.find(surge.uid, PRE_CHECK)
        pod = staged.pod if staged else decision.snapshot.surges.pods[surge.uid]
        surge.passed_until = min(surge.passed_until, _grpc_expiry(staged))
        if staged and not surge.returning:
            _note_admission(surge, staged)
        needless = has_finished(pod) or (surge.uid in exempt and not released_by(pod))
        if staged and not (surge.returning or needless) and _keeps_surge(decision, staged):
            _go_on(decision, surge, staged)
        elif is_back(pod):
            plan.ledger.surges.remove(surge)
        elif decision.now < (may_go_until := max(surge.admitted_until, surge.passed_until)):
            # A return has the replacement removed, so if the old pod then went, none might be left.
            plan.timers.append(may_go_until)
        else:
            if not surge.returning:
                surge.returning, surge.failure = True, None
            _plan_move(decision, Move(pod, surge, None))
            if staged and staged.passed and surge.uid not in exempt:
                _hold_returning(decision, staged)


def _grpc_expiry(staged: StagedPod | None) -> int:
    """When the last of the pod's requests by gRPC ends. 0 if it has none."""
    requests = staged.entry.requests if staged else {}
    return max((until for id_, until in requests.items() if id_ != GUARD_REQUEST), default=0)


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


def _go_on(decision: Decision, surge: Surge, staged: StagedPod) -> None:
    if staged.passed:  # whether or not a caller asks now, since Check would tell it so
        surge.passed_until = _grpc_expiry(staged)
    if released_by(staged.pod):
        surge.failure = None
    else:
        deployment = decision.snapshot.surges.deployments[surge.uid]
        _plan_move(decision, Move(staged.pod, surge, deployment.workload))
    if not staged.entry.slots:  # the runner reports those that have a slot
        _report_long_wait(decision, surge, staged)


def _plan_move(decision: Decision, move: Move) -> None:
    failure = move.surge.failure
    if failure and decision.now < failure.retry_at:
        decision.plan.timers.append(failure.retry_at)
    else:
        decision.plan.moves.append(move)


def _hold_returning(decision: Decision, staged: StagedPod) -> None:
    """For a pod that the rule has not judged. Skipping the rule stays a way out."""
    rule = decision.snapshot.rule_set.of_type("surge")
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
