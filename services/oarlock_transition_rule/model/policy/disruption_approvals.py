"""Approval by a person: the rule that asks for it, and the objects that give it."""

from collections.abc import Iterable
from dataclasses import dataclass

from oarlock.keys import Object
from oarlock.objects import is_terminating
from oarlock_transition_rule.model.pods import created_at, uid_of
from oarlock_transition_rule.model.policy.periods import positive_seconds


@dataclass(frozen=True, order=True)
class DisruptionApproval:
    created_at: float
    """Set by the API server, so that no client can lengthen an approval."""
    uid: str
    approver: str
    reason: str


@dataclass(frozen=True)
class ApprovalRule:
    valid_seconds: float

    def end_of(self, approval: DisruptionApproval) -> float:
        return approval.created_at + self.valid_seconds


def parse_approval_rule(spec: Object) -> ApprovalRule:
    """Raises InvalidInput."""
    return ApprovalRule(positive_seconds(spec, "validFor"))


def newest_approvals(objects: Iterable[Object], policy: str) -> dict[str, DisruptionApproval]:
    """By pod UID. One that is being deleted is revoked, though a finalizer may keep it."""
    newest: dict[str, DisruptionApproval] = {}
    for obj in objects:
        spec = obj["spec"]
        if spec["policy"] == policy and not is_terminating(obj):
            approval = DisruptionApproval(
                created_at(obj), uid_of(obj), spec["approver"], spec.get("reason", "")
            )
            newest[spec["podUID"]] = max(approval, newest.get(spec["podUID"], approval))
    return newest
