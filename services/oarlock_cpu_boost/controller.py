"""cpu-boost's entry point: declares its roots, and connects the reconcilers and the webhooks."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import timedelta

from prometheus_client import REGISTRY

from oarlock import Allow, Attention, Context, Controller, Done, Reads, Root, Service, Webhook
from oarlock.keys import LIMIT_RANGE, MUTATING_WEBHOOKS, NAMESPACE, POD
from oarlock.rpc.handlers import Api
from oarlock.v1 import boosts_pb2
from oarlock_cpu_boost.api.boost_webhook import VALIDATE_PATH, admit_boost
from oarlock_cpu_boost.api.metrics import BoostMetrics
from oarlock_cpu_boost.api.pod_webhook import MUTATE_PATH, PodWebhook
from oarlock_cpu_boost.api.servicer import BoostServicer
from oarlock_cpu_boost.boosts.forecast import PLAN_ROOTS, Forecaster
from oarlock_cpu_boost.boosts.known import KnownBoosts
from oarlock_cpu_boost.boosts.reconciler import BoostReconciler
from oarlock_cpu_boost.decide.choice import OPT_OUT_PATHS
from oarlock_cpu_boost.decide.counter import ContainerCounter
from oarlock_cpu_boost.decide.refusals import RefusalTracker
from oarlock_cpu_boost.figures.keeper import FigureKeeper
from oarlock_cpu_boost.model.figures.record import UNCOUNTED_PATH
from oarlock_cpu_boost.model.kinds import BOOST, CLUSTER_BOOST
from oarlock_cpu_boost.model.marks import ANNOTATION_PATH, LABEL_PATH, MARK
from oarlock_cpu_boost.model.quotas import RESOURCE_QUOTA
from oarlock_cpu_boost.pods.early_revert import EarlyReverter
from oarlock_cpu_boost.pods.reconciler import PodReconciler
from oarlock_cpu_boost.settings import CpuBoostSettings

_UPSTREAM_CONFIGURATION = "kube-startup-cpu-boost-mutating-webhook-configuration"
_UPSTREAM_WEBHOOK = "cpuboost.autoscaling.x-k8s.io"
_REFRESH_SECONDS = 30.0


class CpuBoostController(Controller[CpuBoostSettings]):
    name = "cpu-boost"
    main_kind = BOOST
    plan_roots = PLAN_ROOTS
    reads = (Reads(LIMIT_RANGE), Reads(RESOURCE_QUOTA), Reads(NAMESPACE, metadata_only=True))

    def __init__(self, service: Service) -> None:
        super().__init__(service)
        self.roots = _roots(self.settings)
        self._can_resize = False
        self._boosts = KnownBoosts(self.service)
        self._counters: defaultdict[str, ContainerCounter] = defaultdict(ContainerCounter)
        """By the boost's UID."""
        refusals = RefusalTracker()
        self._figures = FigureKeeper(self.service, self._boosts)

        self._pod_reconciler = PodReconciler(self.settings, self._counters, refusals)
        self._boost_reconciler = BoostReconciler(
            self.settings,
            self._pod_reconciler,
            self._counters,
            self._boosts,
            can_resize=lambda: self._can_resize,
        )
        self._forecaster = Forecaster(
            self.service, self.settings, self._boosts, lambda: self._can_resize
        )
        self._pod_webhook = PodWebhook(
            self.service,
            self._boosts,
            refusals,
            EarlyReverter(self.service, self._pod_reconciler),
            can_resize=lambda: self._can_resize,
            remove_limits=self.settings.remove_limits,
        )

    async def start(self) -> None:
        self._can_resize = await self._resize_is_offered()
        self._metrics = BoostMetrics(self._boosts, self.settings.system_namespace)
        REGISTRY.register(self._metrics)
        self.service.tasks.keep_running(self._keep_refreshing, "upkeep")
        self._figures.start()

    async def stop(self) -> None:
        REGISTRY.unregister(self._metrics)
        await self._figures.stop()

    async def reconcile(self, ctx: Context) -> Done:
        if ctx.key.kind == POD:
            return await self._figures.pods.around(ctx, self._pod_reconciler.reconcile)
        if ctx.key.kind == NAMESPACE:
            return await self._forecaster.of_namespace(ctx)
        if ctx.key.kind not in (BOOST, CLUSTER_BOOST):
            return await self._forecaster.of_workload(ctx)
        await self._figures.note_boost(ctx)
        done = await self._boost_reconciler.reconcile(ctx)
        if ctx.in_plan:
            await self._forecaster.of_boost(ctx)
        return done

    async def explain(self, ctx: Context) -> str:
        text = await super().explain(ctx)
        constraints = self._pod_webhook.namespaces.constraint_names(ctx.key.namespace)
        if ctx.key.kind == BOOST and constraints:
            text += f"; new boosts stay within {', '.join(constraints)}"
        return text

    async def cleanup(self, ctx: Context) -> None:
        if ctx.key.kind == POD:
            await self._pod_reconciler.cleanup(ctx)
        else:
            await self._boost_reconciler.cleanup(ctx)
        await self._figures.cleanup(ctx)

    async def conflicting_controller(self) -> str:
        for configuration, _ in await self.service.kube.list_leniently(MUTATING_WEBHOOKS):
            name = configuration["metadata"]["name"]
            hooks = [hook["name"] for hook in configuration.get("webhooks") or ()]
            if name == _UPSTREAM_CONFIGURATION or _UPSTREAM_WEBHOOK in hooks:
                return (
                    "kube-startup-cpu-boost is installed: "
                    f"the MutatingWebhookConfiguration {name} exists"
                )
        return ""

    async def details(self) -> Mapping[str, str]:
        return {"pods/resize": "offered" if self._can_resize else "not offered: nothing is boosted"}

    async def needs_attention(self) -> Sequence[Attention]:
        return [*self._boosts.needs_attention(), *self._figures.needs_attention()]

    def apis(self) -> Sequence[Api]:
        servicer = BoostServicer(
            self.service, self._boosts, self._figures, lambda: self._can_resize
        )
        return [Api(boosts_pb2.DESCRIPTOR.services_by_name["BoostService"], servicer)]

    def webhooks(self) -> Sequence[Webhook]:
        return (
            Webhook(MUTATE_PATH, self._pod_webhook.admit, on_error=Allow()),
            Webhook(VALIDATE_PATH, admit_boost),
        )

    async def _resize_is_offered(self) -> bool:
        if not self.settings.validate_feature_enabled:
            return True
        discovery = self.service.kube.discovery
        discovery.forget(POD)
        return "resize" in (await discovery.resolve(POD)).subresources

    async def _keep_refreshing(self) -> None:
        """Forget deleted boosts, and notice an upgrade of the API server."""
        while True:
            await asyncio.sleep(_REFRESH_SECONDS)
            keys_by_uid = {boost.obj["metadata"]["uid"]: boost.key for boost in self._boosts.all()}
            for uid in self._counters.keys() - keys_by_uid:
                del self._counters[uid]

            offered = await self._resize_is_offered()
            if offered != self._can_resize:
                self._can_resize = offered
                for key in keys_by_uid.values():
                    self.service.enqueue(key, reason="pods/resize came or went")


def _roots(settings: CpuBoostSettings) -> Sequence[Root]:
    pod_fields = [
        LABEL_PATH,
        ANNOTATION_PATH,
        *OPT_OUT_PATHS,
        ("spec", "nodeName"),
        ("status", "conditions"),
        ("status", "phase"),
    ]
    if settings.boost_on_restart:
        pod_fields.append(("status", "containerStatuses"))
    return (
        Root(BOOST, min_interval=timedelta(seconds=1)),
        # Each run counts the boosted pods of the whole cluster.
        Root(CLUSTER_BOOST, min_interval=timedelta(seconds=3)),
        # Either mark makes a key: a pod can lose its label while no gateway is looking.
        Root(POD, selector=MARK, fields=pod_fields),
        Root(POD, having=ANNOTATION_PATH, fields=pod_fields),
        Root(POD, having=UNCOUNTED_PATH, fields=pod_fields),
    )
