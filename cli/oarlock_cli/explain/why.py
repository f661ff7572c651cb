"""Explains an object: for each key that has to do with it, its last run and what it waits for."""

import asyncio
import contextlib
import functools
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, timedelta
from typing import Any

from oarlock import times
from oarlock.errors import OarlockError
from oarlock.keys import POD, Key, Kind
from oarlock.kube import Forbidden
from oarlock.v1 import controller_pb2
from oarlock.v1 import gateway_pb2 as pb
from oarlock_cli.client import hints
from oarlock_cli.client.health import is_down
from oarlock_cli.client.object_names import no_such_object, resolve_key
from oarlock_cli.client.remedies import describe_with_remedy
from oarlock_cli.client.session import Session
from oarlock_cli.errors import AccessDenied, DoesNotExist, NoAnswer
from oarlock_cli.explain import attention, past_writes, pod_boost, transitions
from oarlock_cli.explain.past_writes import PastWrites
from oarlock_cli.options import ClientOptions, Format
from oarlock_cli.output.local_time import LocalTime
from oarlock_cli.output.page import BAD, BOLD, DIM, WARN, Page
from oarlock_cli.output.report import Report, as_json
from oarlock_cli.output.results import describe_action, describe_outcome
from oarlock_cli.output.wording import (
    ago,
    count,
    kind_name,
    kind_plural,
    object_title,
    short_duration,
    short_key,
)

_NODE = Kind("Node")
_WORKLOAD_GROUPS = ("apps", "batch")
_MOST_RELATIONS = 20
_MOST_ITEMS = 6


@dataclass(frozen=True)
class RelatedKey:
    """A controller's key that reconciles the object, reads it, or lately wrote it."""

    relation: pb.Relation
    inspection: pb.InspectResponse
    """What the gateway knows of the key."""
    status: str = ""
    """The controller's own words on it."""
    status_error: str = ""
    """Why the controller could not be asked."""

    def as_json(self) -> dict[str, Any]:
        return as_json(self.relation) | {
            "status": self.status,
            "statusError": self.status_error,
            "inspect": as_json(self.inspection),
        }


async def report(session: Session, words: Sequence[str], *, utc: bool = False) -> Report:
    key, local = await resolve_key(session, words), LocalTime.current(utc=utc)
    reading = asyncio.create_task(past_writes.read(session, key))
    try:
        return await _explain(session, key, reading, local)
    except (NoAnswer, DoesNotExist) as error:
        # In a failover, or after a deletion, a person still gets the history. A script gets no
        # half of a document, and for a deleted pod the error points to `timeline`.
        is_deleted_pod = isinstance(error, DoesNotExist) and key.kind == POD
        if session.options.output is Format.JSON or is_deleted_pod or not (past := await reading):
            raise
        page = Page().line((object_title(key), BOLD))
        past_writes.draw(page, key, past, (), local)
        return Report({}, page, error=error)
    finally:
        reading.cancel()
        await asyncio.wait([reading])


async def _explain(
    session: Session, key: Key, reading: Awaitable[PastWrites], local: LocalTime
) -> Report:
    answer = await session.ask_gateway(pb.RelatedRequest(object=str(key)), pb.RelatedResponse)
    exists = answer.cached or await _exists(session, key)
    # The gateway remembers a deleted pod's keys for a while, but `timeline` explains it better.
    if not exists and (key.kind == POD or not answer.relations):
        raise no_such_object(key, session.options)
    relations = sorted(answer.relations, key=lambda each: (not each.root, not each.wrote))
    controllers = await _controllers(session)
    shown = await asyncio.gather(*(_inspect(session, each) for each in relations[:_MOST_RELATIONS]))
    held = None
    if key.kind == _NODE and (not controllers or transitions.CONTROLLER in controllers):
        held = await transitions.check_node(session, key.name)
    elif key.kind == POD and any(each.controller == transitions.CONTROLLER for each in relations):
        held = await transitions.check_pods(session, [key])
    boost = await pod_boost.read(session, key, controllers or None)
    down = {name: status.problem for name, status in controllers.items() if is_down(status)}
    past = await reading
    if past.problem and controllers and past_writes.OBSERVER not in controllers:
        past = PastWrites(problem="there is no observer to keep them")

    page = Page().line((object_title(key), BOLD), ("" if exists else " does not exist now", WARN))
    if held:
        transitions.draw(page, held, session.options, whole_node=key.kind == _NODE)
    if boost:
        pod_boost.draw(page.blank(), boost)
    for related in shown:
        draw(page.blank(), key, related, session.options)
    if len(relations) > len(shown):
        page.blank().line(f"And {count(len(relations) - len(shown), 'more key')} read it.")
    if not shown and key.kind != _NODE:
        lately = " or reads it" if past else ", reads it, or has lately written it"
        page.blank().line(f"No controller reconciles it{lately}.")
    past_writes.draw(page, key, past, {each.controller for each in relations}, local)
    for name, problem in down.items():
        page.blank().line((f"{name} is down", BAD), f", so its keys wait: {problem}")
    if not past.problem and (key.kind.group in _WORKLOAD_GROUPS or key.kind in (POD, _NODE)):
        page.blank().command("What happened to it", hints.timeline(session.options, key))
    data = {
        "object": str(key),
        "exists": exists,
        "relations": [related.as_json() for related in shown],
        "transitions": held.as_json() if held else [],
        "boost": boost.as_json() if boost else None,
        "down": down,
        "history": past.as_json(),
    }
    return Report(data, page)


