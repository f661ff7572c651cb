"""Gives slots to the pods that have waited longest, in every budget that applies or in none."""

from oarlock.errors import InvalidInput
from oarlock.objects import is_terminating
from oarlock_transition_rule.decide.budget import Budget
from oarlock_transition_rule.decide.neighbours import reason_to_wait
from oarlock_transition_rule.decide.plan import NOT_EVALUATED, Decision
from oarlock_transition_rule.decide.policy.zones import ZoneSlots
from oarlock_transition_rule.decide.slots import take_slot
from oarlock_transition_rule.decide.staging import StagedPod
from oarlock_transition_rule.model.rules import BUDGET_TYPES, Rule

_NO_SLOT = "waiting for a slot"


def run_budgets(decision: Decision, stage: str, queue: list[StagedPod]) -> bool:
    """Returns whether any pod found no room."""
    rules = decision.snapshot.rule_set.of_stage(stage, *BUDGET_TYPES)
    budgets, malformed, refused = decision.plan.budgets, {}, []
    for rule in rules:
        try:
            budgets[rule.name] = _budget_of(decision, rule, queue)
        except InvalidInput as error:
            malformed[rule.name] = str(error)

    for staged in queue:
        reached = [rule.name for rule in rules if decision.reaches(staged, rule)]
        wanted = [name for name in reached if name not in staged.entry.passes]
        if not (staged.passed and wanted):
            continue
        if broken := next((name for name in wanted if name in malformed), None):
            staged.hold(broken, malformed[broken])
        elif reason := _reason_to_wait(decision, staged):
            staged.hold(wanted[0], reason, pending=True, brief=_NO_SLOT)
        elif full := [name for name in wanted if budgets[name].refusal(staged.entry)]:
            refused.append((staged, full[0]))
        elif not decision.grant:
            staged.hold(wanted[0], NOT_EVALUATED, pending=True)
        else:
            for name in wanted:
                budgets[name].grant(staged.entry)
                take_slot(staged.entry, name)
    # Only after all the grants are the counts those that the next evaluation will find.
    for staged, name in refused:
        staged.hold(name, budgets[name].refusal(staged.entry), brief=_NO_SLOT)
    return bool(refused)


def _budget_of(decision: Decision, rule: Rule, queue: list[StagedPod]) -> Budget:
    """Raises InvalidInput if its limits are malformed."""
    holders = (
        staged.entry.uid
        for staged in queue
        if rule.name in staged.entry.passes and not is_terminating(staged.pod)
    )
    if rule.type == "zoneBudget" and not rule.fault:
        return ZoneSlots(decision, rule, holders)
    return Budget(rule.spec, decision.availability, holders)


def _reason_to_wait(decision: Decision, staged: StagedPod) -> str:
    """Why the pod gets no slot yet, even if there is room."""
    neighbours, extensions = decision.snapshot.neighbours, decision.environment.extensions
    return decision.availability.error or reason_to_wait(staged, neighbours, extensions)
