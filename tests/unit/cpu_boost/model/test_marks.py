from datetime import UTC, datetime

import pytest

from oarlock.errors import InvalidInput
from oarlock_cpu_boost.model.cpu import Amounts
from oarlock_cpu_boost.model.marks import MARK, Marks, read_marks
from tests.support.cpu_boost.builders import pod

NOW = datetime(2026, 1, 31, 10, 0, tzinfo=UTC)
TIME = '"timestamp":"2026-01-31T10:00:00Z"'
ORIGINALS = '"initCPURequests":{"app":"500m"},"initCPULimits":{"app":"1"}'


def read(text):
    return read_marks(pod(annotations={MARK: text}))


@pytest.mark.parametrize(
    ("start", "active"),
    [
        pytest.param(TIME, True, id="no state"),
        pytest.param(f'"state":"Active",{TIME}', True, id="active"),
        pytest.param(f'"state":"Infeasible",{TIME}', True, id="infeasible is still boosted"),
        pytest.param(f'"state":"Reverted",{TIME}', False, id="reverted"),
        pytest.param('"timestamp":"2026-01-31T12:00:00.000000001+02:00"', True, id="offset"),
        pytest.param(f'"extra":[1],{TIME}', True, id="unknown keys"),
    ],
)
def test_upstream_marks_are_read(start, active):
    assert read(f"{{{start},{ORIGINALS}}}") == Marks(NOW, {"app": Amounts(500, 1000)}, active)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "null",
        "{}",
        '{"timestamp":"noon"}',
        f'{{{TIME},"initCPURequests":{{"app":"lots"}}}}',
        f'{{{TIME},"initCPURequests":["app"]}}',
        pytest.param('{"x":' + "[" * 100_000, id="deep"),
    ],
)
def test_unreadable_marks_name_the_annotation(text):
    with pytest.raises(InvalidInput, match=f"{MARK} is unreadable"):
        read(text)


def test_a_boosted_value_with_no_original_is_ignored():
    assert read(f'{{{TIME},{ORIGINALS},"boostedCPURequests":{{"other":"1"}}}}').boosted == {}


def test_marks_survive_a_round_trip():
    marks = Marks(
        NOW, {"a": Amounts(0, 1500), "b": Amounts(250)}, False, {"a": 2}, {"a": Amounts(5)}
    )
    assert read(marks.encode()) == marks
