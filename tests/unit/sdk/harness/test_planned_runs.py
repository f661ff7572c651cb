"""What the SDK lets a planned run do, whatever its controller tries."""

import asyncio
import contextlib
from datetime import timedelta

import pytest

from oarlock import (
    CONFIG_MAP,
    DEPLOYMENT,
    SECRET,
    Controller,
    Done,
    Key,
    Kind,
    Remark,
    Retry,
    Root,
    Terminal,
    limits,
)
from oarlock.cluster.gateway_client import NotSynced
from oarlock.errors import InvalidInput
from oarlock.objects import merge
from oarlock.offline.gateway import MemoryGateway
from oarlock.outbound import Outbound, Policy
from oarlock.testing import Harness, NotSettled
from oarlock.util.shared_reads import SharedReads
from tests.support.harness.objects import config_map, deployment
from tests.support.harness.planning import differences_from_reality, remarks_of

OWN = Key("default", CONFIG_MAP, "a")
OTHER = Key("default", DEPLOYMENT, "web")


def harness(body, *objects, settings=None, **attributes):
    """For a controller of ConfigMaps whose reconcile is `body(ctx, service)`."""

    class Trial(Controller):
        name = "trial"
        main_kind = CONFIG_MAP
        roots = (Root(CONFIG_MAP),)

        async def reconcile(self, ctx):
            return await body(ctx, self.service)

    h = Harness(type("Trial", (Trial,), attributes), objects=objects, settings=settings)
    h.converge()
    return h


async def call_out(ctx, service):
    async with Outbound(Policy()).request("GET", "http://127.0.0.1:1/"):
        pass


async def in_a_task_group(ctx, service):
    async with asyncio.TaskGroup() as group:
        group.create_task(service.kube.get(OTHER))


async def in_the_background(ctx, service):
    service.tasks.spawn(service.kube.get(OTHER))


FORBIDDEN = {
    "a Secret": (lambda ctx, _: ctx.get(SECRET, "password"), "read a Secret"),
    "Secrets": (lambda ctx, _: ctx.list(SECRET), "read a Secret"),
    "a request": (lambda _, service: service.kube.get(OTHER), "ask the API server"),
    "discovery": (
        lambda _, service: service.kube.discovery.serves(Kind("Thing", "example.com")),
        "ask the API server",
    ),
    "a task group": (in_a_task_group, "ask the API server"),
    "another server": (call_out, "call another server"),
    "background work": (in_the_background, "start background work"),
    "a context that writes": (
        lambda _, service: service.context(OTHER, ignore_pause=True),
        "open another context",
    ),
    "an input": (lambda ctx, _: ctx.input("the price", int, pytest.fail), "depends on the price"),
}


@pytest.mark.parametrize(("deed", "words"), FORBIDDEN.values(), ids=FORBIDDEN)
def test_the_forecast_ends_at_what_a_plan_must_not_do(deed, words):
    async def body(ctx, service):
        own = await ctx.object()
        if "data" not in own:
            await ctx.patch(own, {"data": {"before": "1"}}, reason="before")
        with contextlib.suppress(Exception):  # a controller may take any failure in its stride
            await deed(ctx, service)
        await ctx.patch(own, {"data": {"after": "1"}}, reason="after")

    forecast = harness(body).plan(config_map("a"))

    assert {run.outcome for run in forecast.runs} == {"done"}
    assert forecast.objects[OWN]["data"] == {"before": "1"}
    [(about, end)] = remarks_of(forecast, "end")
    assert (about, words in end) == ("ConfigMap/a", True)


def test_an_input_is_fetched_if_it_is_safe_and_else_has_its_stand_in():
    async def body(ctx, service):
        safe = await ctx.input("the colour", str, lambda: "red", safe_in_plan=True)
        price = await ctx.input("the price", int, lambda: 7, stand_in=0)
        return Done(f"{safe} {price}")

    h = harness(body, config_map("b"))
    forecast = h.plan(config_map("a"))

    assert [run.summary for run in (*h.runs, *forecast.runs)] == ["red 7", "red 0"]
    assert forecast.remarks == [Remark.assumption("0 stands in for the price", about=OWN)]


def test_live_reads_see_the_plans_objects_and_no_real_run_does():
    async def body(ctx, service):
        found = await ctx.get(DEPLOYMENT, "web", live=True)
        return Done(f"{bool(found)} {bool(await ctx.confirm(await ctx.object()))} {ctx.in_plan}")

    h = harness(body, config_map("b"))

    assert h.plan(deployment("web"), config_map("a")).runs[0].summary == "True True True"
    assert h.reconcile("default/b").summary == "False True False"


@pytest.mark.parametrize(
    ("error", "live", "outcome"),
    [
        pytest.param(Terminal("no"), False, "done", id="the plan refuses the read"),
        pytest.param(NotSynced("no"), True, "done", id="a real run would not need the cache"),
        pytest.param(NotSynced("no"), False, "retry", id="a real run would fail too"),
    ],
)
def test_a_read_that_the_gateway_cannot_answer_is_no_refusal(monkeypatch, error, live, outcome):
    async def fail(*_):
        raise error

    monkeypatch.setattr(MemoryGateway, "read", fail)
    h = harness(lambda ctx, _: ctx.get(DEPLOYMENT, "web", live=live))

    [run] = h.plan(config_map("a")).runs

    assert run.outcome == outcome
    assert [remark.type for remark in run.remarks] == ["end"] * (outcome == "done")


