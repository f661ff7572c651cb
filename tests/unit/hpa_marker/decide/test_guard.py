import pytest

from oarlock.admission import Allow, Review
from oarlock.keys import DEPLOYMENT
from oarlock.objects import merge
from oarlock_hpa_marker.decide.guard import changes_marked_count, retain_replicas
from tests.support.hpa_marker.builders import LABEL, hpa, scaled_object, workload


def labelled(replicas, value="true"):
    return workload(labels={LABEL: value}, replicas=replicas)


def review(old, new, operation="UPDATE", subresource=""):
    return Review(operation, DEPLOYMENT, "shop", "web", subresource, new, old)


@pytest.mark.parametrize(("asked", "words"), [(1, "1"), (0, "0"), (9, "9"), (None, "unset")])
def test_the_live_count_is_kept_by_the_old_objects_label(asked, words):
    update = review(labelled(5), workload(replicas=asked))
    assert changes_marked_count(update, LABEL)
    kept = retain_replicas(update, [hpa()])
    assert kept.patch == [{"op": "add", "path": "/spec/replicas", "value": 5}]
    assert kept.warnings == [
        f"spec.replicas stays at 5, not {words}: HorizontalPodAutoscaler web scales it; "
        "use kubectl scale to change it"
    ]


def test_a_custom_resource_that_loses_its_whole_spec_keeps_its_count():
    kept = retain_replicas(review(labelled(5), {"metadata": {"name": "web"}}), [hpa()])
    assert kept.patch == [{"op": "add", "path": "/spec", "value": {"replicas": 5}}]


@pytest.mark.parametrize(
    "request_",
    [
        pytest.param((labelled(5), labelled(5)), id="the same count"),
        pytest.param((labelled(None), labelled(3)), id="no live count"),
        pytest.param((labelled("50%"), labelled(3)), id="a count that is no number"),
        pytest.param((labelled(5, "false"), labelled(1)), id="another value"),
        pytest.param((workload(replicas=5), labelled(1)), id="only the new object is labelled"),
        pytest.param((None, labelled(1), "CREATE"), id="a creation"),
        pytest.param((labelled(5), labelled(1), "UPDATE", "scale"), id="the scale subresource"),
    ],
)
def test_left_alone(request_):
    assert not changes_marked_count(review(*request_), LABEL)


def keda(annotations=None, **spec):
    return merge(scaled_object(), {"spec": spec, "metadata": {"annotations": annotations}})


GOING = {"metadata": {"deletionTimestamp": "2026-01-31T10:00:00Z"}}


@pytest.mark.parametrize(
    ("live", "autoscalers", "held"),
    [
        pytest.param(5, [], False, id="no autoscaler"),
        pytest.param(5, [merge(keda(), GOING)], False, id="one that is being deleted"),
        pytest.param(0, [hpa()], False, id="an HPA never raises from 0"),
        pytest.param(0, [merge(hpa(), {"spec": {"minReplicas": 0}})], True, id="unless it may"),
        pytest.param(0, [hpa(), keda()], True, id="KEDA and its HPA"),
        pytest.param(0, [keda(minReplicaCount=2)], False, id="KEDA with a floor"),
        pytest.param(0, [keda(minReplicaCount=2, idleReplicaCount=0)], True, id="KEDA, idle"),
        pytest.param(
            0,
            [keda({"autoscaling.keda.sh/paused-replicas": "0"}, minReplicaCount=2)],
            True,
            id="KEDA, paused at 0",
        ),
    ],
)
def test_only_an_autoscalers_count_is_held(live, autoscalers, held):
    verdict = retain_replicas(review(labelled(live), labelled(1)), autoscalers)
    assert (verdict != Allow()) == held
