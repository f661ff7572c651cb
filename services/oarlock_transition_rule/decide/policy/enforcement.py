"""Whether the guard holds pods to a policy as it is written."""

from typing import NamedTuple

from oarlock.errors import InvalidInput, one_line
from oarlock_transition_rule.decide.plan import Snapshot
from oarlock_transition_rule.model.limits import resolve_limits
from oarlock_transition_rule.model.names import PRE_CHECK
from oarlock_transition_rule.model.rule_set import RuleSet, guarded_routes
from oarlock_transition_rule.model.rules import BUDGET_TYPES

GUARDING = "Guarding"
GUARD_OFF = "GuardOff"
INVALID_RULE = "InvalidRule"
NAMESPACE_NOT_LABELLED = "NamespaceNotLabelled"


class Enforcement(NamedTuple):
    """The reason and the message of the condition `Enforced`."""

    reason: str
    message: str

    @property
    def holds(self) -> bool:
        return self.reason == GUARDING


def enforcement_of(snapshot: Snapshot) -> Enforcement:
    policy = snapshot.rule_set
    if fault := _first_fault(policy):
        return Enforcement(INVALID_RULE, one_line(fault))
    if not (routes := guarded_routes(policy.obj)):
        return Enforcement(GUARD_OFF, "spec.guard is None, so only gRPC callers ask")
    if snapshot.unguarded:
        return Enforcement(NAMESPACE_NOT_LABELLED, snapshot.unguarded)
    requests = "evictions and deletes" if "delete" in routes else "evictions"
    return Enforcement(GUARDING, f"{requests} must pass its rules")


def _first_fault(policy: RuleSet) -> str:
    if policy.fault:
        return f"it selects no pod, as {policy.fault}"
    faults = {rule.name: rule.fault for rule in policy.rules if rule.fault}
    for rule in policy.of_stage(PRE_CHECK, *BUDGET_TYPES):
        try:
            resolve_limits(rule.spec, 1)
        except InvalidInput as error:
            faults.setdefault(rule.name, str(error))
    return next((f"the rule {name} refuses its pods: {why}" for name, why in faults.items()), "")
