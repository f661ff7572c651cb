"""Public hosts and splits, through Gateway API."""

import re

import pytest
from pydantic import ValidationError

from oarlock import Context
from oarlock.errors import OarlockError
from oarlock.keys import SERVICE
from oarlock_revision.model.names import GATEWAY, HTTP_ROUTE, REVISION
from oarlock_revision.settings import RevisionSettings
from tests.support.revision.route_world import PUBLIC, World, gateway
from tests.support.revision.routes import CLUSTER_LOCAL, H2C, backends_of, to

WAITS = "Unknown/IngressNotConfigured"


@pytest.fixture
def world():
    world = World(PUBLIC)
    world.send(to("a"))
    return world


def test_a_split_and_a_tag():
    world = World(PUBLIC | {"route-gateway": "edge/public/tls", "route-scheme": "https"})
    world.revision("b", containers=[H2C])
    world.send(to("a", 90), to("b", 10, "try"), to("c", 0))
    assert (world.ready, world.selected) == ("True", {"web": "a", "try-web": "b"})
    assert "leads to a alone" in world.message("IngressReady")
    web, tagged = world.http_routes["web"], world.http_routes["try-web"]
    assert backends_of(web) == {"a-service:80": 90, "b-service:81": 10}
    assert backends_of(tagged) == {"b-service:81": 100}
    assert tagged["spec"]["hostnames"] == ["try-web.default.example.test"]
    assert web["spec"]["parentRefs"][0]["sectionName"] == "tls"
    status = world.route["status"]
    assert status["url"] == "https://web.default.example.test"
    assert status["traffic"][1]["url"] == "https://try-web.default.example.test"
    assert status["address"]["url"] == "http://web.default.svc.cluster.local"
    world.send(to("a"))
    assert list(world.http_routes) == ["web"]
    world.h.check()


ADDRESSES = {
    "the largest share": ([to("a", 40), to("b", 60)], "b"),
    "shares add up": ([to("b", 30), to("a", 40), to("b", 30, "x")], "b"),
    "on a tie, the present one": ([to("b", 50), to("a", 50)], "a"),
    "or else the first": ([to("a", 20), to("c", 40), to("b", 40)], "c"),
}


@pytest.mark.parametrize(("traffic", "selected"), ADDRESSES.values(), ids=ADDRESSES)
def test_where_the_address_leads_in_a_split(world, traffic, selected):
    world.send(*traffic)
    assert (world.ready, world.selected["web"]) == ("True", selected)


def test_only_a_share_that_grows_must_be_fit(world):
    world.send(to("a", 90), to("b", 10))
    world.revision("b", pods=0)
    world.send(to("a", 80), to("b", 20))
    assert (world.ready, world.traffic) == ("Unknown/RevisionMissing", ["a=90", "b=10"])
    world.send(to("a", 95), to("b", 5))
    assert (world.ready, world.traffic) == ("True", ["a=95", "b=5"])


def test_a_split_has_at_most_16_revisions(world):
    for index in range(17):
        world.revision(f"r{index}")
    shares = [to(f"r{index}", 5) for index in range(1, 17)]
    world.send(to("r0", 20), *shares)
    assert (world.ready, world.traffic) == ("False/SplitUnsupported", ["a=100"])
    world.send(to("r1", 20), *shares)
    assert (world.ready, len(backends_of(world.http_routes["web"]))) == ("True", 16)


ELSEWHERE = {"reference": {"namespace": "edge", "name": "other"}}
PARENTS = {
    "no entry": ([], WAITS),
    "an old entry": ([{"age": 1}], WAITS),
    "an old refusal": ([{"age": 1, "Accepted": "False/NoMatchingParent"}], WAITS),
    "pending": ([{"Accepted": "Unknown/Pending"}], WAITS),
    "refused": ([{"Accepted": "False/NotAllowedByListeners"}], "False/NotAllowedByListeners"),
    "no backend": ([{"ResolvedRefs": "False/BackendNotFound"}], "False/BackendNotFound"),
    "another Gateway accepts": ([ELSEWHERE], WAITS),
    "a namesake in the Route's namespace accepts": ([{"reference": {"name": "public"}}], WAITS),
    "another Gateway refuses": ([ELSEWHERE | {"Accepted": "False/No"}, {}], "True"),
    "another controller refuses ours": ([{"Accepted": "False/No"}, {}], "True"),
    "with no defaults": ([{"reference": {"namespace": "edge", "name": "public"}}], "True"),
}


