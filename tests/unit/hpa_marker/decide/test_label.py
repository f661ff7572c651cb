import pytest

from oarlock_hpa_marker.decide.label import MANAGER, UPSTREAM_MANAGER, Release, how_to_release
from tests.support.hpa_marker.builders import CLAIM, LABEL, workload


def owning(manager, key=LABEL):
    return {"manager": manager, "fieldsV1": {"f:metadata": {"f:labels": {f"f:{key}": {}}}}}


@pytest.mark.parametrize(
    ("value", "managed", "how"),
    [
        pytest.param(None, [], Release.LEAVE, id="no label"),
        pytest.param("true", [], Release.LEAVE, id="no record of an owner"),
        pytest.param("true", [owning("kubectl")], Release.LEAVE, id="set by hand"),
        pytest.param("true", [owning(MANAGER)], Release.WITHDRAW, id="ours"),
        pytest.param("true", [owning(MANAGER), owning("helm")], Release.WITHDRAW, id="shared"),
        pytest.param("true", [owning(UPSTREAM_MANAGER)], Release.REMOVE, id="upstream's"),
        pytest.param(
            "true", [owning(UPSTREAM_MANAGER), owning(MANAGER)], Release.REMOVE, id="both markers'"
        ),
        pytest.param(
            "true",
            [owning(UPSTREAM_MANAGER), owning("helm")],
            Release.LEAVE,
            id="upstream's and a user's",
        ),
        pytest.param(
            "true",
            [owning(UPSTREAM_MANAGER, CLAIM), owning("kubectl")],
            Release.LEAVE,
            id="Karmada owns another label",
        ),
        pytest.param(
            "false", [owning(UPSTREAM_MANAGER)], Release.LEAVE, id="a value that no marker writes"
        ),
    ],
)
def test_only_a_markers_label_is_released(value, managed, how):
    target = workload(labels={LABEL: value} if value else {})
    target["metadata"]["managedFields"] = managed
    assert how_to_release(target, LABEL) is how
