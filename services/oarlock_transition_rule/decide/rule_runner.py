"""Runs a stage's rules over the pods in it, one type after another."""

from oarlock_transition_rule.decide.plan import LEDGER_FULL, Decision, PlannedEvent
from oarlock_transition_rule.decide.policy.gate_step import run_gates
from oarlock_transition_rule.decide.policy.surge import run_surge
from oarlock_transition_rule.decide.rollouts import hold_rollouts
from oarlock_transition_rule.decide.slots import update_slot_times
from oarlock_transition_rule.decide.staging import StagedPod
from oarlock_transition_rule.decide.steps.budgets import run_budgets
from oarlock_transition_rule.decide.steps.label_checks import run_label_checks
from oarlock_transition_rule.decide.steps.webhooks import requeue_refused_holders, run_webhooks
from oarlock_transition_rule.model.ledger import SLOT
from oarlock_transition_rule.model.names import PRE_CHECK


def run_stage(decision: Decision, stage: str) -> None:
    pods = [staged for staged in decision.plan.staged_pods if staged.entry.stage == stage]
    _hold_undecidable(decision, stage, pods)
    queue = _in_serving_order(decision, stage, pods)
    is_policy = decision.snapshot.rule_set.is_policy

    if is_policy:
        run_gates(decision, queue)
    run_label_checks(decision, stage, queue)
    _hold_until_asked_again(queue)
    # Before the budgets, so that a held rollout takes no slot, and again after the last rule.
    held_rollouts = _hold_rollouts(decision, pods) if stage == PRE_CHECK else {}
    slots_are_short = run_budgets(decision, stage, queue)
    run_webhooks(decision, stage, queue)
    if slots_are_short and decision.grant:
        requeue_refused_holders(decision, pods)
    if is_policy:
        run_surge(decision, queue)
    if stage == PRE_CHECK:
        _report_rollouts(decision, _hold_rollouts(decision, pods) | held_rollouts)

    for staged in pods:
        _update_entry(decision, staged)


def _hold_undecidable(decision: Decision, stage: str, pods: list[StagedPod]) -> None:
    """Hold the pods whose request cannot be recorded, or whose stage function fails."""
    rules = decision.snapshot.rule_set.of_stage(stage)
    first_rule = rules[0].name if rules else ""
    for staged in pods:
        if staged.entry.requests and not staged.recorded:
            staged.hold(first_rule, LEDGER_FULL, pending=True)
        elif fault := decision.environment.extensions.stage_fault(staged.pod, stage):
            staged.hold(first_rule, fault, pending=True)


def _hold_until_asked_again(pods: list[StagedPod]) -> None:
    """Or one could take a slot here ahead of an earlier rule set's, and two wait for each other."""
    for staged in pods:
        if staged.passed and staged.entry.must_ask_again:
            staged.hold("", "the pod must ask again, as other rule sets select it", pending=True)


def _in_serving_order(decision: Decision, stage: str, pods: list[StagedPod]) -> list[StagedPod]:
    """Oldest first, but a pod with a slot or a surge leads, or two could wait for each other."""
    elsewhere = {key for other in decision.snapshot.neighbours for key in other.slots}
    elsewhere |= {(surge.uid, PRE_CHECK) for surge in decision.plan.ledger.surges}

    def has_a_slot(staged: StagedPod) -> bool:
        return bool(staged.entry.slot_since) or (staged.entry.uid, stage) in elsewhere

    return sorted(pods, key=lambda staged: not has_a_slot(staged))


def _hold_rollouts(decision: Decision, pods: list[StagedPod]) -> dict[str, str]:
    return hold_rollouts(pods, decision.snapshot, decision.environment.extensions, decision.now)


def _report_rollouts(decision: Decision, reasons: dict[str, str]) -> None:
    plan = decision.plan
    for deployment in sorted(reasons.keys() - set(plan.ledger.held_rollouts)):
        plan.warnings.append(PlannedEvent("RolloutHeld", reasons[deployment]))
    plan.ledger.held_rollouts = sorted(reasons)


def _update_entry(decision: Decision, staged: StagedPod) -> None:
    entry = staged.entry
    # An approval lapses with the rules before it. A slot does not: its holder may be acting.
    entry.passes = {
        rule: digest
        for rule, digest in entry.passes.items()
        if digest == SLOT or rule in staged.passed_rules
    }
    if not staged.awaits_approval:
        entry.task_key = ""
    staged.passed_rules += entry.slots
    update_slot_times(entry, staged.passed, decision.now)
    long_hold = decision.is_long_hold(entry)
    if long_hold and not entry.long_hold_reported:
        decision.plan.long_holds.append(staged)
    entry.long_hold_reported = long_hold
