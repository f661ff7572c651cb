"""The Object page: the facts of `oarlock why`, with the object's state and its neighbours."""

import asyncio
import contextlib
from http import HTTPStatus

from oarlock import times
from oarlock.errors import NotServed
from oarlock.keys import NAMESPACE, Key
from oarlock.v1 import transition_pb2
from oarlock_cli.client import hints
from oarlock_cli.client.kinds import KNATIVE_SERVICE, NODE, REVISION
from oarlock_cli.client.object_names import find_resource
from oarlock_cli.console.addresses import url
from oarlock_cli.console.pages.objects import graph
from oarlock_cli.console.pages.objects.slow_answers import ImpatientAsker
from oarlock_cli.console.problems import Problem
from oarlock_cli.console.visit import Redirect, View, Visit
from oarlock_cli.errors import DoesNotExist, NoAnswer
from oarlock_cli.facts.kept_answers import KeptAnswers
from oarlock_cli.facts.objects import (
    neighbours,
    past_writes,
    pod_boost,
    results,
    runs,
    state,
    transitions,
    why,
)
from oarlock_cli.facts.objects.past_writes import PastWrites
from oarlock_cli.facts.overview.attention import next_command
from oarlock_cli.output.wording import object_title

MOST_RUNS = 30
_MOST_NEIGHBOURS_LISTED = 300
_HISTORY_SECONDS = 5
_REFRESH_SECONDS = 4
_NODE_REFRESH_SECONDS = 10
"""A node's page asks about each of its pods."""
_OUTAGE = HTTPStatus.SERVICE_UNAVAILABLE
_HOLD_BADGES = {
    transition_pb2.VERDICT_BLOCKED: ("Held", "info", "clock"),
    transition_pb2.VERDICT_PENDING: ("Pending", "warn"),
    transition_pb2.VERDICT_PASSED: ("Passed Oarlock's rules", "ok"),
}
_WORDING = {
    "graphs": graph,
    "past_writes": past_writes,
    "pod_boost": pod_boost,
    "results": results,
    "run_facts": runs,
    "tone_of": state.tone_of,
    "transitions": transitions,
    "why_facts": why,
}
"""The templates word the facts with the same functions as the command."""


async def show(visit: Visit) -> View | Redirect:
    key, session = visit.key(), visit.session
    only_notable = visit.choice("runs", ("all", "notable")) == "notable"
    try:
        await state.check_scope(session, key)
    except NotServed:
        resources = await (await session.kube()).discovery.everything()
        with contextlib.suppress(DoesNotExist):  # it may be spelt as for kubectl
            if (kind := find_resource(resources, str(key.kind)).kind) != key.kind:
                return Redirect(url(visit.path, visit.query, kind=kind))
        raise
    asker = ImpatientAsker(visit.store)
    reading = asyncio.create_task(_read_history(visit, key))
    try:
        obj, explained = await asyncio.gather(
            visit.attempt(state.read(session, key)),
            # The history is shielded, since it is shown even if the gateway does not answer.
            visit.attempt(why.explain(session, key, asyncio.shield(reading), asker), seconds=15),
        )
        past = await reading
    finally:
        reading.cancel()

    if isinstance(obj, Problem) and isinstance(explained, Problem) and obj.status == _OUTAGE:
        raise NoAnswer(obj.message)  # the page then keeps what it showed, marked as stale

    found = None if isinstance(explained, Problem) else explained
    past = found.past if found else past
    live = None if isinstance(obj, Problem) else obj
    lists = visit.store.get(KeptAnswers)
    near = await neighbours.gather(await session.kube(), lists, key, live, found, past)
    all_runs = runs.runs_of(found) if found else []
    chosen = runs.fold([each for each in all_runs if each.is_notable or not only_notable])
    relations = found.relations if found else ()
    is_unknown = isinstance(explained, Problem) and explained.status == HTTPStatus.NOT_FOUND
    values = {
        "key": key,
        "state": state.state_of(live) if live else None,
        "is_gone": obj is None,
        "object_problem": obj if isinstance(obj, Problem) else None,
        "why": found,
        "why_problem": None if found or is_unknown else explained,
        "past": past,
        "answered_at": asker.oldest,
        "now": times.now(),
        "near": near,
        "graph": graph.lay_out(key, near.above.values(), near.below.values()),
        "most_listed": _MOST_NEIGHBOURS_LISTED,
        "runs": chosen[:MOST_RUNS],
        "run_count": len(all_runs),
        "runs_left_out": sum(map(len, chosen[MOST_RUNS:])),
        "only_notable": only_notable,
        "is_node": key.kind == NODE,
        "hold_badges": _HOLD_BADGES,
        "can_pause": key.kind == NAMESPACE or any(each.key == str(key) for each in relations),
        "links": _links(key),
        "command": hints.why(session.options, key),
        "next_command": lambda item: next_command(item, session.options),
        **_WORDING,
    }
    seconds = _NODE_REFRESH_SECONDS if key.kind == NODE else _REFRESH_SECONDS
    return View("objects/object.html", object_title(key), values, seconds)


async def _read_history(visit: Visit, key: Key) -> PastWrites:
    answer = await visit.store.get(KeptAnswers).get(
        ("past writes", key),
        lambda: past_writes.read(visit.session, key, seconds=_HISTORY_SECONDS),
    )
    return answer.value


def _links(key: Key) -> list[tuple[str, str, str]]:
    """The label, address and icon of each other page that shows the object."""
    links = []
    if key.kind == KNATIVE_SERVICE:
        address = url("/releases/service", namespace=key.namespace, name=key.name)
        links.append(("Releases", address, "releases"))
    if key.kind == NODE:
        links.append(("Plan a drain", url("/drains/plan", node=key.name), "drains"))
    if key.kind == NAMESPACE:
        links.append(("History", url("/history", namespace=key.name), "history"))
    elif why.has_timeline(key) or key.kind in (KNATIVE_SERVICE, REVISION):
        address = url("/history", namespace=key.namespace, kind=key.kind, name=key.name)
        links.append(("History", address, "history"))
    return links
