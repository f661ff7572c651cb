"""A context on a scripted reader and writer, with no service and no cluster."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from oarlock import Context, Key, Kind
from oarlock.errors import NotServed
from oarlock.fields import project
from oarlock.keys import CONFIG_MAP, SECRET
from oarlock.kube import Conflict, Forbidden
from oarlock.pause import ANNOTATION

KEY = Key("shop", CONFIG_MAP, "own")
MISSING_KIND = Kind("Thing", "example.com")
PAUSED = "the object is paused: by hand"


def config_map(name, *, paused=False, kind="ConfigMap", **data):
    metadata = {"namespace": "shop", "name": name, "uid": f"uid-{name}", "resourceVersion": "1"}
    if paused:
        metadata["annotations"] = {ANNOTATION: "by hand"}
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, "data": data}


class ScriptedReader:
    def __init__(self, *objects, cached=True):
        self.cached = cached
        self.in_cache = list(objects)
        self.on_server = list(objects)
        self.error = None
        self.reads = []

    async def read(self, query, *, live=False):
        source = "cache" if self.cached and not live else "server"
        self.reads.append((source, query.name))
        if self.error:
            raise self.error
        if query.kind == MISSING_KIND:
            raise NotServed("no such kind")
        objects = self.in_cache if source == "cache" else self.on_server
        found = [obj for obj in objects if query.matches(obj)]
        return [project(obj, query.fields) for obj in found] if query.fields else found


class ScriptedWriter:
    def __init__(self, has_queue=True):
        self.has_queue = has_queue
        self.error = None
        self.effects = []

    async def write(self, write):
        if self.error:
            raise self.error
        self.effects.append(write)
        return {"metadata": {"uid": "stored", "resourceVersion": "2"}}

    def event(self, obj, type_, reason, message):
        self.effects.append(reason)

    def enqueue(self, key, *, reason, after):
        self.effects.append(key)


def context(*objects, cached=True, **options):
    reader, writer = ScriptedReader(*objects, cached=cached), ScriptedWriter()
    return Context(KEY, reader, writer, **options), reader, writer


OTHER = config_map("other", colour="red")
WRITES = {
    "create": lambda ctx: ctx.create(OTHER, reason="why"),
    "patch": lambda ctx: ctx.patch(OTHER, {"data": {"size": "9"}}, reason="why"),
    "apply": lambda ctx: ctx.apply(OTHER, reason="why"),
    "set_status": lambda ctx: ctx.set_status(OTHER, {"ready": True}, reason="why"),
    "delete": lambda ctx: ctx.delete(OTHER, reason="why"),
}
EARLIER_READS = {
    "nothing": lambda ctx: ctx.get(CONFIG_MAP, "not a name"),
    "its object": lambda ctx: ctx.object(),
    "one field of its object": lambda ctx: ctx.get(CONFIG_MAP, "own", fields=["data"]),
    "a list": lambda ctx: ctx.list(CONFIG_MAP),
    "another object": lambda ctx: ctx.get(CONFIG_MAP, "other"),
}


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize("read", EARLIER_READS)
async def test_a_paused_object_stops_every_write_whatever_was_read(read, write):
    ctx, _, writer = context(config_map("own", paused=True), OTHER)
    await EARLIER_READS[read](ctx)
    await WRITES[write](ctx)
    assert (writer.effects, ctx.paused, ctx.summary()) == ([], PAUSED, "would write: why")


@pytest.mark.parametrize("write", WRITES)
async def test_another_objects_pause_stops_nothing(write):
    ctx, _, writer = context(config_map("own"), config_map("other", paused=True))
    await ctx.get(CONFIG_MAP, "other")
    await WRITES[write](ctx)
    assert (len(writer.effects), ctx.summary()) == (1, "why")


async def test_a_pause_that_the_cache_has_not_seen_is_found_by_a_confirming_read():
    ctx, reader, writer = context(config_map("own"), pause_checked=True)
    reader.on_server = [config_map("own", paused=True)]
    await ctx.delete(await ctx.confirm(await ctx.object()), reason="why")
    assert (writer.effects, ctx.paused) == ([], PAUSED)


async def test_a_pause_can_be_ignored():
    ctx, _, writer = context(config_map("own", paused=True), ignore_pause=True)
    await ctx.check_pause()
    await ctx.delete(await ctx.object(), reason="why")
    assert (len(writer.effects), ctx.paused) == (1, "")


async def test_a_run_that_has_written_goes_on_though_it_then_sees_a_pause():
    ctx, reader, writer = context(config_map("own"))
    await ctx.create(OTHER, reason="why")
    reader.on_server = [config_map("own", paused=True)]
    await ctx.delete(await ctx.confirm(await ctx.object()), reason="why")
    assert (len(writer.effects), ctx.dry_run) == (2, False)


async def test_a_run_that_does_not_write_need_not_read_its_object():
    ctx, reader, _ = context(config_map("own"), OTHER)
    await ctx.get(CONFIG_MAP, "other")
    assert reader.reads == [("cache", "other")]


async def test_a_direct_call_reads_its_object_once():
    ctx, reader, _ = context(config_map("own"), cached=False)
    await ctx.check_pause()
    await ctx.delete(await ctx.object(), reason="why")
    assert reader.reads == [("server", "own")]


async def test_an_object_that_came_with_the_call_is_not_read():
    ctx, reader, _ = context(known_object=config_map("own", paused=True))
    await ctx.check_pause()
    assert (ctx.paused, (await ctx.object())["metadata"]["name"]) == (PAUSED, "own")
    assert reader.reads == []


async def test_where_the_object_may_not_be_read_nothing_is_written():
    ctx, reader, writer = context()
    reader.error = Forbidden(403, {"message": "no such right"})
    with pytest.raises(Forbidden):
        await ctx.create(OTHER, reason="why")
    assert writer.effects == []


async def test_a_dry_run_has_no_effect_and_guesses_the_result():
    ctx, _, writer = context(dry_run=True)
    patched = await WRITES["patch"](ctx)
    ctx.event(OTHER, "Patched", "a message")
    ctx.enqueue(KEY, reason="why")
    assert (patched["data"], writer.effects) == ({"colour": "red", "size": "9"}, [])


@pytest.mark.parametrize(
    ("if_unchanged", "guard"),
    [(False, {"uid": "uid-other"}), (True, {"uid": "uid-other", "resourceVersion": "1"})],
)
async def test_a_patch_is_conditional_on_what_was_read(if_unchanged, guard):
    ctx, _, writer = context()
    await ctx.patch(OTHER, {"data": {"size": "9"}}, reason="why", if_unchanged=if_unchanged)
    [write], [action] = writer.effects, ctx.actions
    assert write.body == json.loads(action.patch) == {"data": {"size": "9"}, "metadata": guard}
    assert (action.uid, action.resource_version) == ("uid-other", "2")


async def test_a_status_that_is_already_there_is_not_written():
    ctx, _, writer = context()
    await ctx.set_status({**OTHER, "status": {"ready": True}}, {"ready": True}, reason="why")
    assert (writer.effects, ctx.summary()) == ([], "nothing to do")


async def test_a_write_that_failed_is_no_action():
    ctx, _, writer = context()
    writer.error = Conflict(409, {})
    with pytest.raises(Conflict):
        await ctx.create(OTHER, reason="why")
    assert ctx.actions == []


async def test_an_action_never_shows_a_secret():
    ctx, _, writer = context()
    await ctx.create(config_map("token", kind="Secret", password="hunter2"), reason="why")
    [write], [action] = writer.effects, ctx.actions
    assert (write.key.kind, write.body["data"]) == (SECRET, {"password": "hunter2"})
    assert "hunter2" not in str(action)


async def test_a_kind_that_is_not_served_is_empty_only_if_it_is_optional():
    ctx, _, _ = context()
    assert await ctx.list(MISSING_KIND, optional=True) == []
    with pytest.raises(NotServed):
        await ctx.get(MISSING_KIND, "a")


@pytest.mark.parametrize(
    ("cached", "confirmed", "reads"),
    [(True, None, [("server", "other"), ("cache", "other")]), (False, OTHER, [])],
)
async def test_confirming_and_subscribing_cost_nothing_without_a_cache(cached, confirmed, reads):
    ctx, reader, _ = context(cached=cached)
    assert await ctx.confirm(OTHER) == confirmed
    await ctx.wake_on(CONFIG_MAP, "other")
    assert reader.reads == reads


@pytest.mark.parametrize(
    ("has_queue", "options", "expected"),
    [
        pytest.param(True, {}, True, id="dispatched"),
        pytest.param(False, {}, False, id="called directly"),
        pytest.param(True, {"dry_run": True}, False, id="a preview"),
        pytest.param(True, {"dry_run": True, "dry_run_reason": "paused"}, True, id="paused"),
    ],
)
def test_whether_work_may_be_left_for_later(has_queue, options, expected):
    ctx = Context(KEY, ScriptedReader(), ScriptedWriter(has_queue), **options)
    assert ctx.can_requeue == expected


def test_now_stands_still_while_the_clock_goes_on():
    moment = began = datetime(2026, 1, 31, tzinfo=UTC)
    ctx, _, _ = context(clock=lambda: moment)
    moment += timedelta(minutes=1)
    assert (ctx.now, ctx.clock()) == (began, moment)


async def test_an_apply_is_compared_with_what_was_read_unless_much_was_read_since():
    objects = [config_map(f"map-{number}") for number in range(200)]
    ctx, _, writer = context(*objects)
    for obj in objects:
        await ctx.get(CONFIG_MAP, obj["metadata"]["name"])
    await ctx.apply(config_map("map-199", size="9"), reason="why")
    await ctx.apply(config_map("map-0", size="9"), reason="why")
    assert [write.before for write in writer.effects] == [objects[-1], None]
