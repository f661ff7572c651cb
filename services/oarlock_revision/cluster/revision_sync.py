"""Waking, parking and deleting a Configuration's Revisions.

A Route and this code may run at once, and each may see an old copy of the other's object. So each
writes its own intent first, and then reads the other's from the API server. A Route records a move
in its status, and goes on only if the Revision is active and lists it. Here the Routes come off
that list, and the Revision is parked only if none of them then needs it. One sees the other.
"""

import contextlib

from oarlock import Context, NotFound, Object, Retry
from oarlock_revision.cluster.configuration_reads import read_names_in_service, read_routes
from oarlock_revision.cluster.staleness import require_current
from oarlock_revision.decide.configuration.record import ConfigurationRecord, OwnedRevision
from oarlock_revision.decide.configuration.routing_state import (
    Demand,
    Need,
    is_stopping,
    routes_patch,
    state_patch,
)
from oarlock_revision.model.names import ACTIVE_STATE, RESERVE_STATE


class RevisionSync:
    """Lives for one reconcile. Each method writes nothing where nothing differs."""

    def __init__(self, ctx: Context, configuration: Object, record: ConfigurationRecord) -> None:
        self._ctx = ctx
        self._configuration = configuration
        self._record = record

    async def keep_active(self, revision: OwnedRevision, need: Need) -> None:
        ctx = self._ctx
        if revision.routing_state == ACTIVE_STATE:
            if revision.routes != need.routes:
                reason = f"list the Routes of the Revision {revision.name}"
                await ctx.patch(revision.object, routes_patch(need.routes), reason=reason)
        elif not is_stopping(revision, ctx.now):
            patch = state_patch(ACTIVE_STATE, need.routes, ctx.now)
            reason = f"wake the Revision {revision.name}: {need.reason}"
            await ctx.patch(revision.object, patch, reason=reason, if_unchanged=True)

    async def park(self, revision: OwnedRevision) -> None:
        if revision.is_parked:
            return
        ctx, unlisted = self._ctx, revision.object
        if revision.routes:
            reason = f"take the Routes off the Revision {revision.name}"
            patch = routes_patch(frozenset())
            unlisted = await ctx.patch(unlisted, patch, reason=reason, if_unchanged=True)
        await self._require_unneeded(revision)
        patch = state_patch(RESERVE_STATE, frozenset(), ctx.now)
        reason = f"park the Revision {revision.name}: no Route needs it"
        await ctx.patch(unlisted, patch, reason=reason, if_unchanged=True)

    async def collect(self, revision: OwnedRevision) -> None:
        if revision.name in await read_names_in_service(self._ctx, self._configuration, live=True):
            raise Retry(f"the Revision {revision.name} is needed after all: its Service names it")
        await self._require_unneeded(revision)
        with contextlib.suppress(NotFound):
            reason = f"collect the Revision {revision.name}"
            await self._ctx.delete(revision.object, reason=reason, if_unchanged=True)

    async def _require_unneeded(self, revision: OwnedRevision) -> None:
        ctx = self._ctx
        await require_current(ctx, self._configuration)
        routes = await read_routes(ctx, self._configuration, [revision], live=True)
        if need := Demand(ctx.key.name, self._record, routes, ctx.now).need_for(revision):
            raise Retry(f"the Revision {revision.name} is needed after all: {need.reason}")
