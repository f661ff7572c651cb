import pytest

from oarlock.admission import Allow, Review
from oarlock.keys import DEPLOYMENT
from oarlock_hpa_marker.guard import retain_replicas
from tests.unit.hpa_marker.builders import LABEL, workload


def labelled(replicas, value="true"):
    return workload(labels={LABEL: value}, replicas=replicas)


def verdict(old, new, operation="UPDATE", subresource=""):
    review = Review(operation, DEPLOYMENT, "shop", "web", subresource, new, old)
    return retain_replicas(review, LABEL)


@pytest.mark.parametrize(("asked", "words"), [(1, "1"), (0, "0"), (9, "9"), (None, "unset")])
def test_the_live_count_is_kept_by_the_old_objects_label(asked, words):
    kept = verdict(labelled(5), workload(replicas=asked))
    assert kept.patch == [{"op": "add", "path": "/spec/replicas", "value": 5}]
    assert kept.warnings == [
        f"spec.replicas stays at 5, not {words}: this Deployment is labelled {LABEL}; "
        "use kubectl scale to change it"
    ]


def test_a_custom_resource_that_loses_its_whole_spec_keeps_its_count():
    kept = verdict(labelled(5), {"metadata": {"name": "web"}})
    assert kept.patch == [{"op": "add", "path": "/spec", "value": {"replicas": 5}}]


@pytest.mark.parametrize(
    "review",
    [
        pytest.param((labelled(5), labelled(5)), id="the same count"),
        pytest.param((labelled(0), labelled(3)), id="raised from 0"),
        pytest.param((labelled(None), labelled(3)), id="no live count"),
        pytest.param((labelled("50%"), labelled(3)), id="a count that is no number"),
        pytest.param((labelled(5, "false"), labelled(1)), id="another value"),
        pytest.param((workload(replicas=5), labelled(1)), id="only the new object is labelled"),
        pytest.param((None, labelled(1), "CREATE"), id="a creation"),
        pytest.param((labelled(5), labelled(1), "UPDATE", "scale"), id="the scale subresource"),
    ],
)
def test_left_alone(review):
    assert verdict(*review) == Allow()
