"""The replica guard's webhook: reads what applies, and leaves the verdict to `decide.guard`."""

import asyncio

from oarlock import Allow, Key, Kind, Object, Retry, Review
from oarlock.kube import Kube
from oarlock_hpa_marker.decide import guard
from oarlock_hpa_marker.discovery import KindDiscovery
from oarlock_hpa_marker.live_autoscalers import LiveAutoscalers

GUARD_PATH = "/retain-replicas"
UNGUARDED = Allow(warnings=["spec.replicas is not guarded: its autoscalers cannot be read"])
"""The verdict if the webhook fails."""

_CRD = Kind("CustomResourceDefinition", "apiextensions.k8s.io", "v1")
_READ_SECONDS = 2.5
"""Within the webhook's timeout, so that the user hears why an update was not guarded."""


class GuardWebhook:
    def __init__(
        self, kube: Kube, label_key: str, discovery: KindDiscovery, live: LiveAutoscalers
    ) -> None:
        self._kube = kube
        self._label_key = label_key
        self._discovery = discovery
        self._live = live

    async def admit(self, review: Review) -> Allow:
        if not guard.changes_marked_count(review, self._label_key):
            return Allow()
        # Asked live, since an owner may delete its HPA and set the count in the next request.
        try:
            async with asyncio.timeout(_READ_SECONDS):
                autoscalers, crd = await asyncio.gather(
                    self._live.in_namespace(review.namespace), self._read_crd(review.kind)
                )
        except TimeoutError:
            raise Retry(f"the API server gave no answer within {_READ_SECONDS}s") from None
        if crd and not guard.scales_spec_replicas(crd):
            return Allow()
        target = Key(review.namespace, review.kind, review.name)
        return guard.retain_replicas(review, self._discovery.qualifying(autoscalers, target))

    async def _read_crd(self, kind: Kind) -> Object | None:
        """A built-in or aggregated kind has none."""
        if "." not in kind.group:
            return None
        resource = await self._kube.discovery.resolve(kind)
        return await self._kube.get(Key("", _CRD, f"{resource.plural}.{kind.group}"))
