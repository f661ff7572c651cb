"""The steps of a move, the drain, and the core Services."""

from datetime import timedelta

import pytest

from oarlock.keys import SERVICE
from oarlock_revision.model.names import ROUTE
from oarlock_revision.model.route_record import kept_by
from tests.support.revision.builders import NOW, conditions_of
from tests.support.revision.route_world import World, endpoint_slice
from tests.support.revision.routes import CLUSTER_LOCAL, DRAINING, H2C, latest, route, to

MOVING = "Unknown/IngressNotConfigured"


@pytest.fixture
def world():
    world = World()
    world.send(to("a"))
    return world


def test_the_status_of_a_route_with_no_gateway():
    world = World({"cluster-domain": "k8s.test"})
    world.configuration(latestReadyRevisionName="a")
    world.send(to("a", 60), latest(0, of="app"), to("b", 0, "try"), to("a", 40))
    status = world.route["status"]
    assert status["url"] == status["address"]["url"] == "http://web.default.svc.k8s.test"
    assert status["traffic"] == [
        {"revisionName": "a", "latestRevision": False, "percent": 100},
        {"revisionName": "a", "latestRevision": True, "percent": 0},
        {"revisionName": "b", "latestRevision": False, "percent": 0}
        | {"tag": "try", "url": "http://try-web.default.svc.k8s.test"},
    ]
    assert "annotations" not in status
    assert conditions_of(world.route) == {
        "AllTrafficAssigned": "True",
        "IngressReady": "True",
        "CertificateProvisioned": "True/TLSNotEnabled",
        "Ready": "True",
    }
    reads = {read.query.kind.group for run in world.h.runs for read in run.reads}
    assert "gateway.networking.k8s.io" not in reads


def test_it_records_moves_confirms_and_drains(world):
    before = len(world.h.writes)
    world.revision("b", containers=[H2C])
    world.ask(to("b"))
    record, move = world.h.writes[before:]
    assert record.body["status"]["annotations"][DRAINING] == "a"
    assert move.body["spec"]["selector"] == {"serving.knative.dev/revisionUID": "uid-b"}
    assert move.body["spec"]["ports"][0]["appProtocol"] == "kubernetes.io/h2c"

    for listed in (["a-0"], ["a-0", "b-0"], []):
        world.h.apply(endpoint_slice("web", listed))
        world.h.advance("1h")
        assert (world.ready, world.traffic, world.kept) == (MOVING, ["a=100"], "ab")
    world.follow_selectors()
    assert (world.ready, world.traffic) == ("True", ["b=100"])
    assert world.h.events[-1].message == "the Route now sends 100% to b"
    world.h.advance("29s")
    assert world.kept == "ab"
    world.h.advance("1s")
    assert (world.kept, world.route["status"].get("annotations")) == ("b", None)
    world.h.check()


OVERTAKEN = {
    "by a move on": (to("c"), "True", "c", "abc"),
    "by a move back": (to("a"), "True", "a", "ab"),
    "by a move that cannot begin": (to("x"), "False/RevisionMissing", "b", "abx"),
}


@pytest.mark.parametrize(("then", "ready", "serves", "kept"), OVERTAKEN.values(), ids=OVERTAKEN)
def test_a_move_is_overtaken_half_way(world, then, ready, serves, kept):
    world.ask(to("b"))
    world.ask(then)
    world.h.advance("20s")
    world.follow_selectors()
    assert (world.ready, world.selected, world.traffic) == (
        ready,
        {"web": serves},
        [f"{serves}=100"],
    )
    world.h.advance("9s")
    assert world.kept == kept
    world.h.advance("21s")
    assert set(world.kept) == {serves, then["revisionName"]}


def test_a_move_back_waits_if_the_old_revision_has_lost_its_pods(world):
    world.ask(to("b"))
    world.revision("a", pods=0)
    world.send(to("a"))
    assert (world.ready, world.selected) == ("Unknown/RevisionMissing", {"web": "b"})
    assert world.traffic == ["b=100"]


def test_a_move_that_was_only_recorded_is_dropped_if_its_target_weakens(world):
    world.ask(to("b"))
    selector = {"serving.knative.dev/revisionUID": "uid-a"}
    world.h.patch(SERVICE, "web", "default", {"spec": {"selector": selector}})
    world.revision("b", pods=0)
    world.h.converge()
    assert (world.selected, world.traffic) == ({"web": "a"}, ["a=100"])


def test_a_revision_that_comes_back_while_it_drains_gets_a_whole_drain_later(world):
    world.send(to("b"))
    world.h.advance("20s")
    world.send(to("a"))
    world.send(to("b"))
    world.h.advance("29s")
    assert world.kept == "ab"


