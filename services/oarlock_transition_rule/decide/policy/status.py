"""What a policy's status has beyond a rule set's."""

from oarlock.keys import Object
from oarlock_transition_rule.decide.plan import Plan, Snapshot


def policy_fields(snapshot: Snapshot, plan: Plan, now: float) -> Object:
    """Empty values are left out of the status."""
    return {}
