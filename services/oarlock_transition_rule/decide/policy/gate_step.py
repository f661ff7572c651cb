"""Step 1: runs the gates, and takes away the slots of the pods that they go on refusing."""

import functools

from oarlock_transition_rule.decide.plan import Decision, PlannedEvent
from oarlock_transition_rule.decide.policy.gates import GATE_TYPES, Gates
from oarlock_transition_rule.decide.slots import drop_slots
from oarlock_transition_rule.decide.staging import PassEnd, StagedPod
from oarlock_transition_rule.model.encoding import digest
from oarlock_transition_rule.model.ledger import APPROVAL_NEEDED
from oarlock_transition_rule.model.names import PRE_CHECK
from oarlock_transition_rule.model.rules import Rule


def run_gates(decision: Decision, queue: list[StagedPod]) -> None:
    snapshot, now, timers = decision.snapshot, decision.now, decision.plan.timers
    gates = Gates(snapshot.rule_set, snapshot.disruption_approvals)
    for type_ in GATE_TYPES:
        decision.run_rules(PRE_CHECK, type_, queue, functools.partial(_judge, decision, gates))
    timers += filter(None, (gates.state(rule, now).until for rule in gates.schedules))

    # As stored, since the request that is being refused now was never passed.
    expiries = {e.uid: max(e.requests.values(), default=0) for e in snapshot.ledger.entries}
    for staged in queue:
        entry = staged.entry
        staged.disruption_approval = snapshot.disruption_approvals.get(entry.uid)
        if staged.passed:
            entry.keeps_until = None
            if staged.pass_end:
                timers.append(staged.pass_end.at)
            continue
        staged.pass_end = None
        if entry.keeps_until is None:
            entry.keeps_until = expiries.get(entry.uid, 0)
        if entry.has_forfeited(now):
            drop_slots(entry)
        else:
            timers.append(entry.keeps_until)


def _judge(decision: Decision, gates: Gates, rule: Rule, candidates: list[StagedPod]) -> None:
    for staged in candidates:
        refusal = gates.refusal(rule, staged.pod, decision.now)
        if rule.type == "approval":
            _report_approval(decision, staged, refusal)
        if not refusal:
            end = gates.passes_until(rule, staged.pod, decision.now)
            if end is not None and not (staged.pass_end and staged.pass_end.at <= end):
                staged.pass_end = PassEnd(end, rule.name, gates.refusal(rule, staged.pod, end))
        elif rule.type == "approval":
            decision.hold_unless_preview(staged, rule.name, refusal)
        else:
            staged.hold(rule.name, refusal)


def _report_approval(decision: Decision, staged: StagedPod, refusal: str) -> None:
    """Plans an Event if the entry does not show that one has said the same."""
    if refusal:
        state, event = APPROVAL_NEEDED, PlannedEvent("ApprovalNeeded", f"{staged.name}: {refusal}")
    else:
        approval = decision.snapshot.disruption_approvals[staged.entry.uid]
        reason = f": {approval.reason}" if approval.reason else ""
        message = f"the pod {staged.name} is approved by {approval.approver}{reason}"
        state, event = digest(approval.uid), PlannedEvent("ApprovalUsed", message)
    if staged.entry.reported_approval != state:
        staged.entry.reported_approval = state
        decision.plan.notices.append(event)
