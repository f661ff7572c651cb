"""The drains and other operations that a rule set has held for long, and unenforced policies."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from oarlock.attention import Attention
from oarlock.keys import POD, Key
from oarlock_transition_rule.decide.explanation import refusal_of
from oarlock_transition_rule.decide.plan import Evaluation
from oarlock_transition_rule.decide.policy.enforcement import GUARD_OFF, GUARDING, enforcement_of
from oarlock_transition_rule.decide.policy.gates import approve_command
from oarlock_transition_rule.decide.staging import StagedPod
from oarlock_transition_rule.model.ledger import GUARD_REQUEST


def attention_for(evaluation: Evaluation, long_hold: timedelta) -> list[Attention]:
    """An item for each rule that holds pods, and one for slots that are kept and not used."""
    plan, rule_set = evaluation.plan, evaluation.snapshot.rule_set
    namespace = Key.of(evaluation.obj).namespace
    held: defaultdict[str | None, list[StagedPod]] = defaultdict(list)
    for staged in plan.staged_pods:
        held[staged.held_by].append(staged)
    holders = [staged for staged in held.pop(None, ()) if staged.entry.slot_since]

    def item(staged: StagedPod, problem: str, since: int) -> Attention:
        start = datetime.fromtimestamp(since, UTC) if staged.recorded else None
        return Attention(problem, Key(namespace, POD, staged.name), start, grace=long_hold)

    items, approval_rule = [], rule_set.of_type("approval")
    for rule, pods in held.items():
        first = min(pods, key=lambda staged: (not staged.recorded, staged.entry.since, staged.name))
        problem = (
            f"{_operation(first)} is held by the {rule_set}"
            f"{f', rule {rule}' if rule else ''}{_and_others(pods)}: "
            f"{refusal_of(first, plan.figures)}"
        )
        waiting = item(first, problem, first.entry.since)
        if approval_rule and rule == approval_rule.name and not approval_rule.fault:
            # Only a person can end this wait, so there is no use in a grace.
            command = approve_command(rule_set, first.pod)
            waiting = dataclasses.replace(waiting, command=command, grace=timedelta())
        items.append(waiting)
    if holders:
        first = min(holders, key=lambda staged: (staged.entry.slot_since, staged.name))
        problem = (
            f"it keeps a slot of the {rule_set}: {_operation(first)} is "
            "allowed, but has not happened"
        )
        items.append(item(first, problem, first.entry.slot_since))
    return items


def enforcement_attention(evaluation: Evaluation, observing_reason: str) -> list[Attention]:
    """A policy that does not do what it says. `guard: None` is its author's choice."""
    if not evaluation.snapshot.rule_set.is_policy:
        return []
    if observing_reason:
        return [Attention(f"it is not enforced, as the service only observes: {observing_reason}")]
    enforcement = enforcement_of(evaluation.snapshot)
    if enforcement.reason in (GUARDING, GUARD_OFF):
        return []
    return [Attention(f"it is not enforced as written: {enforcement.message}")]


def _operation(staged: StagedPod) -> str:
    if GUARD_REQUEST in staged.entry.requests:
        return "its deletion" if staged.entry.deleted_by_controller else "its eviction"
    return f"its transition through {staged.entry.stage}"


def _and_others(pods: Sequence[StagedPod]) -> str:
    others = len(pods) - 1
    return f", with {others} more pod{'s' if others > 1 else ''}" if others else ""
