"""What a Route asks of its targets before it moves. In each case it already serves `a`."""

import pytest

from oarlock_revision.model.names import REVISION
from tests.support.revision.builders import DEADLINE, ROUTING_STATE, STATE, scale
from tests.support.revision.route_world import World
from tests.support.revision.routes import latest, to

OF_WEB = {"serving.knative.dev/service": "web"}
ROUTES = "serving.knative.dev/routes"
ACTIVE = {ROUTING_STATE: "active"}
WAITS, FAILS = "Unknown/RevisionMissing", "False/RevisionMissing"


@pytest.fixture
def world():
    world = World()
    world.send(to("a"))
    return world


def assert_stays(world, ready, saying):
    assert (world.ready, world.selected, world.traffic) == (ready, {"web": "a"}, ["a=100"])
    assert saying in world.message()


UNFIT = {
    "Ready, with no pods": ({"pods": 0}, WAITS, "new has 0 of 1 needed pods"),
    "Ready, below its floor": ({"annotations": scale(min_scale=5)}, WAITS, "1 of 5 needed pods"),
    "starting": ({"says": {"Ready": "Unknown/Deploying"}}, WAITS, "it is starting"),
    "not Active": ({"says": {"Active": "False/ScaledToZero"}}, WAITS, "ScaledToZero"),
    "failed": ({"says": {"Ready": "False/ExitCode1"}}, FAILS, "new has failed: ExitCode1"),
    "kept in Reserve by hand": ({"annotations": {STATE: "Reserve"}}, WAITS, STATE),
    "labelled reserve by hand": ({"labels": {ROUTING_STATE: "reserve"}}, WAITS, ROUTING_STATE),
    "parked, with pods that have yet to stop": (
        {"owner": "app", "labels": {ROUTING_STATE: "reserve"}, "annotations": {ROUTES: "web"}},
        WAITS,
        "it is being woken",
    ),
    "about to be parked": (
        {"owner": "app", "labels": ACTIVE, "annotations": {ROUTES: "web2"}},
        WAITS,
        "it is being woken",
    ),
}
FIT = {
    "at its floor": {"pods": 5, "annotations": scale(min_scale=5)},
    "held lower by another autoscaler": {"annotations": scale(min_scale=5), "desired": 1},
    "Active by hand, whatever its label": {
        "annotations": {STATE: "Active"},
        "labels": {ROUTING_STATE: "reserve"},
    },
    "active for this Route": {"owner": "app", "labels": ACTIVE, "annotations": {ROUTES: "x,web"}},
}


@pytest.mark.parametrize(
    "traffic", [[to("new")], [to("a"), to("new", 0, "try")]], ids=["share", "tag"]
)
@pytest.mark.parametrize(("revision", "ready", "saying"), UNFIT.values(), ids=UNFIT)
def test_an_unfit_revision_gains_nothing(world, traffic, revision, ready, saying):
    world.revision("new", **revision)
    world.send(*traffic)
    assert_stays(world, ready, saying)


@pytest.mark.parametrize("revision", FIT.values(), ids=FIT)
def test_a_fit_revision_gets_the_traffic(world, revision):
    world.revision("new", **revision)
    world.send(to("new"))
    assert (world.ready, world.selected, world.traffic) == ("True", {"web": "new"}, ["new=100"])


def test_waking_fails_at_the_deadline_and_recovers(world):
    annotations = scale(min_scale=2) | {DEADLINE: "90s"}
    world.revision("b", annotations=annotations)
    world.send(to("b"))
    world.h.advance("89s")
    assert_stays(world, WAITS, "1 of 2")
    assert not world.h.attention
    world.h.restart()
    world.h.advance("1s")
    assert_stays(world, FAILS, "after 1m30s, the Revision b has 1 of 2 needed pods ready")
    assert len(world.h.attention) == 1
    world.revision("b", annotations=annotations, pods=2)
    world.send(to("b"))
    assert (world.ready, world.traffic, world.h.attention) == ("True", ["b=100"], [])


