from datetime import UTC, datetime, timedelta

import pytest

from oarlock.times import format_time
from oarlock_cpu_boost.decide.conditions import (
    active_condition,
    is_outdated_refusal,
    refusal_condition,
    refusal_message,
    reports_refusal_of,
)
from oarlock_cpu_boost.decide.refusals import PodGroup
from tests.support.cpu_boost.builders import BAD_SELECTOR, parsed_boost

START = datetime(2026, 1, 31, 10, 0, 0, 500_000, tzinfo=UTC)


@pytest.mark.parametrize(
    ("the_boost", "can_resize", "loaded", "status", "reason"),
    [
        (parsed_boost("a", 1), True, True, "True", "Ready"),
        (parsed_boost("a", 1), True, False, "False", "NotFound"),
        (parsed_boost("a", 1), False, True, "False", "ResizeUnavailable"),
        (parsed_boost("a", 1, selector=BAD_SELECTOR), True, True, "False", "Invalid"),
    ],
)
def test_the_active_condition(the_boost, can_resize, loaded, status, reason):
    found = active_condition(the_boost, can_resize=can_resize, loaded=loaded)
    assert (found.status, found.reason) == (status, reason)


@pytest.mark.parametrize(
    ("type_", "generation", "hours", "outdated"),
    [
        ("PodsRefused", 2, 23, False),
        ("PodsRefused", 2, 24, True),
        ("PodsRefused", 1, 0, True),
        ("SomeoneElses", 1, 24, False),
    ],
)
def test_a_report_ends_with_an_edit_or_after_a_day(type_, generation, hours, outdated):
    entry = {"type": type_, "observedGeneration": generation}
    entry["lastTransitionTime"] = format_time(START - timedelta(hours=hours))
    assert is_outdated_refusal(entry, {"metadata": {"generation": 2}}, START) is outdated


@pytest.mark.parametrize(
    ("refused", "same_group"),
    [
        pytest.param("app from 1/1 to 2/2", True, id="the same changes"),
        pytest.param("app from 1/1 to 2/2500m", False, id="a limit that begins alike"),
        pytest.param("app from 1/1 to 2/2, db from 4/4 to 8/8", False, id="a further container"),
    ],
)
def test_a_report_is_about_its_own_group_alone(refused, same_group):
    group = PodGroup("shop", "web", "", "", "app from 1/1 to 2/2")
    boost = {"metadata": {"generation": 1}}
    message = refusal_message(group._replace(changes=refused), [])
    boost["status"] = {"conditions": [refusal_condition(boost, message, START)]}
    assert reports_refusal_of(boost, group) is same_group
