"""Has one key reconciled or recorded, and draws each action as a diff."""

import contextlib
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from oarlock.errors import InvalidInput, OarlockError
from oarlock.keys import Key, Object
from oarlock.v1 import controller_pb2 as pb
from oarlock.v1.gateway_pb2 import InspectRequest, InspectResponse, TriggerRequest, TriggerResponse
from oarlock_cli.client.object_names import resolve_key
from oarlock_cli.client.session import Session
from oarlock_cli.errors import AccessDenied, NoAnswer
from oarlock_cli.output.diff import diff, draw_diff
from oarlock_cli.output.page import BOLD, DIM, WARN, Page
from oarlock_cli.output.report import Report, as_json
from oarlock_cli.output.results import describe_action, describe_outcome, draw_left_out, has_failed
from oarlock_cli.output.wording import count, short_duration

_CLUSTER_BOOST = re.compile(r"clusterstartupcpuboosts?(\..+)?", re.IGNORECASE)


async def trigger(session: Session, controller: str, typed_key: str, *, dry_run: bool) -> Report:
    key = await _key_for_gateway(session, typed_key)
    request = TriggerRequest(controller=controller, key=key, dry_run=dry_run)
    result = (await session.ask_gateway(request, TriggerResponse)).result
    before = await _current_objects(session, result.actions) if result.dry_run else {}
    return Report(as_json(result), draw(controller, result, before), has_failed(result))


async def record_to(path: Path, session: Session, controller: str, typed_key: str) -> Report:
    """Asks the service itself, which must know the caller to tell what they may read."""
    key = await _key_for_gateway(session, typed_key)
    # With `dry_run`, a service that ignores `record` still writes nothing.
    request = pb.ReconcileRequest(key=key, dry_run=True, record=True)
    replica = await _last_replica(session, controller, key)
    result = await session.ask_service(controller, request, pb.ReconcileResponse, prefer=replica)
    if not result.HasField("recording"):
        raise OarlockError(
            f"{controller} made a dry run and sent no recording: it was built on an earlier "
            "release of the SDK, or without it"
        )
    try:
        path.write_bytes(result.recording.text.encode())
    except OSError as error:
        raise InvalidInput(f"cannot write {path}: {error.strerror}") from None

    page = draw(controller, result, await _current_objects(session, result.actions)).blank()
    draw_left_out(page, result.recording.left_out)
    page.blank().command("To run it again", f"oarlock replay {shlex.quote(str(path))}")
    data = as_json(result) | {
        "recording": {"file": str(path), "leftOut": [*result.recording.left_out]}
    }
    return Report(data, page, has_failed(result))


async def _last_replica(session: Session, controller: str, key: str) -> str:
    """The one that ran the key last, whose memory may play a part."""
    with contextlib.suppress(AccessDenied, NoAnswer):
        request = InspectRequest(controller=controller, key=key)
        runs = (await session.ask_gateway(request, InspectResponse)).runs
        return runs[0].replica if runs else ""
    return ""


async def _key_for_gateway(session: Session, text: str) -> str:
    """Two segments are the API's NAMESPACE/NAME, unless -n has given the namespace already, or the
    first is the kind ClusterStartupCPUBoost, which takes none.
    """
    namespace = session.options.namespace
    match text.split("/"):
        case [name]:
            return f"{await session.namespace()}/{name}"
        case [first, _] if namespace and first != namespace:
            return str(await resolve_key(session, [text]))
        case [first, _] if _CLUSTER_BOOST.fullmatch(first):
            return str(await resolve_key(session, [text]))
    return text


async def _current_objects(session: Session, actions: Sequence[pb.Action]) -> dict[str, Object]:
    """The objects that a dry run would change, as far as the user can read them."""
    found = {}
    for key in dict.fromkeys(each.object for each in actions if each.verb in ("patch", "apply")):
        with contextlib.suppress(OarlockError):
            kube = await session.kube()
            if obj := await kube.get(Key.parse(key)):
                found[key] = obj
    return found


def draw(controller: str, result: pb.ReconcileResponse, before: Mapping[str, Object]) -> Page:
    namespace = result.key.partition("/")[0]
    page = Page().line((controller, BOLD), f" {result.key}")
    page.field("Outcome", describe_outcome(result), f": {result.summary}")
    if result.dry_run_reason:
        page.field("Ran dry", (result.dry_run_reason, WARN))
    if result.HasField("requeue_after") and not result.dry_run:
        page.field("Next run", f"in {short_duration(result.requeue_after.ToTimedelta())}")
    page.field("Trace", (result.trace_id, DIM))
    for action in result.actions:
        page.blank().line((describe_action(action, namespace), BOLD))
        draw_diff(page, diff(action, before.get(action.object)))
    return page.blank().line(_conclusion(result))


def _conclusion(result: pb.ReconcileResponse) -> str:
    actions = count(len(result.actions), "action")
    if result.actions and result.dry_run:
        return f"{actions}, not taken: this was a dry run."
    if result.actions:
        return f"{actions} taken."
    if result.changed:
        return "Its actions are on kinds that you may not read."
    return "Nothing was changed." if has_failed(result) else "Nothing to change."
