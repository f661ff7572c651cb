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
