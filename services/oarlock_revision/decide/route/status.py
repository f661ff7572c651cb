"""How far a move has come, as the Route's status records it."""

from dataclasses import replace
from datetime import datetime, timedelta

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock_revision.decide.route import ingress
from oarlock_revision.decide.route.hosts import gaining
from oarlock_revision.decide.route.plan import Plan
from oarlock_revision.model.conditions import TRUE, Condition, status_with
from oarlock_revision.model.route.options import RouteOptions
from oarlock_revision.model.route.view import RouteView
from oarlock_revision.model.route_record import RouteRecord, entries_of, revisions_of

ASSIGNED = "AllTrafficAssigned"
INGRESS = "IngressReady"

_NO_CERTIFICATE = Condition("True", "TLSNotEnabled", "Oarlock makes no certificates")


def next_record(plan: Plan, view: RouteView, options: RouteOptions, now: datetime) -> RouteRecord:
    """It holds for the children as they are in `view`, so before they are written and after."""
    record = RouteRecord.of(view.route)
    record = replace(
        record,
        draining={name: end for name, end in record.draining.items() if not end or end > now},
        short_of_pods=plan.short_of_pods,
        published=bool(view.public and (record.published or plan.hosts)),
    )
    is_settled = entries_of(plan.routing) == entries_of(record.settled) and not record.moving_to
    if not plan.routing or (is_settled and not gaining(plan.hosts, view)):
        return record

    losing = revisions_of(record.settled + record.moving_to)
    draining = {**record.draining, **dict.fromkeys(losing)}
    draining = {k: end for k, end in draining.items() if k not in revisions_of(plan.routing)}
    record = replace(record, moving_to=plan.routing, draining=draining)
    if not (ingress.addresses_have_moved(plan, view) and ingress.gateway_has_let_go(view)):
        return record
    if ingress.gateway_has_accepted(plan, view):
        record = replace(record, settled=plan.routing, moving_to=())
    # Even under a Gateway that refuses, or else each release would leave one more Revision active.
    end, shown = _rounded_up(now + options.drain_period), revisions_of(record.settled)
    ends = {name: end for name, known in draining.items() if not known and name not in shown}
    return replace(record, draining=draining | ends)


def build_status(
    plan: Plan,
    view: RouteView,
    record: RouteRecord,
    options: RouteOptions,
    now: datetime,
    refusal: Condition = TRUE,
) -> Object:
    """`refusal` is the API server's, of a child."""
    route = view.route
    ready = ingress.ingress_ready(plan, view, is_moving=bool(record.moving_to))
    conditions = {
        ASSIGNED: plan.assigned,
        INGRESS: ready if refusal == TRUE else refusal,
        "CertificateProvisioned": _NO_CERTIFICATE,
    }
    annotations = dig(route, "status", "annotations", default={}) | record.annotations()
    fields = {
        "url": options.url(route),
        "address": {"url": options.address(route)},
        "traffic": [t.status_entry(options.url(route, t.tag)) for t in record.settled],
        "annotations": {name: value for name, value in annotations.items() if value},
    }
    return status_with(route, conditions, fields, now)


def starts_a_drain(old: RouteRecord, new: RouteRecord) -> bool:
    return any(end and end != old.draining.get(name) for name, end in new.draining.items())


def changes_at(plan: Plan, record: RouteRecord) -> datetime | None:
    """When time alone will next change the status."""
    return min(filter(None, (plan.changes_at, *record.draining.values())), default=None)


def _rounded_up(moment: datetime) -> datetime:
    """The status holds whole seconds, and a drain must not be cut short."""
    return moment + timedelta(microseconds=-moment.microsecond % 1_000_000)
