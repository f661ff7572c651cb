"""What a Service says, given what its children and its Revisions say."""

from datetime import timedelta

import pytest

from oarlock_revision.decide.service import explanation
from oarlock_revision.decide.service.observed import Child, Observed
from oarlock_revision.decide.service.spec import parse_service
from oarlock_revision.decide.service.status import build_status
from oarlock_revision.model.errors import InvalidSpec
from oarlock_revision.settings import RevisionSettings
from tests.support.revision.builders import NOW, conditions_of, container, scale, stored
from tests.support.revision.configurations import template
from tests.support.revision.routes import latest, to
from tests.support.revision.services import CONDITIONS, service

OPTIONS = RevisionSettings().spec_options()
PULLING = "0 of 1 needed pods are ready; ImagePullBackOff: no such image"


def entry(type_, text, message=""):
    status, _, reason = text.partition("/")
    return {"type": type_, "status": status, "reason": reason, "message": message}


def child(kind, ready, behind=False, message="", **status):
    status |= {"observedGeneration": 1, "conditions": [entry("Ready", ready, message)]}
    metadata = {"name": "web", "generation": 2 if behind else 1}
    return Child(kind, {"metadata": metadata, "status": status})


def configuration(ready="True", created="b", good="b", **fields):
    names = {"latestCreatedRevisionName": created, "latestReadyRevisionName": good}
    return child("Configuration", ready, **names, **fields)


def route(ready="True", *traffic, **fields):
    return child("Route", ready, traffic=list(traffic), url="http://web", **fields)


def following(name, percent=100):
    return to(name, percent) | {"latestRevision": True}


def revision(ready="True", active=None, message=""):
    conditions = [entry("Ready", ready, message), entry("Active", active or ready, message)]
    return {"status": {"conditions": conditions, "actualReplicas": 2}}


def judged(configuration, route, traffic=(), given=None, **revisions):
    """Both Revisions, a and b, are up unless they are given."""
    obj = stored(service(given, *traffic))
    found = {k: v for k, v in ({"a": revision(), "b": revision()} | revisions).items() if v}
    observed = Observed(configuration, route, parse_service(obj, OPTIONS), revisions=found)
    return obj | {"status": build_status(obj, observed, NOW)}, observed


MISSING = "False/RevisionMissing"
BEHIND = "Unknown/OutOfDate"
STARTING = configuration("Unknown/Deploying", good="a")
FAILED = configuration("False/RevisionFailed", good="a", message="b has failed: it exits")
CRASHED = revision("False/ExitCode1", message="it exits")
ON_A, ON_B = route("True", following("a")), route("True", following("b"))

CASES = {
    "converged": (judged(configuration(), ON_B), "True", "True"),
    "the Route is Ready on the old Revision": (
        judged(configuration(), ON_A),
        *["Unknown/TrafficNotMigrated"] * 2,
    ),
    "the same Revision, but not yet pinned": (
        judged(configuration(), ON_B, [to("b")]),
        *["Unknown/TrafficNotMigrated"] * 2,
    ),
    "repeated targets are merged": (
        judged(configuration(), ON_B, [latest(60), latest(40)]),
        *["True"] * 2,
    ),
    "the Configuration lags": (judged(configuration(behind=True), ON_B), BEHIND, "True"),
    "the Route lags": (
        judged(configuration(), route(MISSING, behind=True)),
        *[BEHIND] * 2,
    ),
    "a release is under way": (judged(STARTING, ON_A), "Unknown/Deploying", "True"),
    "a release has failed": (judged(FAILED, ON_A, b=CRASHED), "False/RevisionFailed", "True"),
    "the first release has failed": (
        judged(configuration("False/RevisionFailed", good=""), route(MISSING), b=CRASHED),
        "False/RevisionFailed",
        MISSING,
    ),
    "its repair has not reached the Route": (
        judged(configuration("Unknown/Deploying", good=""), route(MISSING)),
        "Unknown/Deploying",
        BEHIND,
    ),
    "nor has its success": (judged(configuration(), route(MISSING)), BEHIND, BEHIND),
    "a named Revision is yet to be made": (
        judged(configuration("Unknown/Deploying", "", ""), route(MISSING), [to("b")], b=None),
        "Unknown/Deploying",
        BEHIND,
    ),
    "a named Revision will never be made": (
        judged(STARTING, route(MISSING), [to("typo")]),
        *[MISSING] * 2,
    ),
    "a rollback has failed": (
        judged(configuration(), route(MISSING), [to("a")], a=CRASHED),
        *[MISSING] * 2,
    ),
    "a rollback stays short of pods": (
        judged(
            configuration(),
            route(MISSING, annotations={"oarlock.dev/short-of-pods": "a"}),
            [to("a")],
        ),
        *[MISSING] * 2,
    ),
    "any other failure is the Route's to judge": (
        judged(STARTING, route("False/SplitUnsupported")),
        *["False/SplitUnsupported"] * 2,
    ),
}


