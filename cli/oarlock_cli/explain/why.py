"""Explains an object: for each key that has to do with it, its last run and what it waits for."""

import asyncio
import functools
from collections.abc import Callable, Sequence

from oarlock.keys import POD, Key
from oarlock.v1 import gateway_pb2 as pb
from oarlock_cli.client import hints
from oarlock_cli.client.kinds import NODE
from oarlock_cli.client.object_names import resolve_key
from oarlock_cli.client.session import Session
from oarlock_cli.errors import DoesNotExist, NoAnswer
from oarlock_cli.explain import attention, past_writes, pod_boost, transitions, why_json
from oarlock_cli.facts.objects.past_writes import read as read_past_writes
from oarlock_cli.facts.objects.results import describe_action, describe_outcome, has_failed
from oarlock_cli.facts.objects.transitions import CONTROLLER as TRANSITION_RULE
from oarlock_cli.facts.objects.why import (
    Asker,
    Explanation,
    RelatedKey,
    explain,
    has_timeline,
    verb,
    waits_for,
)
from oarlock_cli.options import ClientOptions, Format
from oarlock_cli.output.local_time import LocalTime
from oarlock_cli.output.page import BAD, BOLD, DIM, GOOD, WARN, Page
from oarlock_cli.output.report import Report
from oarlock_cli.output.wording import ago, count, object_title, short_duration, short_key

_MOST_ITEMS = 6


async def report(session: Session, words: Sequence[str], *, utc: bool = False) -> Report:
    key, local = await resolve_key(session, words), LocalTime.current(utc=utc)
    reading = asyncio.create_task(read_past_writes(session, key))
    try:
        found = await explain(session, key, reading, Asker())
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
    return Report(why_json.to_json(found), _draw_all(found, session.options, local))


def _draw_all(found: Explanation, options: ClientOptions, local: LocalTime) -> Page:
    key, shown, past = found.key, found.related, found.past
    page = Page().line(
        (object_title(key), BOLD), ("" if found.exists else " does not exist now", WARN)
    )
    if found.held:
        transitions.draw(page, found.held, options, whole_node=key.kind == NODE)
    if found.boost:
        pod_boost.draw(page.blank(), found.boost)
    for boost in found.workload_boosts:
        pod_boost.draw_of_workload(page.blank(), boost)
    for related in shown:
        draw(page.blank(), key, related, options)
    if len(found.relations) > len(shown):
        page.blank().line(f"And {count(len(found.relations) - len(shown), 'more key')} read it.")
    if not shown and key.kind != NODE:
        lately = " or reads it" if past else ", reads it, or has lately written it"
        page.blank().line(f"No controller reconciles it{lately}.")
    past_writes.draw(page, key, past, found.controllers, local)
    for name, problem in found.down.items():
        page.blank().line((f"{name} is down", BAD), f", so its keys wait: {problem}")
    if not past.problem and has_timeline(key):
        page.blank().command("What happened to it", hints.timeline(options, key))
    return page


def draw(page: Page, key: Key, related: RelatedKey, options: ClientOptions) -> None:
    """The section of one related key. `key` is that of the object being explained."""
    relation, inspection = related.relation, related.inspection
    purpose = "" if relation.key == str(key) else f", for {short_key(relation.key, key.namespace)}"
    page.line((relation.controller, BOLD), f" {verb(relation, key)} it{purpose}")
    draw_field: Callable[..., object] = page.field
    if relation.controller == TRANSITION_RULE:  # others may quote a container's words
        draw_field = functools.partial(transitions.draw_reason, page, options)
        if key.kind == NODE:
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
    page.field("Waits for", waits_for(inspection, key.namespace))
    if inspection.runs and relation.root:
        page.field("Trace", (inspection.runs[0].result.trace_id, DIM))


def _draw_last_run(page: Page, related: RelatedKey) -> None:
    run, failures = related.inspection.runs[0], related.inspection.failures
    streak = f" ({failures} in a row)" if failures > 1 else ""
    took = short_duration(run.duration.ToTimedelta())
    summary = "" if run.result.summary in related.status else f": {run.result.summary}"
    details = f"{streak} in {took}, {ago(run.start_time)}{summary}"
    outcome = describe_outcome(run.result), BAD if has_failed(run.result) else GOOD
    page.field("Last run", outcome, details)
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
