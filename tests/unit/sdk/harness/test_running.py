"""What a run reports, when keys run, and the controller's life in the harness."""

import asyncio
import gc
import http.server
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import aiohttp
import pytest

from oarlock import Controller, Done, Key, Kind, NotFound, Retry, ServiceSettings, Terminal
from oarlock.errors import InvalidInput, NotServed
from oarlock.keys import CONFIG_MAP, NAMESPACE, POD, SECRET
from oarlock.pause import ANNOTATION, CONFIG_MAP_NAME
from oarlock.testing import Event, Harness, NotImitated, NotSettled, RuleBroken
from tests.support.harness.controllers import KEY, controller, in_default, job
from tests.support.harness.objects import config_map, pod
from tests.support.harness.shop import FINALIZER, Shop, ShopController, ShopSpec, shop

CORNER = "default/corner"
WIDGET = Kind("Widget", "example.com", "v1")


def shops(*objects, **options):
    common = [config_map("directory"), config_map("prices", {"tea": "3"})]
    return Harness(ShopController, objects=[*common, *objects], **options)


async def nothing(self, ctx):
    pass


def test_a_run_has_its_writes_events_reads_and_result():
    h = shops(shop(closes="2030-05-01T18:00:00Z"), now="2030-05-01T17:00:00Z")

    run = h.reconcile(CORNER)

    assert (run.outcome, run.error, run.requeue_after) == ("done", None, timedelta(hours=1))
    assert [(w.verb, w.key.name, w.subresource) for w in run.writes] == [
        ("patch", "corner", ""),
        ("patch", "directory", ""),
        ("create", "corner-main", ""),
        ("patch", "corner", "status"),
    ]
    assert run.writes[0].changes == {"metadata.finalizers": (None, [FINALIZER])}
    assert run.writes[1].body == {"data": {"corner": "small"}}
    directory = Key("default", CONFIG_MAP, "directory")
    assert run.events == h.events == [Event(directory, "Normal", "Listed", "corner is small")]
    assert [(read.query.name, len(read.found)) for read in run.reads] == [
        ("directory", 1),
        ("prices", 1),
        ("corner-main", 0),
        ("", 1),
    ]
    [condition] = h.get(Shop, "corner").status.conditions
    assert condition.last_transition_time == datetime(2030, 5, 1, 17, tzinfo=UTC)


def test_a_dry_run_lists_its_writes_and_changes_nothing():
    h = shops(shop())
    before = h.list(CONFIG_MAP)
    run = h.reconcile(CORNER, dry_run=True)
    assert (run.dry_run, run.events, h.writes, h.list(CONFIG_MAP)) == (True, [], [], before)
    h.converge()
    assert list(map(str, run.writes)) == list(map(str, h.writes))


@pytest.mark.parametrize(
    ("error", "outcome", "summary", "runs_in_a_minute"),
    [
        (Terminal("no such size"), "terminal", "no such size", 1),
        (Retry("not yet"), "retry", "not yet", 14),
        (KeyError("size"), "retry", "KeyError: 'size'", 14),
    ],
)
def test_an_error_is_an_outcome(error, outcome, summary, runs_in_a_minute):
    async def reconcile(self, ctx):
        raise error

    h = Harness(controller(reconcile), objects=job())
    run = h.reconcile(KEY)
    assert (run.outcome, run.summary, run.error) == (outcome, summary, error)
    h.advance("1m", failing_ok=True)
    assert len(h.runs) == runs_in_a_minute


def test_a_key_rests_after_its_retry_limit_until_a_change():
    async def reconcile(self, ctx):
        raise Retry("not yet")

    h = Harness(controller(reconcile, retry_limit=2), objects=job())
    assert len(h.advance("1h", failing_ok=True)) == 3
    h.apply(job(again="yes"))
    assert len(h.advance("1h", failing_ok=True)) == 3


def test_a_slow_reconcile_times_out_in_no_real_time():
    async def reconcile(self, ctx):
        await asyncio.sleep(7200)

    h = Harness(controller(reconcile), settings={"reconcile-timeout": "1h"})
    run = h.reconcile(KEY)
    assert run.summary == "no result within reconcile-timeout, 1h"
    assert h.now - run.time == timedelta(hours=1)