@pytest.mark.parametrize(("case", "ready", "routes_ready"), CASES.values(), ids=CASES)
def test_the_conditions(case, ready, routes_ready):
    found = conditions_of(case[0])
    assert (found["Ready"], found["RoutesReady"]) == (ready, routes_ready)
    assert found.keys() == CONDITIONS


@pytest.mark.parametrize(
    ("annotations", "words"),
    [
        (scale(target=10), "concurrency, so the count of pods stays at 1"),
        (scale(metric="rps", max_scale=5), "rps, so it scales on CPU"),
        (scale(min_scale=2), ""),
        (scale(target=10, max_scale=1), ""),
    ],
)
def test_a_metric_that_nothing_measures_is_told_with_no_false_condition(annotations, words):
    obj, _ = judged(configuration(), ON_B, given=template(annotations=annotations))
    ready = "True/MetricUnsupported" if words else "True"
    assert conditions_of(obj) == dict.fromkeys(CONDITIONS, "True") | {"Ready": ready}
    assert words in explanation.summary(obj)


@pytest.mark.parametrize(
    ("obj", "field"),
    [
        (service(name="a.b"), "metadata.name"),
        (service(annotations=scale(min_scale=1)), "metadata.annotations[autoscaling.knative.dev/"),
        (service() | {"spec": {}}, "spec.template.spec.containers"),
        (service(template(containers=[container(image="")])), "spec.template.spec.containers[0]"),
        (service(template(hostNetwork=True)), "spec.template.spec.hostNetwork"),
        (service(template(annotations=scale(min_scale="x"))), "spec.template.metadata.annotations"),
        (service(template(name="other-1")), "spec.template.metadata.name"),
        (service(template(name="web-1"), generateName="w"), "spec.template.metadata.name"),
        (service(None, latest(50)), "spec.traffic"),
    ],
)
def test_a_refusal_leads_the_status_even_after_a_failed_release(obj, field):
    with pytest.raises(InvalidSpec) as raised:
        parse_service(stored(obj), OPTIONS)
    status = build_status(stored(obj), Observed(FAILED, ON_A, invalid=raised.value), NOW)
    assert f"not Ready: {field}" in explanation.summary(obj | {"status": status})
    found = conditions_of({"status": status})
    assert found["RoutesReady"] == ("False/InvalidSpec" if field == "spec.traffic" else "True")
    assert status["traffic"] == [following("a")]


A_SERVES = "a serves 100% of the traffic, with 2 ready pods"
PARKED = revision("True", "False/NoTraffic", "it is in reserve")
TAGGED = to("a", 0, tag="old") | {"url": "http://old-web"}
DRAINING = {"oarlock.dev/draining": "c=2026-01-31T10:00:30Z"}

