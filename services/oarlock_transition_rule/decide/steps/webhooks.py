"""Holds the pods that an approval server has not approved."""

import functools

from oarlock.errors import InvalidInput
from oarlock_transition_rule.decide.approval_tasks import await_approval
from oarlock_transition_rule.decide.plan import Decision, PlannedEvent
from oarlock_transition_rule.decide.slots import give_up_slots
from oarlock_transition_rule.decide.staging import StagedPod
from oarlock_transition_rule.model.parameters import parameters_for
from oarlock_transition_rule.model.rules import Rule


def run_webhooks(decision: Decision, stage: str, queue: list[StagedPod]) -> None:
    decision.run_rules(stage, "webhook", queue, functools.partial(_seek_approval, decision))


def requeue_refused_holders(decision: Decision, pods: list[StagedPod]) -> None:
    """A holder that a webhook has refused for long goes to the back of the queue."""
    webhooks = {rule.name for rule in decision.snapshot.rule_set.rules if rule.type == "webhook"}
    requeued = set()
    for staged in pods:
        entry = staged.entry
        refused = staged.held_by in webhooks and not staged.pending
        if refused and decision.is_long_hold(entry) and give_up_slots(entry, decision.now):
            requeued.add((entry.uid, entry.stage))
            message = (
                f"the pod {staged.name} gives its slot to the next, as the rule "
                f"{staged.held_by} still holds it: {staged.reason}"
            )
            decision.plan.warnings.append(PlannedEvent("SlotGivenUp", message))
    decision.plan.ledger.entries.sort(key=lambda entry: (entry.uid, entry.stage) in requeued)


def _seek_approval(decision: Decision, rule: Rule, candidates: list[StagedPod]) -> None:
    unapproved = []
    for staged in candidates:
        if rule.name in staged.entry.passes:
            continue
        try:
            parameters_for(rule.spec, staged.pod)
        except InvalidInput as error:
            staged.hold(rule.name, str(error))
        else:
            unapproved.append(staged)
    replica = decision.environment.replica if decision.grant else None
    await_approval(decision.plan.ledger, rule, unapproved, replica, decision.now)
    if decision.preview and decision.snapshot.rule_set.of_type("surge"):
        for staged in unapproved:
            if staged.pending:  # no server is asked, and whether it can surge is still to judge
                staged.excuse()
