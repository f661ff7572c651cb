"""A PodTransitionRule or a DisruptionPolicy as evaluation sees it.

Parsing never fails: a fault stays with the part it spoils.
"""

import collections
import contextlib
import functools
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from oarlock.fields import dig
from oarlock.keys import Kind, Object
from oarlock.objects import annotations, is_terminating, labels
from oarlock.selectors import Selector
from oarlock_transition_rule.model import names
from oarlock_transition_rule.model.extensions import ExtensionFailed, Extensions
from oarlock_transition_rule.model.parameters import reads_pod_fields
from oarlock_transition_rule.model.policy.zone_budget import ZoneBudget
from oarlock_transition_rule.model.rules import (
    BUDGET_TYPES,
    COMMON_TYPES,
    POLICY_TYPES,
    RUNNING_ORDER,
    SINGLE_TYPES,
    Rule,
    RuleType,
    parse_rule,
    parse_selector,
    types_of,
)

_ROUTES_OF_GUARD = {"Eviction": {"eviction"}, "EvictionAndDelete": {"eviction", "delete"}}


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
    def is_policy(self) -> bool:
        return names.is_policy(self.obj)

    @property
    def kind(self) -> Kind:
        return names.POLICY if self.is_policy else names.RULE_SET

    @property
    def noun(self) -> str:
        return "policy" if self.is_policy else "rule set"

    @property
    def rank(self) -> tuple[bool, str]:
        """Its place among a namespace's: PodTransitionRules by name, then policies by name."""
        return self.is_policy, self.name

    def __str__(self) -> str:
        return f"{self.kind.name} {self.name}"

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

    def guards(
        self, route: str, pod: Object, extensions: Extensions, by_controller: bool = False
    ) -> bool:
        """A pod that skips every rule needs no ledger, so it can leave whatever is wrong there.

        Raises ExtensionFailed if a condition does.
        """
        if not (route in guarded_routes(self.obj) and self.selects(pod)):
            return False
        rules = self.of_stage(names.PRE_CHECK)
        if by_controller:  # in a Recreate rollout, it also waits for the rules of the other pods
            return any(not rule.is_skipped_by(pod) for rule in rules)
        return any(rule.applies_to(pod, extensions) for rule in rules)

    def stages(self, extensions: Extensions) -> list[str]:
        return [names.PRE_CHECK] if self.is_policy else extensions.stage_names

    def marks(self, pod: Object, stage: str, extensions: Extensions) -> list[str]:
        """See `Extensions.marks`. A pod enters a policy's stage by a request only."""
        return [] if self.is_policy else extensions.marks(pod, stage)

    def marks_any(self, pods: Iterable[Object], extensions: Extensions) -> bool:
        stages = self.stages(extensions)
        return any(self.marks(pod, stage, extensions) for pod in pods for stage in stages)

    def of_stage(self, stage: str, *types: RuleType) -> list[Rule]:
        """Of these types, or of any."""
        return [r for r in self.rules if r.stage == stage and (not types or r.type in types)]

    def of_type(self, type_: RuleType) -> Rule | None:
        """For the types that a policy has once. If it has more, each has a fault."""
        return next((rule for rule in self.rules if rule.type == type_), None)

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
        return any(rule.type in BUDGET_TYPES for rule in self.rules)

    @property
    def zone_budget(self) -> ZoneBudget | None:
        """None if it has no such rule that works."""
        rule = self.of_type("zoneBudget")
        return rule.parsed(ZoneBudget) if rule and not rule.fault else None

    def needs_whole_pods(self, extensions: Extensions) -> bool:
        """Whether an extension or a webhook's parameter may look at any field of a pod."""
        return extensions.need_whole_pods or any(
            rule.type == "webhook" and reads_pod_fields(rule.spec) for rule in self.rules
        )


def parse_rule_set(obj: Object, skipped_types: Collection[str] = ()) -> RuleSet:
    selector, fault = parse_selector(dig(obj, "spec", "selector"), "spec.selector")
    enabled = list(_enabled_rules(obj, skipped_types))
    names_used = collections.Counter(spec.get("name", "") for spec, _ in enabled)
    types_used = collections.Counter(types[0] for _, types in enabled if types)
    rules = []
    for spec, types in enabled:
        # One with no type is only there to refuse, which a label check does before any slot.
        type_, problem = types[0] if types else "labelCheck", ""
        if names_used[spec.get("name", "")] > 1:
            problem = "another rule has the same name"
        elif names.is_policy(obj) and len(types) != 1:
            problem = f"it has {len(types)} types, and needs exactly one"
        elif type_ in SINGLE_TYPES and types_used[type_] > 1:
            problem = f"the policy has more than one {type_}"
        rules.append(parse_rule(spec, type_, problem))
    rules.sort(key=lambda rule: RUNNING_ORDER.index(rule.type))
    return RuleSet(obj, selector, fault, tuple(rules))


def known_types(rule_set: Object) -> tuple[RuleType, ...]:
    return POLICY_TYPES if names.is_policy(rule_set) else COMMON_TYPES


def guarded_routes(rule_set: Object) -> set[str]:
    """Of `eviction` and `delete`. A PodTransitionRule's annotation may hold other words too."""
    if names.is_policy(rule_set):
        return set(_ROUTES_OF_GUARD.get(dig(rule_set, "spec", "guard"), ()))
    words = annotations(rule_set).get(names.GUARD_ANNOTATION, "").lower().split(",")
    return {word.strip() for word in words} - {""}


def _enabled_rules(
    obj: Object, skipped_types: Collection[str]
) -> Iterator[tuple[Object, list[RuleType]]]:
    """Each with its types. A PodTransitionRule ignores a rule that has none, as Kuperator does."""
    for spec in dig(obj, "spec", "rules", default=()):
        types = types_of(spec, known_types(obj))
        in_force = types[0] not in skipped_types if types else names.is_policy(obj)
        if in_force and not spec.get("disabled"):
            yield spec, types