async def _exists(session: Session, key: Key) -> bool:
    """An object that the user may not read is taken to exist."""
    with contextlib.suppress(Forbidden):
        kube = await session.kube()
        return await kube.get(key) is not None
    return True


async def _controllers(session: Session) -> dict[str, pb.ControllerStatus]:
    with contextlib.suppress(AccessDenied):  # a user of one namespace gets no overview
        return {each.name: each for each in (await session.overview()).controllers}
    return {}


async def _inspect(session: Session, relation: pb.Relation) -> RelatedKey:
    request = pb.InspectRequest(controller=relation.controller, key=relation.key)
    inspection = await session.ask_gateway(request, pb.InspectResponse)
    try:
        status = await session.ask_service(
            relation.controller,
            controller_pb2.StatusRequest(key=relation.key),
            controller_pb2.StatusResponse,
        )
    except OarlockError as error:
        return RelatedKey(relation, inspection, status_error=describe_with_remedy(error))
    return RelatedKey(relation, inspection, status.key_status)


def draw(page: Page, key: Key, related: RelatedKey, options: ClientOptions) -> None:
    """The section of one related key. `key` is that of the object being explained."""
    relation, inspection = related.relation, related.inspection
    purpose = "" if relation.key == str(key) else f", for {short_key(relation.key, key.namespace)}"
    page.line((relation.controller, BOLD), f" {_verb(relation, key)} it{purpose}")
    draw_field: Callable[..., object] = page.field
    if relation.controller == transitions.CONTROLLER:  # others may quote a container's words
        draw_field = functools.partial(transitions.draw_reason, page, options)
        if key.kind == _NODE:
            page.field("Scope", "the whole policy, with its pods on other nodes")
    if related.status_error:
        page.field("Now", (f"unknown, as {related.status_error}", BAD))
    elif related.status:
        for number, line in enumerate(related.status.split("\n")):
            draw_field("" if number else "Now", line)
    attention.draw_fields(draw_field, inspection.attention, key, related.status)
    if inspection.paused and inspection.paused not in related.status:
        page.field("Paused", (inspection.paused, WARN))
    if inspection.throttled:
        page.field("Hot loop", (inspection.throttled, WARN))
    if inspection.runs:
        _draw_last_run(page, related)
    _draw_writes(page, key, inspection.runs, is_root=relation.root)
    page.field("Waits for", _waits_for(inspection, key.namespace))
    if inspection.runs and relation.root:
        page.field("Trace", (inspection.runs[0].result.trace_id, DIM))


def _verb(relation: pb.Relation, key: Key) -> str:
    if relation.wrote and not relation.root:
        return "wrote"
    if relation.key == str(key):
        return "reconciles"
    return "follows" if relation.root else "reads"


def _draw_last_run(page: Page, related: RelatedKey) -> None:
    run, failures = related.inspection.runs[0], related.inspection.failures
    streak = f" ({failures} in a row)" if failures > 1 else ""
    took = short_duration(run.duration.ToTimedelta())
    summary = "" if run.result.summary in related.status else f": {run.result.summary}"
    details = f"{streak} in {took}, {ago(run.start_time)}{summary}"
    page.field("Last run", describe_outcome(run.result), details)
    page.field("Woken by", run.cause)


def _draw_writes(page: Page, key: Key, runs: Sequence[pb.Run], *, is_root: bool) -> None:
    """The latest run that wrote the object or, if the object is the key's root, anything."""
    for run in runs:
        actions = [each for each in run.result.actions if is_root or each.object == str(key)]
        if actions:
            label = "Held back" if run.result.dry_run else "Wrote"
            page.field(label, f"{count(len(actions), 'action')}, {ago(run.start_time)}")
            for action in actions[:_MOST_ITEMS]:
                page.field("", describe_action(action, key.namespace))
            if len(actions) > _MOST_ITEMS:
                page.field("", f"and {len(actions) - _MOST_ITEMS} more")
            return


def _waits_for(inspection: pb.InspectResponse, namespace: str) -> str:
    if inspection.state == pb.KEY_STATE_RUNNING:
        return "the end of the reconcile in hand"
    if inspection.state == pb.KEY_STATE_QUEUED:
        return "a free replica"
    read = [short_key(inspection.key, namespace)] if inspection.rooted else []
    read = list(dict.fromkeys([*read, *map(_describe_query, inspection.dependencies)]))
    if len(read) > _MOST_ITEMS + 1:
        read[_MOST_ITEMS:] = [f"{len(read) - _MOST_ITEMS} more"]
    waits = [f"a change to {', '.join(read)}"] if read else []
    if inspection.state == pb.KEY_STATE_SCHEDULED:
        left = inspection.next_run_time.ToDatetime(UTC) - times.now()
        what = "a retry" if inspection.failures else "a timer"
        when = f"in {short_duration(left)}" if left > timedelta() else "that is due"
        waits.insert(0, f"{what} {when}")
    return ", or ".join(waits) or "nothing"


def _describe_query(query: pb.Query) -> str:
    return f"{kind_name(query.kind)}/{query.name}" if query.name else kind_plural(query.kind)
