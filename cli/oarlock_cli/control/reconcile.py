"""`oarlock reconcile`."""

import contextlib
from collections.abc import Mapping, Sequence

from oarlock.errors import OarlockError
from oarlock.keys import Key, Object
from oarlock.v1 import controller_pb2 as pb
from oarlock.v1.gateway_pb2 import TriggerRequest, TriggerResponse
from oarlock_cli.client import object_names
from oarlock_cli.client.session import Session
from oarlock_cli.output.diff import diff
from oarlock_cli.output.page import (
    BAD,
    BOLD,
    DIM,
    GOOD,
    WARN,
    Page,
    Part,
    Report,
    as_json,
    brief,
    count,
)

_SIGNS = {"+": GOOD, "-": BAD, " ": ""}


async def report(session: Session, controller: str, text: str, dry_run: bool) -> Report:
    request = TriggerRequest(controller=controller, key=await _key(session, text), dry_run=dry_run)
    result = (await session.ask_gateway(request, TriggerResponse)).result
    before = await _as_they_are(session, result.actions) if result.dry_run else {}
    return Report(as_json(result), draw(controller, result, before), _failed(result))


async def _key(session: Session, text: str) -> str:
    """Two segments are the API's NAMESPACE/NAME, unless -n has given the namespace already."""
    namespace = session.options.namespace
    match text.split("/"):
        case [name]:
            return f"{await session.namespace()}/{name}"
        case [first, _] if namespace and first != namespace:
            return str(await object_names.resolve(session, [text]))
    return text


async def _as_they_are(session: Session, actions: Sequence[pb.Action]) -> dict[str, Object]:
    """The objects that a dry run would change, as far as the user can read them."""
    found = {}
    for key in dict.fromkeys(each.object for each in actions if each.verb in ("patch", "apply")):
        with contextlib.suppress(OarlockError):
            if obj := await (await session.kube()).get(Key.parse(key)):
                found[key] = obj
    return found


def draw(controller: str, result: pb.ReconcileResponse, before: Mapping[str, Object]) -> Page:
    namespace = result.key.partition("/")[0]
    page = Page().line((controller, BOLD), f" {result.key}")
    page.field("Outcome", outcome(result), f": {result.summary}")
    if result.dry_run_reason:
        page.field("Ran dry", (result.dry_run_reason, WARN))
    if result.HasField("requeue_after") and not result.dry_run:
        page.field("Next run", f"in {brief(result.requeue_after.ToTimedelta())}")
    page.field("Trace", (result.trace_id, DIM))
    for action in result.actions:
        page.blank().line((headline(action, namespace), BOLD))
        for sign, line in diff(action, before.get(action.object)):
            text, style = line.lstrip(), _SIGNS[sign]
            lead = f"{sign} {line.removesuffix(text)}"
            page.hang([(lead, style)], (text, style), again=[(f"{lead}    ", style)])
    actions = count(len(result.actions), "action")
    if result.actions:
        end = (
            f"{actions}, not taken: this was a dry run." if result.dry_run else f"{actions} taken."
        )
    elif result.changed:
        end = "Its actions are on kinds that you may not read."
    else:
        end = "Nothing was changed." if _failed(result) else "Nothing to change."
    return page.blank().line(end)


def outcome(result: pb.ReconcileResponse) -> Part:
    if result.outcome == pb.OUTCOME_TERMINAL:
        return "failed for good", BAD
    return ("failed", BAD) if _failed(result) else ("done", GOOD)


def headline(action: pb.Action, namespace: str) -> str:
    part = f" ({action.subresource})" if action.subresource else ""
    reason = f": {action.reason}" if action.reason else ""
    return f"{action.verb} {object_names.short(action.object, namespace)}{part}{reason}"


def _failed(result: pb.ReconcileResponse) -> bool:
    return result.outcome != pb.OUTCOME_DONE
