import pytest

from oarlock.admission import Allow, Deny
from oarlock_cpu_boost.decide.admission import validate_boost
from oarlock_cpu_boost.model.boost_parser import parse_boost
from tests.support.cpu_boost.builders import BAD_SELECTOR, READY, boost, fixed, percent, seconds

ENTRY = "spec.resourcePolicy.containerPolicies[0]"
BY_NAME = {"containerName": "app", "percentageIncrease": {"value": 1}}

REFUSED = {
    "no way to match": (boost({"percentageIncrease": {"value": 1}}), ENTRY),
    "two ways to match": (boost(percent(1) | {"containerName": "app"}), ENTRY),
    "no amount": (boost({"containerName": "app"}), ENTRY),
    "two amounts": (boost(percent(1) | fixed(1)), ENTRY),
    "unbalanced regex": (boost(percent(1, "(")), f"{ENTRY}.matchContainers.value"),
    "lookahead": (boost(percent(1, "a(?=b)")), f"{ENTRY}.matchContainers.value"),
    "backreference": (boost(percent(1, r"(a)\1")), f"{ENTRY}.matchContainers.value"),
    "a huge program": (boost(percent(1, r"\pL{300}")), f"{ENTRY}.matchContainers.value"),
    "a long pattern": (boost(percent(1, "a|" * 4000)), f"{ENTRY}.matchContainers.value"),
    "slow to parse": (boost(percent(1, r"\pL|" * 100)), f"{ENTRY}.matchContainers.value"),
    "large together": (
        boost(percent(1, r"^\pL{1,3}$"), percent(1, r"^\pL{1,3}$")),
        "spec.resourcePolicy.containerPolicies[1].matchContainers.value",
    ),
    "endless hold": (boost(hold_after="1s" * 33), "metadata.annotations[oarlock.dev/hold-after]"),
    "fractional exponent": (boost(fixed("1e1.5")), f"{ENTRY}.fixedResources.requests"),
    "no duration": (boost(duration={}), "spec.durationPolicy"),
    "no spec": ({"metadata": {"name": "web"}}, "spec.durationPolicy"),
    "unknown operator": (boost(selector=BAD_SELECTOR), "selector"),
    "long name": (boost(name="n" * 64), "metadata.name"),
    "bare hold": (boost(hold_after="10"), "metadata.annotations[oarlock.dev/hold-after]"),
    "zero cap": (boost(max_cpu="0"), "metadata.annotations[oarlock.dev/max-cpu]"),
    "yes": (boost(limits_only="yes"), "metadata.annotations[oarlock.dev/limits-only]"),
}

WARNED = {
    "containerName": (boost(BY_NAME), f"{ENTRY}.containerName is deprecated"),
    "empty selector": (boost(selector={}), "every pod in the namespace"),
    "half a condition": (boost(duration={"podCondition": {"type": "Ready"}}), "incomplete"),
    "lower-case status": (
        boost(duration={"podCondition": {"type": "Ready", "status": "true"}}),
        "compared exactly",
    ),
    "hold with no condition": (boost(duration=seconds(5), hold_after="1s"), "no effect"),
    "misspelt annotation": (boost(control_percentage="10"), "mean oarlock.dev/control-percent?"),
}


@pytest.mark.parametrize(("obj", "field"), REFUSED.values(), ids=REFUSED)
def test_refused(obj, field):
    verdict = validate_boost(obj, None)
    assert isinstance(verdict, Deny)
    assert [where for where, _ in verdict.causes] == [field]
    assert field in parse_boost(obj).unusable


@pytest.mark.parametrize(("obj", "warning"), WARNED.values(), ids=WARNED)
def test_allowed_with_a_warning(obj, warning):
    verdict = validate_boost(obj, None)
    assert isinstance(verdict, Allow)
    assert [warning in each for each in verdict.warnings] == [True]


def test_known_annotations_and_unrelated_ones_get_no_warning():
    assert validate_boost(boost(max_cpu="2", paused="yes", owner="x"), None).warnings == []


def test_both_durations_and_the_longest_name_are_fine():
    assert validate_boost(boost(name="n" * 63, duration=READY | seconds(5)), None).warnings == []


@pytest.mark.parametrize(
    "patterns",
    [
        pytest.param([r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$", r"^.{1,63}$", r"\pL+"], id="usual"),
        pytest.param(["|".join(f"service-{n}" for n in range(500))], id="a long list of names"),
        pytest.param([f"^service-{n}$" for n in range(200)], id="many entries"),
    ],
)
def test_ordinary_patterns_are_within_the_budget(patterns):
    parsed = parse_boost(boost(*(percent(1, pattern) for pattern in patterns)))
    assert parsed.problems == []
    assert parsed.policy_for("service-7")


def test_a_stored_fault_blocks_no_update_but_a_new_one_does():
    stored = boost(name="n" * 64)
    assert isinstance(validate_boost(stored, stored), Allow)
    assert isinstance(validate_boost(boost(name="n" * 64, duration={}), stored), Deny)


def test_a_star_is_not_a_wildcard():
    assert not parse_boost(boost(BY_NAME | {"containerName": "*"})).policy_for("app")