STORIES = {
    "the first release": (
        judged(configuration("Unknown/Deploying", good=""), route(BEHIND), b={"status": {}}),
        ["no Revision serves yet", "it waits for b, which is not ready yet: it has no status yet"],
    ),
    "a failed release": (
        judged(FAILED, ON_A, b=CRASHED),
        [A_SERVES, "it waits for b, which has failed"],
    ),
    "a move": (
        judged(configuration(), ON_A),
        [A_SERVES, "it waits for the traffic to move to b, with 2 ready pods"],
    ),
    "a rollback to a parked Revision": (
        judged(configuration(), ON_B, [to("a")], a=PARKED),
        [
            A_SERVES.replace("a", "b", 1),
            "it waits for a, which is not ready yet: it is in reserve (NoTraffic)",
        ],
    ),
    "pinned traffic": (
        judged(configuration(), route("True", to("a")), [to("a")], b=PARKED),
        [A_SERVES, "b is the latest Revision, and spec.traffic gives it nothing"],
    ),
    "a deleted Revision": (
        judged(configuration(), ON_B, b=None),
        [
            "b serves 100% of the traffic, but no longer exists",
            "those requests fail until it is made again",
        ],
    ),
    "a deleted Revision that nothing makes again": (
        judged(configuration(), route(MISSING, to("a")), [to("a")], a=None),
        [
            "a serves 100% of the traffic, but no longer exists",
            "those requests fail until spec.traffic leads to another Revision",
            "b is the latest Revision, and spec.traffic gives it nothing",
        ],
    ),
    "a tag and a drain": (
        judged(configuration(), route("True", following("b"), TAGGED, annotations=DRAINING)),
        [
            A_SERVES.replace("a", "b", 1),
            "a serves the tag old at http://old-web, with 2 ready pods",
            "c is draining until 2026-01-31T10:00:30Z",
        ],
    ),
}


@pytest.mark.parametrize(("case", "lines"), STORIES.values(), ids=STORIES)
def test_why(case, lines):
    assert explanation.explain(*case).splitlines() == [explanation.summary(case[0]), *lines]


@pytest.mark.parametrize(
    ("kind", "name"), [("Configuration", "web"), ("Route", "web"), ("Revision", "b")]
)
def test_why_names_a_paused_child(kind, name):
    obj, observed = judged(configuration(), route("True", following("a")))
    children = {child.kind: child.owned for child in (observed.configuration, observed.route)}
    paused = children.get(kind) or observed.revisions[name]
    paused.setdefault("metadata", {})["annotations"] = {"oarlock.dev/paused": ""}
    target = f"{kind.lower()}.serving.knative.dev/{name} -n {obj['metadata']['namespace']}"
    assert explanation.explain(obj, observed).splitlines()[3:] == [
        f"the {kind} {name} is paused, and its status may be out of date: `oarlock resume {target}`"
    ]


ITEMS = {
    "the serving Revision is deleted": (
        judged(configuration(), route(MISSING, to("a")), [to("a")], a=None),
        "not Ready: RevisionMissing; the requests for a fail",
        timedelta(),
    ),
    "a failed release": (
        judged(FAILED, ON_A, b=CRASHED),
        "not Ready: b has failed: it exits (RevisionFailed); the traffic stays on a",
        timedelta(),
    ),
    "a slow release": (
        judged(STARTING, ON_A, b=revision("Unknown/Deploying")),
        "not Ready: Deploying; the traffic stays on a",
        timedelta(minutes=10),
    ),
    "an image that cannot be pulled": (
        judged(STARTING, ON_A, b=revision("Unknown/Deploying", message=PULLING)),
        f"b is not Ready: {PULLING} (Deploying); the traffic stays on a",
        timedelta(seconds=30),
    ),
    "the serving Revision fails under a Ready Service": (
        judged(configuration(), ON_B, b=CRASHED),
        "b is not Ready: it exits (ExitCode1)",
        timedelta(),
    ),
}


@pytest.mark.parametrize(("case", "problem", "grace"), ITEMS.values(), ids=ITEMS)
def test_trouble_is_one_item(case, problem, grace):
    obj, observed = case
    items = explanation.attention(obj, obj, observed)
    assert [(item.problem, item.grace) for item in items] == [(problem, grace)]
