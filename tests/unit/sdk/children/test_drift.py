"""What becomes of a child when its description changes."""

import pytest

from oarlock.children.drift import repair_patch, with_managed_fields
from oarlock.objects import merge

OURS, THEIRS = {"key": "ours"}, {"key": "theirs"}
ROLLING = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1}}

CASES = {
    # The spec as first described, as others have left it, as described now, and as it ends.
    "a field within a list's entry is dropped": (
        {"rules": [{"verbs": ["get"], "names": ["a"]}]},
        None,
        {"rules": [{"verbs": ["get"]}]},
        None,
    ),
    "a field within a union is dropped": (
        {"livenessProbe": {"httpGet": {"port": 1, "path": "/a"}}},
        None,
        {"livenessProbe": {"httpGet": {"port": 1}}},
        None,
    ),
    "a variable loses its value": (
        {"env": [{"name": "A", "value": "1"}]},
        {"env": [{"name": "A", "value": "1"}, {"name": "THEIRS"}]},
        {"env": [{"name": "A"}]},
        {"env": [{"name": "A"}, {"name": "THEIRS"}]},
    ),
    "a default within a list's entry stays": (
        {"rules": [{"port": 1}]},
        {"rules": [{"port": 1, "protocol": "TCP"}]},
        {"rules": [{"port": 1}]},
        {"rules": [{"port": 1, "protocol": "TCP"}]},
    ),
    "our toleration is exchanged": (
        {"tolerations": [OURS]},
        {"tolerations": [OURS, THEIRS]},
        {"tolerations": [{"key": "new"}]},
        {"tolerations": [THEIRS, {"key": "new"}]},
    ),
    "all our tolerations go": (
        {"tolerations": [OURS]},
        {"tolerations": [OURS, THEIRS]},
        {},
        {"tolerations": [THEIRS]},
    ),
    "all our annotations go": (
        {"metadata": {"annotations": {"ours": "1"}}},
        {"metadata": {"annotations": {"ours": "1", "restartedAt": "noon"}}},
        {},
        {"metadata": {"annotations": {"restartedAt": "noon"}}},
    ),
    "an empty object is added within a list's entry": (
        {"ingress": [{"rule": {"a": 1}}]},
        None,
        {"ingress": [{"rule": {"a": 1}, "other": {}}]},
        None,
    ),
    "an empty value takes another's place": ({"ca": {"a": 1}}, None, {"self": {}, "b": []}, None),
    "a policy's selector is narrowed by hand": (
        {"podSelector": {}},
        {"podSelector": {"matchLabels": {"a": "b"}}},
        {"podSelector": {}},
        None,
    ),
    "a policy's peer is widened by hand": (
        {"ingress": [{"from": [{"podSelector": {}}]}]},
        {"ingress": [{"from": [{"podSelector": {}, "namespaceSelector": {}}]}]},
        {"ingress": [{"from": [{"podSelector": {}}]}]},
        None,
    ),
    "a Service's one port becomes two": (
        {"ports": [{"port": 80}]},
        {"ports": [{"port": 80, "protocol": "TCP"}]},
        {"ports": [{"name": "a", "port": 81}, {"name": "b", "port": 90}]},
        None,
    ),
    "our port is renamed by hand": (
        {"ports": [{"name": "a", "port": 80}]},
        {"ports": [{"name": "b", "port": 80, "protocol": "TCP"}]},
        {"ports": [{"name": "a", "port": 80}]},
        None,
    ),
    "a container's port with no name changes": (
        {"ports": [{"containerPort": 80}]},
        {"ports": [{"containerPort": 80}, {"name": "theirs", "containerPort": 9}]},
        {"ports": [{"containerPort": 81}]},
        {"ports": [{"name": "theirs", "containerPort": 9}, {"containerPort": 81}]},
    ),
    "the account is dropped": (
        {"serviceAccountName": "a"},
        {"serviceAccountName": "a", "serviceAccount": "a"},
        {},
        None,
    ),
    "a budget is turned round by hand": (
        {"minAvailable": 1},
        {"maxUnavailable": 1},
        {"minAvailable": 1},
        None,
    ),
    "a source of variables is put first": (
        {"envFrom": [OURS]},
        {"envFrom": [OURS, THEIRS]},
        {"envFrom": [{"key": "base"}, OURS]},
        {"envFrom": [{"key": "base"}, THEIRS, OURS]},
    ),
    "ports with no name go": ({"ports": [{"port": 80}]}, None, {}, None),
    "a strategy's type changes": (
        {},
        {"strategy": ROLLING},
        {"strategy": {"type": "Recreate"}},
        None,
    ),
}


def child(spec):
    return with_managed_fields({"kind": "Thing", "metadata": {"name": "a"}, "spec": spec})


@pytest.mark.parametrize(("first", "left", "now", "end"), CASES.values(), ids=CASES)
def test_a_changed_description(first, left, now, end):
    live = child(first) | {"spec": left or first}
    repaired = merge(live, repair_patch(live, child(now)))
    assert repaired["spec"] == (end or now)
    assert repair_patch(repaired, child(now)) == {}


@pytest.mark.parametrize(
    ("wanted", "stored"),
    [
        ({"rules": []}, {"rules": None}),
        ({"metadata": {"name": "a"}}, {"metadata": {"name": "a", "creationTimestamp": None}}),
        ({"paused": False, "minReadySeconds": 0, "nodeSelector": {}}, {}),
        ({"hard": {"cpu": "0.5"}}, {"hard": {"cpu": "500m"}}),
    ],
)
def test_the_servers_way_of_writing_it_is_no_drift(wanted, stored):
    assert repair_patch(child(wanted) | {"spec": stored}, child(wanted)) == {}
