"""A budget that serves one zone at a time."""

from dataclasses import dataclass

from oarlock.keys import Object


@dataclass(frozen=True)
class ZoneBudget:
    label: str


def parse_zone_budget(spec: Object) -> ZoneBudget:
    """Raises InvalidInput."""
    return ZoneBudget(spec.get("nodeLabel") or spec.get("podLabel", ""))
