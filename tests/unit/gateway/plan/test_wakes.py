"""Which keys a plan runs, and what they see."""

import asyncio

import pytest

from oarlock import KeyFields, Kind, Reads, Root
from oarlock.keys import CONFIG_MAP, DEPLOYMENT, NAMESPACE
from oarlock.rpc.handlers import RpcError
from oarlock.v1 import plan_pb2 as pb
from tests.support.gateway.planned_controllers import COPIER, PARENT, config, copy, thing
from tests.support.gateway.planning import THING, Cluster, Restricted, controller, obj

pytestmark = pytest.mark.looptime

PAUSED = {"annotations": {"oarlock.dev/paused": "by hand"}}


def values(forecast):
    return {name: o["status"]["value"] for name, o in forecast.after.items() if "status" in o}


async def test_one_controllers_write_wakes_anothers_key_and_names_its_cause():
    async with Cluster(COPIER, PARENT) as cluster:
        cluster.put(thing("reader", source="made"))
        await cluster.settle()
        forecast = await cluster.plan(config("other"), thing("maker", child="made", value="v"))
    steps = {(step.controller, step.key.rpartition("/")[2]): step for step in forecast.steps}
    made, read = steps["parent", "maker"], steps["copier", "reader"]
    assert (made.cause_input, made.reason) == (1, "a/Thing.example.com/maker was created")
    assert (read.cause_step, read.cause_object) == (made.id, "a/ConfigMap/made")
    assert values(forecast) == {"maker": "v", "reader": "v"}
    assert forecast.after["made"]["metadata"]["ownerReferences"][0]["name"] == "maker"


def labelled(name, value, app):
    return config(name, value, metadata={"labels": {"app": app}})


CHANGES = {
    "a value": ([config("c1", "new")], [], {"name": "new", "label": None, "field": "c2"}),
    "an unread field": ([config("c1", "x", unread="1")], [], {"label": None, "field": None}),
    "no change": ([config("c1", "x")], [], {}),
    "joins a selector": ([labelled("c0", "y", "x")], [], {"label": "c0,c1"}),
    "leaves a selector": ([labelled("c1", "x", "y")], [], {"label": "", "field": None}),
    "another namespace": ([config("c1", "x", namespace="b")], [], {}),
    "deleted": ([], [config("c1")], {"name": "absent", "label": "", "field": "c2"}),
    "gone already": ([], [config("c9")], {}),
}


@pytest.mark.parametrize(("applied", "deleted", "woken"), CHANGES.values(), ids=CHANGES)
async def test_real_dependencies_wake_keys_whose_queries_see_the_overlay(applied, deleted, woken):
    """None stands for a key that runs and writes nothing."""
    async with Cluster(COPIER) as cluster:
        cluster.put(labelled("c1", "x", "x"), config("c2", "x"))
        cluster.put(thing("name", source="c1"), thing("label", selector="app=x"))
        cluster.put(thing("field", where="x"), thing("bystander", source="c2"))
        await cluster.settle()
        forecast = await cluster.plan(*applied, delete=deleted)
    assert set(cluster.replicas[0].planned) == set(woken)
    assert values(forecast) == {name: value for name, value in woken.items() if value is not None}
    assert forecast.controllers["copier"].affected == bool(woken)


async def test_a_root_that_points_wakes_its_old_key_and_its_new_one():
    async def nothing(ctx):
        pass

    points = KeyFields((), (), "data.value", "example.com/v1", "Thing")
    async with Cluster(controller("c", nothing, Root(CONFIG_MAP, key=points))) as cluster:
        cluster.put(config("pointer", "old"))
        await cluster.settle()
        await cluster.plan(config("pointer", "new"))
    assert cluster.replicas[0].planned == ["new", "old"]


async def test_a_key_is_woken_by_what_it_read_in_the_plan_alone():
    async with Cluster(COPIER, PARENT) as cluster:
        forecast = await cluster.plan(thing("t", source="made", child="made", value="v"))
    first, _, second = forecast.steps
    assert (first.round, second.round, second.replaces) == (1, 2, first.id)
    assert values(forecast) == {"t": "v"}


async def test_a_key_that_has_never_run_is_found_all_the_same():
    async def slow_in_reality(ctx):
        await asyncio.sleep(0 if ctx.in_plan else 20)
        await copy(ctx)

    async with Cluster(controller("c", slow_in_reality), concurrency=1) as cluster:
        cluster.put(thing("running", value="r"), thing("waiting", source="c"))
        await cluster.settle()
        assert values(await cluster.plan(config("c", "v"))) == {"waiting": "v"}


async def test_work_that_is_pending_anyway_is_marked():
    async with Cluster(COPIER, PARENT, observe_only=True) as cluster:
        cluster.put(thing("t", value="v", child="c"))
        await cluster.settle()
        forecast = await cluster.plan(thing("t", child="d"))
    assert {s.controller: s.pending for s in forecast.steps} == {"copier": True, "parent": False}
    assert forecast.controllers["copier"].part == pb.PLAN_PART_OBSERVE_ONLY


async def test_everything_in_one_namespace_is_planned_with_progress():
    async with Cluster(COPIER, observe_only=True) as cluster:
        cluster.put(*(thing(f"t{n}", value="v") for n in range(40)), thing("other", "b"))
        cluster.put(obj(NAMESPACE, "a", ""))
        await cluster.settle()
        forecast = await cluster.plan(all=True, namespace="a")
        assert len((await cluster.plan(all=True)).steps) == 41
    assert list(values(forecast)) == sorted(f"t{n}" for n in range(40))
    assert [(each.done, each.waiting) for each in forecast.progress] == [(32, 8), (40, 0)]
    assert not any(step.WhichOneof("cause") for step in forecast.steps)


