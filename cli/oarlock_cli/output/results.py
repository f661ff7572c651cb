"""A reconcile's outcome and actions, as both `why` and `reconcile` show them."""

from oarlock.v1 import controller_pb2 as pb
from oarlock_cli.output.page import BAD, GOOD, Part
from oarlock_cli.output.wording import short_key


def has_failed(result: pb.ReconcileResponse) -> bool:
    return result.outcome != pb.OUTCOME_DONE


def describe_outcome(result: pb.ReconcileResponse) -> Part:
    if result.outcome == pb.OUTCOME_TERMINAL:
        return "failed for good", BAD
    return ("failed", BAD) if has_failed(result) else ("done", GOOD)


def describe_action(action: pb.Action, namespace: str) -> str:
    subresource = f" ({action.subresource})" if action.subresource else ""
    reason = f": {action.reason}" if action.reason else ""
    return f"{action.verb} {short_key(action.object, namespace)}{subresource}{reason}"
