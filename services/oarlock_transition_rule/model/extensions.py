"""Stages, conditions and unavailability functions: built in, configured, or from entry points."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from typing import Any, TypeVar

from oarlock.errors import InvalidInput, OarlockError, describe
from oarlock.keys import Object
from oarlock.objects import labels
from oarlock.selectors import Selector
from oarlock_transition_rule.model.ledger import digest
from oarlock_transition_rule.model.names import STAGE_LABEL_PREFIXES

T = TypeVar("T")

Predicate = Callable[[Object], bool]
Unavailability = Callable[[Object], tuple[bool, float | None]]
"""Whether a pod is unavailable, and in how many seconds to ask again, if at all."""

ENTRY_POINTS = "oarlock.transition_rule"


class ExtensionFailed(OarlockError):
    """An extension raised an error, or returned the wrong thing."""


@dataclass(frozen=True)
class Extensions:
    stages: Mapping[str, Predicate] = field(default_factory=dict)
    conditions: Mapping[str, Predicate] = field(default_factory=dict)
    unavailability: Mapping[str, Unavailability] = field(default_factory=dict)
    need_whole_pods: bool = False
    """Some are code, which may look at any field."""

    @property
    def stage_names(self) -> list[str]:
        """In the order in which they are reported."""
        return [*STAGE_LABEL_PREFIXES, *self.stages]

    def marks(self, pod: Object, stage: str) -> list[str]:
        """What on the pod puts it in the stage. A stay lasts while some mark carries over."""
        if prefix := STAGE_LABEL_PREFIXES.get(stage):
            return sorted(
                digest(pair) for pair in labels(pod).items() if pair[0].startswith(prefix)
            )
        try:
            return ["in"] if self._is_in(pod, stage) else []
        except ExtensionFailed:
            return ["in"]

    def stage_fault(self, pod: Object, stage: str) -> str:
        """Why it is unknown whether the pod is in the stage. It then counts as in, and is held."""
        try:
            if stage in self.stages:
                self._is_in(pod, stage)
        except ExtensionFailed as error:
            return str(error)
        return ""

    def meets(self, pod: Object, condition: str) -> bool:
        predicate = self.conditions.get(condition)
        return bool(predicate and _ask(f"the condition {condition}", lambda: predicate(pod)))

    def unavailable(self, pod: Object) -> list[tuple[bool, float | None]]:
        """What each unavailability function says."""
        return [self._unavailable(name, pod) for name in self.unavailability]

    def _is_in(self, pod: Object, stage: str) -> bool:
        return _ask(f"the stage {stage}", lambda: bool(self.stages[stage](pod)))

    def _unavailable(self, name: str, pod: Object) -> tuple[bool, float | None]:
        def checked() -> tuple[bool, float | None]:
            unavailable, recheck = self.unavailability[name](pod)
            return bool(unavailable), None if recheck is None else float(recheck)

        return _ask(f"the unavailability function {name}", checked)


def load_extensions(
    stages: Mapping[str, str], conditions: Mapping[str, str], unavailable_when: Mapping[str, str]
) -> Extensions:
    """The configured label selectors, and whatever installed packages register."""
    taken = {
        "stages": {*STAGE_LABEL_PREFIXES, *stages},
        "conditions": set(conditions),
        "unavailability": set(unavailable_when),
    }
    if clash := sorted(STAGE_LABEL_PREFIXES.keys() & stages.keys()):
        raise InvalidInput(f"bad setting stages: {clash[0]} is built in")
    code = {group: _installed(f"{ENTRY_POINTS}.{group}", names) for group, names in taken.items()}
    return Extensions(
        {name: _matches(text) for name, text in stages.items()} | code["stages"],
        {name: _matches(text) for name, text in conditions.items()} | code["conditions"],
        {name: _down(text) for name, text in unavailable_when.items()} | code["unavailability"],
        need_whole_pods=any(code.values()),
    )


def _installed(group: str, taken: set[str]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for point in sorted(entry_points(group=group), key=lambda point: point.name):
        if point.name in taken or point.name in found:
            raise InvalidInput(f"the name {point.name} is registered twice in {group}")
        found[point.name] = _ask(f"loading {point.name} of {group}", point.load)
    return found


def _matches(text: str) -> Predicate:
    selector = Selector.parse(text)
    return lambda pod: selector.matches(labels(pod))


def _down(text: str) -> Unavailability:
    matches = _matches(text)
    return lambda pod: (matches(pod), None)


def _ask(what: str, call: Callable[[], T]) -> T:
    try:
        return call()
    except Exception as error:
        raise ExtensionFailed(f"{what} failed: {describe(error)}") from error
