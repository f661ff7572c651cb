"""A reconcile's cause, outcome and actions, in words."""

from oarlock.v1 import controller_pb2 as pb
from oarlock_cli.output.wording import count, short_key

_TRIGGERED = "triggered by "


def has_failed(result: pb.ReconcileResponse) -> bool:
    return result.outcome != pb.OUTCOME_DONE


def describe_outcome(result: pb.ReconcileResponse) -> str:
    if result.outcome == pb.OUTCOME_TERMINAL:
        return "failed for good"
    return "failed" if has_failed(result) else "done"


def describe_cause(cause: str) -> str:
    """Words that can follow "woken by". The gateway names a timer after the field that sets it."""
    if cause.startswith(_TRIGGERED):
        caller = cause.removeprefix(_TRIGGERED)
        return "a request to reconcile" + ("" if caller == "local" else f" from {caller}")
    return "a timer that an earlier run set" if cause == "requeue_after" else cause


def describe_action(action: pb.Action, namespace: str) -> str:
    subresource = f" ({action.subresource})" if action.subresource else ""
    reason = f": {action.reason}" if action.reason else ""
    return f"{action.verb} {short_key(action.object, namespace)}{subresource}{reason}"


def conclusion(result: pb.ReconcileResponse) -> str:
    actions = count(len(result.actions), "action")
    if result.actions and result.dry_run:
        return f"{actions}, not taken: this was a dry run."
    if result.actions:
        return f"{actions} taken."
    if result.changed:
        return "Its actions are on kinds that you may not read."
    return "Nothing was changed." if has_failed(result) else "Nothing to change."