def test_timers_fire_at_their_time_however_far_the_clock_goes():
    h = shops(shop(closes="2029-01-01T00:00:00.25Z"))
    h.converge()
    assert h.advance(datetime(2029, 1, 1, tzinfo=UTC) - h.now) == []
    first, *_ = h.advance("1s")
    assert first.time == datetime(2029, 1, 1, 0, 0, 0, 250_000, tzinfo=UTC)
    assert h.now == datetime(2029, 1, 1, 0, 0, 1, tzinfo=UTC)
    assert h.get(CONFIG_MAP, "corner-main") is None


def test_a_key_wakes_only_for_what_its_last_run_read():
    h = shops(shop(), config_map("sale", {"tea": "1"}))
    h.converge()
    h.apply(config_map("sale", {"tea": "2"}))
    h.patch(CONFIG_MAP, "prices", "default", {"metadata": {"labels": {"a": "b"}}})
    assert h.converge() == []

    h.apply(shop(prices="sale"))
    h.converge()
    h.delete(CONFIG_MAP, "prices")
    assert h.converge() == []
    h.apply(config_map("sale", {"tea": "5"}))
    h.converge()
    assert h.get(CONFIG_MAP, "corner-main")["data"] == {"tea": "5"}


def test_a_secret_is_read_live_and_wakes_nothing():
    async def reconcile(self, ctx):
        await ctx.get(SECRET, "login")

    h = Harness(controller(reconcile), objects=job())
    assert [read.live for read in h.reconcile(KEY).reads] == [True]
    h.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}})
    assert h.converge() == []


def test_a_kind_that_comes_to_be_served_wakes_its_readers():
    async def reconcile(self, ctx):
        return Done(f"served: {await ctx.serves(WIDGET)}")

    h = Harness(controller(reconcile), objects=job())
    h.converge()
    h.apply({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}})
    h.converge()
    assert [run.summary for run in h.runs] == ["served: False", "served: True"]
    assert Harness(controller(reconcile), kinds=[WIDGET]).reconcile(KEY).summary == "served: True"


def test_a_kind_that_is_not_served_says_how_to_add_it():
    async def reconcile(self, ctx):
        await ctx.list(WIDGET)

    with pytest.raises(NotSettled, match=r"does not serve Widget\.example\.com\n.* in `kinds`"):
        Harness(controller(reconcile), objects=job()).converge()


def test_an_enqueued_key_runs_after_its_delay():
    other = Key("default", CONFIG_MAP, "other")

    async def reconcile(self, ctx):
        if ctx.key != other:
            ctx.enqueue(other, reason="it is next", after=timedelta(seconds=5))

    h = Harness(controller(reconcile), objects=job())
    assert [run.enqueued for run in h.advance("4s")] == [[other]]
    assert [run.key for run in h.advance("1s")] == [other]


@pytest.mark.parametrize(
    "pausing",
    [
        config_map(CONFIG_MAP_NAME, {"shop": "why"}, namespace="oarlock-system"),
        config_map("default", annotations={ANNOTATION: "why"}) | {"kind": NAMESPACE.name},
    ],
    ids=["the controller", "the namespace"],
)
def test_a_pause_makes_runs_dry_until_it_is_lifted(pausing):
    h = shops(shop(), pausing)
    [run] = h.converge()
    assert (run.dry_run, len(run.writes), h.writes) == (True, 4, [])
    h.delete(pausing["kind"], pausing["metadata"]["name"], "oarlock-system")
    h.converge()
    assert len(h.writes) == 4


def test_settings_and_a_conflicting_controller_hold_it_back():
    assert shops(shop(), settings={"namespaces": "other"}).converge() == []
    assert shops(shop(), settings={"observe_only": True}).reconcile(CORNER).dry_run

    async def conflict(self):
        return "another is installed"

    assert Harness(controller(nothing, conflicting_controller=conflict)).reconcile(KEY).dry_run


def test_background_work_follows_the_clock_and_the_objects():
    async def start(self):
        pods = self.service.mirror(POD, lambda obj: obj)

        async def count():
            while True:
                await asyncio.sleep(60)
                ctx = await self.service.context(Key("default", CONFIG_MAP, "job"))
                data = {"pods": str(len(pods.in_namespace("default")))}
                await ctx.patch(await ctx.object(), {"data": data}, reason="count")

        self.service.tasks.keep_running(count, "count")

    h = Harness(controller(nothing, start=start), objects=[job(), pod("a")])
    h.advance("90s")
    h.apply(pod("b"))
    h.advance("30s")
    assert [write.body["data"]["pods"] for write in h.writes] == ["1", "2"]


