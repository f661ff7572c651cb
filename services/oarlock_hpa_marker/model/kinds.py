"""Which kinds the API server offers the marker, and which of them it may read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from oarlock.keys import Kind
from oarlock_hpa_marker.model.autoscalers import Mode, spellings


@dataclass(frozen=True)
class ServedKinds:
    """Kinds here have no version, so each is used at the one that the server prefers."""

    scalable: frozenset[Kind] = frozenset()
    autoscalers: frozenset[Kind] = frozenset()
    forbidden: Mapping[Kind, str] = field(default_factory=dict)
    """The kinds, of either sort, that the service may not list, each with its RBAC name."""
    karmada: bool = False
    """The server has Karmada's policies."""

    @cached_property
    def targets(self) -> frozenset[Kind]:
        """The kinds that can be marked."""
        return self.scalable.difference(self.forbidden)

    def as_declared(self, kind: Kind) -> Kind:
        """The scalable kind that a reference means: `statefulset` is StatefulSet."""
        if kind in self.scalable:
            return kind
        return next((served for served in self.scalable if kind in spellings(served)), kind)


@dataclass(frozen=True)
class KindFacts:
    """What a reconcile needs to know of its key's kind."""

    mode: Mode
    is_target: bool
    declared_as: Kind | None = None
    """Its proper spelling, if the key has another."""


def describe_missing_rights(resource: str) -> str:
    """What to tell a user of a kind in `ServedKinds.forbidden`."""
    return (
        f"hpa-marker may not list {resource}: grant it get, list and, for a target, patch; "
        "and the gateway list and watch"
    )
