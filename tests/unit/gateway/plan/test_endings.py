"""Where a forecast stops: loops, limits, failures, timers and controllers that are away."""

import asyncio
import itertools
from datetime import timedelta
from types import SimpleNamespace

import grpc
import pytest

from oarlock import Done, Retry, Root, Terminal, limits
from oarlock.keys import CONFIG_MAP, DEPLOYMENT
from oarlock.rpc.handlers import RpcError
from oarlock.v1 import controller_pb2
from oarlock.v1 import plan_pb2 as pb
from tests.support.gateway.planned_controllers import COPIER, config, copy, setter, thing
from tests.support.gateway.planning import THING, Cluster, controller, obj

pytestmark = pytest.mark.looptime

FIGHTS = {
    "undoing": (lambda n: 1, lambda n: 2),
    "outbidding": (lambda n: n + n % 2, lambda n: n + 1 - n % 2),
}


@pytest.mark.parametrize(("first", "second"), FIGHTS.values(), ids=FIGHTS)
async def test_two_controllers_that_fight_are_a_loop_and_other_keys_go_on(first, second):
    async with Cluster(setter("one", first), setter("two", second), COPIER) as cluster:
        forecast = await cluster.plan(thing("fought", n=0), thing("calm", value="v"))
    [loop] = forecast.end.loops
    assert (loop.object, loop.fields) == ("a/Thing.example.com/fought", ["spec.n"])
    assert loop.controllers == ["one", "two"]
    assert (forecast.after["calm"]["status"], forecast.end.limit) == ({"value": "v"}, "")


async def test_a_loop_through_two_objects_names_both_controllers():
    def follower(name, source):
        async def reconcile(ctx):
            value = int((await ctx.get(CONFIG_MAP, source))["data"]["value"]) + 1
            await ctx.apply(config(name, str(value)), reason="one more")

        return controller(name, reconcile)

    async with Cluster(follower("one", "two"), follower("two", "one")) as cluster:
        [loop] = (await cluster.plan(config("one", "0"), config("two", "0"), thing("t"))).end.loops
    assert (loop.controllers, loop.fields) == (["one", "two"], ["data.value"])


@pytest.mark.parametrize(("converged", "loops"), [(True, 0), (False, 1)])
async def test_a_new_stamp_at_each_run_is_a_loop_only_if_its_echo_wakes_the_key(converged, loops):
    stamps = itertools.count()

    async def stamp(ctx):
        await ctx.set_status(await ctx.object(), {"checked": next(stamps)}, reason="stamp")
        return Done(converged=converged)

    async with Cluster(controller("c", stamp)) as cluster:
        assert len((await cluster.plan(thing("t"))).end.loops) == loops


async def test_a_controller_that_takes_many_steps_and_settles_is_no_loop():
    async with Cluster(setter("counter", lambda n: min(n + 1, 15))) as cluster:
        forecast = await cluster.plan(thing("t", n=0))
    assert (forecast.after["t"]["spec"], list(forecast.end.loops)) == ({"n": 15}, [])


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("PLAN_ROUNDS", 5, "5 rounds"),
        ("PLAN_RUNS", 5, "5 reconciles"),
        ("PLAN_OBJECTS", 5, "5 objects"),
        ("PLAN_BYTES", 2000, "MiB of objects"),
        ("PLAN_SECONDS", 5, "5 seconds"),
    ],
)
async def test_a_plan_that_would_never_end_stops_at_a_limit(monkeypatch, limit, value, message):
    async def multiply(ctx):
        await asyncio.sleep(1)
        await ctx.create(thing(f"{ctx.key.name}x"), reason="one more")

    monkeypatch.setattr(limits, limit, value)
    async with Cluster(controller("c", multiply)) as cluster:
        forecast = await cluster.plan(thing("t"))
    assert forecast.end.limit.endswith(message)
    assert 0 < len(forecast.steps) <= 8


