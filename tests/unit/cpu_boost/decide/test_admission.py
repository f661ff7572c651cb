from datetime import UTC, datetime

import pytest

from oarlock_cpu_boost.decide.admission import boost_pod
from oarlock_cpu_boost.decide.choice import choose
from oarlock_cpu_boost.model.boost_parser import parse_boost
from oarlock_cpu_boost.model.constraints import Constraints
from oarlock_cpu_boost.model.limit_ranges import parse_ranges
from oarlock_cpu_boost.model.marks import MARK
from oarlock_cpu_boost.model.quotas import parse_quota
from tests.support.cpu_boost.admission_cases import KEEPING_LIMITS, REMOVING_LIMITS
from tests.support.cpu_boost.builders import (
    BAD_SELECTOR,
    boost,
    container,
    cpu_of,
    limit_range,
    marks_of,
    owner_of,
    parsed_boost,
    percent,
    pod,
    quota,
)
from tests.support.cpu_boost.recorded import patched

NOW = datetime(2026, 1, 31, 10, 0, tzinfo=UTC)


def admit(the_pod, the_boost, constraints=(), remove_limits=False):
    """The pod as patched, and the warnings."""
    quotas = [parse_quota(obj) for obj in constraints if obj["kind"] == "ResourceQuota"]
    parsed = Constraints(
        [
            entry
            for obj in constraints
            if obj["kind"] == "LimitRange"
            for entry in parse_ranges(obj)
        ],
        [each for each in quotas if each.covers(the_pod)],
    )
    verdict, *_ = boost_pod(
        the_pod, parse_boost(the_boost), parsed, NOW, remove_limits=remove_limits
    )
    return patched(the_pod, verdict), "\n".join(verdict.warnings)


@pytest.mark.parametrize(
    ("case", "remove_limits"),
    [pytest.param(case, False, id=name) for name, case in KEEPING_LIMITS.items()]
    + [pytest.param(c, True, id=f"{name}, removing limits") for name, c in REMOVING_LIMITS.items()],
)
def test_admission(case, remove_limits):
    result, warnings = admit(case.pod, case.boost, case.constraints, remove_limits)
    assert cpu_of(result) == case.cpu
    assert bool(marks_of(result)) == bool(owner_of(result)) == case.marked
    assert result["spec"].get("initContainers") == case.pod["spec"].get("initContainers")
    assert case.warning in warnings
    assert bool(warnings) == bool(case.warning)


@pytest.mark.parametrize(
    ("old", "percentage", "new"),
    [
        ("100m", 10, "110m"),
        ("1", 20, "1200m"),
        ("500m", 50, "750m"),
        ("250m", 50, "380m"),
        ("333m", 10, "370m"),
        ("100m", 1, "110m"),
        ("1m", 1, "10m"),
        ("1500m", 100, "3"),
    ],
)
def test_a_percentage_is_exact_and_rounds_up_to_10m(old, percentage, new):
    result, _ = admit(pod(container(f"{old}/none")), boost(percent(percentage)))
    assert cpu_of(result) == f"{new}/none"


def test_the_marks_hold_only_values_that_existed():
    result, _ = admit(pod(container(), container("250m/none", name="b"), labels={}), boost())
    assert owner_of(result) == "web"
    assert marks_of(result) == {
        "state": "Active",
        "timestamp": "2026-01-31T10:00:00.000000Z",
        "initCPURequests": {"app": "500m", "b": "250m"},
        "initCPULimits": {"app": "1"},
        "boostedCPURequests": {"app": "750m", "b": "380m"},
        "boostedCPULimits": {"app": "1500m"},
    }
    assert "initCPULimits" not in marks_of(admit(pod(container("250m/none")), boost())[0])


def test_a_copy_of_a_reverted_pod_is_boosted_from_its_own_values():
    text = '{"state":"Reverted","timestamp":"2025-01-01T00:00:00Z","initCPURequests":{"app":"9"}}'
    result, _ = admit(pod(annotations={MARK: text}), boost())
    assert cpu_of(result) == "750m/1500m"
    assert marks_of(result)["initCPURequests"] == {"app": "500m"}


@pytest.mark.parametrize(
    ("the_pod", "constraints"),
    [
        pytest.param(pod(container("2/1")), [], id="request above limit"),
        pytest.param(pod(), [limit_range(min="600m")], id="below a LimitRange min"),
        pytest.param(pod(annotations={"kubernetes.io/config.mirror": "x"}), [], id="static"),
        pytest.param(pod(*(container(name=f"c{n}") for n in range(65))), [], id="65 containers"),
    ],
)
def test_a_pod_that_could_not_be_put_back_is_not_boosted(the_pod, constraints):
    result, warnings = admit(the_pod, boost(), constraints)
    assert result == the_pod
    assert "the pod is not boosted" in warnings


def test_a_name_that_no_container_may_have_is_not_searched():
    result, _ = admit(pod(container(name="a" * 64), container(name="a" * 63)), boost())
    assert cpu_of(result) == "500m/1 750m/1500m"


def test_a_quota_is_charged_the_overhead_too():
    result, _ = admit(pod(overhead={"cpu": "300m"}), boost(), [quota({"cpu": "1"})])
    assert cpu_of(result) == "500m/1"


@pytest.mark.parametrize(
    ("boosts", "winner"),
    [
        pytest.param([parsed_boost("a", 2), parsed_boost("b", 1)], "b", id="the oldest"),
        pytest.param([parsed_boost("b", 1), parsed_boost("a", 1)], "a", id="then the lowest name"),
        pytest.param([parsed_boost("a", 1, selector={})], "a", id="an empty selector selects"),
        pytest.param(
            [parsed_boost("a", 1, selector={"matchLabels": {"x": "y"}})], None, id="no match"
        ),
        pytest.param(
            [parsed_boost("a", 1, selector=BAD_SELECTOR), parsed_boost("b", 2)],
            "b",
            id="never invalid",
        ),
        pytest.param(
            [parsed_boost("a", 1, duration={"podCondition": {}})], None, id="never endless"
        ),
    ],
)
def test_one_boost_is_chosen(boosts, winner):
    chosen = choose(pod(), None, boosts).boost
    assert (chosen and chosen.name) == winner
