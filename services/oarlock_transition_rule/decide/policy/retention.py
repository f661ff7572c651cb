"""When an approval, which is also the record of who approved what, may be deleted."""

from oarlock.errors import InvalidInput
from oarlock.fields import dig
from oarlock.keys import Object
from oarlock_transition_rule.model.policy.disruption_approvals import parse_approval_rule


def seconds_to_keep(policy: Object | None, retention_seconds: float) -> float | None:
    """From an approval's creation. None while a broken rule hides when approvals expire.

    A disabled rule counts, as it may be enabled again. With no rule, no approval is valid.
    """
    specs = (rule.get("approval") for rule in dig(policy, "spec", "rules", default=()))
    try:
        validities = [parse_approval_rule(spec).valid_seconds for spec in specs if spec is not None]
    except InvalidInput:
        return None
    return max([retention_seconds, *validities])