def test_the_clock_waits_for_a_thread():
    async def reconcile(self, ctx):
        async with asyncio.timeout(20):
            await asyncio.to_thread(time.sleep, 0.01)
            with ThreadPoolExecutor(1) as pool:
                await asyncio.wrap_future(pool.submit(time.sleep, 0.01))

    h = Harness(controller(reconcile))
    run = h.reconcile(KEY)
    assert (run.outcome, h.now) == ("done", run.time)


def test_the_clock_waits_for_a_process():
    async def reconcile(self, ctx):
        await (await asyncio.create_subprocess_exec(sys.executable, "-c", "")).wait()

    h = Harness(controller(reconcile))
    run = h.reconcile(KEY)
    assert (run.outcome, h.now) == ("done", run.time)


def test_the_settings_are_those_that_the_class_names():
    class Own(ServiceSettings):
        colour: str = "red"

    class Painter(Controller[Own]):
        name, main_kind = "painter", CONFIG_MAP

        async def reconcile(self, ctx):
            return Done(self.settings.colour)

    assert Harness(Painter, settings={"colour": "blue"}).reconcile(KEY).summary == "blue"


def test_rules_cannot_be_checked_on_dry_runs_alone():
    async def reconcile(self, ctx):
        pass

    h = Harness(controller(reconcile), objects=[job()], settings={"observe-only": True})
    with pytest.raises(RuleBroken, match="every run was dry"):
        h.check()


def test_the_clock_waits_for_a_server_of_the_test():
    answers = []

    async def ask(port):
        async with aiohttp.request("OPTIONS", f"http://127.0.0.1:{port}/") as answer:
            answers.append(answer.status)

    async def reconcile(self, ctx):
        await ask(server.server_port)
        self.service.tasks.spawn(ask(server.server_port))

    with http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            run = Harness(controller(reconcile)).reconcile(KEY)
        finally:
            server.shutdown()
    assert (run.outcome, answers) == ("done", [501, 501])


async def test_it_works_inside_an_async_test():
    with shops(shop()) as h:
        assert len(h.check(CORNER)) == 4
    await asyncio.sleep(0)
    assert h.get(Shop, "corner").status.shelves == 1
    with pytest.raises(InvalidInput, match="the harness is closed"):
        h.converge()


def test_the_controller_stops_at_a_restart_and_after_its_harness_is_dropped():
    calls = []

    async def start(self):
        calls.append("start")

    async def stop(self):
        calls.append("stop")

    async def reconcile(self, ctx):
        raise Terminal("a traceback must not keep the harness alive")

    h = Harness(controller(reconcile, start=start, stop=stop), objects=job())
    h.converge()
    h.restart()
    assert len(h.converge()) == 1
    del h
    gc.collect()
    assert calls == ["start", "stop", "start"]  # the collector's thread may hold any lock
    Harness(controller(nothing))
    assert calls == ["start", "stop", "start", "stop"]


def test_a_start_that_fails_or_hangs_is_reported():
    async def fail(self):
        raise InvalidInput("the routes file is missing")

    async def hang(self):
        await asyncio.Event().wait()

    with pytest.raises(InvalidInput, match="the routes file is missing"):
        Harness(controller(nothing, start=fail)).converge()
    with pytest.raises(NotSettled, match=r"start\(\) has not ended within 30s"):
        Harness(controller(nothing, start=hang)).converge()


@pytest.mark.parametrize(
    ("patch", "options", "what"),
    [
        ({}, {"subresource": "ephemeralcontainers"}, "pods/a/ephemeralcontainers"),
        ({"spec": {"$retainKeys": []}}, {"type": "strategic"}, "directive .retainKeys"),
    ],
)
def test_what_is_not_imitated_fails_the_test_even_if_it_is_caught(patch, options, what):
    async def reconcile(self, ctx):
        try:
            await ctx.patch(await ctx.get(POD, "a"), patch, reason="try", **options)
        except Exception:
            return Done("never mind")

    with pytest.raises(NotImitated, match=what):
        Harness(controller(reconcile), objects=pod("a")).reconcile(KEY)


