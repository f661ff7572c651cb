"""One reconcile of one Service: write its Configuration and its Route, and sum up their status."""

import asyncio
from dataclasses import replace

from oarlock import ApiError, Context, Done, Object, Retry, Terminal, pause
from oarlock.objects import is_terminating, merge
from oarlock_revision.cluster.refusals import RETRY_AFTER_REFUSAL, is_refusal
from oarlock_revision.cluster.staleness import require_current
from oarlock_revision.decide.service import children, explanation
from oarlock_revision.decide.service.observed import Child, Observed
from oarlock_revision.decide.service.spec import ServiceSpec, parse_service
from oarlock_revision.decide.service.status import build_status, is_ready, route_obstacle
from oarlock_revision.model.conditions import FAILED_CREATE, INVALID_SPEC, failed, stored_condition
from oarlock_revision.model.errors import InvalidSpec
from oarlock_revision.model.names import CONFIGURATION, REVISION, ROUTE
from oarlock_revision.reconcilers import remarks
from oarlock_revision.reconcilers.absent import done_without
from oarlock_revision.settings import RevisionSettings

_REVISION_FIELDS = (
    "metadata.deletionTimestamp",
    pause.ANNOTATION_PATH,
    *("status.conditions", "status.annotations", "status.actualReplicas"),
)


class ServiceReconciler:
    def __init__(self, settings: RevisionSettings) -> None:
        self._options = settings.spec_options()

    async def reconcile(self, ctx: Context) -> Done:
        service = await ctx.object()
        # The garbage collector takes the children. In a foreground deletion they must stay gone.
        if not service or is_terminating(service):
            return done_without(ctx, service)
        service, observed = await self._run(ctx, service)
        summary = explanation.summary(service)
        invalid = failed(INVALID_SPEC, str(observed.invalid)) if observed.invalid else None
        obstacles = (observed.configuration.obstacle, observed.route.obstacle)
        ctx.remark(*remarks.refusals(invalid, *obstacles))
        if observed.configuration.is_refused or observed.route.is_refused:
            ctx.enqueue(ctx.key, reason="a child was refused", after=RETRY_AFTER_REFUSAL)
            raise Retry(summary)
        if observed.invalid:
            raise Terminal(summary)
        return Done(summary)

    async def explain(self, ctx: Context) -> str:
        stored = await ctx.object()
        if not stored or is_terminating(stored):
            return (await self.reconcile(ctx)).summary
        service, observed = await self._run(ctx, stored)
        # A dry run sends nothing, so only the stored status knows that a write is being refused.
        pending = any(action.subresource != "status" for action in ctx.actions)
        if pending and stored_condition(stored).reason == FAILED_CREATE:
            service = stored
        return explanation.explain(service, observed)

    async def _run(self, ctx: Context, service: Object) -> tuple[Object, Observed]:
        """Returns the Service with its new status."""
        observed = await _read_children(ctx, service)
        observed = replace(observed, route=await _withdraw_route(ctx, service, observed.route))
        try:
            spec = parse_service(service, self._options)
        except InvalidSpec as error:
            observed = replace(observed, invalid=error)
        else:
            observed = await _sync_children(ctx, service, spec, observed)
        observed = await _with_revisions(ctx, observed)
        status = build_status(service, observed, ctx.now)
        judged = service | {"status": status}
        if is_ready(judged) and not is_ready(service) and not ctx.dry_run:
            # After an edit and its undoing, a child from before both would look just right.
            both = (observed.configuration.owned, observed.route.owned)
            await require_current(ctx, *filter(None, both))
        summary = explanation.summary(judged)
        written = await ctx.set_status(service, status, reason=f"report that {summary}")
        ctx.report(*explanation.attention(written, service if ctx.dry_run else written, observed))
        return written, observed


async def _read_children(ctx: Context, service: Object) -> Observed:
    kinds = (CONFIGURATION, ROUTE)
    configuration, route = await asyncio.gather(*(ctx.get(kind, ctx.key.name) for kind in kinds))
    return Observed(
        Child.of(service, CONFIGURATION.name, configuration), Child.of(service, ROUTE.name, route)
    )


async def _with_revisions(ctx: Context, observed: Observed) -> Observed:
    names = observed.revision_names
    found = await asyncio.gather(*(ctx.get(REVISION, n, fields=_REVISION_FIELDS) for n in names))
    revisions = {obj["metadata"]["name"]: obj for obj in found if obj and not is_terminating(obj)}
    return replace(observed, revisions=revisions)


async def _sync_children(
    ctx: Context, service: Object, spec: ServiceSpec, observed: Observed
) -> Observed:
    wanted = children.wanted_configuration(service, spec)
    configuration, route = await _sync(ctx, service, observed.configuration, wanted), observed.route
    if obstacle := route_obstacle(spec, configuration, route):
        route = replace(route, obstacle=obstacle)
    else:
        route = await _sync(ctx, service, route, children.wanted_route(service, spec))
    return Observed(configuration, route, spec)


async def _withdraw_route(ctx: Context, service: Object, route: Child) -> Child:
    """It comes first, so that no fault in the rest of an edit can leave a host public."""
    if not (route.owned and (patch := children.withdrawal_patch(route.owned, service))):
        return route
    await require_current(ctx, service)
    what = f"make the Route {ctx.key.name} cluster-local"
    try:
        return replace(route, owned=await ctx.patch(route.owned, patch, reason=what))
    except ApiError as error:
        return _refused(route, what, error)


async def _sync(ctx: Context, service: Object, child: Child, wanted: Object) -> Child:
    patch = children.repair_patch(child.owned, wanted) if child.owned else {}
    if child.obstacle or (child.owned and not patch):
        return child
    # A stale copy would release an old template again, or make a deleted Service's child.
    if child.owned or service.get("status"):
        await require_current(ctx, service)
    what = f"{'update' if child.owned else 'create'} the {child.kind} {ctx.key.name}"
    try:
        if child.owned:
            written = await ctx.patch(child.owned, patch, reason=what, if_unchanged=True)
        else:
            written = await ctx.create(wanted, reason=what)
    except ApiError as error:
        return _refused(child, what, error)
    if ctx.dry_run and "spec" in patch:  # no server has raised its generation
        written = merge(written, {"status": {"observedGeneration": None}})
    if note := children.overruled_patch(written, wanted):
        reason = f"note what the cluster overrules in the {child.kind} {ctx.key.name}"
        written = await ctx.patch(written, note, reason=reason)
    return replace(child, owned=written)


def _refused(child: Child, what: str, error: ApiError) -> Child:
    """Any other error than a refusal is raised again."""
    if not is_refusal(error):
        raise error
    return replace(child, obstacle=failed(FAILED_CREATE, f"cannot {what}: {error.message}"))
