"""A reconcile's outcome and actions, as both `why` and `reconcile` show them."""

from collections.abc import Sequence

from oarlock.v1 import controller_pb2 as pb
from oarlock_cli.output.page import BAD, GOOD, WARN, Page, Part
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


def draw_left_out(page: Page, left_out: Sequence[str]) -> None:
    if left_out:
        page.line(("Left out of the recording:", WARN))
    for what in left_out:
        page.wrap(["  - "], what)
