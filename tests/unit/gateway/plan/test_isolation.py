"""A plan leaves real work and other plans alone, and shows its caller nothing new."""

import asyncio

import pytest
from prometheus_client import REGISTRY

from oarlock import Reads, limits
from oarlock.errors import Retry
from oarlock.keys import CONFIG_MAP, DEPLOYMENT, SECRET, Key
from oarlock.queries import Query
from oarlock.rpc.access import PermissionDenied
from oarlock.rpc.handlers import RpcError
from oarlock_gateway.api import reports
from oarlock_gateway.cache import entry
from tests.support.gateway.planned_controllers import COPIER, config, copy, thing
from tests.support.gateway.planning import THING, Cluster, Restricted, controller, obj

pytestmark = pytest.mark.looptime


class Held:
    """A controller whose planned runs of keys named `held...` wait until they are released."""

    def __init__(self):
        self.release, self.waiting = asyncio.Event(), 0
        self.controller = controller("held", self._reconcile)

    async def _reconcile(self, ctx):
        if ctx.key.name.startswith("held"):
            self.waiting += 1
            try:
                await self.release.wait()
            finally:
                self.waiting -= 1
        await copy(ctx)


async def test_the_real_state_and_its_metrics_stay_as_they_were():
    def state():
        dispatcher = cluster.gateway.dispatchers["copier"]
        return (
            dict(cluster.store.objects),
            reports.inspect(dispatcher, Key("a", THING, "t")),
            reports.controller_status(cluster.gateway, dispatcher),
            {each.kind: len(each.dependencies) for each in cluster.gateway.cache},
            [
                s
                for each in REGISTRY.collect()
                for s in each.samples
                if "copier" in s.labels.values()
            ],
        )

    async with Cluster(COPIER) as cluster:
        cluster.put(thing("t", source="old"))
        await cluster.settle()
        before, cluster.transport.requests = state(), []
        forecast = await cluster.plan(thing("t", source="new"), config("new", "v"), thing("more"))
        await cluster.settle()
        assert state() == before
    assert len(forecast.writes) == 2
    assert {method for method, _ in cluster.transport.requests} <= {"GET"}


async def test_inputs_fill_neither_the_caches_indexes_nor_its_shared_labels():
    labels = {"labels": {f"label{n}": "" for n in range(1000)}}
    async with Cluster(controller("c", copy, reads=[Reads(CONFIG_MAP)])) as cluster:
        await cluster.plan(*(thing(f"t{n}", selector=f"label{n}=x") for n in range(70)))
        assert len(cluster.gateway.cache.existing(CONFIG_MAP).store._indexes) == 16
        before = entry._shared_labels.cache_info()
        await cluster.plan(obj(DEPLOYMENT, "d", metadata=labels))
        assert entry._shared_labels.cache_info() == before


async def test_real_keys_and_other_plans_go_on_beside_a_plan_and_never_see_it():
    held = Held()
    async with Cluster(held.controller, concurrency=8) as cluster:
        things = [thing(f"held{n}", source="c") for n in range(20)]
        plan = asyncio.create_task(cluster.plan(config("c", "planned"), *things))
        await asyncio.sleep(1)
        assert held.waiting == 2
        real = cluster.put(thing("real", source="c"))
        other = await cluster.plan(thing("other", source="c"))
        await cluster.settle()
        assert cluster.store.get(Key.of(real))["status"] == {"value": "absent"}
        assert other.after["other"]["status"] == {"value": "absent"}
        held.release.set()
        assert (await plan).after["held0"]["status"] == {"value": "planned"}


async def test_one_plan_too_many_is_refused_and_a_cancelled_one_makes_room():
    held = Held()
    async with Cluster(held.controller) as cluster:
        plans = [
            asyncio.create_task(cluster.plan(thing("held"))) for _ in range(limits.PLANS_AT_ONCE)
        ]
        await asyncio.sleep(1)
        [run_id, *_] = cluster.gateway.open_runs._open
        with pytest.raises(RpcError, match="limit of 8 plans at once"):
            await cluster.plan(thing("t"))
        for plan in plans:
            plan.cancel()
        await asyncio.sleep(1)
        assert held.waiting == 0
        assert (await cluster.plan(thing("t"))).writes
        with pytest.raises(Retry, match="no such run"):
            await cluster.read(Query(THING), run_id)


