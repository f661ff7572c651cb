"""What the gateway holds and shows of the items that reconciles report."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from oarlock import POD, Attention, Key, times
from oarlock.attention import held_after
from oarlock.rpc.access import LOCAL, Caller
from oarlock.v1 import controller_pb2, gateway_pb2
from oarlock_gateway.api import attention
from oarlock_gateway.causes import Cause, Source
from tests.support.gateway.in_memory import THING, Installation, key

pytestmark = pytest.mark.looptime

START = datetime(2020, 1, 1, tzinfo=UTC)


class Reader(Caller):
    def __init__(self, *scopes):
        self._scopes, self.questions = scopes, 0

    async def may_know(self, kind, namespace):
        self.questions += 1
        return (kind, namespace) in self._scopes


async def reconcile(ctx):
    thing = await ctx.object() or {}
    if "wrong" in thing:
        about = Key(thing["pod_in"], POD, "p") if "pod_in" in thing else ""
        grace = timedelta(hours=thing.get("grace", 0))
        ctx.report(Attention(thing["wrong"], about, grace=grace))


async def status_of(it, caller=LOCAL, namespace=""):
    await asyncio.sleep(1)
    status = gateway_pb2.ControllerStatus()
    await attention.add_to(status, it.dispatcher, namespace, caller)
    return status


async def problems(it, *arguments):
    status = await status_of(it, *arguments)
    assert status.attention_count == len(status.attention)
    return sorted(item.problem for item in status.attention)


async def test_items_follow_the_object_and_come_back_with_a_new_leader():
    async with Installation(reconcile) as it:
        it.api.set("key-1", wrong="broken")
        it.api.set("key-2", wrong="only for a moment so far", grace=1)
        assert await problems(it) == ["broken"]
        [item] = await attention.of_key(it.dispatcher, key("key-1"), LOCAL)
        assert (
            item.command == ["oarlock", "why", item.object] == ["oarlock", "why", str(key("key-1"))]
        )
        assert not it.dispatcher.runner.history.of(item.object)[0].result.attention

        await it.dispatcher.step_down()
        it.dispatcher.lead()
        early = gateway_pb2.ControllerStatus()
        await attention.add_to(early, it.dispatcher, "", LOCAL)
        assert (early.attention_count, early.unchecked) == (0, 2)
        assert await problems(it) == ["broken"]
        assert (await status_of(it)).unchecked == 0

        it.api.set("key-1", wrong=None)
        assert await problems(it) == []


async def test_a_preview_returns_its_items_and_leaves_those_that_are_held():
    words = ["held"]

    async def report(ctx):
        ctx.report(Attention(words[0]))

    async with Installation(report) as it:
        it.peer.Reconcile = lambda request, **_: it.peer._servicer.reconcile_from_stream(
            request, None, None
        )
        it.api.set("key")
        assert await problems(it) == ["held"]
        words[0] = "previewed"
        result = await it.dispatcher.preview(key("key"), Cause(Source.TRIGGER, "test"))
        assert [item.problem for item in result.attention] == ["previewed"]
        assert await problems(it) == ["held"]


@pytest.mark.parametrize(
    ("scopes", "namespace", "shown"),
    [
        pytest.param([(THING, ""), (POD, "")], "", ["of a pod", "of the key"], id="everything"),
        pytest.param([(THING, ""), (POD, "")], "b", ["of a pod"], id="narrowed"),
        pytest.param([(THING, "a"), (POD, "b")], "", ["of a pod", "of the key"], id="both places"),
        pytest.param([(THING, "a"), (POD, "a")], "", ["of the key"], id="not the object"),
        pytest.param([(POD, "")], "", [], id="not the key"),
    ],
)
async def test_a_caller_is_shown_and_counted_only_what_it_may_read(scopes, namespace, shown):
    async with Installation(reconcile) as it:
        it.api.set("key-1", wrong="of the key")
        it.api.set("key-2", wrong="of a pod", pod_in="b")
        assert await problems(it, Reader(*scopes), namespace) == shown


async def test_of_ten_thousand_the_newest_are_listed_after_one_question():
    async with Installation(reconcile) as it:
        for number in range(10_000):
            state = it.dispatcher.scheduler.key_states.get_or_create(Key(f"n{number}", THING, "x"))
            state.attention = [Attention(str(number), since=START + timedelta(seconds=number))]
        caller = Reader((THING, ""))
        status = await status_of(it, caller)
        assert (status.attention_count, caller.questions) == (10_000, 1)
        assert [int(item.problem) for item in status.attention] == list(range(9999, 9979, -1))


def test_a_controller_without_the_sdk_cannot_break_the_gateway_with_an_item():
    response = controller_pb2.ReconcileResponse(outcome=controller_pb2.OUTCOME_DONE)
    response.attention.add(object="no key")
    response.attention.add().since_time.seconds = 1 << 60
    response.attention.add(problem="a\x1b" * 5000, command=["x" * 100_000])
    response.attention.extend([controller_pb2.Attention(problem="more")] * 1000)
    held = held_after(response, key("key"), (), times.now)
    assert all("malformed" in item.problem for item in held[:2])
    assert held[2].problem.isprintable()
    assert sum(item.to_proto().ByteSize() for item in held) < 10_000
