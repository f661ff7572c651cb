"""The report of `oarlock reconcile`, with each action as a diff."""

import shlex
from collections.abc import Mapping
from pathlib import Path

from oarlock.errors import InvalidInput
from oarlock.keys import Object
from oarlock.v1 import controller_pb2 as pb
from oarlock_cli.client.session import Session
from oarlock_cli.control.reconcile import record, trigger
from oarlock_cli.facts.objects.results import (
    conclusion,
    describe_action,
    describe_outcome,
    has_failed,
)
from oarlock_cli.output.diff import diff
from oarlock_cli.output.page import BAD, BOLD, DIM, GOOD, WARN, Page
from oarlock_cli.output.report import Report, as_json
from oarlock_cli.output.results import draw_diff, draw_left_out
from oarlock_cli.output.wording import short_duration


async def report(session: Session, controller: str, typed_key: str, *, dry_run: bool) -> Report:
    result, before = await trigger(session, controller, typed_key, dry_run=dry_run)
    return Report(as_json(result), draw(controller, result, before), has_failed(result))


async def record_to(path: Path, session: Session, controller: str, typed_key: str) -> Report:
    result, before = await record(session, controller, typed_key)
    try:
        path.write_bytes(result.recording.text.encode())
    except OSError as error:
        raise InvalidInput(f"cannot write {path}: {error.strerror}") from None

    page = draw(controller, result, before).blank()
    draw_left_out(page, result.recording.left_out)
    page.blank().command("To run it again", f"oarlock replay {shlex.quote(str(path))}")
    data = as_json(result) | {
        "recording": {"file": str(path), "leftOut": [*result.recording.left_out]}
    }
    return Report(data, page, has_failed(result))


def draw(controller: str, result: pb.ReconcileResponse, before: Mapping[str, Object]) -> Page:
    namespace = result.key.partition("/")[0]
    page = Page().line((controller, BOLD), f" {result.key}")
    outcome = describe_outcome(result), BAD if has_failed(result) else GOOD
    page.field("Outcome", outcome, f": {result.summary}")
    if result.dry_run_reason:
        page.field("Ran dry", (result.dry_run_reason, WARN))
    if result.HasField("requeue_after") and not result.dry_run:
        page.field("Next run", f"in {short_duration(result.requeue_after.ToTimedelta())}")
    page.field("Trace", (result.trace_id, DIM))
    for action in result.actions:
        page.blank().line((describe_action(action, namespace), BOLD))
        draw_diff(page, diff(action, before.get(action.object)))
    return page.blank().line(conclusion(result))
