"""Step 1: freezes, windows and approval by a person."""

from oarlock_transition_rule.decide.plan import Decision
from oarlock_transition_rule.decide.staging import StagedPod
from oarlock_transition_rule.model.names import PRE_CHECK
from oarlock_transition_rule.model.rule_set import Rule


def run_gates(decision: Decision, queue: list[StagedPod]) -> None:
    for type_ in ("freeze", "window", "approval"):
        decision.run_rules(PRE_CHECK, type_, queue, _refuse)


def _refuse(rule: Rule, candidates: list[StagedPod]) -> None:
    for staged in candidates:
        staged.hold(rule.name, f"this version cannot judge a {rule.type} rule")
