"""`oarlock why`."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC

from oarlock import times
from oarlock.errors import OarlockError
from oarlock.keys import POD, Key, Kind
from oarlock.kube import Forbidden
from oarlock.v1 import controller_pb2
from oarlock.v1 import gateway_pb2 as pb
from oarlock_cli.client import object_names
from oarlock_cli.client.session import Session, explained
from oarlock_cli.control.reconcile import headline, outcome
from oarlock_cli.errors import Refused
from oarlock_cli.explain import transitions
from oarlock_cli.explain.status import is_down
from oarlock_cli.output.page import BAD, BOLD, DIM, WARN, Page, Report, ago, as_json, brief, count

_NODE = Kind("Node")
_MOST_RELATIONS = 20
_MOST_ITEMS = 6


@dataclass(frozen=True)
class Account:
    """What one controller has to do with the object."""

    relation: pb.Relation
    inspection: pb.InspectResponse
    view: str = ""
    """The controller's own words on its key."""
    problem: str = ""
    """Why it could not be asked."""


async def report(session: Session, words: Sequence[str]) -> Report:
    key = await object_names.resolve(session, words)
    related = await session.ask_gateway(pb.RelatedRequest(object=str(key)), pb.RelatedResponse)
    exists = related.cached or await _exists(session, key)
    # The pods' keys are remembered for a while, but their story is the timeline's to tell.
    if not exists and (key.kind == POD or not related.relations):
        raise object_names.missing(key)
    relations = sorted(related.relations, key=lambda each: (not each.root, not each.wrote))
    controllers = await _controllers(session)
    accounts = await asyncio.gather(*(_account(session, r) for r in relations[:_MOST_RELATIONS]))
    held = None
    if key.kind == _NODE and (not controllers or transitions.CONTROLLER in controllers):
        held = await transitions.on_node(session, key.name)
    elif key.kind == POD and any(each.controller == transitions.CONTROLLER for each in relations):
        held = await transitions.on_pods(session, [key])
    down = {name: status.problem for name, status in controllers.items() if is_down(status)}

    page = Page().line(
        (object_names.title(key), BOLD), ("" if exists else " does not exist now", WARN)
    )
    if held:
        transitions.draw(page, held, whole_node=key.kind == _NODE)
    for account in accounts:
        draw(page.blank(), key, account)
    if len(relations) > len(accounts):
        page.blank().line(f"And {count(len(relations) - len(accounts), 'more key')} read it.")
    if not (accounts or key.kind == _NODE):
        page.blank().line("No controller reconciles it, reads it, or has lately written it.")
    for name, problem in down.items():
        page.blank().line((f"{name} is down", BAD), f", so its keys wait: {problem}")
    data = {
        "object": str(key),
        "exists": exists,
        "relations": [
            as_json(a.relation)
            | {"status": a.view, "statusError": a.problem, "inspect": as_json(a.inspection)}
            for a in accounts
        ],
        "transitions": held.as_json() if held else [],
        "down": down,
    }
    return Report(data, page)


async def _exists(session: Session, key: Key) -> bool:
    with contextlib.suppress(Forbidden):
        return await (await session.kube()).get(key) is not None
    return True


async def _controllers(session: Session) -> dict[str, pb.ControllerStatus]:
    with contextlib.suppress(Refused):  # a user of one namespace gets no overview
        return {each.name: each for each in (await session.overview()).controllers}
    return {}


async def _account(session: Session, relation: pb.Relation) -> Account:
    request = pb.InspectRequest(controller=relation.controller, key=relation.key)
    inspection = await session.ask_gateway(request, pb.InspectResponse)
    try:
        status = await session.ask_service(
            relation.controller,
            controller_pb2.StatusRequest(key=relation.key),
            controller_pb2.StatusResponse,
        )
    except OarlockError as error:
        return Account(relation, inspection, problem=explained(error))
    return Account(relation, inspection, status.key_status)


def draw(page: Page, key: Key, account: Account) -> None:
    relation, state = account.relation, account.inspection
    own = relation.key == str(key)
    verb = "reconciles" if own else "follows" if relation.root else "reads"
    verb = "wrote" if relation.wrote and not relation.root else verb
    purpose = "" if own else f", for {object_names.short(relation.key, key.namespace)}"
    page.line((relation.controller, BOLD), f" {verb} it{purpose}")
    if account.problem:
        page.field("Now", (f"unknown, as {account.problem}", BAD))
    elif account.view:
        page.field("Now", account.view)
    if state.paused and state.paused not in account.view:
        page.field("Paused", (state.paused, WARN))
    if state.throttled:
        page.field("Hot loop", (state.throttled, WARN))
    if last := next(iter(state.runs), None):
        result = last.result
        failures = f" ({state.failures} in a row)" if state.failures > 1 else ""
        summary = "" if result.summary in account.view else f": {result.summary}"
        took = brief(last.duration.ToTimedelta())
        page.field(
            "Last run", outcome(result), f"{failures} in {took}, {ago(last.start_time)}{summary}"
        )
        page.field("Woken by", last.cause)
    _writes(page, key, state.runs, own=relation.root)
    page.field("Waits for", _waits_for(state, key.namespace))
    if last and relation.root:
        page.field("Trace", (last.result.trace_id, DIM))


def _writes(page: Page, key: Key, runs: Sequence[pb.Run], *, own: bool) -> None:
    """The latest run that wrote the object or, for a key of its own, anything."""
    for run in runs:
        if actions := [each for each in run.result.actions if own or each.object == str(key)]:
            label = "Held back" if run.result.dry_run else "Wrote"
            page.field(label, f"{count(len(actions), 'action')}, {ago(run.start_time)}")
            for action in actions[:_MOST_ITEMS]:
                page.field("", headline(action, key.namespace))
            if len(actions) > _MOST_ITEMS:
                page.field("", f"and {len(actions) - _MOST_ITEMS} more")
            return


def _waits_for(state: pb.InspectResponse, namespace: str) -> str:
    if state.state == pb.KEY_STATE_RUNNING:
        return "the end of the reconcile in hand"
    if state.state == pb.KEY_STATE_QUEUED:
        return "a free replica"
    read = [object_names.short(state.key, namespace)] if state.rooted else []
    read = list(dict.fromkeys([*read, *map(_subject, state.dependencies)]))
    if len(read) > _MOST_ITEMS + 1:
        read[_MOST_ITEMS:] = [f"{len(read) - _MOST_ITEMS} more"]
    waits = [f"a change to {', '.join(read)}"] if read else []
    if state.state == pb.KEY_STATE_SCHEDULED:
        left = state.next_run_time.ToDatetime(UTC) - times.now()
        waits.insert(0, f"{'a retry' if state.failures else 'a timer'} in {brief(left)}")
    return ", or ".join(waits) or "nothing"


def _subject(query: pb.Query) -> str:
    kind = query.kind.partition(".")[0]
    return f"{kind}/{query.name}" if query.name else f"{kind}s"
