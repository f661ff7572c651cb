"""What a policy's status has beyond a rule set's."""

from datetime import UTC, datetime

from oarlock.keys import Object
from oarlock.objects import stamp_conditions
from oarlock_transition_rule.decide.plan import Plan, Snapshot
from oarlock_transition_rule.decide.policy.enforcement import enforcement_of
from oarlock_transition_rule.decide.policy.surge_status import surges_status
from oarlock_transition_rule.decide.policy.zone_turn import zone_status


def policy_fields(snapshot: Snapshot, plan: Plan, now: float) -> Object:
    """Empty values are left out of the status."""
    enforcement = enforcement_of(snapshot)
    enforced = {
        "type": "Enforced",
        "status": str(enforcement.holds),
        "reason": enforcement.reason,
        "message": enforcement.message,
        "observedGeneration": snapshot.rule_set.generation,
    }
    at = datetime.fromtimestamp(now, UTC)
    return {
        "conditions": stamp_conditions(snapshot.rule_set.obj, [enforced], at),
        "surges": surges_status(plan.ledger),
        "zone": zone_status(snapshot, plan),
    }