@pytest.mark.parametrize(("parents", "ready"), PARENTS.values(), ids=PARENTS)
def test_what_the_gateway_says_of_a_move(world, parents, ready):
    world.ask(to("b"))
    world.follow_selectors()
    world.set_parents("web", [world.parent(world.http_routes["web"], **one) for one in parents])
    assert (world.ready, world.selected) == (ready, {"web": "b"})
    assert world.traffic == ["b=100" if ready == "True" else "a=100"]
    assert ready == "True" or "the Gateway edge/public" in world.message()
    world.h.advance("1h")
    assert world.kept == ("b" if ready == "True" else "ab")


@pytest.mark.parametrize(
    ("programmed", "ready"), [("False/Invalid", "False/Invalid"), ("Unknown/Pending", WAITS)]
)
def test_a_gateway_that_is_not_programmed(world, programmed, ready):
    world.h.apply(gateway(programmed))
    world.h.converge()
    assert world.ready == ready
    assert "edge/public is not programmed" in world.message()


def test_releases_go_on_without_the_gateway_and_leave_no_pods_behind(world):
    world.h.delete(GATEWAY, "public", "edge")
    for name in "bc":
        world.ask(to(name))
        world.follow_selectors()
    assert (world.ready, world.selected) == (WAITS, {"web": "c"})
    assert world.message() == "the Gateway edge/public does not exist"
    world.h.advance("30s")
    assert world.kept == "ac"


def test_under_a_silent_gateway_a_rollback_moves_the_address_and_nothing_is_parked(world):
    for name in "bcb":
        world.ask(to(name))
        world.follow_selectors()
    world.h.advance("1h")
    assert (world.ready, world.selected, world.kept) == (WAITS, {"web": "b"}, "abc")
    world.judge()
    world.h.advance("30s")
    assert (world.ready, world.kept) == ("True", "b")


def test_an_absent_gateway_api_is_no_error():
    world = World(PUBLIC, gateway_api=False)
    for traffic in ([to("a")], [to("b")], [to("b", 90), to("c", 10)]):
        world.ask(*traffic)
        world.follow_selectors()
    assert (world.ready, world.selected, world.traffic) == (WAITS, {"web": "b"}, ["b=100"])
    assert "Gateway API is not installed" in world.message()
    assert {run.outcome for run in world.h.runs} == {"done"}
    world.h.advance("1m")
    assert not world.h.advance("5m")


@pytest.mark.parametrize("kind", [GATEWAY, HTTP_ROUTE], ids=str)
def test_the_address_moves_while_gateway_api_cannot_be_read(world, monkeypatch, kind):
    def refusing(read):
        async def refuse(ctx, asked, *arguments, **options):
            if asked == kind:
                raise OarlockError("it is forbidden")
            return await read(ctx, asked, *arguments, **options)

        return refuse

    with monkeypatch.context() as patch:
        patch.setattr(Context, "get", refusing(Context.get))
        patch.setattr(Context, "list", refusing(Context.list))
        world.send(to("b"))
        assert (world.ready, world.selected) == (WAITS, {"web": "b"})
        assert world.message() == "the Gateway edge/public cannot be used: it is forbidden"
        world.h.advance("1m")
        assert world.kept == ("ab" if kind == HTTP_ROUTE else "b")
    world.h.advance("30s")
    world.judge()
    assert (world.ready, world.traffic) == ("True", ["b=100"])


def test_a_gateway_outside_the_watched_namespaces_is_polled():
    world = World(PUBLIC | {"namespaces": "default"})
    world.send(to("a"))
    assert world.ready == "True"
    world.h.apply(gateway("False/Invalid"))
    world.h.advance("30s")
    assert world.ready == "False/Invalid"


@pytest.mark.parametrize(
    "labels",
    [CLUSTER_LOCAL, {"serving.knative.dev/visibility": "cluster-local"}],
    ids=["label", "former label"],
)
@pytest.mark.parametrize(
    "target", [to("a"), to("x"), to("a", 5)], ids=["good", "absent", "invalid"]
)
def test_cluster_local_withdraws_every_host_at_once(world, labels, target):
    world.send(to("a"), to("b", 0, "try"))
    before = len(world.h.writes)
    world.ask(target, to("b", 0, "try"), labels=labels)
    assert [write.verb for write in world.h.writes[before:]][:2] == ["delete", "delete"]
    assert (world.http_routes, world.selected) == ({}, {"web": "a", "try-web": "b"})
    status = world.route["status"]
    assert status["url"] == status["address"]["url"]
    assert status["traffic"][1]["url"] == "http://try-web.default.svc.cluster.local"


