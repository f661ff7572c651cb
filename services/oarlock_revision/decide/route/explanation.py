"""A Route's status in words, and when it needs a person."""

import contextlib
from datetime import timedelta

from oarlock.attention import Attention
from oarlock.errors import InvalidInput, Lines
from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import condition, controller_of
from oarlock.times import format_time, parse_time
from oarlock_revision.decide.route.hosts import shares_of
from oarlock_revision.decide.route.status import INGRESS
from oarlock_revision.model.conditions import READY, stored_condition
from oarlock_revision.model.names import KNATIVE_SERVICE
from oarlock_revision.model.route_record import RouteRecord, Routing

_GRACE_FOR_A_RELEASE = timedelta(minutes=10)


def describe_shares(routing: Routing) -> str:
    return ", ".join(f"{percent}% to {name}" for name, percent in shares_of(routing).items())


def summary(route: Object) -> str:
    name, ready = route["metadata"]["name"], stored_condition(route)
    if ready.status != "True":
        return f"{name} is not Ready: {ready}"
    return f"{name} is Ready, and sends {describe_shares(RouteRecord.of(route).settled)}"


def explanation(route: Object) -> str:
    """The summary, and a line for each host and each drain."""
    record, ingress = RouteRecord.of(route), stored_condition(route, INGRESS)
    lines = [summary(route)]
    if record.settled:
        lines.append(f"{dig(route, 'status', 'url')} sends {describe_shares(record.settled)}")
    for entry in dig(route, "status", "traffic", default=()):
        if entry.get("tag"):
            lines.append(f"{entry.get('url')} leads to {entry.get('revisionName')}")
    if record.moving_to:
        lines.append(f"a move is under way: {describe_shares(record.moving_to)}")
    if ingress.message and ingress != stored_condition(route):
        lines.append(str(ingress))
    for name, end in sorted(record.draining.items()):
        when = f"until {format_time(end)}" if end else "once the move has finished"
        lines.append(f"{name} drains {when}")
    return Lines(lines)


def attention_for(route: Object, stored: Object) -> list[Attention]:
    """`stored` differs from `route` in a dry run. A Service speaks for its own Route."""
    ready = stored_condition(route)
    if ready.status == "True" or dig(controller_of(route), "kind") == KNATIVE_SERVICE.name:
        return []
    since = None
    if stored_condition(stored).status != "True":
        with contextlib.suppress(InvalidInput):
            since = parse_time(dig(condition(stored, READY), "lastTransitionTime", default=""))
    grace = timedelta() if ready.status == "False" else _GRACE_FOR_A_RELEASE
    return [Attention(f"not Ready: {ready}", since=since, grace=grace)]
