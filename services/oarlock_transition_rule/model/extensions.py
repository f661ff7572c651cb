"""Stages, conditions and unavailability functions: the built-in ones and an operator's own."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from oarlock.errors import OarlockError, describe
from oarlock.keys import Object
from oarlock.objects import labels
from oarlock_transition_rule.model.encoding import digest
from oarlock_transition_rule.model.names import STAGE_LABEL_PREFIXES

T = TypeVar("T")

Predicate = Callable[[Object], bool]
Unavailability = Callable[[Object], tuple[bool, float | None]]
"""Whether a pod is unavailable, and in how many seconds to ask again, if at all."""

_LONGEST_RECHECK_SECONDS = 86400.0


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
        """What on the pod puts it in the stage: a digest of each stage label, or a fixed word.

        A pod that keeps none of its earlier marks has left the stage, even if it has new ones.
        """
        if prefix := STAGE_LABEL_PREFIXES.get(stage):
            return sorted(
                digest(pair) for pair in labels(pod).items() if pair[0].startswith(prefix)
            )
        try:
            return ["in"] if self._is_in(pod, stage) else []
        except ExtensionFailed:
            return ["in"]

    def stage_fault(self, pod: Object, stage: str) -> str:
        """Why it is unknown whether the pod is in the stage. If so, it is held there."""
        try:
            if stage in self.stages:
                self._is_in(pod, stage)
        except ExtensionFailed as error:
            return str(error)
        return ""

    def meets(self, pod: Object, condition: str) -> bool:
        predicate = self.conditions.get(condition)
        return bool(
            predicate and call_extension(f"the condition {condition}", lambda: predicate(pod))
        )

    def unavailable(self, pod: Object) -> list[tuple[bool, float | None]]:
        """What each unavailability function says."""
        return [self._unavailable(name, pod) for name in self.unavailability]

    def _is_in(self, pod: Object, stage: str) -> bool:
        return call_extension(f"the stage {stage}", lambda: bool(self.stages[stage](pod)))

    def _unavailable(self, name: str, pod: Object) -> tuple[bool, float | None]:
        def checked() -> tuple[bool, float | None]:
            unavailable, recheck = self.unavailability[name](pod)
            return bool(unavailable), None if recheck is None else _bounded(float(recheck))

        return call_extension(f"the unavailability function {name}", checked)


def _bounded(seconds: float) -> float:
    """No timer can hold infinity, and NaN would hide the delays that it is compared with."""
    if math.isnan(seconds):
        return _LONGEST_RECHECK_SECONDS
    return min(seconds, _LONGEST_RECHECK_SECONDS)


def call_extension(what: str, call: Callable[[], T]) -> T:
    """Raises ExtensionFailed, naming `what`, for any error of the call."""
    try:
        return call()
    except Exception as error:
        raise ExtensionFailed(f"{what} failed: {describe(error)}") from error
