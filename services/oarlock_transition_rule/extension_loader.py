"""Builds the extensions from the settings' label selectors and from installed entry points."""

from collections.abc import Mapping, Set
from importlib.metadata import entry_points
from typing import Any

from oarlock.errors import InvalidInput
from oarlock.objects import labels
from oarlock.selectors import Selector
from oarlock_transition_rule.model.extensions import (
    Extensions,
    Predicate,
    Unavailability,
    call_extension,
)
from oarlock_transition_rule.model.names import STAGE_LABEL_PREFIXES

ENTRY_POINTS = "oarlock.transition_rule"


def load_extensions(
    stages: Mapping[str, str], conditions: Mapping[str, str], unavailable_when: Mapping[str, str]
) -> Extensions:
    """Each argument maps names to label selectors."""
    if clash := sorted(STAGE_LABEL_PREFIXES.keys() & stages.keys()):
        raise InvalidInput(f"bad setting stages: {clash[0]} is built in")
    more_stages = _installed("stages", taken={*STAGE_LABEL_PREFIXES, *stages})
    more_conditions = _installed("conditions", taken=conditions.keys())
    more_functions = _installed("unavailability", taken=unavailable_when.keys())
    return Extensions(
        {name: _matches(text) for name, text in stages.items()} | more_stages,
        {name: _matches(text) for name, text in conditions.items()} | more_conditions,
        {name: _down_if(text) for name, text in unavailable_when.items()} | more_functions,
        need_whole_pods=bool(more_stages or more_conditions or more_functions),
    )


def _installed(subgroup: str, taken: Set[str]) -> dict[str, Any]:
    group = f"{ENTRY_POINTS}.{subgroup}"
    found: dict[str, Any] = {}
    for point in sorted(entry_points(group=group), key=lambda point: point.name):
        if point.name in taken or point.name in found:
            raise InvalidInput(f"the name {point.name} is registered twice in {group}")
        found[point.name] = call_extension(f"loading {point.name} of {group}", point.load)
    return found


def _matches(text: str) -> Predicate:
    selector = Selector.parse(text)
    return lambda pod: selector.matches(labels(pod))


def _down_if(text: str) -> Unavailability:
    matches = _matches(text)
    return lambda pod: (matches(pod), None)
