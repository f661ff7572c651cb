"""Another run changes the cluster after this one has read it, and before it writes."""

import pytest

from oarlock import Context
from oarlock.keys import SERVICE
from oarlock_revision.cluster import route_reads
from oarlock_revision.model.names import CONFIGURATION, HTTP_ROUTE, REVISION, ROUTE
from tests.support.revision.builders import ROUTING_STATE
from tests.support.revision.route_world import PUBLIC, World
from tests.support.revision.routes import CLUSTER_LOCAL, latest, route, to

ROUTES = "serving.knative.dev/routes"


@pytest.fixture(params=[True, False], ids=["dispatched", "direct"])
def race(request, monkeypatch):
    """Runs the Route once, with a patch of one object straight after its reads."""
    observe = route_reads.observe

    def run(world, kind, name, change):
        async def overtaken(ctx, *arguments, **options):
            view = await observe(ctx, *arguments, **options)
            obj = await ctx.get(kind, name)
            if "status" in change:
                await ctx.set_status(obj, obj["status"] | change["status"], reason="the other run")
            else:
                await ctx.patch(obj, change, reason="the other run")
            return view

        with monkeypatch.context() as patch:
            patch.setattr(route_reads, "observe", overtaken)
            patch.setattr(Context, "cached", request.param)
            return world.h.reconcile(f"default/{ROUTE}/web")

    return run


OVERTAKERS = {
    "unlisted": (REVISION, "b", {"metadata": {"annotations": {ROUTES: None}}}),
    "parked": (REVISION, "b", {"metadata": {"labels": {ROUTING_STATE: "reserve"}}}),
    "superseded": (CONFIGURATION, "app", {"status": {"latestReadyRevisionName": "c"}}),
}


@pytest.mark.parametrize("change", OVERTAKERS.values(), ids=OVERTAKERS)
def test_a_revision_that_is_on_its_way_out_gains_nothing(race, change):
    world = World()
    world.send(to("a"))
    world.revision("b", owner="app", labels={ROUTING_STATE: "active"}, annotations={ROUTES: "web"})
    world.configuration(latestReadyRevisionName="b")
    world.h.apply(route(latest(of="app")))
    run = race(world, *change)
    assert (run.outcome, world.selected, world.kept) == ("retry", {"web": "a"}, "ab")
    assert f" {change[1]} has changed" in run.summary


def test_a_run_that_planned_no_move_does_not_undo_another_runs(race):
    world = World()
    world.send(to("a"))
    race(
        world, SERVICE, "web", {"spec": {"selector": {"serving.knative.dev/revisionUID": "uid-b"}}}
    )
    assert world.selected == {"web": "b"}


def test_a_host_that_has_just_been_withdrawn_is_not_published_again(race):
    world = World(PUBLIC)
    world.send(to("a"))
    world.h.delete(HTTP_ROUTE, "web", "default")
    run = race(world, ROUTE, "web", {"metadata": {"labels": CLUSTER_LOCAL}})
    assert (run.outcome, world.http_routes) == ("retry", {})
    assert "the Route web has changed" in run.summary