async def test_a_misspelt_namespace_is_not_taken_for_one_with_nothing_to_do():
    async with Cluster(COPIER) as cluster:
        cluster.put(obj(NAMESPACE, "shop", ""))
        await cluster.settle()
        assert (await cluster.plan(all=True, namespace="shop")).steps == []
        with pytest.raises(RpcError, match="there is no namespace shpo"):
            await cluster.plan(all=True, namespace="shpo")


async def test_a_key_with_no_namespace_counts_for_what_it_does_in_the_planned_one():
    async def spread(ctx):
        for namespace in "ab":
            await ctx.apply(config(f"in-{namespace}", namespace=namespace), reason="spread")

    tested = controller("c", spread, Root(NAMESPACE), Root(THING))
    async with Cluster(tested, observe_only=True) as cluster:
        cluster.put(obj(NAMESPACE, "a", ""))
        await cluster.settle()
        assert list((await cluster.plan(all=True, namespace="a")).after) == ["in-a"]
        narrow = await cluster.plan(all=True, namespace="a", caller=Restricted("a", THING))
    assert (narrow.steps, list(narrow.end.hidden)) == ([], [])


async def test_the_plan_sees_the_cluster_as_it_was_when_it_began():
    async def late(ctx):
        await asyncio.sleep(2 * ctx.in_plan)
        await copy(ctx)

    async with Cluster(controller("c", late, reads=[Reads(CONFIG_MAP)])) as cluster:
        leaving = cluster.put(config("changes", "x"), config("leaves", "x"))
        await cluster.settle()
        plan = asyncio.create_task(cluster.plan(thing("t", where="x")))
        await asyncio.sleep(1)
        cluster.put(config("changes", "y"), config("comes", "x"))
        cluster.delete(leaving)
        assert values(await plan) == {"t": "changes,leaves"}
        assert cluster.gateway.cache.existing(CONFIG_MAP).listeners == []


@pytest.mark.parametrize("reads", [[], [Reads(CONFIG_MAP, metadata_only=True)]])
async def test_what_the_cache_lacks_is_listed_and_no_watch_starts_or_widens(reads):
    async with Cluster(controller("c", copy, reads=reads)) as cluster:
        cluster.put(config("stored", "x"))
        await cluster.settle()
        before = {watch.kind: watch.reflector for watch in cluster.gateway.cache}
        forecast = await cluster.plan(config("given", "x"), thing("t", where="x"))
        assert {watch.kind: watch.reflector for watch in cluster.gateway.cache} == before
    assert values(forecast) == {"t": "given,stored"}


async def test_a_crd_among_the_inputs_serves_its_kind_in_the_plan():
    gadget = Kind("Gadget", "example.com", "v1")
    names = {"kind": "Gadget", "plural": "gadgets"}
    spec = {"group": "example.com", "names": names, "scope": "Namespaced"}
    crd = obj(
        Kind("CustomResourceDefinition", "apiextensions.k8s.io", "v1"),
        "gadgets.example.com",
        spec=spec | {"versions": [{"name": "v1", "subresources": {"status": {}}}]},
    )
    given = obj(gadget, "g", namespace="", spec={"value": "v"})
    async with Cluster(controller("c", copy, Root(gadget))) as cluster:
        forecast = await cluster.plan(given, crd, namespace="a")
        [alone] = (await cluster.plan(given)).inputs
    assert forecast.inputs[0].object == "a/Gadget.example.com/g"
    assert values(forecast) == {"g": "v"}
    assert (alone.effect, alone.remarks[0].field) == (pb.PLAN_EFFECT_LEFT_OUT, "kind")


async def test_roots_for_plans_alone_wake_keys_of_a_kind_that_nobody_watches():
    async def nothing(ctx):
        assert await ctx.object()

    tested = controller("c", nothing, plan_roots=[Root(DEPLOYMENT)])
    async with Cluster(tested) as cluster:
        same = cluster.put(obj(DEPLOYMENT, "same", spec={"replicas": 1}))
        forecast = await cluster.plan(same, obj(DEPLOYMENT, "new", spec={}))
        assert not cluster.gateway.cache.existing(DEPLOYMENT)
    assert (cluster.replicas[0].planned, forecast.steps) == (["new"], [])


async def test_a_paused_key_writes_nothing_until_an_input_lifts_the_pause():
    async with Cluster(COPIER) as cluster:
        namespace = cluster.put(obj(NAMESPACE, "a", "", PAUSED))
        await cluster.settle()
        cluster.put(thing("t", value="v"))
        await cluster.settle()
        [step] = (await cluster.plan(thing("t", value="w"))).steps
        [own] = (await cluster.plan(thing("t", "b", PAUSED))).steps
        lifted = await cluster.plan({**namespace, "metadata": {"name": "a", "uid": "u"}})
    assert (step.paused, list(step.writes)) == ("the namespace is paused: by hand", [])
    assert own.paused == "the object is paused: by hand"
    assert values(lifted) == {"t": "v"}


async def test_the_work_is_in_proportion_to_the_inputs_and_its_order_is_fixed():
    def inputs(count):
        return [thing(f"t{n}", child=f"c{n}", source=f"c{n}") for n in range(count)]

    async with Cluster(COPIER, PARENT) as cluster:
        small, large = await cluster.plan(*inputs(5)), await cluster.plan(*inputs(50))
        backwards = await cluster.plan(*reversed(inputs(50)))
    assert (large.end.runs, large.end.rounds) == (10 * small.end.runs, small.end.rounds)
    assert [(s.controller, s.key) for s in large.steps] == [
        (s.controller, s.key) for s in backwards.steps
    ]
