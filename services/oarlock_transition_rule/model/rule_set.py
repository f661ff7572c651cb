"""A rule set as evaluation sees it. Parsing never fails: a fault stays with the part it spoils."""

import collections
import contextlib
import functools
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, get_args

from oarlock.errors import InvalidInput
from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import annotations, is_terminating, labels
from oarlock.selectors import EVERYTHING, Selector
from oarlock_transition_rule.model.encoding import digest
from oarlock_transition_rule.model.extensions import ExtensionFailed, Extensions
from oarlock_transition_rule.model.ledger import SLOT
from oarlock_transition_rule.model.names import GUARD_ANNOTATION, PRE_CHECK
from oarlock_transition_rule.model.parameters import reads_pod_fields
from oarlock_transition_rule.model.skips import skips_of

RuleType = Literal["availablePolicy", "labelCheck", "webhook"]
RULE_TYPES: tuple[RuleType, ...] = get_args(RuleType)
"""A rule that sets several of these fields has the type of the first."""
_RUNNING_ORDER = ("labelCheck", "availablePolicy", "webhook")


@dataclass(frozen=True)
class Rule:
    name: str
    type: RuleType
    spec: Object
    """The part of the manifest under its type."""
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

    def applies_to(self, pod: Object, extensions: Extensions) -> bool:
        """Raises ExtensionFailed if a condition does."""
        return (
            self.name not in skips_of(pod).rules
            and self.filter.matches(labels(pod))
            and (not self.conditions or any(extensions.meets(pod, c) for c in self.conditions))
        )


@dataclass(frozen=True)
class RuleSet:
    obj: Object
    selector: Selector | None
    """None selects nothing, for the reason in `fault`."""
    fault: str
    rules: tuple[Rule, ...]
    """Those that are in force, in running order."""

    @property
    def name(self) -> str:
        return str(self.obj["metadata"]["name"])

    @property
    def generation(self) -> int:
        return int(self.obj["metadata"].get("generation", 0))

    @property
    def observed_generation(self) -> int:
        return int(dig(self.obj, "status", "observedGeneration", default=0))

    @property
    def is_observed(self) -> bool:
        """The status is of the current spec."""
        return self.observed_generation == self.generation

    def selects(self, pod: Object) -> bool:
        if self.selector is None or is_terminating(self.obj):
            return False
        return self.selector.matches(labels(pod))

    def of_stage(self, stage: str, type_: RuleType | None = None) -> list[Rule]:
        return [rule for rule in self.rules if rule.stage == stage and type_ in (None, rule.type)]

    def rule(self, name: str, digest: str) -> Rule | None:
        """The rule of this name, unless it has changed."""
        return self._by_name.get((name, digest))

    @functools.cached_property
    def _by_name(self) -> dict[tuple[str, str], Rule]:
        return {(rule.name, rule.digest): rule for rule in reversed(self.rules)}

    def failed_label_check(self, pod: Object, stage: str, extensions: Extensions) -> Rule | None:
        """The first label check that is known to refuse the pod."""
        for rule in self.of_stage(stage, "labelCheck"):
            if rule.fault or not rule.requires.matches(labels(pod)):
                with contextlib.suppress(ExtensionFailed):
                    if rule.applies_to(pod, extensions):
                        return rule
        return None

    @property
    def has_budget(self) -> bool:
        return any(rule.type == "availablePolicy" for rule in self.rules)

    def needs_whole_pods(self, extensions: Extensions) -> bool:
        """Whether an extension or a webhook's parameter may look at any field of a pod."""
        return extensions.need_whole_pods or any(
            rule.type == "webhook" and reads_pod_fields(rule.spec) for rule in self.rules
        )


def parse_rule_set(obj: Object, skipped_types: Collection[str] = ()) -> RuleSet:
    selector, fault = _parse_selector(dig(obj, "spec", "selector"), "spec.selector")
    enabled = []
    for spec in dig(obj, "spec", "rules", default=()):
        type_ = type_of(spec)
        if type_ and type_ not in skipped_types and not spec.get("disabled"):
            enabled.append((spec, type_))
    uses = collections.Counter(spec.get("name", "") for spec, _ in enabled)
    rules = [_parse_rule(spec, type_, uses[spec.get("name", "")] > 1) for spec, type_ in enabled]
    rules.sort(key=lambda rule: _RUNNING_ORDER.index(rule.type))
    return RuleSet(obj, selector, fault, tuple(rules))


def type_of(spec: Object) -> RuleType | None:
    return next((type_ for type_ in RULE_TYPES if spec.get(type_) is not None), None)


def guarded_routes(rule_set: Object) -> set[str]:
    """The words of the guard annotation. The valid ones are `eviction` and `delete`."""
    words = annotations(rule_set).get(GUARD_ANNOTATION, "").lower().split(",")
    return {word.strip() for word in words} - {""}


def _parse_rule(spec: Object, type_: RuleType, shares_name: bool) -> Rule:
    filter_, fault = _parse_selector(
        dig(spec, "filter", "labelSelector", default={}), "filter.labelSelector"
    )
    requires = None
    if type_ == "labelCheck":
        requires, problem = _parse_selector(spec[type_].get("requires"), "labelCheck.requires")
        fault = fault or problem
    stage = spec.get("stage")
    return Rule(
        name=spec.get("name", ""),
        type=type_,
        spec=spec[type_],
        written_stage=stage,
        conditions=tuple(spec.get("conditions") or ()),
        filter=filter_ or EVERYTHING,
        requires=requires or EVERYTHING,
        digest=SLOT if type_ == "availablePolicy" else digest([stage, spec[type_]]),
        fault="another rule has the same name" if shares_name else fault,
    )


def _parse_selector(spec: Object | None, field: str) -> tuple[Selector | None, str]:
    """The selector, or else None and the fault."""
    if spec is None:
        return None, f"{field} is missing"
    try:
        return Selector.from_spec(spec), ""
    except InvalidInput as error:
        return None, f"{field} is invalid: {error}"
