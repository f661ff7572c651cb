"""Connects the parts that keep the figures, so that the controller deals with one."""

from collections.abc import Sequence

from prometheus_client import REGISTRY

from oarlock import POD, Attention, Context, Service
from oarlock_cpu_boost.boosts.known import KnownBoosts
from oarlock_cpu_boost.figures.metrics import FigureMetrics
from oarlock_cpu_boost.figures.pod_counter import PodCounter
from oarlock_cpu_boost.figures.recorder import Recorder
from oarlock_cpu_boost.figures.store import delete_all


class FigureKeeper:
    def __init__(self, service: Service, boosts: KnownBoosts) -> None:
        self._service = service
        self._metrics = FigureMetrics(boosts)
        self._recorder = Recorder(service, boosts, self._metrics)
        self.pods = PodCounter(self._recorder)
        self._store_is_deleted = False

    def start(self) -> None:
        REGISTRY.register(self._metrics)
        self._service.tasks.keep_running(self._recorder.run, "storing the figures")

    async def stop(self) -> None:
        REGISTRY.unregister(self._metrics)
        await self._recorder.stop()

    def needs_attention(self) -> Sequence[Attention]:
        return self._recorder.needs_attention()

    async def note_boost(self, ctx: Context) -> None:
        """For the reconcile of a boost, whose figures go with it."""
        if not ctx.dry_run and not await ctx.object():
            self._recorder.drop_deleted_boosts()

    async def cleanup(self, ctx: Context) -> None:
        """The ConfigMaps are no keys, so they go with the first boost that is cleaned up."""
        if ctx.key.kind == POD:
            await self.pods.cleanup(ctx)
        elif not self._store_is_deleted:
            self._store_is_deleted = True
            try:
                await delete_all(ctx, self._service.settings.system_namespace)
            except BaseException:
                self._store_is_deleted = False
                raise