REFUSED = {
    "an absent Revision": ([to("x")], FAILS, "the Revision x does not exist"),
    "an absent one at 0": ([to("b"), to("x", 0)], FAILS, "the Revision x does not exist"),
    "an absent Configuration": ([latest(of="x")], "False/ConfigurationMissing", "x does not"),
    "percents": ([to("b", 90)], "False/InvalidSpec", "spec.traffic: the percents"),
    "a long host": ([to("b", tag="t" * 60)], "False/ErrorConfig", "spec.traffic[0].tag: the host"),
}


@pytest.mark.parametrize(("traffic", "ready", "saying"), REFUSED.values(), ids=REFUSED)
def test_a_bad_spec_leaves_the_traffic(world, traffic, ready, saying):
    world.send(*traffic)
    assert_stays(world, ready, saying)
    assert "a" in world.kept


CONFIGURATIONS = {
    "none ready yet": ({"ready": "Unknown"}, WAITS, "app has no ready Revision yet"),
    "failed": ({"ready": "False/RevisionFailed"}, FAILS, "no ready Revision: RevisionFailed"),
    "failed, and mended since": ({"ready": "False", "observedGeneration": 0}, WAITS, "yet"),
    "its latest was deleted": ({"latestReadyRevisionName": "x"}, FAILS, "x does not exist"),
}


@pytest.mark.parametrize(("fields", "ready", "saying"), CONFIGURATIONS.values(), ids=CONFIGURATIONS)
def test_a_configuration_with_nothing_to_follow(world, fields, ready, saying):
    world.configuration(**fields)
    world.send(latest(of="app"))
    assert_stays(world, ready, saying)


@pytest.mark.parametrize("name", ["app-blue-sky", "app-00001"])
def test_a_revision_that_is_about_to_be_made_is_no_failure(world, name):
    template = {"name": name} if name == "app-blue-sky" else {}
    world.configuration(template=template, observedGeneration=0)
    world.send(to(name))
    assert_stays(world, WAITS, "has yet to be created")
    world.configuration(template=template, ready="False/RevisionFailed")
    world.h.converge()
    assert_stays(world, FAILS, "does not exist")


@pytest.mark.parametrize("target", [to("b"), latest(of="app")], ids=["named", "followed"])
def test_a_services_route_keeps_to_that_services_revisions(world, target):
    world.revision("b", labels={} if "revisionName" in target else OF_WEB)
    world.configuration(latestReadyRevisionName="b")
    world.send(target, labels=OF_WEB)
    assert_stays(world, "False/RevisionNotOwned", "does not belong to the Service web")


def test_the_serving_revision_may_weaken(world):
    world.revision("a", annotations=scale(min_scale=5))
    world.send(to("a"), to("b", 0, "try"))
    assert (world.ready, world.selected) == ("True", {"web": "a", "try-web": "b"})


def test_a_failed_latest_revision_holds_up_no_rollback(world):
    world.configuration(latestReadyRevisionName="b")
    world.send(latest(of="app", tag="new"))
    world.revision("b", pods=0, says={"Ready": "False/ExitCode1"})
    world.follow_selectors()
    assert (world.ready, world.selected["web"]) == ("True", "b")
    world.send(to("a"), latest(0, "new", of="app"))
    assert (world.ready, world.traffic) == ("True", ["a=100", "new:b=0"])


def test_a_revision_that_is_made_again_is_selected_once_it_has_a_pod(world):
    world.h.delete(REVISION, "a", "default")
    world.h.converge()
    assert_stays(world, FAILS, "a does not exist")
    world.revision("a", pods=0, uid="uid-a2")
    world.h.converge()
    assert_stays(world, WAITS, "0 of 1")
    world.revision("a", uid="uid-a2")
    world.send(to("a"))
    assert (world.ready, world.selected) == ("True", {"web": "a2"})