def test_objects_are_stored_as_given_and_stay_the_tests_own():
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "absent", "uid": "1"}
    given = in_default(pod("a"))
    given["metadata"] |= {"uid": "2", "ownerReferences": [owner]}
    given["metadata"]["deletionTimestamp"] = datetime(2026, 1, 1, tzinfo=UTC)
    h = Harness(controller(nothing), objects=[given])
    given["status"]["phase"] = h.get(POD, "a")["status"]["phase"] = "Failed"
    h.patch("Pod", "a", "default", {"metadata": {"labels": {"a": "b"}}})
    h.converge()

    stored = h.get(POD, "a")
    assert (stored["metadata"]["uid"], stored["status"]["phase"]) == ("2", "Running")
    assert stored["metadata"]["deletionTimestamp"] == "2026-01-01T00:00:00Z"


def test_a_typed_object_is_applied_without_its_default_status():
    corner = Shop(metadata={"name": "corner"}, spec=ShopSpec())
    h = shops(corner)
    h.converge()
    corner.spec.size = "large"
    h.apply(corner)
    [stored] = h.list(Shop)
    assert (stored.spec.size, stored.metadata.generation, stored.status.shelves) == ("large", 2, 1)


def test_an_object_that_does_not_fit_reaches_the_controller():
    run = shops(shop(size="huge")).reconcile(CORNER)
    assert run.outcome == "terminal"
    assert "spec.size" in run.summary


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_objects_come_from_a_file_as_it_was_saved(tmp_path, encoding):
    item = "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {a: é}}"
    text = f"---\r\n{item % 'a'}\r\n---\r\n---\r\nkind: List\r\nitems: [{item % 'b'}]\r\n"
    (tmp_path / "objects.yaml").write_bytes(text.encode(encoding))
    h = Harness(controller(nothing), objects=tmp_path / "objects.yaml")
    assert [obj["data"] for obj in h.list(CONFIG_MAP)] == [{"a": "é"}] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"objects": [{"kind": "Pod"}]}, "an object needs apiVersion"),
        ({"objects": [config_map("")]}, "an object needs metadata.name"),
        ({"objects": "pods.yaml"}, "'pods.yaml' is not a dict, a Resource or a Path"),
        ({"objects": config_map("a", {"a": object()})}, "is not JSON"),
        ({"objects": config_map("a", labels={"a": True})}, "Expected `str`, got `bool`.*labels"),
        ({"objects": shop() | {"apiVersion": "harness.example.com/v2"}}, "only v1 is served"),
        ({"now": datetime.fromisoformat("2026-01-01T00:00")}, "needs a time zone"),
        ({"now": "noon"}, "'noon' is not a time"),
        ({"settings": {"observeonly": True}}, "did you mean observe_only"),
        ({"settings": {"concurrency": 0}}, "bad setting concurrency"),
        ({"kinds": ["Widget"]}, "neither a Kind nor"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InvalidInput, match=message):
        Harness(ShopController, **options)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda h: h.reconcile("corner"), InvalidInput, "namespace/name for a Shop"),
        (lambda h: h.reconcile(), InvalidInput, "a key is needed"),
        (lambda h: h.reconcile("default/Pod/a"), InvalidInput, "shop has no Pod keys"),
        (lambda h: h.advance(timedelta(seconds=-1)), InvalidInput, "cannot go back"),
        (lambda h: h.advance(5), InvalidInput, "'5' is not a duration"),
        (lambda h: h.get("Confgmap", "a"), NotServed, "did you mean ConfigMap"),
        (lambda h: h.delete(Shop, "none"), NotFound, "none not found"),
        (lambda h: Harness(h), InvalidInput, "not a subclass of oarlock.Controller"),
    ],
)
def test_a_bad_call_is_named_and_spoils_nothing(call, error, message):
    h = shops(shop())
    with pytest.raises(error, match=message):
        call(h)
    assert len(h.check()) == 4


def test_importing_it_loads_neither_the_sandbox_nor_a_test_library():
    code = "import sys; from oarlock.testing import Harness; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "oarlock.offline.store" in loaded
    assert not {"oarlock.sandbox", "pytest", "looptime", "hypothesis"} & set(loaded)
