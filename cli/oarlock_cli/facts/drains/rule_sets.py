"""A PodTransitionRule or a DisruptionPolicy, with the verdicts that its status holds."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

import msgspec

from oarlock import pause
from oarlock.keys import Key, Object
from oarlock_cli.client.kinds import DISRUPTION_POLICY
from oarlock_cli.facts.shapes import Condition, Metadata, Shape, condition_of

PRE_CHECK = "PreCheck"
BUDGET_TYPES = ("zoneBudget", "availablePolicy")

_TYPES = ("freeze", "window", "approval", "labelCheck", *BUDGET_TYPES, "webhook", "surge")
_GUARD_ANNOTATION = "oarlock.dev/guard"
_KEPT_TARGETS = 3


class Rejection(Shape, frozen=True):
    rule_name: str = ""
    reason: str = ""


class PodVerdict(Shape, frozen=True):
    """Of a pod whose disruption someone has asked for."""

    name: str = ""
    uid: str = ""
    """Only a policy gives it."""
    stage: str = PRE_CHECK
    passed: bool = False
    passed_rules: tuple[str, ...] = ()
    """They include each budget in which it holds a slot."""
    reject_info: tuple[Rejection, ...] = ()

    @property
    def rejection(self) -> Rejection:
        return self.reject_info[0] if self.reject_info else Rejection()


class ZoneTurn(Shape, frozen=True):
    name: str = ""
    cool_down_ends: datetime | None = None


class Surge(Shape, frozen=True):
    pod: str = ""
    deployment: str = ""
    returning: bool = False


class _Spec(Shape, frozen=True):
    guard: str = ""
    rules: tuple[dict[str, Any], ...] = ()


class _Status(Shape, frozen=True):
    observed_generation: int = 0
    targets: tuple[str, ...] = ()
    details: tuple[PodVerdict, ...] = ()
    conditions: tuple[Condition, ...] = ()
    zone: ZoneTurn | None = None
    surges: tuple[Surge, ...] = ()


class _Stored(Shape, frozen=True):
    metadata: Metadata
    spec: _Spec = _Spec()
    status: _Status = _Status()


@dataclass(frozen=True)
class Rule:
    name: str
    type: str
    """Such as `window`. Empty if it has none that is known."""
    stage: str = PRE_CHECK
    node_label: str = ""
    """What a zoneBudget tells the nodes' zones by."""


@dataclass(frozen=True)
class RuleSet:
    key: Key
    version: str
    rules: tuple[Rule, ...]
    """Without those that are disabled."""
    verdicts: tuple[PodVerdict, ...]
    some_pods: tuple[str, ...]
    """A few of those that it selects."""
    turn: ZoneTurn | None
    surges: tuple[Surge, ...]
    why_unguarded: str
    """Why it does not ask to guard evictions. Empty if it does."""
    why_paused: str
    enforced: Condition
    """Only a policy has it."""
    is_evaluated: bool
    is_terminating: bool

    @classmethod
    def of(cls, obj: Object) -> Self:
        stored, key = msgspec.convert(obj, _Stored), Key.of(obj)
        return cls(
            key=key,
            version=stored.metadata.resource_version,
            rules=tuple(_rule(each) for each in stored.spec.rules if not each.get("disabled")),
            verdicts=stored.status.details,
            some_pods=stored.status.targets[:_KEPT_TARGETS],
            turn=stored.status.zone,
            surges=stored.status.surges,
            why_unguarded=_why_unguarded(stored, is_policy=key.kind == DISRUPTION_POLICY),
            why_paused=pause.object_pause_reason(obj),
            enforced=condition_of(stored.status.conditions, "Enforced"),
            is_evaluated=stored.status.observed_generation == stored.metadata.generation,
            is_terminating=bool(stored.metadata.deletion_timestamp),
        )

    def rule(self, name: str) -> Rule | None:
        return next((rule for rule in self.rules if rule.name == name), None)

    def holders(self, rule: Rule) -> tuple[PodVerdict, ...]:
        """The pods that hold a slot of this rule. Only a budget has slots."""
        if rule.type not in BUDGET_TYPES:
            return ()
        return tuple(each for each in self.verdicts if rule.name in each.passed_rules)

    @property
    def waiting(self) -> list[PodVerdict]:
        return [verdict for verdict in self.verdicts if not verdict.passed]

    @property
    def schedules(self) -> list[Rule]:
        return [rule for rule in self.rules if rule.type in ("freeze", "window")]

    @property
    def closed_schedule(self) -> Rule | None:
        """A freeze or a window that holds a pod. The status tells of it only while one waits."""
        holding = {verdict.rejection.rule_name for verdict in self.waiting}
        return next((rule for rule in self.schedules if rule.name in holding), None)

    @property
    def awaiting_approval(self) -> list[PodVerdict]:
        names = {rule.name for rule in self.rules if rule.type == "approval"}
        return [verdict for verdict in self.waiting if verdict.rejection.rule_name in names]


def _rule(spec: Object) -> Rule:
    zones = spec.get("zoneBudget")
    return Rule(
        name=str(spec.get("name", "")),
        type=next((type_ for type_ in _TYPES if type_ in spec), ""),
        stage=str(spec.get("stage") or PRE_CHECK),
        node_label=str(zones.get("nodeLabel", "")) if isinstance(zones, dict) else "",
    )


def _why_unguarded(stored: _Stored, *, is_policy: bool) -> str:
    if is_policy:
        return "its guard is None" if stored.spec.guard == "None" else ""
    words = stored.metadata.annotations.get(_GUARD_ANNOTATION, "").lower().split(",")
    if "eviction" in map(str.strip, words):
        return ""
    return f"its annotation {_GUARD_ANNOTATION} does not say eviction"
