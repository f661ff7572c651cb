"""Keeps track of what the API server offers: scalable kinds, rights to them, and Karmada."""

import asyncio
from collections.abc import Callable

from prometheus_client import Gauge

from oarlock import Key, Kind, Object
from oarlock.errors import OarlockError, describe
from oarlock.host.logs import log
from oarlock.kube import Forbidden, Kube, Resource, accept
from oarlock_hpa_marker.model.autoscalers import (
    AUTOSCALER_KINDS,
    KARMADA_GROUP,
    mode_in_force,
    sources_in,
)
from oarlock_hpa_marker.model.kinds import KindFacts, ServedKinds
from oarlock_hpa_marker.settings import MarkerSettings

_PROBE_SECONDS = 5.0

_forbidden_kinds = Gauge(
    "oarlock_hpa_marker_forbidden_kinds",
    "Scalable and autoscaler kinds that the service may not list.",
)


class KindDiscovery:
    """The served kinds as last seen, and the mode and the autoscalers that follow from them."""

    def __init__(
        self, kube: Kube, settings: MarkerSettings, on_refresh: Callable[[], None]
    ) -> None:
        self.probe_namespace = next(iter(settings.namespaces), "")
        """Where rights are tried. Empty means across the cluster."""
        self._kube = kube
        self._settings = settings
        self._on_refresh = on_refresh
        self._refreshing = asyncio.Lock()
        self._use(ServedKinds())

    def qualifying(self, autoscalers: list[Object], target: Key) -> list[Object]:
        """Of these autoscalers of any kind, those that count in the mode and name the target."""
        return [
            found for source in self.sources for found in source.qualifying(autoscalers, target)
        ]

    def facts_about(self, kind: Kind) -> KindFacts:
        declared = self.kinds.as_declared(kind)
        is_target = declared in self.kinds.targets
        return KindFacts(self.mode, is_target, None if declared == kind else declared)

    async def why_not_scalable(self, kind: Kind) -> str:
        """Empty if an autoscaler can scale the kind. It is then in `kinds`, even if it is new."""
        if kind in self.kinds.scalable:
            return ""
        if not await self._kube.discovery.serves(kind):
            hint = "" if kind.group else ": scaleTargetRef.apiVersion names no API group"
            return f"the API server does not serve {kind}{hint}"
        if not _is_scalable(await self._kube.discovery.resolve(kind)):
            return f"{kind} is not a namespaced kind with a scale subresource"
        await self.refresh(unless_known=kind)
        return ""

    async def refresh(self, unless_known: Kind | None = None) -> None:
        """With `unless_known`, all who found the same new kind share one refresh."""
        async with self._refreshing:
            if unless_known not in self.kinds.scalable:
                self._use(await _read_kinds(self._kube, self.probe_namespace))
                _forbidden_kinds.set(len(self.kinds.forbidden))
                self._on_refresh()

    async def keep_refreshing(self) -> None:
        while True:
            await asyncio.sleep(self._settings.discovery_period.total_seconds())
            try:
                await self.refresh()
            except OarlockError as error:  # the last result stands
                log.warning("cannot refresh discovery", error=describe(error))

    def _use(self, kinds: ServedKinds) -> None:
        self.kinds = kinds
        self.mode = mode_in_force(self._settings.mode, kinds.karmada)
        self.sources = sources_in(self.mode)


def _is_scalable(resource: Resource) -> bool:
    """Whether an autoscaler, which reaches only into its own namespace, could scale this kind."""
    return resource.namespaced and "scale" in resource.subresources


async def _read_kinds(kube: Kube, namespace: str) -> ServedKinds:
    served = await kube.discovery.everything()
    used = {
        Kind(resource.kind.name, resource.kind.group): resource
        for resource in served
        if _is_scalable(resource) or resource.kind in AUTOSCALER_KINDS
    }
    refused = await asyncio.gather(*(_is_forbidden(kube, r, namespace) for r in used.values()))
    return ServedKinds(
        scalable=frozenset(used.keys() - set(AUTOSCALER_KINDS)),
        autoscalers=frozenset(used.keys() & set(AUTOSCALER_KINDS)),
        forbidden={
            kind: f"{resource.plural}.{kind.group}".removesuffix(".")
            for (kind, resource), is_refused in zip(used.items(), refused, strict=True)
            if is_refused
        },
        karmada=any(resource.kind.group == KARMADA_GROUP for resource in served),
    )


async def _is_forbidden(kube: Kube, resource: Resource, namespace: str) -> bool:
    try:
        await kube.transport.request(
            "GET",
            resource.path(namespace),
            params={"limit": "1"},
            headers=accept(metadata_only=True, many=True),
            seconds=_PROBE_SECONDS,
        )
    except OarlockError as error:  # a kind that is merely failing stays in use
        return isinstance(error, Forbidden)
    return False
