from datetime import UTC, datetime

import pytest

from oarlock_cpu_boost.decide.quota_room import awaits_first_status, pods_holding_room
from oarlock_cpu_boost.model.cpu import Amounts
from oarlock_cpu_boost.model.marks import MARK, Marks
from oarlock_cpu_boost.model.quotas import Quota
from tests.support.cpu_boost.builders import container, pod


def boosted(name, cpu, phase="Running", **spec):
    one = container(cpu)
    now = datetime(2026, 1, 31, tzinfo=UTC)
    marks = Marks(now, {"app": Amounts(500, 1000)}, boosted={"app": Amounts.of(one)})
    made = pod(one, name=name, annotations={MARK: marks.encode()}, **spec)
    return made | {"status": {"phase": phase}}


PODS = [
    boosted("both", "1/2"),
    boosted("limit", "500m/2"),
    boosted("dead", "9/9", "Failed"),
    boosted("out-of-scope", "9/9", activeDeadlineSeconds=5),
    pod(name="unreadable", annotations={MARK: "{oops"}),
]


@pytest.mark.parametrize(
    ("needs", "names"),
    [
        pytest.param([Amounts(100, 100)], [], id="it fits"),
        pytest.param([Amounts(600, 100)], ["both"], id="requests"),
        pytest.param([Amounts(100, 600)], ["both", "limit"], id="limits"),
        pytest.param([Amounts(601, 600)], [], id="it would not fit with no boosts"),
        pytest.param([Amounts(601, 600), Amounts(200, 0)], ["both"], id="but another would"),
    ],
)
def test_which_boosts_hold_the_room(needs, names):
    quota = Quota("quota", Amounts(100, 100), [{"scopeName": "NotTerminating"}])
    assert [each["metadata"]["name"] for each in pods_holding_room(quota, needs, PODS)] == names


@pytest.mark.parametrize(
    ("statuses", "second", "waits"),
    [([], 29, True), ([], 30, False), ([{"name": "app"}], 0, False)],
)
def test_a_new_pod_gives_its_room_back_once_the_quota_would_notice(statuses, second, waits):
    new = {"metadata": {"creationTimestamp": "2026-01-31T10:00:00Z"}}
    new["status"] = {"containerStatuses": statuses}
    assert awaits_first_status(new, datetime(2026, 1, 31, 10, 0, second, tzinfo=UTC)) is waits
