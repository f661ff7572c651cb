"""`check` and `converge` catch controllers that are broken on purpose, and say how."""

import asyncio
import secrets
from datetime import timedelta

import pytest

from oarlock import Done, Retry, Root
from oarlock.keys import CONFIG_MAP
from oarlock.testing import Harness, NotSettled, RuleBroken
from tests.support.harness.controllers import KEY, controller, in_default, job
from tests.support.harness.objects import config_map
from tests.support.harness.shop import Shop, ShopController, shop

JOB = "default/ConfigMap/job"


def failure(harness, error=RuleBroken, **options):
    with pytest.raises(error) as raised:
        harness.check(**options)
    return str(raised.value).splitlines()


async def make(ctx, name, data=None, **metadata):
    await ctx.create(in_default(config_map(name, data, **metadata)), reason=f"make {name}")


async def set_data(ctx, obj, **data):
    if any(obj.get("data", {}).get(name) != value for name, value in data.items()):
        await ctx.patch(obj, {"data": data}, reason=f"set {', '.join(data)}")


def test_a_sound_controller_passes_with_a_crash_after_each_write_of_the_whole_test():
    h = Harness(ShopController, objects=[config_map("directory"), config_map("prices", {"a": "1"})])
    h.apply(shop(shelves=["left", "right"], closes="2026-01-01T18:00:00Z"))
    h.advance("1d")
    h.delete(Shop, "corner")

    crashed_after = h.check("default/corner")

    assert crashed_after == h.writes
    verbs = "patch patch create create patch delete delete patch patch patch"
    assert [write.verb for write in crashed_after] == verbs.split()


def test_a_write_of_what_does_not_differ():
    async def reconcile(self, ctx):
        await ctx.patch(await ctx.object(), {"data": {"done": "yes"}}, reason="mark it")

    assert failure(Harness(controller(reconcile), objects=job()))[:3] == [
        f"A second run must write nothing, but after step 1, converge(), {JOB} wrote:",
        f"  patch {JOB} (mark it)",
        '    it changed nothing: {"data": {"done": "yes"}}',
    ]


@pytest.mark.parametrize(
    ("read", "fields"),
    [
        pytest.param({"live": True}, (), id="a live read"),
        pytest.param({}, ["metadata.labels"], id="a root with too few fields"),
    ],
)
def test_a_change_that_wakes_nothing(read, fields):
    async def reconcile(self, ctx):
        own = await ctx.object()
        source = await ctx.get(CONFIG_MAP, own["data"]["source"], **read)
        await set_data(ctx, own, copy=source["data"]["text"])

    sources = [config_map("a", {"text": "old"}), config_map("b", {"text": "new"})]
    jobs = controller(reconcile, roots=(Root(CONFIG_MAP, "job", fields),))
    h = Harness(jobs, objects=[job(source="a"), *sources])
    h.converge()
    h.apply(job(source="b") if fields else config_map("a", {"text": "new"}))

    assert failure(h)[1:3] == [f"  patch {JOB} (set copy)", '    data.copy: "old" -> "new"']


def test_a_false_claim_to_have_converged():
    async def reconcile(self, ctx):
        own = await ctx.object()
        await set_data(ctx, own, **{"second" if own["data"].get("first") else "first": "done"})
        return Done(converged=True)

    assert failure(Harness(controller(reconcile), objects=job(a="1")))[2] == (
        '    data.second: absent -> "done"'
    )


def test_a_memory_of_what_was_written():
    async def start(self):
        self.seen = set()

    async def reconcile(self, ctx):
        if ctx.key not in self.seen:
            self.seen.add(ctx.key)
            await ctx.patch(await ctx.object(), {"data": {"done": "yes"}}, reason="mark it")

    [heading, *_] = failure(Harness(controller(reconcile, start=start), objects=job()))
    assert heading.endswith("wrote in a new instance of the controller:")


def test_a_mark_that_is_set_before_the_work():
    async def reconcile(self, ctx):
        own = await ctx.object()
        if "data" not in own:
            await set_data(ctx, own, done="yes")
            await make(ctx, "result")

    assert failure(Harness(controller(reconcile), objects=job())) == [
        f"A crash after write 1 of 2, patch {JOB} (set done), ends differently. "
        "After step 1, converge():",
        "  default/ConfigMap/result is missing with the crash, and exists without",
    ]


def test_work_that_a_crash_repeats():
    async def reconcile(self, ctx):
        own, total = await ctx.object(), await ctx.get(CONFIG_MAP, "total")
        if "data" not in own:
            await set_data(ctx, total, count=str(int(total["data"]["count"]) + 1))
            await set_data(ctx, own, counted="yes")

    h = Harness(controller(reconcile), objects=[job(), config_map("total", {"count": "0"})])
    assert failure(h)[1:] == [
        "  default/ConfigMap/total",
        '    data.count: "2" with the crash, "1" without',
    ]


