import pytest

from oarlock_cpu_boost.decide.choice import (
    OPT_OUT,
    choose,
    depends_on_namespace,
    why_claim_ended,
    why_kept_out,
)
from oarlock_cpu_boost.model.boost_parser import parse_boost
from tests.support.cpu_boost.builders import BAD_SELECTOR, boost, cluster_boost, pod

JVM = {"runtime": "jvm"}
OUT = {OPT_OUT: "false"}
PLATFORM = cluster_boost(name="platform", namespaces=JVM)
FAULTY = PLATFORM | {"namespaceSelector": BAD_SELECTOR}


def namespace(labels=JVM, annotations=None):
    return {"metadata": {"name": "shop", "labels": labels, "annotations": annotations or {}}}


def case(id, boosts, expected, the_pod=None, where=JVM, annotations=None):
    """`boosts` go from the oldest to the youngest."""
    the_namespace = None if where is None else namespace(where, annotations)
    return pytest.param(the_pod or pod(), the_namespace, boosts, expected, id=id)


@pytest.mark.parametrize(
    ("the_pod", "the_namespace", "boosts", "expected"),
    [
        case("a selected namespace", [PLATFORM], "cluster_platform"),
        case("another namespace", [PLATFORM], "NoMatch", where={}),
        case("another pod", [PLATFORM], "NoMatch", pod(labels={})),
        case("no namespaceSelector selects all", [cluster_boost()], "cluster_web", where={}),
        case("a faulty namespaceSelector selects none", [FAULTY], "NoMatch"),
        case("the oldest cluster boost", [cluster_boost(), PLATFORM], "cluster_web"),
        case("a younger local boost wins", [PLATFORM, boost()], "web"),
        case("a paused local boost still wins", [PLATFORM, boost(paused="x")], "Paused"),
        case("an invalid one is passed over", [PLATFORM, boost(max_cpu="x")], "cluster_platform"),
        case("a paused cluster boost", [cluster_boost(paused="x"), PLATFORM], "Paused"),
        case("a pod's label", [PLATFORM], "PodOptedOut", pod(labels={"app": "web"} | OUT)),
        case("a pod's annotation", [PLATFORM], "PodOptedOut", pod(annotations=OUT)),
        case("any other word", [PLATFORM], "PodOptedOut", pod(annotations={OPT_OUT: "off"})),
        case("true", [PLATFORM], "cluster_platform", pod(annotations={OPT_OUT: "True"})),
        case("a namespace's label", [PLATFORM], "NamespaceOptedOut", where=JVM | OUT),
        case("a namespace's annotation", [PLATFORM], "NamespaceOptedOut", annotations=OUT),
        case("opting out keeps a local boost", [PLATFORM, boost()], "web", where=JVM | OUT),
        case("an unread namespace", [PLATFORM], "NamespaceUnknown", where=None),
        case("a local boost needs no namespace", [PLATFORM, boost()], "web", where=None),
    ],
)
def test_which_boost_applies(the_pod, the_namespace, boosts, expected):
    dated = [
        obj | {"metadata": obj["metadata"] | {"creationTimestamp": f"2026-01-0{day}T00:00:00Z"}}
        for day, obj in enumerate(boosts, 1)
    ]
    choice = choose(the_pod, the_namespace, map(parse_boost, dated))
    assert (choice.boost.label if choice.boost else choice.reason) == expected
    assert bool(choice.message) == (choice.boost is None)


@pytest.mark.parametrize(
    ("the_pod", "boosts", "expected"),
    [
        pytest.param(pod(), [PLATFORM], True, id="a cluster boost may apply"),
        pytest.param(pod(labels={}), [PLATFORM], False, id="none selects the pod"),
        pytest.param(pod(), [FAULTY], False, id="nor does an invalid one"),
        pytest.param(pod(), [boost(), PLATFORM], False, id="a local boost wins anyway"),
        pytest.param(pod(), [boost(max_cpu="x"), PLATFORM], True, id="unless it is invalid"),
    ],
)
def test_which_pods_have_their_namespace_looked_up(the_pod, boosts, expected):
    assert depends_on_namespace(the_pod, map(parse_boost, boosts)) is expected


@pytest.mark.parametrize(
    ("the_pod", "the_namespace", "owner", "why"),
    [
        pytest.param(pod(), namespace(), PLATFORM, "", id="nothing changed"),
        pytest.param(pod(labels={}), namespace(), PLATFORM, "", id="the pod's labels do not count"),
        pytest.param(pod(), namespace({}), PLATFORM, "its boost no longer", id="it left"),
        pytest.param(pod(), namespace(JVM | OUT), PLATFORM, "its namespace opts", id="opted out"),
        pytest.param(pod(annotations=OUT), None, PLATFORM, "the pod opts", id="the pod opted out"),
        pytest.param(pod(), None, PLATFORM, "", id="the cache lacks the namespace"),
        pytest.param(pod(), namespace({}), FAULTY, "", id="a faulty selector ends nothing"),
    ],
)
def test_when_a_cluster_boost_lets_go_of_a_pod(the_pod, the_namespace, owner, why):
    found = why_claim_ended(the_pod, the_namespace, owner)
    assert found.startswith(why) if why else not found


@pytest.mark.parametrize(
    ("the_boost", "the_namespace", "wanted"),
    [
        (PLATFORM, namespace(), ""),
        (PLATFORM, None, ""),
        (PLATFORM, namespace(JVM | OUT), f"the namespace opts out with {OPT_OUT}"),
        (PLATFORM, namespace({}), "its namespaceSelector does not select the namespace"),
        (boost(), namespace(OUT), ""),
    ],
    ids=["selected", "unknown", "opted out", "not selected", "a namespaced boost"],
)
def test_why_a_boost_is_kept_out_of_a_namespace(the_boost, the_namespace, wanted):
    assert why_kept_out(parse_boost(the_boost), the_namespace) == wanted
