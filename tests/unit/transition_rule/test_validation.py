"""What admission refuses, and what it warns of."""

import base64

import pytest

from oarlock_transition_rule.model.extensions import Extensions
from oarlock_transition_rule.validation import problems, warnings
from tests.support.transition_rule.builders import (
    INVALID_SELECTOR,
    budget,
    label_check,
    rule_set,
    webhook,
)

RULE = "spec.rules[0]"
EXPONENTIAL = {"maxUnavailablePolicy": {"expFunc": {"coeff": "1", "pow": "0.7"}}}


def with_bundle(bundle):
    rule = webhook()
    rule["webhook"]["clientConfig"]["caBundle"] = bundle
    return rule_set(rule)


def pem(kind):
    return base64.b64encode(f"-----BEGIN {kind}-----\nAAAA\n-----END {kind}-----".encode()).decode()


@pytest.mark.parametrize(
    ("obj", "field"),
    [
        (rule_set() | {"spec": {}}, "spec.selector"),
        (rule_set(selector=INVALID_SELECTOR), "spec.selector"),
        (rule_set(name="n" * 64), "metadata.name"),
        (rule_set(guard="drain"), "metadata.annotations[oarlock.dev/guard]"),
        (rule_set(budget(1, name="")), f"{RULE}.name"),
        (rule_set(budget(1), label_check(name="budget")), "spec.rules[1].name"),
        (rule_set({"name": "l", "labelCheck": {}}), f"{RULE}.labelCheck.requires"),
        (rule_set(budget()), f"{RULE}.availablePolicy"),
        (rule_set({"name": "b", "availablePolicy": EXPONENTIAL}), f"{RULE}.availablePolicy"),
        (rule_set({"name": "w", "webhook": {}}), f"{RULE}.webhook.clientConfig.url"),
        (rule_set(webhook("approvals/ask")), f"{RULE}.webhook.clientConfig.url"),
        (rule_set(webhook("http://a.test:port")), f"{RULE}.webhook.clientConfig.url"),
        (rule_set(webhook(poll={"url": "file:///x"})), f"{RULE}.webhook.clientConfig.poll.url"),
        (with_bundle("not base64"), f"{RULE}.webhook.clientConfig.caBundle"),
        (with_bundle(pem("PUBLIC KEY")), f"{RULE}.webhook.clientConfig.caBundle"),
        (with_bundle(pem("CERTIFICATE")), f"{RULE}.webhook.clientConfig.caBundle"),
    ],
)
def test_refusals_name_the_field(obj, field):
    assert [found for found, _ in problems(obj)] == [field]


@pytest.mark.parametrize(
    "obj",
    [
        rule_set(selector={}),
        rule_set(budget(0), label_check(), name="n" * 63, guard="eviction, delete"),
        rule_set(webhook("https://unreachable.invalid/ask")),
        with_bundle("Cg=="),
    ],
)
def test_sound_rule_sets_draw_no_comment(obj):
    assert (list(problems(obj)), warnings(obj, Extensions(), now=0)) == ([], [])


@pytest.mark.parametrize(
    ("rule", "start"),
    [
        ({"name": "empty"}, ": has no availablePolicy, labelCheck or webhook"),
        (budget(1, stage="PostChek"), ".stage: 'PostChek' is no stage, so the rule never runs"),
        (budget(1, conditions=["leader"]), ".conditions: 'leader' is not registered"),
        (webhook() | budget(1), ".webhook: is ignored"),
        (
            {"name": "b", "availablePolicy": EXPONENTIAL | {"maxUnavailableValue": 1}},
            ".availablePolicy.maxUnavailablePolicy: is never evaluated",
        ),
        (budget("5"), ".availablePolicy: maxUnavailableValue is '5'"),
        (budget(1, filter={"labelSelector": INVALID_SELECTOR}), ".filter.labelSelector: "),
        (webhook(parameters=[{"key": "k"}]), ".webhook.parameters[0]: has no value"),
    ],
)
def test_rules_that_will_surprise_are_accepted_with_a_warning(rule, start):
    assert list(problems(rule_set(rule))) == []
    (warning,) = warnings(rule_set(rule), Extensions(), now=0)
    assert warning.startswith(RULE + start)
