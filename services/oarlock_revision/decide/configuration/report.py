"""A Configuration's state in words, and when it needs a person."""

from collections.abc import Collection
from dataclasses import replace

from oarlock.attention import Attention
from oarlock.errors import Lines
from oarlock.keys import Object
from oarlock.objects import annotations, condition
from oarlock.times import parse_time
from oarlock_revision.decide import attention
from oarlock_revision.decide.configuration.record import (
    ConfigurationRecord,
    OwnedRevision,
    service_of,
)
from oarlock_revision.decide.configuration.routing_state import Demand, is_stopping
from oarlock_revision.model.conditions import READY, Condition, is_observed, stored_condition
from oarlock_revision.model.names import SERVING_STATE


def summary(configuration: Object) -> str:
    name, record = configuration["metadata"]["name"], ConfigurationRecord.of(configuration)
    ready = stored_condition(configuration)
    if not is_observed(configuration):
        return f"{name} has a template that has not been looked at yet"
    if ready.status == "True":
        return f"{name} is Ready, with the Revision {record.latest_ready}"
    fallback = f"; its latest ready Revision is {record.latest_ready}"
    return f"{name} is not Ready: {ready}{fallback if record.latest_ready else ''}"


def explanation(configuration: Object, revisions: Collection[OwnedRevision], demand: Demand) -> str:
    """The summary, a line for each Revision that runs or should, and a count of the rest."""
    newest_first = sorted(revisions, key=lambda each: -each.generation)
    states = {each.name: _state(each, demand) for each in newest_first}
    lines = [f"{name} {state}" for name, state in states.items() if state]
    if parked := len(states) - len(lines):
        lines.append(f"{parked} {'Revision is' if parked == 1 else 'Revisions are'} parked")
    return Lines([summary(configuration), *lines])


def attention_for(
    configuration: Object, obstacle: Condition | None, revisions: Collection[OwnedRevision]
) -> list[Attention]:
    """A Service reports for its Configuration, and a Revision that no Service made for itself."""
    if service_of(configuration):
        return []
    items = [  # these count on a Service that has been deleted without them
        replace(item, problem=f"{each.name} is {item.problem}")
        for each in revisions
        if not each.is_parked and attention.is_made_for_a_service(each.object)
        for item in attention.attention_for(each.object, each.object)
    ]
    if obstacle and obstacle.status == "False":
        stored = condition(configuration, READY) or {}
        since = stored.get("lastTransitionTime") if stored.get("status") == "False" else None
        items.append(
            Attention(f"not Ready: {obstacle}", since=parse_time(since) if since else None)
        )
    return items


def _state(revision: OwnedRevision, demand: Demand) -> str:
    """Empty for one that is parked, and should be."""
    if forced := annotations(revision.object).get(SERVING_STATE):
        return f"is {forced}, because its annotation {SERVING_STATE} says so"
    if not (need := demand.need_for(revision)):
        return "" if revision.is_parked else "is about to be parked"
    if is_stopping(revision, demand.now):
        return f"will be woken once its old pods have stopped: {need.reason}"
    return f"{'is about to be woken' if revision.is_parked else 'is active'}: {need.reason}"
