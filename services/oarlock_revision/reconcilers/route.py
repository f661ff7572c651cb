"""One reconcile of one Route: read, decide, write."""

import contextlib
from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta

from oarlock import ApiError, Context, Done, Kind, NotFound, Object, dig
from oarlock.errors import OarlockError
from oarlock.objects import is_terminating
from oarlock_revision.cluster import route_reads
from oarlock_revision.cluster.refusals import RETRY_AFTER_REFUSAL, is_refusal
from oarlock_revision.cluster.staleness import changed
from oarlock_revision.decide.route import children, explanation, status
from oarlock_revision.decide.route.fitness import is_running_for
from oarlock_revision.decide.route.hosts import gaining, shares_of
from oarlock_revision.decide.route.plan import Plan, plan_route
from oarlock_revision.decide.route.targets import latest_ready
from oarlock_revision.model.conditions import FAILED_CREATE, TRUE, Condition, failed
from oarlock_revision.model.names import HTTP_ROUTE
from oarlock_revision.model.route.view import ByName, RouteView
from oarlock_revision.model.route_record import RouteRecord
from oarlock_revision.reconcilers import remarks
from oarlock_revision.reconcilers.absent import done_without
from oarlock_revision.settings import RevisionSettings

_POLL_PERIOD = timedelta(seconds=30)
"""For what cannot be watched: a Gateway outside the setting `namespaces`, or after an error."""


class RouteReconciler:
    def __init__(self, settings: RevisionSettings) -> None:
        self._settings = settings

    async def reconcile(self, ctx: Context) -> Done:
        route = await ctx.object()
        if not route or is_terminating(route):
            return done_without(ctx, route)
        return await _Run(ctx, route, self._settings).run()

    async def explain(self, ctx: Context) -> str:
        route = await ctx.object()
        if not route or is_terminating(route):
            return (await self.reconcile(ctx)).summary
        run = _Run(ctx, route, self._settings)
        await run.run()
        # A dry run sends nothing, so only the stored status knows that a write is being refused.
        is_pending = any(action.subresource != "status" for action in ctx.actions)
        return explanation.explanation(route if is_pending and route.get("status") else run.route)


