"""A plan that may have missed something says so in its warnings."""

import json

import pytest

from oarlock import Reads, Root, limits
from oarlock.keys import CONFIG_MAP
from oarlock.offline.refusals import refusal
from tests.support.gateway.planned_controllers import COPIER, config, copy, thing
from tests.support.gateway.planning import THING, Cluster, controller

pytestmark = pytest.mark.looptime


def fail_lists(cluster, plural, code, reason):
    request = cluster.transport.request

    async def failing(method, path, **options):
        if path.endswith(f"/{plural}"):
            raise refusal(code, reason, "not now")
        return await request(method, path, **options)

    cluster.transport.request = failing


@pytest.mark.parametrize(
    ("code", "reason", "gaps"), [(500, "InternalError", [1, 1]), (403, "Forbidden", [0, 1])]
)
async def test_roots_that_are_not_loaded_may_hide_keys(code, reason, gaps):
    cluster = Cluster(COPIER)
    fail_lists(cluster, "things", code, reason)
    async with cluster:
        forecasts = await cluster.plan(config("c")), await cluster.plan(all=True)
    assert [len(each.end.warnings) for each in forecasts] == gaps
    assert "has not loaded Thing.example.com" in forecasts[1].end.warnings[0]


async def test_an_interrupted_watch_counts_if_it_has_roots_or_the_plan_reads_it():
    async with Cluster(controller("c", copy, reads=[Reads(CONFIG_MAP)])) as cluster:
        cluster.gateway.cache.existing(CONFIG_MAP).reflector.problem = "cut"
        unread, read = await cluster.plan(thing("t")), await cluster.plan(thing("t", source="c"))
        cluster.gateway.cache.existing(THING).reflector.problem = "cut"
        root = await cluster.plan(all=True)
    assert [each.end.warnings for each in (unread, read, root)] == [
        [],
        ["the gateway's watch on ConfigMap is interrupted: cut"],
        ["the gateway's watch on Thing.example.com is interrupted: cut"],
    ]


@pytest.mark.parametrize(
    ("code", "reason", "gaps"), [(500, "InternalError", 1), (403, "Forbidden", 0)]
)
async def test_a_list_that_fails_counts_unless_the_gateway_lacks_the_right(code, reason, gaps):
    async with Cluster(COPIER) as cluster:
        fail_lists(cluster, "configmaps", code, reason)
        forecast = await cluster.plan(thing("t", source="c"))
    assert len(forecast.end.warnings) == gaps
    assert "cannot list ConfigMap" in forecast.steps[0].remarks[0].message


async def test_past_the_limit_on_lists_the_api_server_is_asked_no_more(monkeypatch):
    monkeypatch.setattr(limits, "PLAN_LISTED_BYTES", 10)
    async with Cluster(COPIER) as cluster:
        cluster.put(*(config(f"c{n}") for n in range(5)))
        cluster.transport.requests = []
        forecast = await cluster.plan(*(thing(f"t{n}", source=f"c{n}") for n in range(5)))
    [warning] = forecast.end.warnings
    assert "a plan may list at most" in warning
    assert sum(path.endswith("/configmaps") for _, path in cluster.transport.requests) == 1


async def test_an_object_that_is_listed_to_be_written_does_not_use_up_that_limit(monkeypatch):
    async def label(ctx):
        await ctx.patch(await ctx.object(), {"metadata": {"labels": {"a": "b"}}}, reason="label")

    monkeypatch.setattr(limits, "PLAN_LISTED_BYTES", 1000)
    tested = controller("c", label, Root(CONFIG_MAP), reads=[Reads(CONFIG_MAP, metadata_only=True)])
    async with Cluster(tested, observe_only=True) as cluster:
        cluster.put(*(config(f"c{n}", "v") for n in range(20)))
        await cluster.settle()
        forecast = await cluster.plan(all=True)
    assert [each["data"] for each in forecast.after.values()] == [{"value": "v"}] * 20
    assert forecast.end.warnings == []


async def test_a_gateway_that_has_not_found_its_controllers_says_so():
    cluster = Cluster()
    fail_lists(cluster, "endpointslices", 500, "InternalError")
    async with cluster:
        forecast = await cluster.plan(thing("t"))
    assert forecast.end.warnings == ["the gateway has not found its controllers yet"]


async def test_an_input_that_a_controller_follows_and_the_plan_cannot_take_counts():
    async with Cluster(COPIER) as cluster:
        forecast = await cluster.plan(thing("t", deep=json.loads("[" * 600 + "]" * 600)))
    assert forecast.end.warnings == ["the plan had to leave out a/Thing.example.com/t"]
