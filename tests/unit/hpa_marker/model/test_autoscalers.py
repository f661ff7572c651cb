import pytest

from oarlock import Key
from oarlock.keys import HPA
from oarlock_hpa_marker.model.autoscalers import (
    SCALED_OBJECT,
    AutoscalerSource,
    describe_scaling,
    mode_in_force,
)
from tests.support.hpa_marker.builders import CLAIM, CLUSTER_CLAIM, hpa, reference, scaled_object

WEB = Key.parse("shop/Deployment.apps/web")


def qualifies(obj, mode="all", namespace="shop"):
    obj["metadata"]["namespace"] = namespace
    kind = HPA if obj["kind"] == HPA.name else SCALED_OBJECT
    return bool(AutoscalerSource.of(kind, mode).qualifying([obj], WEB))


@pytest.mark.parametrize(
    ("setting", "karmada", "mode"),
    [
        ("auto", False, "all"),
        ("auto", True, "propagated"),
        ("all", True, "all"),
        ("propagated", False, "propagated"),
    ],
)
def test_the_mode_in_force(setting, karmada, mode):
    assert mode_in_force(setting, karmada) == mode


@pytest.mark.parametrize("build", [hpa, scaled_object])
@pytest.mark.parametrize(
    ("labels", "propagated"),
    [
        ({}, False),
        ({CLAIM: "1"}, True),
        ({CLAIM: ""}, True),
        ({CLUSTER_CLAIM: "1"}, True),
        ({"propagationpolicy.karmada.io/name": "old"}, False),
        ({"clusterpropagationpolicy.karmada.io/name": "old"}, False),
    ],
)
def test_which_autoscalers_count(build, labels, propagated):
    assert qualifies(build(labels=labels), "propagated") == propagated
    assert qualifies(build(labels=labels), "all")


@pytest.mark.parametrize(
    ("autoscaler", "names_it"),
    [
        pytest.param(hpa(target=reference(api_version="apps/v1beta2")), True, id="an old version"),
        pytest.param(hpa(target=reference(api_version="apps/")), True, id="no version"),
        pytest.param(hpa(target={"kind": "Deployment", "name": "web"}), False, id="no group"),
        pytest.param(hpa(target=reference(api_version="example.test/v1")), False, id="other group"),
        pytest.param(hpa(target=reference(kind="StatefulSet")), False, id="other kind"),
        pytest.param(hpa(target=reference(kind="deployment")), True, id="lower case"),
        pytest.param(hpa(target=reference(kind="DEPLOYMENT")), False, id="any other case"),
        pytest.param(hpa(target=reference("db")), False, id="other name"),
        pytest.param(hpa(target=reference(kind="no kind")), False, id="malformed kind"),
        pytest.param(scaled_object(), True, id="KEDA's defaults"),
        pytest.param(scaled_object(target={"name": "web", "kind": "Job"}), False, id="KEDA's kind"),
        pytest.param(scaled_object(target={"name": 7}), False, id="a name that is no text"),
    ],
)
def test_a_target_is_a_group_a_kind_and_a_name(autoscaler, names_it):
    assert qualifies(autoscaler) == names_it


def test_an_autoscaler_reaches_only_into_its_own_namespace():
    assert not qualifies(hpa(), namespace="other")


def test_a_summary_names_one_autoscaler_and_counts_the_rest():
    assert describe_scaling([hpa()]) == "HorizontalPodAutoscaler web scales it"
    assert (
        describe_scaling([scaled_object(), hpa(), hpa()]) == "ScaledObject web and 2 more scale it"
    )
