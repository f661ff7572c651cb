"""What the API server offers the marker: scalable kinds, leave to read them, and Karmada."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field

from oarlock import Key, Kind, Object
from oarlock.errors import OarlockError
from oarlock.kube import Forbidden, Kube, Resource
from oarlock.kube.client import accept
from oarlock_hpa_marker.model import autoscalers

_PROBE_SECONDS = 5.0
_CRD = Kind("CustomResourceDefinition", "apiextensions.k8s.io", "v1")


@dataclass(frozen=True)
class Survey:
    """Kinds here have no version, so each is spoken at the one that the server prefers."""

    scalable: frozenset[Kind] = frozenset()
    autoscalers: frozenset[Kind] = frozenset()
    forbidden: Mapping[Kind, str] = field(default_factory=dict)
    """The kinds, of either sort, that the service may not list, each with its RBAC name."""
    karmada: bool = False

    @property
    def targets(self) -> list[Kind]:
        """The kinds that can be marked."""
        return sorted(self.scalable - self.forbidden.keys())

    def declared(self, kind: Kind) -> Kind:
        """The scalable kind that a reference means: `statefulset` is StatefulSet."""
        if kind in self.scalable:
            return kind
        return next((one for one in self.scalable if kind in autoscalers.spellings(one)), kind)


def is_scalable(resource: Resource) -> bool:
    """Whether an autoscaler, which reaches only into its own namespace, could drive this kind."""
    return resource.namespaced and "scale" in resource.subresources


async def take_survey(kube: Kube, namespace: str) -> Survey:
    """Permissions are tried in `namespace`; "" means across the cluster."""
    served = await kube.discovery.everything()
    used = {
        Kind(resource.kind.name, resource.kind.group): resource
        for resource in served
        if is_scalable(resource) or resource.kind in autoscalers.KINDS
    }
    refusals = await asyncio.gather(*(_refused(kube, each, namespace) for each in used.values()))
    return Survey(
        scalable=frozenset(used.keys() - set(autoscalers.KINDS)),
        autoscalers=frozenset(used.keys() & set(autoscalers.KINDS)),
        forbidden={
            kind: f"{resource.plural}.{kind.group}".removesuffix(".")
            for (kind, resource), refused in zip(used.items(), refusals, strict=True)
            if refused
        },
        karmada=any(resource.kind.group == autoscalers.KARMADA_GROUP for resource in served),
    )


async def read_definition(kube: Kube, kind: Kind) -> Object | None:
    """The kind's CRD. A built-in or aggregated kind has none."""
    if "." not in kind.group:
        return None
    resource = await kube.discovery.resolve(kind)
    return await kube.get(Key("", _CRD, f"{resource.plural}.{kind.group}"))


async def _refused(kube: Kube, resource: Resource, namespace: str) -> bool:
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