def test_a_cluster_local_route_cannot_split(world):
    world.send(to("a", 10), to("b", 90))
    world.send(to("a", 10), to("b", 90), labels=CLUSTER_LOCAL)
    assert (world.ready, world.traffic) == ("False/SplitUnsupported", ["a=0", "b=100"])
    assert "the Route is cluster-local" in world.message()


def test_a_revision_is_deleted_from_a_split(world):
    world.send(to("a", 90), to("b", 10))
    world.h.delete(REVISION, "b", "default")
    world.h.converge()
    assert (world.ready, world.traffic) == ("False/RevisionMissing", ["a=90", "b=10"])
    assert world.message() == "the Revision b does not exist"
    assert backends_of(world.http_routes["web"]) == {"a-service:80": 90, "b-service:80": 10}


def test_a_host_is_published_only_by_the_owner_of_its_service(world):
    world.send(to("c"), name="try-web")
    world.send(to("a"), to("b", 0, "try"))
    assert world.ready == "False/NotOwned"
    assert backends_of(world.http_routes["try-web"]) == {"c-service:80": 100}

    world.h.patch(SERVICE, "web", "default", {"metadata": {"ownerReferences": None}})
    world.h.converge()
    assert list(world.http_routes) == ["try-web"]


def test_an_http_routes_name_is_taken():
    world = World(PUBLIC)
    theirs = {"apiVersion": "gateway.networking.k8s.io/v1", "kind": "HTTPRoute", "spec": {}}
    world.h.apply(theirs | {"metadata": {"name": "web"}})
    world.ask(to("a"))
    world.follow_selectors()
    assert (world.ready, world.selected) == ("False/NotOwned", {"web": "a"})
    world.ask(to("a"), labels=CLUSTER_LOCAL)
    assert (world.ready, world.http_routes["web"]["spec"]) == ("True", {})


def test_what_others_add_to_an_http_route_stays_and_their_edits_are_undone(world):
    (rule,) = world.http_routes["web"]["spec"]["rules"]
    added = {
        "metadata": {"labels": {"team": "x"}},
        "spec": {"rules": [rule | {"timeouts": {"request": "5s"}}]},
    }
    world.h.patch(HTTP_ROUTE, "web", "default", added)
    assert not [w for run in world.h.converge() for w in run.writes if w.key.kind == HTTP_ROUTE]
    world.h.patch(HTTP_ROUTE, "web", "default", {"spec": {"hostnames": ["other.test"]}})
    world.h.converge()
    assert world.http_routes["web"]["spec"]["hostnames"] == ["web.default.example.test"]


BAD_SETTINGS = {
    "no namespace": ({"route_gateway": "public"}, "is not NAMESPACE/NAME or"),
    "an empty listener": ({"route_gateway": "edge/public/"}, "is not NAMESPACE/NAME or"),
    "too many parts": ({"route_gateway": "a/b/c/d"}, "is not NAMESPACE/NAME or"),
    "no domain": ({"route_gateway": "edge/public"}, "route-gateway needs route-domain"),
    "a wildcard": ({"route_domain": "*.example.test"}, "no scheme, port or wildcard"),
    "a URL": ({"route_domain": "https://example.test"}, "no scheme, port or wildcard"),
    "a long domain": ({"route_domain": "a." * 63 + "a"}, "at most 125 characters"),
    "a scheme": ({"route_scheme": "ftp"}, "'http' or 'https'"),
    "no cluster domain": ({"cluster_domain": ""}, "is not a domain"),
    "a drain with no unit": ({"drain_period": "soon"}, "soon"),
}


@pytest.mark.parametrize(("settings", "saying"), BAD_SETTINGS.values(), ids=BAD_SETTINGS)
def test_a_bad_setting_is_refused(settings, saying):
    with pytest.raises(ValidationError, match=re.escape(saying)):
        RevisionSettings(**settings)
