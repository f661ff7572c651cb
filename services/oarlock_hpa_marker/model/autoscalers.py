"""Which objects count as autoscalers, and which of them want a given target labelled."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Literal, Self

from oarlock.fields import Path, dig
from oarlock.keys import HPA, Key, Kind, Object
from oarlock.objects import annotations, labels
from oarlock.roots import KeyFields, Root

Mode = Literal["propagated", "all"]

SCALED_OBJECT = Kind("ScaledObject", "keda.sh", "v1alpha1")
KARMADA_GROUP = "policy.karmada.io"
POLICY_LABELS = (
    "propagationpolicy.karmada.io/permanent-id",
    "clusterpropagationpolicy.karmada.io/permanent-id",
)
"""Karmada puts one of these on whatever a policy claims. Their values do not matter."""

_REFERENCE: Path = ("spec", "scaleTargetRef")
TARGET_NAME: Path = (*_REFERENCE, "name")
_TARGET_FIELDS = ((*_REFERENCE, "apiVersion"), (*_REFERENCE, "kind"), TARGET_NAME)
_KEY_FIELDS = {
    HPA: KeyFields(*_TARGET_FIELDS),
    SCALED_OBJECT: KeyFields(
        *_TARGET_FIELDS, default_api_version="apps/v1", default_kind="Deployment"
    ),
}
AUTOSCALER_KINDS = tuple(_KEY_FIELDS)
_PAUSED_REPLICAS = "autoscaling.keda.sh/paused-replicas"


def mode_in_force(setting: Literal["auto"] | Mode, karmada_served: bool) -> Mode:
    if setting != "auto":
        return setting
    return "propagated" if karmada_served else "all"


def spellings(kind: Kind) -> tuple[Kind, Kind]:
    """Kubernetes resolves a reference's kind as it is declared, or all in lower case."""
    return kind, Kind(kind.name.lower(), kind.group)


def scales_to_zero(autoscaler: Object) -> bool:
    """Whether a count of 0 may be this autoscaler's own choice."""
    if autoscaler["kind"] == HPA.name:
        return bool(dig(autoscaler, "spec", "minReplicas") == 0)
    return (
        not dig(autoscaler, "spec", "minReplicaCount")
        or dig(autoscaler, "spec", "idleReplicaCount") == 0
        or annotations(autoscaler).get(_PAUSED_REPLICAS) == "0"
    )


@dataclass(frozen=True)
class AutoscalerSource:
    """One kind of autoscaler under one mode: how it is watched, and which ones count."""

    root: Root
    mode: Mode

    @classmethod
    def of(cls, kind: Kind, mode: Mode) -> Self:
        # The fields differ by mode, so a change of mode changes Describe and queues every key.
        watched_labels = POLICY_LABELS if mode == "propagated" else ()
        fields = (_REFERENCE, *(("metadata", "labels", label) for label in watched_labels))
        return cls(Root(kind, fields=fields, key=_KEY_FIELDS[kind]), mode)

    def qualifying(self, objects: Iterable[Object], target: Key) -> list[Object]:
        """Those that count and name the target, at whatever API version."""
        keys = [target._replace(kind=kind) for kind in spellings(target.kind)]
        return [
            obj
            for obj in objects
            if dig(obj, *TARGET_NAME) == target.name
            and obj["kind"] == self.root.kind.name
            and (self.mode == "all" or any(label in labels(obj) for label in POLICY_LABELS))
            and self.root.key_of(obj) in keys
        ]


@cache
def sources_in(mode: Mode) -> tuple[AutoscalerSource, ...]:
    return tuple(AutoscalerSource.of(kind, mode) for kind in AUTOSCALER_KINDS)


def describe_scaling(autoscalers: list[Object]) -> str:
    """`HorizontalPodAutoscaler web scales it`, for a summary."""
    first, others = autoscalers[0], len(autoscalers) - 1
    who = f"{first['kind']} {first['metadata']['name']}"
    return f"{who} and {others} more scale it" if others else f"{who} scales it"
