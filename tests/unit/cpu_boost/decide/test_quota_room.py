from datetime import UTC, datetime

import pytest

from oarlock_cpu_boost.decide.plan import plan_boost
from oarlock_cpu_boost.model.boost import parse_boost
from oarlock_cpu_boost.model.cpu import Amounts
from oarlock_cpu_boost.model.marks import MARK, Marks
from oarlock_cpu_boost.model.owners import counted_owner, missing_pods
from oarlock_cpu_boost.model.quotas import Constraints, Quota
from oarlock_cpu_boost.pods.early_revert import awaits_first_status, in_the_way
from tests.support.cpu_boost.builders import boost, container, percent, pod


@pytest.mark.parametrize(("room", "siblings", "boosted"), [(3000, 3, True), (3000, 4, False)])
def test_room_is_kept_for_the_siblings_unboosted(room, siblings, boosted):
    constraints = Constraints(quotas=[Quota("quota", Amounts(room))], siblings=siblings)
    plan = plan_boost(pod(container("400m/none")), parse_boost(boost(percent(300))), constraints)
    assert bool(plan.boosted) is boosted
    assert ("4 more of its controller's pods" in "".join(plan.warnings)) is not boosted


@pytest.mark.parametrize(
    ("kind", "spec", "status", "missing"),
    [
        ("ReplicaSet", {"replicas": 5}, None, 5),
        ("StatefulSet", {"replicas": 5}, {"replicas": 3}, 2),
        ("ReplicationController", {"replicas": 1}, {"replicas": 3}, 0),
        ("DaemonSet", {}, {"desiredNumberScheduled": 9, "currentNumberScheduled": 2}, 7),
        ("Job", {"parallelism": 4}, {"active": 1}, 3),
        ("Job", {"parallelism": 4, "completions": 10}, {"succeeded": 8}, 2),
    ],
)
def test_missing_pods(kind, spec, status, missing):
    assert missing_pods({"kind": kind, "spec": spec, "status": status}) == missing


@pytest.mark.parametrize(
    ("api_version", "name", "counted"),
    [("apps/v1", "db", True), ("apps.kruise.io/v1beta1", "db", False), ("apps/v1", "a/b", False)],
)
def test_only_known_controllers_are_read(api_version, name, counted):
    owner = {"apiVersion": api_version, "kind": "StatefulSet", "name": name, "controller": True}
    assert bool(counted_owner({"metadata": {"ownerReferences": [owner]}}, "shop")) is counted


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
def test_which_boosts_are_in_the_way(needs, names):
    quota = Quota("quota", Amounts(100, 100), [{"scopeName": "NotTerminating"}])
    assert [each["metadata"]["name"] for each in in_the_way(quota, needs, PODS)] == names


@pytest.mark.parametrize(
    ("statuses", "second", "waits"),
    [([], 29, True), ([], 30, False), ([{"name": "app"}], 0, False)],
)
def test_a_new_pod_gives_its_room_back_once_the_quota_would_notice(statuses, second, waits):
    new = {"metadata": {"creationTimestamp": "2026-01-31T10:00:00Z"}}
    new["status"] = {"containerStatuses": statuses}
    assert awaits_first_status(new, datetime(2026, 1, 31, 10, 0, second, tzinfo=UTC)) is waits
