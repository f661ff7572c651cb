"""One reconcile of one Service: read, decide, write."""

from oarlock import Context, Done
from oarlock_revision.settings import RevisionSettings


class ServiceReconciler:
    def __init__(self, settings: RevisionSettings) -> None:
        self._settings = settings

    async def reconcile(self, ctx: Context) -> Done:
        return Done(f"{ctx.key.name} is not reconciled yet")

    async def explain(self, ctx: Context) -> str:
        return (await self.reconcile(ctx)).summary
