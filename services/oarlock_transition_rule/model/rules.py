"""One rule as evaluation sees it. Parsing never fails: a fault stays with the rule."""

import builtins
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeVar, get_args

from oarlock.errors import InvalidInput
from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import labels
from oarlock.selectors import EVERYTHING, Selector
from oarlock_transition_rule.model.encoding import digest
from oarlock_transition_rule.model.extensions import Extensions
from oarlock_transition_rule.model.ledger import SLOT
from oarlock_transition_rule.model.names import PRE_CHECK
from oarlock_transition_rule.model.policy.disruption_approvals import parse_approval_rule
from oarlock_transition_rule.model.policy.schedule import parse_schedule
from oarlock_transition_rule.model.policy.zone_budget import parse_zone_budget
from oarlock_transition_rule.model.skips import skips_of

T = TypeVar("T")

CommonRuleType = Literal["availablePolicy", "labelCheck", "webhook"]
"""Those that both kinds of rule set have."""
RuleType = Literal[CommonRuleType, "window", "freeze", "approval", "zoneBudget", "surge"]

COMMON_TYPES: tuple[RuleType, ...] = get_args(CommonRuleType)
POLICY_TYPES: tuple[RuleType, ...] = get_args(RuleType)
BUDGET_TYPES: tuple[RuleType, ...] = ("zoneBudget", "availablePolicy")
SINGLE_TYPES: tuple[RuleType, ...] = ("approval", "zoneBudget", "surge")
"""A policy has at most one rule of each."""
RUNNING_ORDER = ("freeze", "window", "approval", "labelCheck", *BUDGET_TYPES, "webhook", "surge")

PARSERS: dict[RuleType, Callable[[Object], object]] = {
    "window": parse_schedule,
    "freeze": parse_schedule,
    "approval": parse_approval_rule,
    "zoneBudget": parse_zone_budget,
}
"""Each raises InvalidInput. Admission uses them too, so it refuses what evaluation cannot read."""


@dataclass(frozen=True)
class Rule:
    name: str
    type: RuleType
    spec: Object
    """The part of the manifest under its type."""
    value: object
    """What the type's parser made of `spec`. None if it has no parser, or that failed."""
    written_stage: str | None
    """None if the manifest names no stage."""
    conditions: tuple[str, ...]
    filter: Selector
    requires: Selector
    """What a label check wants of the pod."""
    digest: str
    """Changes when a remembered pass should no longer count."""
    fault: str
    """Why it rejects every pod that it applies to."""

    @property
    def stage(self) -> str:
        return PRE_CHECK if self.written_stage is None else self.written_stage

    def parsed(self, type_: builtins.type[T]) -> T:
        """The value of a rule that has no fault."""
        assert isinstance(self.value, type_), self.fault
        return self.value

    def is_skipped_by(self, pod: Object) -> bool:
        """Nothing on a pod can stand in for a person's approval."""
        return self.type != "approval" and self.name in skips_of(pod).rules

    def applies_to(self, pod: Object, extensions: Extensions) -> bool:
        """Raises ExtensionFailed if a condition does."""
        return (
            not self.is_skipped_by(pod)
            and self.filter.matches(labels(pod))
            and (not self.conditions or any(extensions.meets(pod, c) for c in self.conditions))
        )


def types_of(spec: Object, known: tuple[RuleType, ...]) -> list[RuleType]:
    """The fields that a rule sets. The first is its type."""
    return [type_ for type_ in known if spec.get(type_) is not None]


def parse_rule(spec: Object, type_: RuleType, fault: str = "") -> Rule:
    """`fault` is one that only the whole rule set shows."""
    if type_ == "approval" and (spec.get("filter") is not None or spec.get("conditions")):
        fault = fault or "an approval takes no filter or conditions"
        spec = spec | {"filter": None, "conditions": None}
    body, stage = spec.get(type_) or {}, spec.get("stage")
    filter_, filter_fault = parse_selector(
        dig(spec, "filter", "labelSelector", default={}), "filter.labelSelector"
    )
    requires, value, body_fault = None, None, ""
    if type_ == "labelCheck":
        requires, body_fault = parse_selector(body.get("requires"), "labelCheck.requires")
    elif type_ in PARSERS:
        try:
            value = PARSERS[type_](body)
        except InvalidInput as error:
            body_fault = f"{type_} is invalid: {error}"
    return Rule(
        name=spec.get("name", ""),
        type=type_,
        spec=body,
        value=value,
        written_stage=stage,
        conditions=tuple(spec.get("conditions") or ()),
        filter=filter_ or EVERYTHING,
        requires=requires or EVERYTHING,
        digest=SLOT if type_ in BUDGET_TYPES else digest([stage, body]),
        fault=fault or filter_fault or body_fault,
    )


def parse_selector(spec: Object | None, field: str) -> tuple[Selector | None, str]:
    """The selector, or else None and the fault."""
    if spec is None:
        return None, f"{field} is missing"
    try:
        return Selector.from_spec(spec), ""
    except InvalidInput as error:
        return None, f"{field} is invalid: {error}"
