from datetime import UTC, datetime, timedelta

import pytest

from oarlock.times import format_time
from oarlock_cpu_boost.decide.conditions import active_condition, is_outdated_refusal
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
    assert (found["status"], found["reason"]) == (status, reason)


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
