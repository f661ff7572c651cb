"""The rules that wait for a time or a person: freezes, windows and approval.

They remember nothing, so what they say follows from the pod, the approvals and the time alone.
"""

import contextlib
from collections.abc import Mapping

from oarlock.errors import one_line
from oarlock.keys import Object
from oarlock_transition_rule.model.extensions import ExtensionFailed, Extensions
from oarlock_transition_rule.model.names import PRE_CHECK
from oarlock_transition_rule.model.pods import name_of, uid_of
from oarlock_transition_rule.model.policy.disruption_approvals import (
    ApprovalRule,
    DisruptionApproval,
)
from oarlock_transition_rule.model.policy.schedule import LOOKAHEAD_STEPS, Schedule, ScheduleState
from oarlock_transition_rule.model.rule_set import RuleSet
from oarlock_transition_rule.model.rules import Rule, RuleType

GATE_TYPES: tuple[RuleType, ...] = ("freeze", "window", "approval")

_FULL_LOOKAHEADS = 3
"""A policy with more schedules shares this much work among them."""
_APPROVER_LENGTH = 100
"""So that the command still fits in a reason."""


class Gates:
    def __init__(self, rule_set: RuleSet, approvals: Mapping[str, DisruptionApproval]) -> None:
        self._rule_set = rule_set
        self._approvals = approvals
        self._states: dict[tuple[str, float], ScheduleState] = {}
        self.schedules = [
            rule for rule in rule_set.of_stage(PRE_CHECK, "freeze", "window") if not rule.fault
        ]
        self._steps = (
            LOOKAHEAD_STEPS * _FULL_LOOKAHEADS // max(len(self.schedules), _FULL_LOOKAHEADS)
        )

    def refusal(self, rule: Rule, pod: Object, now: float) -> str:
        """Empty if the rule passes the pod."""
        if rule.type == "approval":
            return self._missing_approval(rule, pod, now)
        passes = self.state(rule, now).is_open == (rule.type == "window")
        return "" if passes else self.describe(rule, now)

    def passes_until(self, rule: Rule, pod: Object, now: float) -> float | None:
        """For a rule that passes the pod now. None means for good."""
        if rule.type != "approval":
            return self.state(rule, now).until
        return rule.parsed(ApprovalRule).end_of(self._approvals[uid_of(pod)])

    def first_refusing(self, pod: Object, extensions: Extensions, now: float) -> Rule | None:
        """The first rule that is known to refuse the pod, which need not be in a stage."""
        for rule in self._rule_set.of_stage(PRE_CHECK, *GATE_TYPES):
            with contextlib.suppress(ExtensionFailed):
                if rule.applies_to(pod, extensions) and (
                    rule.fault or self.refusal(rule, pod, now)
                ):
                    return rule
        return None

    def state(self, rule: Rule, now: float) -> ScheduleState:
        if (rule.name, now) not in self._states:
            # A window's end is in no reason, and matters only within a request's longest ttl.
            steps = self._steps // 3 if rule.type == "window" else self._steps
            self._states[rule.name, now] = rule.parsed(Schedule).at(now, steps)
        return self._states[rule.name, now]

    def describe(self, rule: Rule, now: float) -> str:
        """A schedule's state, in words that stay the same until it changes."""
        state = self.state(rule, now)
        words = ("open", "closed") if rule.type == "window" else ("frozen", "not frozen")
        word = words[0] if state.is_open else words[1]
        if state.until is not None and state.changes:
            return f"{word} until {rule.parsed(Schedule).local_time(state.until)}"
        return f"{word}, and no {'end is in sight' if state.is_open else 'period lies ahead'}"

    def _missing_approval(self, rule: Rule, pod: Object, now: float) -> str:
        approval = self._approvals.get(uid_of(pod))
        if approval and now < rule.parsed(ApprovalRule).end_of(approval):
            return ""
        needed = f"needs approval: {' '.join(approve_command(self._rule_set, pod))}"
        if not approval:
            return needed
        approver = one_line(approval.approver, _APPROVER_LENGTH)
        return f"the approval by {approver} has expired; {needed}"


def approve_command(policy: RuleSet, pod: Object) -> list[str]:
    flags = ["-n", policy.obj["metadata"]["namespace"], "--policy", policy.name]
    return ["oarlock", "approve", name_of(pod), *flags, "--uid", uid_of(pod)]
