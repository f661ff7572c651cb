"""Reading a Route's targets and children, by name or by label, and never a whole namespace."""

import asyncio
from collections.abc import Collection, Iterable, Sequence

from oarlock import Context, Kind, NotServed, Object
from oarlock.children.ownership import OWNER_LABEL, is_controlled_by
from oarlock.errors import OarlockError, describe
from oarlock.keys import ENDPOINT_SLICE, SERVICE
from oarlock.objects import is_terminating
from oarlock_revision.decide.route.targets import checked_targets, latest_ready
from oarlock_revision.model.conditions import Condition, is_observed
from oarlock_revision.model.names import CONFIGURATION, GATEWAY, HTTP_ROUTE, REVISION, Child
from oarlock_revision.model.route.options import GatewayName, host_name
from oarlock_revision.model.route.view import GatewayView, RouteView
from oarlock_revision.model.route_record import RouteRecord

_METADATA = ("metadata.labels", "metadata.ownerReferences", "metadata.deletionTimestamp")
_CONFIGURATION_FIELDS = (*_METADATA, "metadata.generation", "status")
_REVISION_FIELDS = (
    *_METADATA,
    "metadata.annotations",
    "spec.containers",
    "status.conditions",
    "status.desiredReplicas",
)


async def observe(
    ctx: Context, route: Object, gateway: GatewayName | None, *, gateway_is_watched: bool
) -> RouteView:
    record, checked = RouteRecord.of(route), checked_targets(route)
    targets = [] if isinstance(checked, Condition) else checked
    hosts = {host_name(route, t.tag) for t in (*targets, *record.settled, *record.moving_to)}
    hosts |= {host_name(route)} if hosts else set()

    async def read_public() -> GatewayView | None:
        if not gateway:
            return None
        return await _read_public(ctx, route, hosts, gateway, gateway_is_watched)

    followed = {target.configuration for target in targets if target.follows_latest}
    configurations, services, host_slices, public = await asyncio.gather(
        _read_configurations(ctx, followed),
        _read_children(ctx, route, SERVICE, hosts),
        _read_slices(ctx, hosts),
        read_public(),
    )
    wanted = {t.revision for t in targets} | set(map(latest_ready, configurations.values()))
    wanted.discard("")
    names = wanted | record.revisions
    revisions, revision_slices = await asyncio.gather(
        _get_each(ctx, REVISION, names, _REVISION_FIELDS),
        _read_slices(ctx, map(Child.SERVICE.name_for, names)),
    )
    # To report a Revision as missing fails a deployment, so the cache's word is not enough.
    absent = wanted - revisions.keys()
    expected = [name for name in sorted(absent - record.revisions) if await _is_expected(ctx, name)]
    if ctx.cached:
        revisions |= await _get_each(ctx, REVISION, absent, _REVISION_FIELDS, live=True)
    return RouteView(
        route,
        configurations,
        _without_terminating(revisions),
        frozenset(expected),
        services,
        {**host_slices, **revision_slices},
        public,
    )


async def read_own_http_routes(ctx: Context, route: Object, *, live: bool) -> list[Object]:
    uid = route["metadata"]["uid"]
    found = await ctx.list(HTTP_ROUTE, selector={OWNER_LABEL: uid}, optional=True, live=live)
    return [obj for obj in found if is_controlled_by(obj, uid) and not is_terminating(obj)]


async def _read_configurations(ctx: Context, names: set[str]) -> dict[str, Object]:
    found = await _get_each(ctx, CONFIGURATION, names, _CONFIGURATION_FIELDS)
    if ctx.cached:
        absent = names - found.keys()
        found |= await _get_each(ctx, CONFIGURATION, absent, _CONFIGURATION_FIELDS, live=True)
    return _without_terminating(found)


async def _is_expected(ctx: Context, revision: str) -> bool:
    """Whether a Configuration that could give a Revision this name has a template to act on."""
    by_own_name, by_number = await asyncio.gather(
        ctx.list(
            CONFIGURATION,
            where=("spec.template.metadata.name", revision),
            fields=_CONFIGURATION_FIELDS,
            optional=True,
        ),
        _get_each(ctx, CONFIGURATION, [revision.rpartition("-")[0]], _CONFIGURATION_FIELDS),
    )
    return not all(map(is_observed, (*by_own_name, *by_number.values())))


async def _read_public(
    ctx: Context, route: Object, hosts: set[str], name: GatewayName, is_watched: bool
) -> GatewayView:
    """No failure here is raised, since the in-cluster address does not wait for a Gateway."""
    http_routes, gateway = {}, None
    http_routes_error = gateway_error = ""
    try:
        http_routes = await _read_children(ctx, route, HTTP_ROUTE, hosts)
    except NotServed:
        return GatewayView(name, is_served=False)
    except OarlockError as error:
        http_routes_error = describe(error)
    try:
        gateway = await ctx.get(
            GATEWAY,
            name.name,
            namespace=name.namespace,
            fields=["status.conditions"],
            optional=True,
            live=not is_watched,
        )
    except OarlockError as error:
        gateway_error = describe(error)
    return GatewayView(
        name, gateway, http_routes, gateway_error=gateway_error, http_routes_error=http_routes_error
    )


async def _read_children(
    ctx: Context, route: Object, kind: Kind, hosts: Collection[str]
) -> dict[str, Object]:
    """The Route's own, and whatever bears a host's name."""
    uid = route["metadata"]["uid"]
    labelled = await ctx.list(kind, selector={OWNER_LABEL: uid})
    own = {obj["metadata"]["name"]: obj for obj in labelled if is_controlled_by(obj, uid)}
    own = {name: obj for name, obj in own.items() if name in hosts or not is_terminating(obj)}
    return own | await _get_each(ctx, kind, set(hosts) - own.keys())


async def _read_slices(ctx: Context, services: Iterable[str]) -> dict[str, Sequence[Object]]:
    names = sorted(services)
    fields = ("endpoints", "metadata.ownerReferences")
    found = await asyncio.gather(
        *(
            ctx.list(ENDPOINT_SLICE, selector={"kubernetes.io/service-name": name}, fields=fields)
            for name in names
        )
    )
    return dict(zip(names, found, strict=True))


async def _get_each(
    ctx: Context, kind: Kind, names: Iterable[str], fields: Sequence[str] = (), live: bool = False
) -> dict[str, Object]:
    found = await asyncio.gather(
        *(ctx.get(kind, name, fields=fields, optional=True, live=live) for name in sorted(names))
    )
    return {obj["metadata"]["name"]: obj for obj in found if obj}


def _without_terminating(found: dict[str, Object]) -> dict[str, Object]:
    return {name: obj for name, obj in found.items() if not is_terminating(obj)}
