"""What a service puts in a recording, and what a replay makes of it."""

import asyncio
import base64
import hashlib
import itertools
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from oarlock import Done, Forbidden, Kind, limits
from oarlock.errors import InvalidInput
from oarlock.keys import CONFIG_MAP, POD, SECRET, SERVICE
from oarlock.offline.service import OfflineService
from oarlock.offline.store import Store
from oarlock.offline.transport import MemoryTransport
from oarlock.recording.file import loads
from oarlock.recording.replay import replay
from oarlock.rpc.access import CALLER, Caller
from oarlock.rpc.handlers import RpcError
from oarlock.runtime.servicer import ControllerServicer
from oarlock.v1.controller_pb2 import Dispatch, ReconcileRequest
from tests.support.recording.mailer import Mailer, MailerSettings, config_map, password_of, secret

NOW = datetime(2026, 1, 31, 10, tzinfo=UTC)
PASSWORD = "correct-horse"
SMTP = secret("smtp", password=PASSWORD)
ADA = config_map("ada", labels={"role": "person"}, city="London")


class Denied(Caller):
    name = "eve"

    def __init__(self, *kinds):
        self._kinds = kinds

    async def may_read(self, kind, namespace):
        return kind not in self._kinds

    may_get = may_know = may_read


async def respond(mode, *objects, controller=Mailer, caller=None, request=None, **settings):
    ticks = (NOW + timedelta(seconds=second) for second in itertools.count())
    store = Store(lambda: NOW)
    for obj in (config_map("job", mode=mode), *objects):
        store.load(obj, "test")
    before = dict(store.objects)
    transport = MemoryTransport(store)
    service = OfflineService(controller, MailerSettings(**settings), transport, ticks.__next__)
    CALLER.set(caller or Caller())
    response = await ControllerServicer(controller(service)).Reconcile(
        ReconcileRequest(key="shop/job", record=True, **request or {}),
        SimpleNamespace(invocation_metadata=lambda: ()),
    )
    assert store.objects == before
    return response


async def record(*arguments, controller=Mailer, **options):
    """The file's text, and its replay on the same code."""
    text = (await respond(*arguments, controller=controller, **options)).recording.text
    return text, await replay(controller, loads(text))


def doing(reconcile):
    return type("Custom", (Mailer,), {"custom": lambda self, ctx, own: reconcile(ctx)})


async def test_a_replay_has_the_reads_time_inputs_and_settings_of_the_run():
    text, result = await record("greet", ADA, greeting="Hi", interval="5s")
    [write] = result.replayed.writes
    date = loads(text).time.isoformat()
    assert write.body["data"] == {"text": "Hi, ada", "number": "42", "date": date}
    assert (result.verdict, result.replayed.requeue_after) == ("same", "5s")


async def test_what_is_asked_twice_is_answered_in_order():
    numbers = itertools.count()

    async def reconcile(ctx):
        asked = [await ctx.input("next", int, numbers.__next__) for _ in range(3)]
        return Done(f"{asked} {[(ctx.clock() - ctx.now).seconds for _ in range(2)]}")

    _, result = await record("custom", controller=doing(reconcile))
    assert result.recorded.summary == result.replayed.summary == "[0, 1, 2] [1, 2]"


async def test_changing_an_object_or_a_body_afterwards_changes_no_record():
    async def reconcile(ctx):
        ada = await ctx.get(CONFIG_MAP, "ada")
        for _ in range(2):
            ada["data"]["city"] += "!"
            await ctx.apply(ada, reason="move")

    _, result = await record("custom", ADA, controller=doing(reconcile))
    assert [w.body["data"]["city"] for w in result.recorded.writes] == ["London!", "London!!"]
    assert result.verdict == "same"


async def test_failed_reads_and_inputs_fail_again():
    widget = Kind("Widget", "example.test", "v1")

    def refuse():
        raise Forbidden(403, {"message": "not today"})

    async def reconcile(ctx):
        found = await ctx.list(widget, optional=True), await ctx.serves(widget)
        try:
            await ctx.input("permission", str, refuse)
        except Forbidden as error:
            return Done(f"{found} {error.message}")

    _, result = await record("custom", controller=doing(reconcile))
    assert result.replayed.summary == "([], False) not today"


async def test_a_crash_is_recorded_and_comes_again():
    _, result = await record("copy")  # there is no Secret
    assert (result.verdict, type(result.error)) == ("same", TypeError)


@pytest.mark.parametrize("mode", ["copy", "derive", "follow"])
async def test_nothing_of_a_secrets_data_is_saved(mode):
    applied = '{"data":{"password":"older-horse"}}'
    annotated = secret("smtp", password=PASSWORD)
    annotated["metadata"]["annotations"] = {
        "kubectl.kubernetes.io/last-applied-configuration": applied,
        "kapp.k14s.io/original": applied,
    }
    text, result = await record(mode, annotated)
    digest = hashlib.sha256(PASSWORD.encode()).hexdigest()
    for form in ("horse", "HORSE", "esroh", SMTP["data"]["password"], digest):
        assert form not in text
    assert loads(text).left_out[0].startswith("the data of the Secret smtp in shop")
    assert result.verdict == ("unknown" if mode == "follow" else "same")


