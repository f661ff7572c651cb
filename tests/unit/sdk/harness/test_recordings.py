"""A recording, made by the real runtime, becomes a test."""

import asyncio
import itertools
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from oarlock import Done, Selector
from oarlock.keys import CONFIG_MAP, POD
from oarlock.offline.service import OfflineService
from oarlock.offline.store import Store
from oarlock.offline.transport import MemoryTransport
from oarlock.recording.file import load
from oarlock.resources.crd import crd_of
from oarlock.runtime.servicer import ControllerServicer
from oarlock.testing import Harness, NotRecorded
from oarlock.v1.controller_pb2 import ReconcileRequest
from tests.support.harness.controllers import KEY, controller, in_default, job
from tests.support.harness.objects import config_map, pod
from tests.support.harness.shop import Shop, ShopController, shop

THEN = datetime(2026, 3, 1, 17, tzinfo=UTC)


@pytest.fixture
def record(tmp_path):
    async def respond(cls, key, objects, settings):
        store = Store(lambda: THEN)
        for obj in (crd_of(Shop), *map(in_default, objects)):
            store.load(obj, "test")
        transport = MemoryTransport(store)
        service = OfflineService(cls, cls.settings_type(**settings), transport, lambda: THEN)
        request = ReconcileRequest(key=key, record=True)
        call = SimpleNamespace(invocation_metadata=lambda: ())
        return await ControllerServicer(cls(service)).Reconcile(request, call)

    def record(cls, key, *objects, **settings):
        path = tmp_path / "incident.json"
        path.write_text(asyncio.run(respond(cls, key, objects, settings)).recording.text)
        return path

    return record


@pytest.fixture
def incident(record):
    objects = [shop(closes="2026-03-01T18:00:00Z"), config_map("prices", {"tea": "3"})]
    return record(ShopController, "default/corner", *objects, config_map("sale", {"tea": "1"}))


def test_it_makes_the_recorded_writes_at_the_recorded_time_and_goes_on(incident):
    h = Harness.from_recording(ShopController, incident)

    run = h.reconcile()

    assert (run.time, run.requeue_after) == (THEN, timedelta(hours=1))
    assert [(w.verb, str(w.key), w.reason) for w in run.writes] == [
        (w.verb, w.object, w.reason) for w in load(incident).result.writes
    ]
    assert h.get(CONFIG_MAP, "corner-main")["data"] == {"tea": "3"}
    h.advance("1h")
    assert h.get(CONFIG_MAP, "corner-main") is None
    assert len(h.check()) == 5


def test_what_was_not_recorded_never_seems_absent(incident):
    h = Harness.from_recording(ShopController, incident)
    h.patch(Shop, "corner", "default", {"spec": {"prices": "sale"}})
    with pytest.raises(NotRecorded, match=r"the ConfigMap sale in default .* is not in the"):
        h.converge()

    h.apply(config_map("sale", {"tea": "2"}))
    h.converge()
    assert h.get(CONFIG_MAP, "corner-main")["data"] == {"tea": "2"}


def test_a_test_can_say_that_nothing_else_exists(incident):
    objects = shop(prices="sale")
    h = Harness.from_recording(ShopController, incident, objects=objects, complete=[CONFIG_MAP])
    assert h.reconcile().summary == "there is no ConfigMap sale"


def test_a_field_that_was_not_recorded_never_seems_absent(record):
    def reading(*fields):
        async def reconcile(self, ctx):
            return Done(str(await ctx.list(POD, fields=fields)))

        return controller(reconcile)

    path = record(reading("status.phase"), KEY, pod("a"))
    assert "Running" in Harness.from_recording(reading("status.phase"), path).reconcile().summary
    with pytest.raises(NotRecorded, match=r"spec\.nodeName"):
        Harness.from_recording(reading("spec.nodeName"), path).reconcile()
    h = Harness.from_recording(reading("spec.nodeName"), path, objects=pod("a"))
    assert "node-1" in h.reconcile().summary


@pytest.mark.parametrize(
    "query",
    [
        {"selector": {"app": "web"}},
        {"selector": Selector.parse("app in (db,web),tier")},
        {"where": ("spec.nodeName", "node-1")},
    ],
)
def test_an_object_is_found_again_by_a_field_that_was_not_read(record, query):
    async def reconcile(self, ctx):
        found = await ctx.list(POD, fields=["status.phase"], **query)
        exact = await ctx.list(POD, fields=["status.phase"], selector={"app": "web"})
        return Done(f"{len(found)} {len(exact)}")

    path = record(controller(reconcile), KEY, pod("a", {"app": "web", "tier": "front"}))
    assert Harness.from_recording(controller(reconcile), path).reconcile().summary == "1 1"


def test_only_its_key_runs_with_its_inputs_and_settings_and_no_start(record):
    tickets, starts = itertools.count(7), []

    async def start(self):
        starts.append(self)

    async def reconcile(self, ctx):
        jobs = await ctx.list(CONFIG_MAP)
        ticket = await ctx.input("the ticket", int, lambda: next(tickets))
        return Done(f"{len(jobs)} {ticket} {self.settings.system_namespace}")

    jobs = controller(reconcile, start=start)
    path = record(jobs, KEY, job(), job("other"), system_namespace="ops")

    assert [run.summary for run in Harness.from_recording(jobs, path).converge()] == ["2 7 ops"]
    assert starts == []
    changed = Harness.from_recording(jobs, path, settings={"system-namespace": "new"}, start=True)
    assert (changed.reconcile().summary, len(starts)) == ("2 7 new", 1)


def test_an_object_that_was_paused_for_its_recording_is_written_to(record):
    paused = shop()
    paused["metadata"]["annotations"] = {"oarlock.dev/paused": "to record it"}
    incident = record(ShopController, "default/corner", paused, config_map("prices", {"tea": "3"}))
    h = Harness.from_recording(ShopController, incident)
    assert h.reconcile().writes == h.writes != []
