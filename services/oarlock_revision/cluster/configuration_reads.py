"""Reading a Configuration's Revisions, and the Routes and the Service that may name them."""

import asyncio
from collections.abc import Collection

from oarlock import Context, Object, Selector, dig
from oarlock.children.ownership import is_controlled_by
from oarlock.objects import is_terminating, labels
from oarlock_revision.decide.configuration.record import OwnedRevision, service_of
from oarlock_revision.model.names import (
    CONFIGURATION_UID_LABEL,
    KNATIVE_SERVICE,
    REVISION,
    ROUTE,
    SERVICE_LABEL,
)
from oarlock_revision.model.route_record import KEPT_FIELDS

_REVISION_FIELDS = (
    "metadata.labels",
    "metadata.annotations",
    "metadata.ownerReferences",
    "metadata.creationTimestamp",
    "metadata.deletionTimestamp",
    "status.conditions",
    "status.annotations",
    "status.actualReplicas",
)
_OF_NO_SERVICE = Selector.parse(f"!{SERVICE_LABEL}")


async def read_revisions(ctx: Context, configuration: Object) -> dict[str, OwnedRevision]:
    """By name. Anyone can copy a label, so only those count that the Configuration controls."""
    uid = configuration["metadata"]["uid"]
    selector = {CONFIGURATION_UID_LABEL: uid}
    return {
        found["metadata"]["name"]: OwnedRevision(found)
        for found in await ctx.list(REVISION, selector=selector, fields=_REVISION_FIELDS)
        if is_controlled_by(found, uid) and not is_terminating(found)
    }


async def read_revision(ctx: Context, name: str, *, live: bool = False) -> Object | None:
    """Whoever owns it."""
    return await ctx.get(REVISION, name, fields=(*_REVISION_FIELDS, "spec"), live=live)


async def read_routes(
    ctx: Context, configuration: Object, revisions: Collection[OwnedRevision], *, live: bool = False
) -> list[Object]:
    """A Service's Route leads only to that Service's Revisions, so no other Service's is read."""
    labelled = (configuration, *(revision.object for revision in revisions))
    services = sorted({labels(each).get(SERVICE_LABEL) for each in labelled} - {None}, key=str)
    selectors = [_OF_NO_SERVICE, *(Selector.parse(f"{SERVICE_LABEL}={name}") for name in services)]
    lists = await asyncio.gather(
        *(
            ctx.list(ROUTE, selector=selector, fields=KEPT_FIELDS, optional=True, live=live)
            for selector in selectors
        )
    )
    routes = {route["metadata"]["name"]: route for found in lists for route in found}
    # A Route keeps the traffic that it has, whatever label it is given later.
    others = sorted({name for revision in revisions for name in revision.routes} - routes.keys())
    named = await asyncio.gather(
        *(ctx.get(ROUTE, name, fields=KEPT_FIELDS, optional=True, live=live) for name in others)
    )
    return [*routes.values(), *filter(None, named)]


async def read_names_in_service(
    ctx: Context, configuration: Object, *, live: bool = False
) -> set[str]:
    """The Revisions that its Service names. A paused or invalid Service passes no rollback on."""
    if not (name := service_of(configuration)):
        return set()
    fields = ("spec.traffic", "spec.template.metadata.name")
    service = await ctx.get(KNATIVE_SERVICE, name, fields=fields, optional=True, live=live)
    named = [target.get("revisionName") for target in dig(service, "spec", "traffic", default=())]
    return set(filter(None, [*named, dig(service, "spec", "template", "metadata", "name")]))
