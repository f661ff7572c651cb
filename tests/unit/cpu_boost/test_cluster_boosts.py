"""Whole reconciles of a cluster boost and its pods, with no cluster."""

from datetime import UTC, datetime

import pytest

from oarlock.keys import POD
from oarlock.objects import condition
from oarlock.sandbox.manifests import Component
from oarlock.testing import Harness
from oarlock_cpu_boost.controller import CpuBoostController
from oarlock_cpu_boost.decide.choice import OPT_OUT
from oarlock_cpu_boost.model.cpu import Amounts
from oarlock_cpu_boost.model.marks import Marks
from tests.support.cpu_boost.builders import BAD_SELECTOR, boost, cluster_boost, container, cpu_of
from tests.support.cpu_boost.cluster import CLUSTER_KIND, key_of
from tests.support.cpu_boost.namespace import BOOSTED, KIND, marked

COMPONENT = Component("cpu-boost")
CRD, CLUSTER_CRD = (*COMPONENT.crds().values(), *COMPONENT.optional_crds().values())
JVM = {"runtime": "jvm"}
MARKS = Marks(datetime(2026, 1, 1, tzinfo=UTC), {"app": Amounts(500, 1000)}).encode()
ALL = {"shop/wide", "shop/local", "blog/wide"}


def placed(obj, namespace):
    return obj | {"metadata": obj["metadata"] | {"namespace": namespace}}


def harness(**settings):
    """Both kinds of boost are named `web`."""
    objects = [CRD, CLUSTER_CRD, cluster_boost(namespaces=JVM), placed(boost(), "shop")]
    for name in ("shop", "blog"):
        metadata = {"name": name, "labels": JVM}
        objects.append({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
    for namespace, _, name in (each.partition("/") for each in sorted(ALL)):
        owner = "web" if name == "local" else "cluster_web"
        objects.append(placed(marked(MARKS, container(BOOSTED), owner=owner, name=name), namespace))
    return Harness(CpuBoostController, objects=objects, settings=settings)


@pytest.fixture
def h():
    with harness() as made:
        made.converge()
        yield made


def boosted(h):
    pods = [each["metadata"] for each in h.list("Pod") if cpu_of(each) == BOOSTED]
    return {f"{each['namespace']}/{each['name']}" for each in pods}


def metadata(**fields):
    return {"metadata": fields}


@pytest.mark.parametrize(
    ("change", "reverted"),
    [
        pytest.param((CLUSTER_KIND, "web", ""), {"shop/wide", "blog/wide"}, id="it is deleted"),
        pytest.param((KIND, "web", "shop"), {"shop/local"}, id="its namesake is deleted"),
        pytest.param(
            ("Namespace", "shop", "", metadata(labels={"runtime": "go"})),
            {"shop/wide"},
            id="a namespace leaves",
        ),
        pytest.param(
            ("Namespace", "shop", "", metadata(annotations={OPT_OUT: "false"})),
            {"shop/wide"},
            id="a namespace opts out",
        ),
        pytest.param(
            ("Pod", "wide", "blog", metadata(labels={OPT_OUT: "false"})),
            {"blog/wide"},
            id="a pod opts out",
        ),
        pytest.param(
            (CLUSTER_KIND, "web", "", {"namespaceSelector": {"matchLabels": {"runtime": "go"}}}),
            {"shop/wide", "blog/wide"},
            id="its namespaceSelector is edited",
        ),
    ],
)
def test_a_change_runs_and_reverts_exactly_its_own_pods(h, change, reverted):
    (h.patch if len(change) == 4 else h.delete)(*change)
    keys = [run.key for run in h.converge() if run.key.kind == POD]
    assert {f"{key.namespace}/{key.name}" for key in keys} == reverted
    assert boosted(h) == ALL - reverted


def test_a_revert_for_a_namespace_that_left_keeps_the_rules(h):
    h.patch("Namespace", "shop", "", metadata(labels={"runtime": None}))
    assert "resize" in [write.subresource for write in h.check()]


def test_each_kind_counts_its_own_pods(h):
    assert h.get(CLUSTER_KIND, "web", "")["status"]["activeContainerBoosts"] == 2
    assert h.get(KIND, "web", "shop")["status"]["activeContainerBoosts"] == 1


def test_a_faulty_one_that_was_stored_needs_attention_until_it_is_mended(h):
    h.patch(CLUSTER_KIND, "web", "", {"namespaceSelector": BAD_SELECTOR})
    h.converge()
    assert condition(h.get(CLUSTER_KIND, "web", ""), "Active")["reason"] == "Invalid"
    (item,) = h.attention
    assert "it boosts nothing: namespaceSelector" in item.problem
    assert boosted(h) == ALL

    h.patch(CLUSTER_KIND, "web", "", {"namespaceSelector": None})
    h.converge()
    assert not h.attention


def test_one_that_is_made_again_takes_over_only_the_pods_in_its_namespaces(h):
    h.delete(CLUSTER_KIND, "web", "")
    h.patch("Namespace", "blog", "", metadata(labels={"tier": "new"}))
    h.apply(cluster_boost(namespaces={"tier": "new"}))
    h.converge()
    assert boosted(h) == {"shop/local", "blog/wide"}
    assert h.get(CLUSTER_KIND, "web", "")["status"]["activeContainerBoosts"] == 1


def test_a_confined_install_neither_counts_nor_reverts_elsewhere():
    with harness(namespaces=["blog"]) as h:
        h.converge()
        (entry,) = h.get(CLUSTER_KIND, "web", "")["status"]["installs"]
        assert (entry["name"], entry["activeContainerBoosts"]) == ("oarlock-system", 1)
        h.delete(CLUSTER_KIND, "web", "")
        summary = h.reconcile(key_of("web"), dry_run=True).summary
        assert "blog/wide would revert" in summary
        assert "shop" not in summary


def test_the_boosts_key_heeds_a_pause_on_a_pods_namespace(h):
    h.patch("Namespace", "shop", "", metadata(annotations={"oarlock.dev/paused": "x"}))
    h.delete(CLUSTER_KIND, "web", "")
    assert "shop/wide is paused" in h.reconcile(key_of("web"), dry_run=True).summary
    h.converge()
    assert boosted(h) == {"shop/wide", "shop/local"}


@pytest.mark.parametrize(
    ("key", "summary"),
    [(f"shop{key_of('web')}", "has no namespace"), ("shop/cluster_web", "the boost is gone")],
)
def test_a_key_in_one_namespace_does_not_reach_the_cluster_boosts_pods(h, key, summary):
    run = h.reconcile(key, dry_run=True)
    assert summary in run.summary
    assert "wide" not in run.summary


def test_the_two_kinds_have_one_schema():
    local, wide = (
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]
        for crd in (CRD, CLUSTER_CRD)
    )
    assert wide["spec"] == local["spec"]
    assert wide["selector"]["properties"] == local["selector"]["properties"]
    assert local["status"]["properties"].items() <= wide["status"]["properties"].items()
