"""Whether requests go where the plan says: by the Services' endpoints, and by the Gateway."""

from collections.abc import Iterator

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import controller_of
from oarlock_revision.decide.leftovers import is_about_to_go
from oarlock_revision.decide.route.children import parent_reference, surplus
from oarlock_revision.decide.route.hosts import Host, gaining, shares_of
from oarlock_revision.decide.route.plan import Plan
from oarlock_revision.model.conditions import (
    NOT_OWNED,
    TRUE,
    Condition,
    failed,
    stored_condition,
    sum_up,
    unknown,
)
from oarlock_revision.model.names import GATEWAY
from oarlock_revision.model.route.view import GatewayView, RouteView

_NOT_CONFIGURED = "IngressNotConfigured"


def addresses_have_moved(plan: Plan, view: RouteView) -> bool:
    """Whether the children follow the plan, and each Service's slices list only the new pods."""
    is_written = plan.routing and not (gaining(plan.hosts, view) or surplus(plan, view))
    return bool(is_written) and all(_lists_its_pods(host, view) for host in plan.hosts)


def gateway_has_let_go(view: RouteView) -> bool:
    """Whether no Gateway can still follow an earlier form of the HTTPRoutes."""
    if not view.public or view.public.has_no_gateway:
        return True
    own = view.owned(view.http_routes).values()
    return not view.public.http_routes_error and all(_entries(obj, view.public) for obj in own)


def gateway_has_accepted(plan: Plan, view: RouteView) -> bool:
    """A host that can have no HTTPRoute need not wait for one, unless it has a split."""
    if not view.public:
        return True
    return not view.public.http_routes_error and all(
        _verdict(host, view, view.public) == TRUE
        if view.can_publish(host.name)
        else len(host.shares) == 1
        for host in plan.hosts
    )


def ingress_ready(plan: Plan, view: RouteView, *, is_moving: bool) -> Condition:
    parts = [*_clashes(view), *_public_parts(plan, view)]
    if not plan.routing:
        parts.append(unknown(_NOT_CONFIGURED, "it waits for the targets"))
    elif is_moving:
        moving = ", ".join(shares_of(plan.routing))
        parts.append(unknown(_NOT_CONFIGURED, f"traffic is moving to {moving}"))
    if (outcome := sum_up(parts)) != TRUE:
        return outcome
    if split := next((host for host in plan.hosts if len(host.shares) > 1), None):
        note = f"the in-cluster address cannot split, and leads to {split.selected} alone"
        return Condition("True", message=f"the split applies to the public URL; {note}")
    return TRUE


def _lists_its_pods(host: Host, view: RouteView) -> bool:
    if view.pods_behind(host.name, ready=False) - view.pods_of(host.selected, ready=False):
        return False
    has_pods = view.pods_of(host.selected, ready=True)
    return bool(view.pods_behind(host.name, ready=True)) or not has_pods


def _clashes(view: RouteView) -> Iterator[Condition]:
    for found in (view.services, view.http_routes):
        for name, obj in sorted(view.in_the_way(found).items()):
            # A bare "Service" would read as the Knative Service, which has the same name.
            kind = "core Service" if found is view.services else obj["kind"]
            what, owner = f"the {kind} {name}", controller_of(obj) or {}
            if is_about_to_go(obj, view.route):
                yield unknown(_NOT_CONFIGURED, f"{what} is being deleted, and will be made again")
            elif owner:
                yield failed(NOT_OWNED, f"{what} belongs to the {owner['kind']} {owner['name']}")
            else:
                problem = f"{what} exists and is not controlled by this Route"
                yield failed(
                    NOT_OWNED, f"{problem}: use another name, or delete it if it is unused"
                )


def _public_parts(plan: Plan, view: RouteView) -> Iterator[Condition]:
    if not (public := view.public):
        return
    what = f"the Gateway {public.name}"
    if not public.is_served:
        yield unknown(_NOT_CONFIGURED, f"{what} cannot be used: Gateway API is not installed")
    elif error := public.error:
        yield unknown(_NOT_CONFIGURED, f"{what} cannot be used: {error}")
    elif not public.gateway:
        yield unknown(_NOT_CONFIGURED, f"{what} does not exist")
    elif (programmed := stored_condition(public.gateway, "Programmed")).status == "False":
        message = f"{what} is not programmed: {programmed.message}".removesuffix(": ")
        yield failed(programmed.reason or _NOT_CONFIGURED, message)
    elif programmed.status == "Unknown":
        yield unknown(_NOT_CONFIGURED, f"{what} is not programmed yet")
    yield from (_verdict(h, view, public) for h in plan.hosts if view.can_publish(h.name))


def _verdict(host: Host, view: RouteView, public: GatewayView) -> Condition:
    """The Gateway's, on the host's HTTPRoute as it is now."""
    gateway, what = f"the Gateway {public.name}", f"the HTTPRoute {host.name}"
    problems = {
        "Accepted": f"{gateway} does not accept {what}",
        "ResolvedRefs": f"{gateway} cannot use a backend of {what}",
    }
    waiting = unknown(_NOT_CONFIGURED, f"{gateway} has not yet accepted {what}")

    def part(conditions: dict[str, Object], type_: str) -> Condition:
        entry = conditions.get(type_, {})
        if entry.get("status") == "False":
            message = f"{problems[type_]}: {entry.get('message') or ''}".removesuffix(": ")
            return failed(entry.get("reason") or _NOT_CONFIGURED, message)
        return TRUE if entry.get("status") == "True" else waiting

    entries = _entries(public.http_routes.get(host.name), public)
    verdicts = [sum_up(part(conditions, type_) for type_ in problems) for conditions in entries]
    # A controller may also refuse a Gateway that is not its own. Only the right one accepts.
    return TRUE if TRUE in verdicts else sum_up(verdicts or [waiting])


def _entries(http_route: Object | None, public: GatewayView) -> list[dict[str, Object]]:
    """For each entry of `status.parents` about our Gateway, its current conditions by type."""
    if not http_route:
        return []
    metadata = http_route["metadata"]
    defaults = {"group": GATEWAY.group, "kind": GATEWAY.name, "namespace": metadata["namespace"]}
    entries = (
        {
            condition["type"]: condition
            for condition in parent.get("conditions") or ()
            if condition.get("observedGeneration") == metadata.get("generation", 1)
        }
        for parent in dig(http_route, "status", "parents", default=())
        if defaults | parent.get("parentRef", {}) == parent_reference(public.name)
    )
    return [entry for entry in entries if entry]