def test_a_lost_status_is_written_again_and_moves_nothing(world):
    world.revision("a", pods=0)
    before = len(world.h.writes)
    world.h.patch(ROUTE, "web", "default", {"status": None})
    world.follow_selectors()
    assert (world.ready, world.traffic) == ("True", ["a=100"])
    assert {write.key.kind for write in world.h.writes[before:]} == {ROUTE}


def test_a_removed_tag_drains(world):
    world.send(to("a"), to("b", 0, "try"))
    world.send(to("a"))
    assert (world.selected, world.traffic, world.kept) == ({"web": "a"}, ["a=100"], "ab")
    world.h.advance("30s")
    assert world.kept == "a"
    world.h.check()


SPLITS = {
    "it stays on a Revision with a share": ([to("b", 90), to("a", 10)], ["b=0", "a=100"]),
    "or goes to the largest": ([to("a", 0), to("b", 30), to("c", 70)], ["a=0", "b=0", "c=100"]),
    "or to the first": ([to("c", 50), to("b", 50)], ["c=100", "b=0"]),
    "tags work": ([to("a", 50, "x"), to("b", 50, "y")], ["x:a=100", "y:b=0"]),
}


@pytest.mark.parametrize(("asked", "traffic"), SPLITS.values(), ids=SPLITS)
def test_a_split_with_no_gateway(world, asked, traffic):
    world.send(*asked)
    assert (world.ready, world.traffic) == ("False/SplitUnsupported", traffic)
    assert f"so {world.selected['web']} gets all requests: set route-gateway" in world.message()
    assert len(world.selected) == 1 + sum("tag" in target for target in asked)


def test_two_shares_of_one_revision_are_no_split(world):
    world.send(to("a", 50, "x"), to("a", 50), labels=CLUSTER_LOCAL)
    assert (world.ready, world.traffic) == ("True", ["x:a=50", "a=50"])


def foreign_service(name, /, **owner):
    owners = [{"apiVersion": "v1", "uid": "other", "controller": True, **owner}] if owner else []
    metadata = {"name": name, "ownerReferences": owners}
    return {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": metadata,
        "spec": {"selector": {"a": "b"}},
    }


CLASHES = {
    "a stranger's": ({}, "False/NotOwned", "try-web exists and is not controlled by this Route"),
    "another Route's": (
        {"kind": "Route", "name": "try-web"},
        "False/NotOwned",
        "the Route try-web",
    ),
    "an earlier Route's of this name": ({"kind": "Route", "name": "web"}, MOVING, "being deleted"),
}


@pytest.mark.parametrize(("owner", "ready", "saying"), CLASHES.values(), ids=CLASHES)
def test_a_tags_name_is_taken(world, owner, ready, saying):
    world.h.apply(foreign_service("try-web", **owner))
    world.send(to("b"), to("c", 0, "try"))
    assert (world.ready, world.selected) == (ready, {"web": "b"})
    assert saying in world.message()
    assert "try-web" not in [write.key.name for write in world.h.writes]
    world.h.delete(SERVICE, "try-web", "default")
    world.send(to("b"), to("c", 0, "try"))
    assert (world.ready, world.selected) == ("True", {"web": "b", "try-web": "c"})


def test_a_route_whose_own_name_is_taken_claims_no_traffic():
    world = World()
    world.h.apply(foreign_service("web"))
    world.send(to("a"))
    assert (world.ready, world.traffic) == ("False/NotOwned", [])


def test_a_preview_writes_nothing_and_explains(world):
    world.h.apply(route(to("b")))
    run = world.h.reconcile(f"default/{ROUTE}/web", dry_run=True)
    assert [write.key.kind for write in run.writes] == [ROUTE, SERVICE]
    assert world.selected == {"web": "a"}


LATER = NOW + timedelta(seconds=1)
KEPT = {
    "an invalid spec": ({"spec": {"traffic": [to("a", 5), {}]}}, {"a": None}),
    "the status": ({"status": {"traffic": [to("a", 0)]}}, {"a": None}),
    "a move": ({"oarlock.dev/moving-to": '[{"revisionName": "a"}]'}, {"a": None}),
    "a drain that has not begun": ({DRAINING: "a"}, {"a": None}),
    "drains": ({DRAINING: "a=2026-01-31T10:00:00Z b=2026-01-31T10:00:01Z"}, {"b": LATER}),
    "a damaged record": ({DRAINING: "a=soon", "oarlock.dev/moving-to": "[1"}, {"a": None}),
}


@pytest.mark.parametrize(("given", "revisions"), KEPT.values(), ids=KEPT)
def test_what_a_route_keeps_active(given, revisions):
    is_record = not given.keys() & {"spec", "status"}
    obj = route() | ({"status": {"annotations": given}} if is_record else given)
    assert kept_by(obj, NOW).revisions == revisions
    obj["metadata"]["deletionTimestamp"] = "2026-01-31T10:00:00Z"
    assert kept_by(obj, NOW).revisions == {}
