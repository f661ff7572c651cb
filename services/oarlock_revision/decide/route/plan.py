"""Which routing a Route's children should have now: the one asked for, or the last that held."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

from oarlock_revision.decide.route import fitness
from oarlock_revision.decide.route.hosts import Host, gaining, hosts_of, shares_of, without_split
from oarlock_revision.decide.route.targets import resolve
from oarlock_revision.model.conditions import TRUE, Condition, failed, sum_up
from oarlock_revision.model.options import SpecOptions
from oarlock_revision.model.route.options import is_cluster_local
from oarlock_revision.model.route.view import RouteView
from oarlock_revision.model.route_record import RouteRecord, Routing

_SPLIT_UNSUPPORTED = "SplitUnsupported"
_MOST_BACKENDS = 16
"""In one rule of an HTTPRoute."""


@dataclass(frozen=True)
class Plan:
    assigned: Condition
    """`AllTrafficAssigned`."""
    routing: Routing = ()
    """Empty if the children must be left as they are."""
    hosts: list[Host] = field(default_factory=list)
    short_of_pods: Mapping[str, datetime] = field(default_factory=dict)
    changes_at: datetime | None = None
    """When time alone will change the answer."""


def plan_route(view: RouteView, options: SpecOptions, now: datetime) -> Plan:
    """It is all or nothing: while any target is unusable, none moves."""
    plan = _plan(view, options, now)
    has_no_address = view.name in view.in_the_way(view.services)
    return replace(plan, routing=(), hosts=[]) if has_no_address else plan


def _plan(view: RouteView, options: SpecOptions, now: datetime) -> Plan:
    record = RouteRecord.of(view.route)
    asked = resolve(view)
    if isinstance(asked, Condition):
        return _staying(Plan(asked), view, record)
    if view.public and (count := len(shares_of(asked))) > _MOST_BACKENDS:
        problem = f"{count} Revisions have a share, and a Gateway splits among {_MOST_BACKENDS}"
        return _staying(Plan(failed(_SPLIT_UNSUPPORTED, f"{problem} at most")), view, record)

    routing = _possible(asked, view)
    hosts = hosts_of(routing, view)
    waiting = _wait_for(gaining(hosts, view), view, record, options, now)
    # A followed Revision that weakens is its Configuration's to report. It holds up no move.
    named = (view.revisions[t.revision] for t in routing if not t.follows_latest)
    assigned = sum_up([waiting.assigned, *map(fitness.readiness, named)])
    if assigned != TRUE:
        return _staying(replace(waiting, assigned=assigned), view, record)
    return Plan(TRUE if routing == asked else _split_refusal(routing, view), routing, hosts)


def _possible(routing: Routing, view: RouteView) -> Routing:
    return routing if view.public else without_split(routing, view)


def _wait_for(
    names: list[str], view: RouteView, record: RouteRecord, options: SpecOptions, now: datetime
) -> Plan:
    """Its condition is True if all of these Revisions are fit."""
    outcomes, short_of_pods, deadlines = [], {}, []
    for name in names:
        revision, outcome = view.revisions[name], fitness.fitness(name, view, options)
        if outcome != TRUE and fitness.has_no_deadline(revision):
            since = record.short_of_pods.get(name) or now.replace(microsecond=0)
            short_of_pods[name] = since
            if (deadline := fitness.deadline(revision, since, options)) > now:
                deadlines.append(deadline)
            else:
                outcome = fitness.timed_out(outcome, deadline - since)
        outcomes.append(outcome)
    first = min(deadlines, default=None)
    return Plan(sum_up(outcomes), short_of_pods=short_of_pods, changes_at=first)


def _staying(blocked: Plan, view: RouteView, record: RouteRecord) -> Plan:
    """Finish a move that the children have already made, or else hold them at the settled routing.

    The latter repairs a deleted Service, and undoes half a move. One ready pod is enough for that.
    """
    for earlier, may_gain in ((record.moving_to, False), (record.settled, True)):
        routing = _possible(earlier, view)
        hosts = hosts_of(routing, view)
        if not routing or any(name not in view.revisions for h in hosts for name in h.shares):
            continue
        if all(may_gain and _can_answer(name, view) for name in gaining(hosts, view)):
            return replace(blocked, routing=routing, hosts=hosts)
    return blocked


def _can_answer(name: str, view: RouteView) -> bool:
    is_running = fitness.is_running_for(view.name, view.revisions[name])
    return is_running and bool(view.pods_of(name, ready=True))


def _split_refusal(routing: Routing, view: RouteView) -> Condition:
    (chosen,) = shares_of(routing)
    cause, remedy = "no Gateway is set", "set route-gateway on the revision service"
    if is_cluster_local(view.route):
        cause, remedy = "the Route is cluster-local", "make it public through a Gateway"
    return failed(
        _SPLIT_UNSUPPORTED,
        f"a split needs a Gateway, and {cause}, so {chosen} gets all requests: {remedy}, "
        "or give one Revision 100 percent and reach the others by tags",
    )
