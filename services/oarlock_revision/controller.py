"""The revision controller."""

from collections.abc import Mapping

from oarlock import Context, Controller, Done, Reads, Root, Service, dig
from oarlock.keys import CONFIG_MAP, DEPLOYMENT, ENDPOINT_SLICE, HPA, LIMIT_RANGE, POD, SERVICE
from oarlock.objects import condition, is_terminating
from oarlock_revision.cluster.child_sync import ChildSync
from oarlock_revision.decide import status
from oarlock_revision.digests.resolver import DigestResolver
from oarlock_revision.model.conditions import (
    CONTAINER_MISSING,
    FAILED_CREATE,
    READY,
    RESOLVING_DIGESTS,
)
from oarlock_revision.model.names import KNATIVE_AUTOSCALER, REVISION
from oarlock_revision.reconciler import Reconciler
from oarlock_revision.settings import RevisionSettings


class RevisionController(Controller[RevisionSettings]):
    name = "revision"
    main_kind = REVISION
    roots = (Root(REVISION),)

    def __init__(self, service: Service) -> None:
        super().__init__(service)
        self._resolver = DigestResolver(service, self.settings)
        self._child_sync = ChildSync()
        # Builds and VPAs are watched from their first use.
        self.reads = [Reads(kind) for kind in (DEPLOYMENT, SERVICE, HPA, ENDPOINT_SLICE, POD)]
        if self.settings.log_collection:
            self.reads += [Reads(CONFIG_MAP, metadata_only=True), Reads(LIMIT_RANGE)]

    async def stop(self) -> None:
        await self._resolver.close()

    async def reconcile(self, ctx: Context) -> Done:
        revision = await ctx.object()
        if not revision or is_terminating(revision):
            self._resolver.forget(ctx)
            return Done(f"{ctx.key.name} {'is being deleted' if revision else 'does not exist'}")
        reconciler = Reconciler(ctx, revision, self.settings, self._resolver, self._child_sync)
        return await reconciler.run()

    async def explain(self, ctx: Context) -> str:
        if self.service.conflict:
            return f"{ctx.key.name} is left alone: {self.service.conflict}"
        revision = await ctx.object()
        reason = dig(condition(revision, READY), "reason")
        # A dry run would ask the registry, and wait for it.
        if revision and reason in (RESOLVING_DIGESTS, CONTAINER_MISSING):
            return status.summary(revision)
        summary = (await self.reconcile(ctx)).summary
        # A dry run sends nothing, so only the stored status knows that a write is being refused.
        pending = any(action.subresource != "status" for action in ctx.actions)
        if revision and pending and reason == FAILED_CREATE:
            return status.summary(revision)
        return summary

    async def conflicting_controller(self) -> str:
        if await self.service.kube.discovery.serves(KNATIVE_AUTOSCALER):
            return (
                f"Knative Serving is installed, since {KNATIVE_AUTOSCALER} is served "
                "(set ignore-upstream if only its CRDs are left)"
            )
        return ""

    async def details(self) -> Mapping[str, str]:
        return {"digest look-ups under way": str(self._resolver.running_lookups)}