async def test_the_caller_is_still_shown_the_true_dry_run():
    response = await respond("derive", SMTP)
    assert PASSWORD.upper() in response.actions[0].patch
    assert "the true result: that of a run on the stand-ins is saved" in response.recording.left_out


async def test_the_controller_that_serves_never_sees_a_stand_in():
    instances = []

    class Remembering(Mailer):
        async def remember(self, ctx, own):
            instances.append(self)
            self.password = await password_of(ctx)

    await respond("remember", SMTP, controller=Remembering)
    assert [each.password for each in instances] == [PASSWORD, "left-out-1"]


async def test_a_run_that_a_stand_in_breaks_is_not_saved_as_a_failure():
    async def reconcile(ctx):
        return Done(f"port {int(await password_of(ctx))}")

    text, result = await record(
        "custom", secret("smtp", password="12345678"), controller=doing(reconcile)
    )
    assert "12345678" not in text
    assert (result.recorded.outcome, result.verdict) == ("stopped", "unknown")


async def test_a_copy_that_was_up_to_date_still_is():
    text, result = await record(
        "copy", SMTP, config_map("client", url=f"smtp://me:{PASSWORD}@relay")
    )
    assert PASSWORD not in text
    assert (result.replayed.summary, result.replayed.writes) == ("it has left-out-1", [])


async def test_an_ensured_secret_that_was_up_to_date_still_is():
    async def reconcile(ctx):
        await ctx.ensure(secret("copy", password=await password_of(ctx)))

    first = await respond("custom", SMTP, controller=doing(reconcile))
    copy = loads(first.recording.text).result.writes[0].body | {"data": SMTP["data"]}
    text, result = await record("custom", SMTP, copy, controller=doing(reconcile))
    assert SMTP["data"]["password"] not in text
    assert (result.verdict, result.replayed.writes) == ("same", [])


async def test_values_that_are_also_names_spoil_nothing():
    values = {"password": PASSWORD, "namespace": "shop", "user": "client", "retries": "1"}
    _, result = await record("copy", secret("smtp", **values), config_map("client", url="old"))
    assert [write.object for write in result.replayed.writes] == [
        "shop/ConfigMap/client",
        "shop/Secret/copy",
    ]
    assert result.verdict == "same"


async def test_neither_a_new_secret_nor_a_credential_of_the_settings_is_saved():
    text, result = await record("invent", login="open-sesame")
    for hidden in ("a-new-password", base64.b64encode(b"a-new-password").decode(), "open-sesame"):
        assert hidden not in text
    assert result.replayed == result.recorded


@pytest.mark.parametrize(("mode", "kind"), [("greet", SERVICE), ("copy", SECRET)])
async def test_a_read_that_the_caller_may_not_make_stops_a_replay(mode, kind):
    text, result = await record(mode, SMTP, caller=Denied(kind))
    assert "horse" not in text
    assert (result.verdict, result.replayed.writes) == ("unknown", [])
    assert result.replayed.summary.endswith(
        f"was left out: eve may not get {kind} in the namespace shop"
    )


@pytest.mark.parametrize("kind", [POD, SECRET])
async def test_an_input_is_left_out_for_what_it_reveals(kind):
    async def reconcile(ctx):
        return Done(await ctx.input("a fact", str, lambda: "private", reveals=[kind]))

    text, result = await record("custom", controller=doing(reconcile), caller=Denied(POD))
    assert "private" not in text
    assert result.replayed.summary.startswith("the input 'a fact' was left out")


async def test_a_write_that_the_caller_may_not_see_is_left_out():
    async def reconcile(ctx):
        await ctx.create(config_map("private") | {"kind": "Service"}, reason="make it")

    text, result = await record("custom", controller=doing(reconcile), caller=Denied(SERVICE))
    assert "private" not in text
    assert (result.verdict, [pair.state for pair in result.writes]) == ("unknown", ["unknown"])


async def test_a_missing_read_counts_though_it_is_swallowed():
    async def gathered(ctx):
        await asyncio.gather(ctx.list(POD), return_exceptions=True)

    async def grouped(ctx):
        async with asyncio.TaskGroup() as group:
            group.create_task(ctx.list(POD))

    text, _ = await record("custom", controller=doing(lambda ctx: asyncio.sleep(0)))
    for reconcile in (gathered, grouped):
        result = await replay(doing(reconcile), loads(text))
        assert result.replayed.summary == "the list of Pod in shop is not in the recording"


async def test_refusals(monkeypatch):
    with pytest.raises(InvalidInput, match="cannot go with `dispatch`"):
        await respond("greet", request={"dispatch": Dispatch(run_id="a.1")})
    monkeypatch.setattr(limits, "RECORDING_BYTES", 1 << 20)
    with pytest.raises(RpcError, match="over the limit of 1 MiB"):
        await respond("greet", config_map("big", labels={"role": "person"}, text="x" * (1 << 20)))