class _Run:
    """Lives for one reconcile. `run` is the outline."""

    def __init__(self, ctx: Context, route: Object, settings: RevisionSettings) -> None:
        self._ctx = ctx
        self._spec_options = settings.spec_options()
        self._options = settings.route_options()
        self._gateway = self._options.gateway_for(route)
        self._gateway_is_watched = not self._gateway or settings.covers(self._gateway.namespace)
        self._as_read = route
        self._view = RouteView(route)
        """Follows our own writes."""

    @property
    def route(self) -> Object:
        return self._view.route

    async def run(self) -> Done:
        if not self._gateway:
            await self._withdraw_public_hosts()
        self._view = await route_reads.observe(
            self._ctx, self.route, self._gateway, gateway_is_watched=self._gateway_is_watched
        )
        plan = plan_route(self._view, self._spec_options, self._ctx.now)
        try:
            await self._prepare(plan)
            await self._write_children(plan)
            done = await self._report(plan)
            if self._ctx.in_plan:
                self._ctx.remark(*remarks.on_route(self.route, plan.assigned))
            return done
        finally:
            stored = self._as_read if self._ctx.dry_run else self.route
            if self.route.get("status"):
                self._ctx.report(*explanation.attention_for(self.route, stored))

    async def _withdraw_public_hosts(self) -> None:
        """It comes first, and depends on nothing else, so that no fault can leave a host public."""
        own = []
        if RouteRecord.of(self.route).published:
            # The status is about to forget them, so the cache must not hide one.
            own = await route_reads.read_own_http_routes(self._ctx, self.route, live=True)
        elif self._options.gateway:
            # There should be none, so the address does not wait for this answer.
            with contextlib.suppress(OarlockError):
                own = await route_reads.read_own_http_routes(self._ctx, self.route, live=False)
        for obj in own:
            await self._delete(obj)

    async def _prepare(self, plan: Plan) -> None:
        """Record what the children are about to point at, and only then check it once more.

        A Configuration parks a Revision in the opposite order, so one always sees the other.
        """
        view, ctx = self._view, self._ctx
        gains = gaining(plan.hosts, view)
        old = RouteRecord.of(self.route)
        new = status.next_record(plan, view, self._options, ctx.now)
        first_publishes = new.published and not old.published
        if first_publishes or (gains and new.annotations() != old.annotations()):
            await self._report(plan)
        elif gains or children.surplus(plan, view) or self._adds_a_public_host(plan):
            await self._require_current([self.route])
        for name in gains:
            seen = view.revisions[name]
            live = await self._read_again(seen)
            is_same = dig(live, "metadata", "uid") == seen["metadata"]["uid"]
            if not (live and is_same and is_running_for(view.name, live)):
                raise changed(seen)
        for seen in view.configurations.values() if gains else ():
            if latest_ready(await self._read_again(seen)) != latest_ready(seen):
                raise changed(seen)

    def _adds_a_public_host(self, plan: Plan) -> bool:
        view = self._view
        return any(view.can_publish(h.name) and h.name not in view.http_routes for h in plan.hosts)

    async def _write_children(self, plan: Plan) -> None:
        for obj in children.surplus(plan, self._view):  # first, since a quota may need the room
            await self._delete(obj)
        for host in plan.hosts:
            await self._ensure(plan, children.core_service(host, self._view), self._view.services)
        for host in plan.hosts:
            if self._gateway and self._view.can_publish(host.name):
                wanted = children.http_route(host, self._view, self._gateway, self._options)
                await self._ensure(plan, wanted, self._view.http_routes)

    async def _ensure(self, plan: Plan, wanted: Object, found: ByName) -> None:
        """Only the child that the plan saw is written, so that another run's move is not undone."""
        seen = found.get(wanted["metadata"]["name"])
        try:
            self._note(wanted, await self._ctx.ensure(wanted, seen=seen))
        except ApiError as error:
            if is_refusal(error):
                message = f"cannot write {_named(wanted)}: {error.message}"
                await self._report(plan, failed(FAILED_CREATE, message))
                self._ctx.enqueue(
                    self._ctx.key, reason="a child was refused", after=RETRY_AFTER_REFUSAL
                )
            raise

    async def _delete(self, child: Object) -> None:
        with contextlib.suppress(NotFound):
            await self._ctx.delete(child, reason=f"delete {_named(child)}")
        self._note(child, None)

    def _note(self, child: Object, written: Object | None) -> None:
        view, name = self._view, child["metadata"]["name"]

        def updated(found: ByName) -> ByName:
            return {k: obj for k, obj in {**found, name: written}.items() if obj}

        if child["kind"] != HTTP_ROUTE.name:
            self._view = replace(view, services=updated(view.services))
        elif view.public:
            public = replace(view.public, http_routes=updated(view.http_routes))
            self._view = replace(view, public=public)

    async def _require_current(self, objects: Iterable[Object]) -> None:
        for obj in () if self._ctx.dry_run else objects:
            version = dig(await self._read_again(obj), "metadata", "resourceVersion")
            if version != obj["metadata"]["resourceVersion"]:
                raise changed(obj)

    async def _read_again(self, obj: Object) -> Object | None:
        """`ctx.confirm` will not do: with no cache it returns the copy that was read earlier."""
        return await self._ctx.get(Kind.of(obj), obj["metadata"]["name"], live=True)

    async def _report(self, plan: Plan, refusal: Condition = TRUE) -> Done:
        """Write the status if it has changed."""
        ctx, view, old = self._ctx, self._view, RouteRecord.of(self.route)
        record = status.next_record(plan, view, self._options, ctx.now)
        if status.starts_a_drain(old, record):  # which ends with the Revision's pods gone
            own = (*view.owned(view.services).values(), *view.owned(view.http_routes).values())
            await self._require_current(own)
        new = status.build_status(plan, view, record, self._options, ctx.now, refusal)
        summary = explanation.summary(self.route | {"status": new})
        route = await ctx.set_status(self.route, new, reason=f"report that {summary}")
        self._view = replace(view, route=route)
        if shares_of(record.settled) != shares_of(old.settled):
            shares = explanation.describe_shares(record.settled)
            ctx.event(route, "TrafficMoved", f"the Route now sends {shares}")

        waits = [due - ctx.now] if (due := status.changes_at(plan, record)) else []
        if view.public and (view.public.error or not self._gateway_is_watched):
            waits.append(_POLL_PERIOD)
        return Done(summary, min(waits, default=None))


def _named(obj: Object) -> str:
    return f"the {obj['kind']} {obj['metadata']['name']}"
