"""In which order a pod asks the rule sets that select it.

So that it takes no slot that it cannot use, one whose label check fails comes first, and a policy
that waits for a time or a person comes before the other policies.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from oarlock.keys import Object
from oarlock_transition_rule.decide.policy.gates import Gates
from oarlock_transition_rule.model.extensions import Extensions
from oarlock_transition_rule.model.policy.disruption_approvals import DisruptionApproval
from oarlock_transition_rule.model.rule_set import RuleSet

Place = tuple[bool, bool, bool, str]
"""Sorts a namespace's rule sets. No two have the same, even for different pods."""


class AskingOrder(NamedTuple):
    by_place: dict[Place, RuleSet]
    """Sorted."""
    must_ask_again: bool
    """See `Entry.must_ask_again`."""


def asking_order(
    rule_sets: Sequence[RuleSet],
    pod: Object,
    stage: str,
    approvals_of: Callable[[str], Mapping[str, DisruptionApproval]],
    extensions: Extensions,
    now: float,
) -> AskingOrder:
    """`rule_sets` are sorted by rank. `approvals_of` takes a policy's name."""
    gated = {
        policy.name
        for policy in _competing_policies(rule_sets)
        if Gates(policy, approvals_of(policy.name)).first_refusing(pod, extensions, now)
    }

    def place(each: RuleSet) -> Place:
        failed = each.failed_label_check(pod, stage, extensions)
        return not failed, each.is_policy, not (each.is_policy and each.name in gated), each.name

    by_place = dict(sorted((place(each), each) for each in rule_sets))
    return AskingOrder(by_place, list(by_place.values()) != list(rule_sets) or len(gated) > 1)


def needs_approvals(rule_sets: Sequence[RuleSet]) -> bool:
    """Whether the order depends on the pod's approvals."""
    return any(policy.of_type("approval") for policy in _competing_policies(rule_sets))


def _competing_policies(rule_sets: Sequence[RuleSet]) -> list[RuleSet]:
    """The policies, or none if their order cannot matter."""
    policies = [each for each in rule_sets if each.is_policy]
    matters = any(each.has_budget or each.of_type("surge") for each in policies[:-1])
    return policies if matters else []
