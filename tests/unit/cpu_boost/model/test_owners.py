import pytest

from oarlock_cpu_boost.model.owners import counted_owner, missing_pods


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
