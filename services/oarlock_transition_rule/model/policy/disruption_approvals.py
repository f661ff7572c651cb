"""Approval by a person."""

from dataclasses import dataclass

from oarlock.keys import Object


@dataclass(frozen=True)
class ApprovalRule:
    valid_for: str


def parse_approval_rule(spec: Object) -> ApprovalRule:
    """Raises InvalidInput."""
    return ApprovalRule(spec.get("validFor", ""))
