import pytest

from oarlock.keys import Key
from oarlock_cpu_boost.model.boost_parser import parse_boost
from oarlock_cpu_boost.model.kinds import BOOST, CLUSTER_BOOST, label_value, owning_boost
from oarlock_cpu_boost.model.marks import MARK
from tests.support.cpu_boost.builders import BAD_SELECTOR, cluster_boost


@pytest.mark.parametrize(
    "key",
    [Key("shop", BOOST, "web"), Key("", CLUSTER_BOOST, "web"), Key("shop", BOOST, "cluster-web")],
    ids=str,
)
def test_a_pods_label_leads_back_to_its_boost(key):
    pod = {"metadata": {"namespace": "shop", "labels": {MARK: label_value(key)}}}
    assert owning_boost(pod) == key


@pytest.mark.parametrize(
    ("obj", "problem"),
    [
        pytest.param(cluster_boost(name="a" * 55), "", id="the longest name"),
        pytest.param(cluster_boost(name=""), "", id="a name that is still to be generated"),
        pytest.param(cluster_boost(name="a" * 56), "metadata.name: must be at most 55", id="long"),
        pytest.param(
            cluster_boost() | {"namespaceSelector": BAD_SELECTOR},
            "namespaceSelector: matchExpressions[0].operator",
            id="a faulty namespaceSelector",
        ),
    ],
)
def test_the_faults_of_a_cluster_boost(obj, problem):
    unusable = parse_boost(obj).unusable
    assert unusable.startswith(problem) if problem else not unusable


def test_a_boost_of_every_pod_in_the_cluster_is_warned_of():
    (warning,) = parse_boost(cluster_boost(selector={})).warnings
    assert "every pod in the cluster" in warning
