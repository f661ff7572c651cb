"""hpa-marker's entry point: declares its roots, and connects the reconciler and the webhook."""

from collections.abc import Mapping, Sequence

from oarlock import Context, Controller, Done, Reads, Root, Service, Webhook
from oarlock.keys import HPA
from oarlock_hpa_marker.decide import label
from oarlock_hpa_marker.discovery import KindDiscovery
from oarlock_hpa_marker.live_autoscalers import LiveAutoscalers
from oarlock_hpa_marker.reconciler import TargetReconciler
from oarlock_hpa_marker.settings import MarkerSettings
from oarlock_hpa_marker.status import status_details
from oarlock_hpa_marker.webhook import GUARD_PATH, UNGUARDED, GuardWebhook


class HpaMarkerController(Controller[MarkerSettings]):
    name = "hpa-marker"
    main_kind = HPA
    reporter = "hpa-scale-target-marker"
    field_managers = (label.MANAGER, label.UPSTREAM_MANAGER)

    def __init__(self, service: Service) -> None:
        super().__init__(service)
        live = LiveAutoscalers(service.kube)
        self._discovery = KindDiscovery(service.kube, self.settings, on_refresh=self._declare_roots)
        self._reconciler = TargetReconciler(self.settings, self._discovery, live)
        self._webhook = GuardWebhook(service.kube, self.settings.label, self._discovery, live)
        self._declare_roots()

    async def start(self) -> None:
        await self._discovery.refresh()
        self.service.tasks.keep_running(self._discovery.keep_refreshing, "discovery")

    async def reconcile(self, ctx: Context) -> Done:
        return await self._reconciler.reconcile(ctx)

    async def cleanup(self, ctx: Context) -> None:
        await self._reconciler.cleanup(ctx)

    def webhooks(self) -> Sequence[Webhook]:
        return [Webhook(GUARD_PATH, self._webhook.admit, on_error=UNGUARDED)]

    async def details(self) -> Mapping[str, str]:
        return await status_details(self._discovery, self.service.gateways)

    def _declare_roots(self) -> None:
        target_kinds = sorted(self._discovery.kinds.targets)
        # Labelled objects are keys too, so a label whose autoscaler went unseen is still found.
        selector = f"{self.settings.label}={label.VALUE}"
        fields = [("metadata", "labels", self.settings.label)]
        self.roots = [
            *(source.root for source in self._discovery.sources),
            *(Root(kind, selector, fields) for kind in target_kinds),
        ]
        self.reads = [Reads(kind, metadata_only=True) for kind in target_kinds]