async def test_a_caller_that_stops_reading_holds_its_place_only_until_the_time_limit(monkeypatch):
    monkeypatch.setattr(limits, "PLANS_AT_ONCE", 1)
    async with Cluster(COPIER) as cluster:
        stalled = cluster.stream(*(thing(f"t{n}") for n in range(50)))
        await anext(stalled)
        await asyncio.sleep(limits.PLAN_SECONDS + 1)
        assert (await cluster.plan(thing("t"))).writes
        assert [each async for each in stalled][-1].end.limit.endswith("300 seconds")


async def test_an_input_cannot_have_a_controller_tell_what_the_caller_may_not_read():
    async def careless(ctx):
        try:
            await copy(ctx)
        except BaseException:
            await ctx.set_status(await ctx.object(), {"value": "unknown"}, reason="guess")

    async with Cluster(controller("c", careless, reads=[Reads(CONFIG_MAP)])) as cluster:
        cluster.put(config("private", "hunter2"))
        await cluster.settle()
        given = thing("t", source="private")
        denied = await cluster.plan(given, caller=Restricted("a", THING))
        allowed = await cluster.plan(given, caller=Restricted("a", THING, CONFIG_MAP))
    assert "hunter2" in allowed.text
    assert "hunter2" not in denied.text
    assert denied.writes == []
    assert denied.steps[0].remarks[0].message == "c would read ConfigMap, which you may not"
    assert [(h.kind, h.namespace, h.controller) for h in denied.end.hidden] == [
        ("ConfigMap", "a", "c")
    ]


async def test_keys_writes_and_garbage_that_the_caller_may_not_read_are_only_named_by_kind():
    async def write(ctx):
        if await ctx.object():
            await ctx.apply(config("private", "v"), reason="blindly")

    async with Cluster(COPIER, controller("writer", write, reads=[Reads(CONFIG_MAP)])) as cluster:
        owner = cluster.put(config("public"))
        reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": "public"}
        owners = {"ownerReferences": [reference | {"uid": owner["metadata"]["uid"]}]}
        cluster.put(thing("private", metadata=owners, source="public"))
        await cluster.settle()
        woken = await cluster.plan(delete=[owner], caller=Restricted("a", CONFIG_MAP))
        written = await cluster.plan(thing("t"), caller=Restricted("a", THING))
    assert "private" not in woken.text + written.text
    assert {(h.kind, h.controller) for h in woken.end.hidden} == {
        ("Thing.example.com", "copier"),
        ("Thing.example.com", ""),
    }
    assert [(h.kind, h.controller) for h in written.end.hidden] == [("ConfigMap", "writer")]


async def test_a_namespace_is_not_named_to_a_caller_who_may_inspect_it_but_read_nothing_there():
    class Nosy(Restricted):
        async def may(self, verb, controller, namespace):
            return True

    async with Cluster(COPIER) as cluster:
        cluster.put(thing("t", "private"))
        await cluster.settle()
        forecast = await cluster.plan(all=True, caller=Nosy("a", THING))
        with pytest.raises(PermissionDenied, match="may list none of the kinds"):
            await cluster.plan(all=True, namespace="private", caller=Nosy("a", THING))
    assert [(h.kind, h.namespace) for h in forecast.end.hidden] == [("Thing.example.com", "")]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (thing("t", "b"), "may not inspect controllers in the namespace b"),
        (thing("t", ""), "may not inspect controllers across the cluster"),
        (config("c"), "may not get a/ConfigMap/c"),
    ],
)
async def test_an_input_needs_inspect_in_its_namespace_and_get(given, message):
    async with Cluster(COPIER) as cluster:
        with pytest.raises(PermissionDenied, match=message):
            await cluster.plan(given, caller=Restricted("a", THING))


async def test_a_secret_is_written_without_its_data_and_never_read():
    async def write(ctx):
        await ctx.create(obj(SECRET, "made", stringData={"k": "hunter2"}), reason="a password")

    async with Cluster(controller("c", write)) as cluster:
        forecast = await cluster.plan(thing("t"))
    assert [(w.action.object, w.after) for w in forecast.writes] == [("a/Secret/made", "")]
    assert "hunter2" not in forecast.text
    assert not [path for _, path in cluster.transport.requests if "secrets" in path]
