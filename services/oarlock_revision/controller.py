"""The revision controller."""

from collections.abc import Mapping
from typing import Protocol

from oarlock import Context, Controller, Done, Kind, Reads, Root, Service
from oarlock.keys import CONFIG_MAP, DEPLOYMENT, ENDPOINT_SLICE, HPA, LIMIT_RANGE, POD, SERVICE
from oarlock_revision.digests.resolver import DigestResolver
from oarlock_revision.model.names import (
    CONFIGURATION,
    KNATIVE_AUTOSCALER,
    KNATIVE_SERVICE,
    REVISION,
    ROUTE,
)
from oarlock_revision.reconcilers.configuration import ConfigurationReconciler
from oarlock_revision.reconcilers.revision import RevisionReconciler
from oarlock_revision.reconcilers.route import RouteReconciler
from oarlock_revision.reconcilers.service import ServiceReconciler
from oarlock_revision.settings import RevisionSettings


class _Reconciler(Protocol):
    async def reconcile(self, ctx: Context) -> Done: ...

    async def explain(self, ctx: Context) -> str: ...


class RevisionController(Controller[RevisionSettings]):
    name = "revision"
    main_kind = REVISION
    # A root that is not served has no keys until its CRD appears.
    roots = (Root(REVISION), Root(KNATIVE_SERVICE), Root(CONFIGURATION), Root(ROUTE))

    def __init__(self, service: Service) -> None:
        super().__init__(service)
        self._resolver = DigestResolver(service, self.settings)
        self._reconcilers: dict[Kind, _Reconciler] = {
            REVISION: RevisionReconciler(self.settings, self._resolver),
            KNATIVE_SERVICE: ServiceReconciler(self.settings),
            CONFIGURATION: ConfigurationReconciler(self.settings),
            ROUTE: RouteReconciler(self.settings),
        }
        # Builds and VPAs are watched from their first use.
        self.reads = [Reads(kind) for kind in (DEPLOYMENT, SERVICE, HPA, ENDPOINT_SLICE, POD)]
        if self.settings.log_collection:
            self.reads += [Reads(CONFIG_MAP, metadata_only=True), Reads(LIMIT_RANGE)]

    async def stop(self) -> None:
        await self._resolver.close()

    async def reconcile(self, ctx: Context) -> Done:
        return await self._reconcilers[ctx.key.kind].reconcile(ctx)

    async def explain(self, ctx: Context) -> str:
        if self.service.conflict:
            return f"{ctx.key.name} is left alone: {self.service.conflict}"
        return await self._reconcilers[ctx.key.kind].explain(ctx)

    async def conflicting_controller(self) -> str:
        if await self.service.kube.discovery.serves(KNATIVE_AUTOSCALER):
            return (
                f"Knative Serving is installed, since {KNATIVE_AUTOSCALER} is served "
                "(set ignore-upstream if only its CRDs are left)"
            )
        return ""

    async def details(self) -> Mapping[str, str]:
        return {"digest look-ups under way": str(self._resolver.running_lookups)}
