"""Holds the pods whose labels do not match."""

from oarlock.errors import one_line
from oarlock.objects import labels
from oarlock_transition_rule.decide.plan import Decision
from oarlock_transition_rule.decide.slots import give_up_slots
from oarlock_transition_rule.decide.staging import StagedPod
from oarlock_transition_rule.model.rules import Rule


def run_label_checks(decision: Decision, stage: str, queue: list[StagedPod]) -> None:
    """A pod that is held by now gives up its slots, unless a policy's first step sees to that."""
    decision.run_rules(stage, "labelCheck", queue, _check)
    for staged in queue:
        if not staged.passed and staged.entry.keeps_until is None:
            give_up_slots(staged.entry, decision.now)


def _check(rule: Rule, candidates: list[StagedPod]) -> None:
    reason = f"the pod's labels do not match {one_line(rule.requires)}"
    for staged in candidates:
        if not rule.requires.matches(labels(staged.pod)):
            staged.hold(rule.name, reason)