def test_a_generated_name_that_a_crash_loses():
    async def reconcile(self, ctx):
        own = await ctx.object()
        if "data" not in own:
            await make(ctx, "", generateName="part-")
            await set_data(ctx, own, made="yes")

    [_, extra] = failure(Harness(controller(reconcile), objects=job()))
    assert extra.startswith("  default/ConfigMap/part-")
    assert extra.endswith("exists with the crash, and does not without")


def test_a_create_that_fails_for_ever_after_a_crash():
    async def reconcile(self, ctx):
        own = await ctx.object()
        if "data" not in own:
            await make(ctx, "result")
            await set_data(ctx, own, made="yes")

    [heading, *_] = failure(Harness(controller(reconcile), objects=job()))
    assert heading.startswith("A crash after write 1 of 2, create default/ConfigMap/result")
    assert heading.endswith("default/ConfigMap/result already exists")


@pytest.mark.parametrize("how", ["finally", "gather", "background"])
def test_nothing_leaves_a_controller_that_has_crashed(how):
    async def both(ctx, own):
        await asyncio.gather(set_data(ctx, own, done="yes"), make(ctx, "result"))

    async def later(service, key):
        ctx = await service.context(key)
        if "data" not in (own := await ctx.object()):
            await both(ctx, own)

    async def reconcile(self, ctx):
        if "data" in (own := await ctx.object()):
            return
        if how == "background":
            self.service.tasks.spawn(later(self.service, ctx.key))
        elif how == "gather":
            await both(ctx, own)
        else:
            try:
                await set_data(ctx, own, done="yes")
            finally:
                await make(ctx, "result")

    assert "result is missing" in failure(Harness(controller(reconcile), objects=job()))[1]


def test_a_cleanup_with_no_finalizer():
    async def reconcile(self, ctx):
        own, result = await ctx.object(), await ctx.get(CONFIG_MAP, "result")
        if own and not result:
            await make(ctx, "result")
        elif result and not own:
            await ctx.delete(result, reason="clean up")

    h = Harness(controller(reconcile), objects=job())
    h.converge()
    h.delete(CONFIG_MAP, "job")

    heading, extra = failure(h)
    assert heading.startswith("A change is lost if it is made while the controller is down.")
    assert extra == "  default/ConfigMap/result exists with the restart, and does not without"


def test_a_random_field_has_to_be_named():
    async def reconcile(self, ctx):
        if not await ctx.get(CONFIG_MAP, "login"):
            await make(ctx, "login", {"password": secrets.token_hex()})

    h = Harness(controller(reconcile), objects=job())
    assert failure(h, ignore=["data.pass"])[2].startswith("    data.password: ")
    assert len(h.check(ignore=["data.password"])) == len(h.check(ignore=["data"])) == 1


def test_a_check_of_nothing_fails():
    async def reconcile(self, ctx):
        pass

    assert "no key ran" in failure(Harness(controller(reconcile)))[0]
    assert failure(Harness(controller(reconcile), objects=job()), key="default/jbo") == [
        "default/ConfigMap/jbo never ran: it does not follow from a root"
    ]


def test_a_write_that_always_differs_never_settles():
    async def reconcile(self, ctx):
        own = await ctx.object()
        await set_data(ctx, own, count=str(int(own["data"]["count"]) + 1))

    lines = failure(Harness(controller(reconcile), objects=job(count="0")), NotSettled, limit=5)
    assert lines[0] == f"{JOB} has not settled after 5 runs. The last ones:"
    assert lines[-2:] == [f"  patch {JOB} (set count)", '    data.count: "4" -> "5"']


def test_a_timer_of_zero_never_settles():
    async def reconcile(self, ctx):
        return Done("waiting", timedelta())

    lines = failure(Harness(controller(reconcile), objects=job()), NotSettled, key=KEY)
    assert lines[-1] == f"{JOB} ended in done (waiting), and asked to run again at once"


def test_keys_that_breed_never_settle():
    async def reconcile(self, ctx):
        await make(ctx, f"{ctx.key.name}x", labels={"job": "yes"})

    lines = failure(Harness(controller(reconcile), objects=job()), NotSettled, limit=2)
    assert lines[0].startswith("new keys still appear after 20 runs")


def test_a_key_that_keeps_failing_has_not_settled_unless_the_test_says_so():
    async def reconcile(self, ctx):
        raise Retry("the database is away")

    h = Harness(controller(reconcile), objects=job())
    assert failure(h, NotSettled)[0] == f"{JOB} keeps failing: the database is away"
    assert h.check(failing_ok=True) == []