@pytest.mark.parametrize(
    ("ending", "outcome", "remark", "message"),
    [
        (Retry("not yet"), "RETRY", "END", "it would fail, and be tried again: not yet"),
        (Terminal("never"), "TERMINAL", "REFUSAL", "never"),
        (
            Done(requeue_after=timedelta(minutes=5)),
            "DONE",
            "END",
            "it would run again after 5m, and a plan does not wait",
        ),
    ],
)
async def test_failures_and_timers_are_told_and_not_waited_for(ending, outcome, remark, message):
    async def end(ctx):
        if isinstance(ending, Exception):
            raise ending
        return ending

    async with Cluster(controller("c", end)) as cluster:
        forecast = await cluster.plan(thing("t"))
    [step] = forecast.steps
    assert step.outcome == controller_pb2.Outcome.Value(f"OUTCOME_{outcome}")
    assert [(each.type, each.message) for each in step.remarks] == [
        (controller_pb2.RemarkType.Value(f"REMARK_TYPE_{remark}"), message)
    ]
    assert forecast.end.runs == 1


async def test_a_controller_that_is_down_is_affected_only_by_what_would_wake_it():
    async with Cluster(COPIER) as cluster:
        cluster.put(thing("t", source="read"))
        await cluster.settle()
        cluster.replicas[0].stopping.set()
        [noticed_in_the_plan] = (await cluster.plan(thing("new"))).end.controllers
        await cluster.settle()
        [reads] = (await cluster.plan(config("read"))).end.controllers
        [other] = (await cluster.plan(config("other"))).end.controllers
        cluster.put(thing("never-run", source="other"))
        await cluster.settle()
        [unknown] = (await cluster.plan(config("other"))).end.controllers
    parts = (noticed_in_the_plan, reads, other, unknown)
    assert {each.part for each in parts} == {pb.PLAN_PART_DOWN}
    assert [each.affected for each in parts] == [True, True, False, True]


async def test_a_controller_that_has_never_answered_may_be_affected_by_any_change():
    cluster = Cluster(COPIER)
    cluster.replicas[0].stopping.set()
    async with cluster:
        for forecast in await cluster.plan(obj(DEPLOYMENT, "d")), await cluster.plan(all=True):
            [part] = forecast.end.controllers
            assert (part.part, part.affected) == (pb.PLAN_PART_DOWN, True)
            assert "shutting down" in part.reason


async def test_only_replicas_that_announce_it_get_planned_runs():
    things = [thing(f"t{n}") for n in range(10)]
    async with Cluster(COPIER, COPIER) as cluster:
        old, new = cluster.replicas
        old.can_plan = False
        await cluster.settle()
        assert len((await cluster.plan(*things)).writes) == 10
        new.can_plan = False
        await cluster.settle()
        [part] = (await cluster.plan(*things)).end.controllers
    assert (old.planned, len(new.planned)) == ([], 10)
    assert (part.part, part.affected) == (pb.PLAN_PART_TOO_OLD, True)


async def test_a_paused_controller_takes_no_part_unless_an_input_resumes_it():
    switches = obj(CONFIG_MAP, "oarlock-pause", "oarlock-system", data={"c": "tonight"})
    async with Cluster(controller("c", copy, Root(THING))) as cluster:
        cluster.put(switches)
        await cluster.settle()
        cluster.put(thing("t", value="v"))
        await cluster.settle()
        paused, resumed = await cluster.plan(all=True), await cluster.plan(delete=[switches])
    assert (paused.controllers["c"].part, paused.steps) == (pb.PLAN_PART_PAUSED, [])
    assert resumed.after["t"]["status"] == {"value": "v"}


async def test_a_gateway_that_stops_leading_ends_its_plans_and_takes_no_more():
    async def slow(ctx):
        await asyncio.sleep(5)

    async with Cluster(controller("c", slow)) as cluster:
        plan = asyncio.create_task(cluster.plan(thing("t")))
        await asyncio.sleep(1)
        await cluster.gateway.resign()
        for refused in (plan, cluster.plan(all=True)):
            with pytest.raises(RpcError) as raised:
                await refused
            assert raised.value.code == grpc.StatusCode.UNAVAILABLE


async def test_a_standby_refuses_a_plan_and_names_the_leader():
    async with Cluster(COPIER) as cluster:
        await cluster.gateway.resign()
        cluster.gateway.elector = SimpleNamespace(
            identity="standby", leader="other", leader_address="other:1"
        )
        with pytest.raises(RpcError, match="the leader is other at other:1") as raised:
            await cluster.plan(thing("t"))
    assert raised.value.code == grpc.StatusCode.FAILED_PRECONDITION
    assert cluster.replicas[0].planned == []
