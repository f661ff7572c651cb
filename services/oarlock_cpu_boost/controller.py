"""cpu-boost: its roots, its webhooks, and what they keep in memory."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import timedelta

from prometheus_client import REGISTRY

from oarlock import Context, Controller, Done, Key, Kind, Reads, Root
from oarlock.admission import Allow, Review, Verdict, Webhook
from oarlock.keys import POD
from oarlock_cpu_boost.api.metrics import BoostMetrics
from oarlock_cpu_boost.api.pod_webhook import PodWebhook
from oarlock_cpu_boost.boosts.reconciler import BoostReconciler
from oarlock_cpu_boost.decide.admission import MUTATE_PATH, VALIDATE_PATH, validate_boost
from oarlock_cpu_boost.decide.counter import Tally
from oarlock_cpu_boost.decide.refusals import Refusals
from oarlock_cpu_boost.model.boost import BOOST, parse_boost
from oarlock_cpu_boost.model.marks import ANNOTATION_PATH, LABEL_PATH, MARK
from oarlock_cpu_boost.model.quotas import LIMIT_RANGE, RESOURCE_QUOTA
from oarlock_cpu_boost.pods.early_revert import QuotaRelief
from oarlock_cpu_boost.pods.reconciler import PodReconciler
from oarlock_cpu_boost.settings import CpuBoostSettings

_WEBHOOK_CONFIGURATION = Kind("MutatingWebhookConfiguration", "admissionregistration.k8s.io", "v1")
_UPSTREAM_CONFIGURATION = "kube-startup-cpu-boost-mutating-webhook-configuration"
_UPSTREAM_WEBHOOK = "cpuboost.autoscaling.x-k8s.io"
_UPKEEP_SECONDS = 30.0


class CpuBoostController(Controller[CpuBoostSettings]):
    name = "cpu-boost"
    main_kind = BOOST
    settings_type = CpuBoostSettings
    reads = (Reads(LIMIT_RANGE), Reads(RESOURCE_QUOTA))

    async def start(self) -> None:
        pod_fields = [LABEL_PATH, ANNOTATION_PATH, ("spec", "nodeName")]
        pod_fields += [("status", "conditions"), ("status", "phase")]
        if self.settings.boost_on_restart:
            pod_fields.append(("status", "containerStatuses"))
        self.roots = (
            Root(BOOST, min_interval=timedelta(seconds=1)),
            # Either mark makes a key: a pod can lose its label while no gateway is looking.
            Root(POD, selector=MARK, fields=pod_fields),
            Root(POD, having=ANNOTATION_PATH, fields=pod_fields),
        )
        self._can_resize = await self._resize_is_offered()
        self._boosts = self.service.mirror(BOOST, parse_boost)
        self._tallies: defaultdict[str, Tally] = defaultdict(Tally)
        refusals = Refusals()
        self._pods = PodReconciler(self.settings, self._tallies, refusals)
        relief = QuotaRelief(self.service, self._pods)
        self._webhook = PodWebhook(
            self.service, self._boosts, refusals, relief, remove_limits=self.settings.remove_limits
        )
        self._statuses = BoostReconciler(
            self._pods, self._tallies, self._boosts, lambda: self._can_resize
        )
        self._metrics = BoostMetrics(self._boosts)
        REGISTRY.register(self._metrics)
        self.service.tasks.keep_running(self._upkeep, "upkeep")

    async def stop(self) -> None:
        REGISTRY.unregister(self._metrics)

    async def reconcile(self, ctx: Context) -> Done:
        return await (self._pods if ctx.key.kind == POD else self._statuses).reconcile(ctx)

    async def explain(self, ctx: Context) -> str:
        text = await super().explain(ctx)
        bounds = [
            f"{mirror.kind} {name}"
            for mirror in (self._webhook.ranges, self._webhook.quotas)
            for name in sorted(mirror.in_namespace(ctx.key.namespace))
        ]
        if ctx.key.kind == BOOST and bounds:
            text += f"; new boosts stay within {', '.join(bounds)}"
        return text

    async def cleanup(self, ctx: Context) -> None:
        if ctx.key.kind == POD:
            await self._pods.cleanup(ctx)

    async def conflicting_controller(self) -> str:
        for configuration, _ in await self.service.kube.list_leniently(_WEBHOOK_CONFIGURATION):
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

    def webhooks(self) -> Sequence[Webhook]:
        return (
            Webhook(MUTATE_PATH, self._admit_pod, on_error=Allow()),
            Webhook(VALIDATE_PATH, self._admit_boost),
        )

    async def _admit_pod(self, review: Review) -> Verdict:
        return await self._webhook.admit(review) if self._can_resize else Allow()

    async def _admit_boost(self, review: Review) -> Verdict:
        return validate_boost(review.object, review.old_object) if review.object else Allow()

    async def _resize_is_offered(self) -> bool:
        if not self.settings.validate_feature_enabled:
            return True
        discovery = self.service.kube.discovery
        discovery.forget(POD)
        return "resize" in (await discovery.resolve(POD)).subresources

    async def _upkeep(self) -> None:
        """Forget deleted boosts, and notice an upgrade of the API server."""
        while True:
            await asyncio.sleep(_UPKEEP_SECONDS)
            known = {
                boost.obj["metadata"]["uid"]: Key(namespace, BOOST, name)
                for namespace in self._boosts.namespaces()
                for name, boost in self._boosts.in_namespace(namespace).items()
            }
            for uid in self._tallies.keys() - known:
                del self._tallies[uid]
            if (offered := await self._resize_is_offered()) != self._can_resize:
                self._can_resize = offered
                for key in known.values():
                    self.service.enqueue(key, reason="pods/resize came or went")
