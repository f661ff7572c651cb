"""What admission defaults, refuses and warns of in a rule set. It checks syntax only."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from oarlock.admission import pointer
from oarlock.errors import InvalidInput, suggestion
from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import annotations
from oarlock.selectors import Selector, is_label_key
from oarlock_transition_rule.approval.protocol import parse_ca_bundle, parse_url
from oarlock_transition_rule.model.approvals import POLL_DEFAULTS
from oarlock_transition_rule.model.extensions import Extensions
from oarlock_transition_rule.model.limits import MAX_UNAVAILABLE, MIN_AVAILABLE, resolve_limits
from oarlock_transition_rule.model.names import GUARD_ANNOTATION, detail_annotation, is_policy
from oarlock_transition_rule.model.policy.schedule import parse_schedule
from oarlock_transition_rule.model.rule_set import guarded_routes, known_types
from oarlock_transition_rule.model.rules import (
    BUDGET_TYPES,
    PARSERS,
    SINGLE_TYPES,
    RuleType,
    types_of,
)

MOST_TERMS = 500

_MANY_PODS = 1_000_000

Finding = tuple[str, str]
"""A field, and what is wrong with it."""


def defaults(obj: Object) -> list[Object]:
    """A JSON Patch. It writes `Fail`, as a failed call blocks unless the author chose otherwise."""
    patch = []
    for index, rule in enumerate(dig(obj, "spec", "rules", default=())):
        wanted: dict[tuple[str, ...], object] = {}
        if rule.get("webhook") is not None:
            wanted["failurePolicy",] = "Fail"
        if dig(rule, "webhook", "clientConfig", "poll") is not None:
            wanted |= {("clientConfig", "poll", k): value for k, value in POLL_DEFAULTS.items()}
        patch += [
            {"op": "add", "path": pointer("spec", "rules", index, "webhook", *at), "value": value}
            for at, value in wanted.items()
            if dig(rule, "webhook", *at) is None
        ]
    return patch


def can_annotate(name: str) -> bool:
    """Whether a rule set's name fits in the key of its pods' annotation."""
    return is_label_key(detail_annotation(name))


def problems(obj: Object) -> Iterator[Finding]:
    """Why the rule set is refused."""
    if not can_annotate(obj["metadata"]["name"]):
        use = "is the value of a label" if is_policy(obj) else "ends an annotation's key"
        yield "metadata.name", f"must have at most 63 characters, as it {use}"
    if unknown := sorted(guarded_routes(obj) - {"eviction", "delete"}):
        yield (
            f"metadata.annotations[{GUARD_ANNOTATION}]",
            f"must be `eviction`, `delete` or `eviction,delete`, not {unknown[0][:40]!r}",
        )
    if (selector := dig(obj, "spec", "selector")) is None:
        yield "spec.selector", "is required; {} selects every pod of the namespace"
    yield from _parse_errors("spec.selector", Selector.from_spec, selector)
    if too_many := _count_terms(obj) > MOST_TERMS:
        terms = "rules, periods, selector terms" if is_policy(obj) else "rules, selector terms"
        yield (
            "spec",
            f"may have {MOST_TERMS} {terms}, conditions and parameters in all, "
            "as each is judged for every pod",
        )
    first_use: dict[str, str] = {}
    for at, rule in _rules(obj):
        if not (name := rule.get("name")):
            yield f"{at}.name", "is required"
        elif first_use.setdefault(name, at) != at:
            yield f"{at}.name", f"{name[:80]!r} is already the name of {first_use[name]}"
        yield from _rule_problems(at, rule)
    if is_policy(obj) and not too_many:  # parsing thousands of periods would take long
        yield from _policy_problems(obj)


def _count_terms(obj: Object) -> int:
    selectors = [dig(obj, "spec", "selector")]
    count = 0
    for _, rule in _rules(obj):
        selectors += (dig(rule, "filter", "labelSelector"), dig(rule, "labelCheck", "requires"))
        count += 1 + len(rule.get("conditions") or ())
        count += len(dig(rule, "webhook", "parameters", default=()))
        count += sum(len(dig(rule, type_, "periods", default=())) for type_ in ("window", "freeze"))
    parts = ("matchLabels", "matchExpressions")
    return count + sum(len(dig(each, part, default=())) for each in selectors for part in parts)


def _rule_problems(at: str, rule: Object) -> Iterator[Finding]:
    policy = rule.get("availablePolicy")
    if (
        policy is not None
        and policy.get(MAX_UNAVAILABLE) is None
        and policy.get(MIN_AVAILABLE) is None
    ):
        yield f"{at}.availablePolicy", f"needs {MAX_UNAVAILABLE} or {MIN_AVAILABLE}"
    if rule.get("labelCheck") is not None and rule["labelCheck"].get("requires") is None:
        yield f"{at}.labelCheck.requires", "is required"
    if rule.get("webhook") is not None:
        at = f"{at}.webhook.clientConfig"
        config = dig(rule, "webhook", "clientConfig", default={})
        yield from _parse_errors(f"{at}.url", parse_url, config.get("url", ""))
        yield from _parse_errors(f"{at}.caBundle", parse_ca_bundle, config.get("caBundle"))
        yield from _parse_errors(f"{at}.poll.url", parse_url, dig(config, "poll", "url"))


def _policy_problems(policy: Object) -> Iterator[Finding]:
    """Beyond what its CRD refuses. The parsers are those that evaluation uses."""
    first_use: dict[str, str] = {}
    for at, rule in _rules(policy):
        for type_ in types_of(rule, known_types(policy)):
            counts = type_ in SINGLE_TYPES and not rule.get("disabled")
            if counts and first_use.setdefault(type_, at) != at:
                yield f"{at}.{type_}", f"a policy has only one, and {first_use[type_]} is that"
            if type_ in PARSERS:
                yield from _parse_errors(f"{at}.{type_}", PARSERS[type_], rule[type_])
        for field in ("filter", "conditions"):
            if rule.get("approval") is not None and rule.get(field):
                yield f"{at}.{field}", "is not allowed on an approval, which binds every pod"


def warnings(obj: Object, extensions: Extensions, now: float, *, surge: bool = False) -> list[str]:
    """What is accepted, but will not do what its author meant. `surge` is the setting."""
    found = list(_policy_warnings(obj, now, surge)) if is_policy(obj) else []
    for at, rule in _enabled_rules(obj):
        types = types_of(rule, known_types(obj))
        of_rule = (*_never_runs(rule, types, extensions), *_always_rejects(rule, types))
        found += ((f"{at}{field}", problem) for field, problem in of_rule)
    return [f"{field}: {problem}" for field, problem in found]


def _policy_warnings(policy: Object, now: float, surge_is_on: bool) -> Iterator[Finding]:
    if GUARD_ANNOTATION in annotations(policy):
        yield f"metadata.annotations[{GUARD_ANNOTATION}]", "is ignored: a policy has spec.guard"
    rules = dict(_enabled_rules(policy))
    for at, rule in rules.items():
        if _has_ended(rule.get("window") or {}, now):
            yield f"{at}.window", "all its periods have ended, so the rule holds its pods"
    for at in (at for at, rule in rules.items() if rule.get("surge") is not None):
        if not surge_is_on:
            yield f"{at}.surge", "the service's setting `surge` is off, so the rule holds its pods"
        for other in filter(_has_limit_of_zero, rules.values()):
            yield (
                f"{at}.surge",
                f"never begins, as a pod first needs a slot and the rule {other.get('name')} has a "
                "limit of 0: allow 1",
            )


def _has_ended(window: Object, now: float) -> bool:
    # A cron always fires again, and is slow to parse.
    if not any(period.get("cron") for period in window.get("periods") or ()):
        with contextlib.suppress(InvalidInput):
            return not any(period.first_span(now) for period in parse_schedule(window).periods)
    return False


def _has_limit_of_zero(rule: Object) -> bool:
    """However many pods there are."""
    for type_ in types_of(rule, BUDGET_TYPES):
        with contextlib.suppress(InvalidInput):
            most, least = resolve_limits(rule[type_], _MANY_PODS)
            return most <= 0 or least >= _MANY_PODS
    return False


def _never_runs(rule: Object, types: list[RuleType], extensions: Extensions) -> Iterator[Finding]:
    if not types:
        yield "", "has no availablePolicy, labelCheck or webhook, so it protects nothing"
    for ignored in types[1:]:
        yield f".{ignored}", f"is ignored, as a rule has one type and this one's is {types[0]}"
    if (stage := rule.get("stage")) is not None and stage not in extensions.stage_names:
        hint = suggestion(stage, extensions.stage_names)
        yield ".stage", f"{stage[:80]!r} is no stage, so the rule never runs{hint}"
    for condition in rule.get("conditions") or ():
        if condition not in extensions.conditions:
            yield ".conditions", f"{condition[:80]!r} is not registered, so no pod meets it"
    for policy in ("maxUnavailablePolicy", "minAvailablePolicy"):
        if dig(rule, "availablePolicy", policy) is not None:
            yield f".availablePolicy.{policy}", "is never evaluated"


def _always_rejects(rule: Object, types: list[RuleType]) -> Iterator[Finding]:
    checks: list[tuple[str, Callable[[Any], object]]] = [
        ("filter.labelSelector", Selector.from_spec),
        ("availablePolicy", lambda policy: resolve_limits(policy, 1)),
        ("labelCheck.requires", Selector.from_spec),
        ("webhook.clientConfig.poll.caBundle", parse_ca_bundle),
    ]
    for field, parse in checks:
        path = field.split(".")
        if path[0] in ("filter", *types[:1]):
            for _, problem in _parse_errors(field, parse, dig(rule, *path)):
                yield f".{field}", f"{problem}, so the rule holds its pods"
    for index, parameter in enumerate(dig(rule, "webhook", "parameters", default=())):
        if not (parameter.get("value") or dig(parameter, "valueFrom", "fieldRef", "fieldPath")):
            yield f".webhook.parameters[{index}]", "has no value, so the rule holds its pods"


def _rules(obj: Object) -> Iterator[tuple[str, Object]]:
    """Each with its field path."""
    for index, rule in enumerate(dig(obj, "spec", "rules", default=())):
        yield f"spec.rules[{index}]", rule


def _enabled_rules(obj: Object) -> Iterator[tuple[str, Object]]:
    return ((at, rule) for at, rule in _rules(obj) if not rule.get("disabled"))


def _parse_errors(field: str, parse: Callable[[Any], object], value: object) -> Iterator[Finding]:
    try:
        if value is not None:
            parse(value)
    except InvalidInput as error:
        yield field, str(error)
