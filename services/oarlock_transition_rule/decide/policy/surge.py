"""Step 5: a replacement is Ready before the pod goes."""

from oarlock_transition_rule.decide.plan import Decision
from oarlock_transition_rule.decide.staging import StagedPod
from oarlock_transition_rule.model.names import PRE_CHECK
from oarlock_transition_rule.model.rule_set import Rule


def run_surge(decision: Decision, queue: list[StagedPod]) -> None:
    for type_ in ("surge",):
        decision.run_rules(PRE_CHECK, type_, queue, _refuse)


def _refuse(rule: Rule, candidates: list[StagedPod]) -> None:
    for staged in candidates:
        staged.hold(rule.name, f"this version cannot judge a {rule.type} rule")
