"""The in-cluster address, on a cluster with no Gateway."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from oarlock.testing import eventually
from oarlock.times import now
from oarlock_revision.model.route_record import kept_by
from tests.support.faults.api_proxy import ApiProxy
from tests.support.faults.killer import killable
from tests.support.revision.address_watch import AddressWatch
from tests.support.revision.builders import ROUTING_STATE, STATE, on_node, scale
from tests.support.revision.routes import DRAINING, H2C, KSVC, ROUTE, RouteSpace, latest, route, to
from tests.support.revision.space import ACCOUNT, NAME

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory):
    return module_sandbox_factory(services=[NAME], settings={NAME: {"drain-period": "1s"}})


def test_the_address_and_tags_of_hand_written_revisions(sandbox, namespace):
    space = RouteSpace(sandbox, namespace)
    with AddressWatch(space) as watch:
        space.add("a", annotations=scale(min_scale=2))
        space.add("b", containers=[H2C], annotations=on_node(ready_after="never"))
        space.create(route(to("a")))
        status = space.wait_route(traffic=["a=100"])["status"]
        assert (
            status["url"] == status["address"]["url"] == f"http://web.{namespace}.svc.cluster.local"
        )
        first = space.get("Service", "web")

        space.send(to("b"), to("a", 0, tag="old"))
        space.wait_route("Unknown/RevisionMissing", ["a=100"], "b has 0 of 1 needed pods ready")
        assert not space.api.find("Service", "old-web", namespace), "it is all or nothing"
        space.tell_pods("serving.knative.dev/revision=b", ready_after="0s")
        space.wait_route(traffic=["b=100", "old:a=0"])
        moved = space.get("Service", "web")
        assert moved["spec"]["ports"][0]["appProtocol"] == "kubernetes.io/h2c"
        assert moved["spec"]["clusterIP"] == first["spec"]["clusterIP"]

        space.send(to("a", 90), to("b", 10))
        space.wait_route("False/SplitUnsupported", ["a=0", "b=100"], "set route-gateway")
        assert not space.api.find("Service", "old-web", namespace)
        space.send(to("a"))
        space.wait_route(traffic=["a=100"])
        assert "appProtocol" not in space.get("Service", "web")["spec"]["ports"][0]
        assert watch.finish() == []
        assert watch.selected == {"web": ["a", "b", "a"], "old-web": ["a"]}
    assert len(space.writes(resource="services", name="web", verb="patch", code=200)) == 2
    eventually(lambda: DRAINING not in space.get(ROUTE)["status"].get("annotations", {}))
    space.wait_route_quiet()
    assert "sends 100% to a" in sandbox.status(NAME, f"{namespace}/{ROUTE}/web").key_status
    for resource in ("gateways", "httproutes"):
        assert not sandbox.audit.requests(account=ACCOUNT, resource=resource)


def test_what_others_do_to_the_address(sandbox, namespace):
    space = RouteSpace(sandbox, namespace)
    space.add("a")
    space.create(route(to("a")))
    space.create(route(to("a"), name="a-service"))
    space.wait_route(traffic=["a=100"])
    space.wait_route("False/NotOwned", saying="belongs to the Revision a", name="a-service")

    theirs = {"sessionAffinity": "ClientIP", "selector": {"track": "stable"}}
    space.patch("Service", "web", {"metadata": {"annotations": {"mesh": "on"}}, "spec": theirs})
    eventually(lambda: len(space.get("Service", "web")["spec"]["selector"]) == 1)
    space.wait_route_quiet()
    kept = space.get("Service", "web")
    assert (kept["spec"]["sessionAffinity"], space.selected()) == ("ClientIP", "a")
    assert kept["metadata"]["annotations"]["mesh"] == "on"

    space.send(to("absent"))
    space.wait_route("False/RevisionMissing", ["a=100"], "absent does not exist")
    space.delete("Service", "web")
    eventually(lambda: space.selected() == "a")

    space.limit({"services": "2"})
    space.wait_refused(
        {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"name": "x"},
            "spec": {"ports": [{"port": 1}]},
        }
    )
    space.send(to("a", tag="new"))
    space.wait_route("False/FailedCreate", ["a=100"], "the Service new-web")
    space.delete("ResourceQuota", "limit")
    eventually(
        lambda: sandbox.trigger(NAME, f"{namespace}/{ROUTE}/web") and space.selected("new-web")
    )
    space.wait_route(traffic=["new:a=100"])

    space.delete(ROUTE, "web")
    eventually(lambda: len(space.api.list("Service", namespace)) == 1)


def test_a_stale_cache_moves_nothing_and_fails_nothing(sandbox, namespace):
    space = RouteSpace(sandbox, namespace)
    key = f"{namespace}/{ROUTE}/web"
    with ApiProxy(sandbox) as proxy, proxy.in_front_of("gateway"):
        space.add("a")
        space.run("b")
        space.create(route(to("a")))
        space.wait_route(traffic=["a=100"])
        eventually(lambda: "with 1 of 1 pods" in sandbox.trigger(NAME, space.key("b")).summary)
        with proxy.stale("/revisions"):
            space.add("c")  # the cache will not show it
            space.send(to("c"))
            space.wait_route("Unknown/RevisionMissing", ["a=100"], "c has 0 of 1")

            space.annotate({STATE: "Reserve"}, "b")
            space.send(to("b"))
            eventually(lambda: "the Revision b has changed" in sandbox.trigger(NAME, key).summary)
        space.wait_route("Unknown/RevisionMissing", ["a=100"], STATE)
        assert not space.writes(resource="services", name="web", verb="patch")

        # The cache still has the Service on `a`, though it has been moved to `c`.
        space.wait("c", Ready="True")
        with proxy.stale("/api/v1/services|/endpointslices"):
            space.send(to("c"))
            eventually(lambda: space.selected() == "c")
            space.send(to("a"))
            eventually(lambda: "the Service web has changed" in sandbox.trigger(NAME, key).summary)
            assert kept_by(space.get(ROUTE), now()).revisions == {"a": None, "c": None}
        space.wait_route(traffic=["a=100"])
        assert space.selected() == "a"


def release_fail_and_roll_back(space):
    """Ready only once traffic has moved, and no pod stops before then."""
    with AddressWatch(space) as watch:
        space.release("v1", annotations=scale(min_scale=2), ready_after="1s")
        space.wait_route(traffic=["web-v1=100"])

        space.release("v2")
        space.wait_route(traffic=["web-v2=100"])
        assert space.selected() == "web-v2"
        space.wait_parked("web-v1")

        space.release("v3", crash_loop="1")
        space.wait_route("False/RevisionFailed", ["web-v2=100"])

        space.send(to("web-v1"))
        eventually(lambda: space.get(ROUTE)["status"]["traffic"][0]["revisionName"] == "web-v1")
        assert len(space.pods("serving.knative.dev/revision=web-v1")) == 2
        assert watch.finish() == []
        assert watch.selected == {"web": ["web-v1", "web-v2", "web-v1"]}
        space.wait_parked("web-v2")
        assert watch.finish() == []


def roll_back_as_it_is_parked(space):
    with AddressWatch(space) as watch:
        space.release("v1")
        space.wait_route(traffic=["web-v1=100"])
        space.release("v2")
        space.wait_route(traffic=["web-v2=100"])
        for version in ("web-v1", "web-v2", "web-v1"):
            eventually(
                lambda v=version: (
                    space.get(name=v)["metadata"]["labels"][ROUTING_STATE] == "reserve"
                )
            )
            space.send(to(version))
            space.wait_route(traffic=[f"{version}=100"])
        assert watch.finish() == []


def overtake_moves_and_remove_a_tag(space):
    with AddressWatch(space) as watch:
        space.release("v1")
        space.wait_route(traffic=["web-v1=100"])
        tags = [to("web-v1", 0, tag="old"), latest(0, tag="new")]
        space.release("v2", to("web-v1"), *tags)
        space.wait_route(traffic=["web-v1=100", "old:web-v1=0", "new:web-v2=0"])
        for version in ("web-v2", "web-v1", "web-v2"):
            space.send(to(version), *tags)
            eventually(lambda v=version: space.selected() == v)
        space.send(latest())
        space.wait_route(traffic=["web-v2=100"])
        space.wait_parked("web-v1")
        assert watch.finish() == []


def side_by_side(sandbox, *stories):
    with ThreadPoolExecutor() as pool:
        spaces = [RouteSpace(sandbox, sandbox.create_namespace(), KSVC) for _ in stories]
        for outcome in [pool.submit(*pair) for pair in zip(stories, spaces, strict=True)]:
            outcome.result()


def test_the_address_always_selects_a_ready_pod(sandbox):
    stories = (
        release_fail_and_roll_back,
        roll_back_as_it_is_parked,
        overtake_moves_and_remove_a_tag,
    )
    side_by_side(sandbox, *stories)


def test_it_does_so_when_the_service_is_killed_after_each_write(sandbox):
    with killable(sandbox, NAME) as killer, killer.after_each_write() as deaths:
        side_by_side(sandbox, release_fail_and_roll_back)
    for write in ("/routes/web/status", "/services/web", "/revisions/web-v1"):
        assert any(death.write.endswith(write) for death in deaths), write
