"""Reads a boost of either kind, and finds all its faults."""

import difflib
from collections.abc import Callable
from typing import TypeVar

from oarlock import pause
from oarlock.errors import InvalidInput
from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import annotations, fingerprint, is_terminating
from oarlock.selectors import EVERYTHING, Selector, is_label_value
from oarlock_cpu_boost.model.boost import (
    CONTROL_PERCENT,
    LIMITS_ONLY,
    MAX_CPU,
    Boost,
    ContainerPolicy,
)
from oarlock_cpu_boost.model.cpu import SIDES, Amounts, parse_millis
from oarlock_cpu_boost.model.duration_policy import HOLD_AFTER, DurationPolicy, parse_hold
from oarlock_cpu_boost.model.kinds import max_name_length
from oarlock_cpu_boost.model.patterns import NameMatcher, PatternBudget

T = TypeVar("T")

_PREFIX = "oarlock.dev/"
_ANNOTATIONS = [
    key.removeprefix(_PREFIX)
    for key in (HOLD_AFTER, MAX_CPU, LIMITS_ONLY, CONTROL_PERCENT, pause.ANNOTATION)
]
_POLICIES = "spec.resourcePolicy.containerPolicies"


def parse_boost(obj: Object) -> Boost:
    """Never raises for an object that fits the schema: all its faults are in `problems`."""
    boost = Boost(obj)
    if boost.name and not is_label_value(boost.label):
        longest = max_name_length(boost.key.kind)
        problem = f"must be at most {longest} characters, since it becomes a label's value on pods"
        boost.problems.append(("metadata.name", problem))
    _read_selector(boost)
    patterns = PatternBudget()
    for index, entry in enumerate(dig(obj, *_POLICIES.split("."), default=())):
        _read_policy(boost, f"{_POLICIES}[{index}]", entry, patterns)
    _read_durations(boost)
    _read_annotations(boost)
    _warn_of_misspelt_annotations(boost)
    if boost.problems:
        boost.unusable = "; ".join(f"{where}: {problem}" for where, problem in boost.problems)
    elif not DurationPolicy.of(obj).can_end:
        boost.unusable = "spec.durationPolicy.podCondition: needs both a type and a status"
    elif is_terminating(obj):
        boost.unusable = "it is being deleted"
    return boost


def _parse_field(boost: Boost, where: str, parse: Callable[..., T], value: object) -> T | None:
    """The parsed value, or None once its fault is added to the boost's problems."""
    try:
        return parse(value)
    except InvalidInput as error:
        boost.problems.append((where, str(error)))
        return None


def _read_selector(boost: Boost) -> None:
    boost.selector = _parse_field(boost, "selector", Selector.from_spec, boost.obj.get("selector"))
    where = "the namespace"
    if boost.is_cluster_wide:
        given = boost.obj.get("namespaceSelector")
        namespaces = _parse_field(boost, "namespaceSelector", Selector.from_spec, given)
        boost.namespace_selector = namespaces
        where = "the cluster" if namespaces == EVERYTHING else "the selected namespaces"
    if boost.selector and not boost.selector.requirements:
        boost.warnings.append(
            f"selector is empty, so every pod in {where} is selected; "
            "it belongs beside spec, not inside it"
        )


def _read_policy(boost: Boost, where: str, entry: Object, patterns: PatternBudget) -> None:
    for one, other in (
        ("containerName", "matchContainers"),
        ("percentageIncrease", "fixedResources"),
    ):
        if bool(entry.get(one)) == bool(entry.get(other)):
            boost.problems.append((where, f"needs exactly one of {one} and {other}"))
    if entry.get("containerName"):
        boost.warnings.append(f"{where}.containerName is deprecated: use matchContainers")

    matches = _read_matcher(boost, where, entry, patterns)
    given = entry.get("fixedResources") or {}
    fixed = [
        _parse_field(boost, f"{where}.fixedResources.{side}", parse_millis, given.get(side, 0))
        for side in SIDES
    ]
    if matches:
        percentage = dig(entry, "percentageIncrease", "value", default=0)
        boost.policies.append(ContainerPolicy(matches, percentage, Amounts(*fixed)))


def _read_matcher(
    boost: Boost, where: str, entry: Object, patterns: PatternBudget
) -> NameMatcher | None:
    rule = entry.get("matchContainers")
    if rule and rule["type"] == "RegexName":
        return _parse_field(
            boost, f"{where}.matchContainers.value", patterns.compile, rule["value"]
        )
    exact_name = rule["value"] if rule else entry.get("containerName")
    return lambda name: name == exact_name


def _read_durations(boost: Boost) -> None:
    given = dig(boost.obj, "spec", "durationPolicy", default={})
    policy = DurationPolicy.of(boost.obj)
    if given.get("podCondition") is None:
        if not policy.fixed:
            problem = "needs fixedDuration, podCondition or both"
            boost.problems.append(("spec.durationPolicy", problem))
        elif policy.hold:
            boost.warnings.append(f"{HOLD_AFTER} has no effect without a podCondition")
    elif not policy.condition:
        effect = "it is never met" if policy.fixed else "it is never met, and no pod is boosted"
        boost.warnings.append(
            f"spec.durationPolicy.podCondition is incomplete: without type and status {effect}"
        )
    elif policy.condition.status not in ("True", "False", "Unknown"):
        boost.warnings.append(
            'spec.durationPolicy.podCondition.status is compared exactly: pods use "True", '
            '"False" and "Unknown"'
        )


def _read_annotations(boost: Boost) -> None:
    given = annotations(boost.obj)

    def read(key: str, parse: Callable[[str], T]) -> T | None:
        where = f"metadata.annotations[{key}]"
        return _parse_field(boost, where, parse, given[key]) if key in given else None

    read(HOLD_AFTER, parse_hold)  # only checked here: DurationPolicy reads it
    boost.max_cpu = read(MAX_CPU, _parse_positive_cpu)
    boost.limits_only = bool(read(LIMITS_ONLY, _parse_boolean))
    boost.control_percent = read(CONTROL_PERCENT, _parse_percent) or 0
    policy = [boost.obj.get("spec"), given.get(HOLD_AFTER), boost.max_cpu, boost.limits_only]
    boost.policy_hash = fingerprint(policy)[:8]


def _warn_of_misspelt_annotations(boost: Boost) -> None:
    for key in annotations(boost.obj):
        name = key.removeprefix(_PREFIX)
        if key.startswith(_PREFIX) and name not in _ANNOTATIONS:
            for meant in difflib.get_close_matches(name, _ANNOTATIONS, n=1):
                boost.warnings.append(f"{key} has no effect; did you mean {_PREFIX}{meant}?")


def _parse_percent(text: str) -> int:
    digits = text.strip().removesuffix("%")
    if not (digits.isascii() and digits.isdigit() and len(digits) <= 3 and int(digits) <= 100):
        raise InvalidInput(f"{text[:40]!r} is not a whole number from 0 to 100")
    return int(digits)


def _parse_positive_cpu(text: str) -> int:
    if (amount := parse_millis(text)) <= 0:
        raise InvalidInput(f"{text[:40]!r} is not above zero")
    return amount


def _parse_boolean(text: str) -> bool:
    word = text.strip().lower()
    if word not in ("true", "false"):
        raise InvalidInput(f"{text[:40]!r} is neither true nor false")
    return word == "true"