def test_a_planned_run_leaves_no_trace_even_in_a_service_that_only_observes():
    async def body(ctx, service):
        ctx.event(await ctx.object(), "Seen", "it was seen")
        ctx.enqueue(OWN, reason="again")
        service.enqueue(OWN, reason="again")
        assert (ctx.dry_run, ctx.can_requeue) == (True, False)
        raise Retry("not yet")

    h = harness(body, settings={"observe-only": True})

    [run] = h.plan(config_map("a")).runs

    assert (run.outcome, run.summary) == ("retry", "not yet")
    assert (h.advance(timedelta(minutes=1)), h.events) == ([], [])
    assert h.controller.service.counters == {}


def test_a_planned_run_does_not_join_a_real_runs_read():
    shared, release = SharedReads(), asyncio.Event()

    async def body(ctx, service):
        if not ctx.in_plan:  # it holds the key's turn until the harness closes
            service.tasks.keep_running(lambda: shared.get("key", release.wait), "read")
            return Done()
        return Done(await shared.get("key", lambda: asyncio.sleep(0, "its own")))

    assert harness(body, config_map("b")).plan(config_map("a")).runs[0].summary == "its own"


@pytest.mark.parametrize(
    ("remarks", "expected"),
    [
        pytest.param([], Remark.refusal("", "it is wrong", about=OWN), id="by its summary"),
        pytest.param(
            [Remark.refusal("data.x", "is no number")],
            Remark.refusal("data.x", "is no number", about=OWN),
            id="by the controller's own remark",
        ),
    ],
)
def test_a_terminal_failure_is_a_refusal(remarks, expected):
    async def body(ctx, service):
        ctx.remark(*remarks)
        raise Terminal("it is wrong")

    h = harness(body, config_map("b"))

    assert h.plan(config_map("a")).remarks == [expected]
    assert h.runs[0].remarks == []


def test_of_too_many_remarks_the_refusal_is_kept():
    async def body(ctx, service):
        ctx.remark(*(Remark.effect(f"number\n{n}") for n in range(limits.REMARKS_PER_RUN + 5)))
        ctx.remark(Remark.refusal("data", "is wrong"))

    first, second, *rest, last = harness(body).plan(config_map("a")).remarks

    assert (first.field, second.message) == ("data", "number 0")
    assert (len(rest) + 3, last.message) == (limits.REMARKS_PER_RUN, "7 more remarks are left out")


def test_a_root_for_plans_gives_keys_only_in_a_plan():
    async def body(ctx, service):
        ctx.remark(Remark.effect("it would be looked at", reveals=[OWN]))

    h = harness(body, deployment("old"), plan_roots=(Root(DEPLOYMENT),))

    assert h.plan(deployment("web")).remarks == [
        Remark.effect("it would be looked at", about=OTHER, reveals=[OWN])
    ]
    h.apply(deployment("web"))
    assert h.converge() == h.runs == []
    assert h.plan(delete=[OTHER]).runs == []
    with pytest.raises(InvalidInput, match=r"has no Deployment\.apps keys"):
        h.reconcile(OTHER)


def test_children_are_made_repaired_and_pruned_as_in_real_runs():
    async def body(ctx, service):
        own = await ctx.object()
        for name, replicas in own["data"].items():
            await ctx.ensure(merge(deployment(name), {"spec": {"replicas": int(replicas)}}))
        await ctx.prune(DEPLOYMENT)

    h = harness(body, config_map("a", {"kept": "1", "dropped": "1"}))
    change = config_map("a", {"kept": "2", "new": "1"})

    forecast = h.plan(change)
    h.apply(change)
    h.converge()

    assert [write.verb for write in forecast.writes] == ["patch", "create", "delete"]
    assert differences_from_reality(h, forecast) == []


@pytest.mark.parametrize("paused", ["object", "namespace"])
def test_a_paused_key_is_not_planned(paused):
    objects = {
        "namespace": {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default"}},
        "object": config_map("a"),
    }
    objects[paused]["metadata"]["annotations"] = {"oarlock.dev/paused": "for now"}

    [run] = harness(pytest.fail).plan(*objects.values()).runs

    assert run.summary == f"the {paused} is paused: for now"


def test_a_plan_that_never_ends_fails_the_test():
    async def body(ctx, service):
        own = await ctx.object()
        await ctx.patch(own, {"data": {"n": own["data"]["n"] + "1"}}, reason="count")

    with pytest.raises(NotSettled, match="has not settled after 5 runs"):
        harness(body).plan(config_map("a", {"n": ""}), limit=5)


def test_a_real_run_that_awaits_a_task_of_a_plan_is_retried():
    shared = []

    async def body(ctx, service):
        if not shared:
            shared.append(asyncio.create_task(service.kube.get(OTHER)))
        await shared[0]

    h = harness(body)
    h.plan(config_map("a"))

    run = h.reconcile(OWN)

    assert (run.outcome, "a task that a plan had started" in run.summary) == ("retry", True)
