"""Both ends of a dispatch stream, on virtual time."""

import asyncio

import pytest

from oarlock import Done, limits
from oarlock.rpc.access import Caller, Unauthenticated
from oarlock.util import time_slices
from oarlock_gateway.cache import reads
from oarlock_gateway.dispatch.streams.grants import GRANT_SECONDS
from tests.support.gateway.in_memory import THING, Installation

pytestmark = pytest.mark.looptime


def worker(finished, cancelled=None):
    """Takes as many seconds as its object says."""

    async def reconcile(ctx):
        try:
            await asyncio.sleep((await ctx.object()).get("work", 0))
        except asyncio.CancelledError:
            if cancelled is not None:
                cancelled.append(ctx.key.name)
            raise
        finished.append(ctx.key.name)

    return reconcile


async def test_keys_that_are_due_together_share_a_message_each_way():
    async with Installation(worker([])) as it:
        for number in range(10):
            it.api.set(f"key{number}")
        await asyncio.sleep(1)
        [stream] = it.peer.streams
        assert [len(message.runs) for message in stream.requests.sent] == [10]
        assert [len(message.results) for message in stream.responses.sent] == [10]


async def test_a_lone_key_waits_for_no_batch_and_no_slow_key():
    finished = []
    async with Installation(worker(finished), latency=0.001) as it:
        it.api.set("key-slow", work=20)
        await asyncio.sleep(1)
        it.api.set("key-quick")
        await asyncio.sleep(0.003)
        assert finished == ["key-quick"]
        assert [key.name for key in it.dispatcher.queue.running] == ["key-slow"]


async def test_no_more_keys_are_in_flight_than_the_replica_takes():
    async with Installation(worker([]), concurrency=3) as it:
        for number in range(10):
            it.api.set(f"key{number}", work=2)
        await asyncio.sleep(1)
        assert len(it.runs) == 3
        await asyncio.sleep(10)
        assert len(it.runs) == 10


async def test_a_broken_stream_retries_exactly_the_keys_in_flight():
    finished, cancelled = [], []
    async with Installation(worker(finished, cancelled)) as it:
        it.api.set("key-done")
        it.api.set("key-a", work=5)
        it.api.set("key-b", work=5)
        await asyncio.sleep(1)
        it.runs.clear()
        it.peer.streams[0].cut()
        await asyncio.sleep(10)
        assert sorted(cancelled) == sorted(it.runs) == ["key-a", "key-b"]
        assert sorted(finished) == ["key-a", "key-b", "key-done"]
        assert (len(it.peer.streams), it.state("key-a").failures) == (2, 0)


async def test_a_run_past_its_deadline_is_cancelled_and_the_stream_goes_on():
    cancellations = []

    async def reconcile(ctx):
        while (await ctx.object()).get("stuck") and len(cancellations) < 2:
            try:
                await asyncio.Event().wait()
            except asyncio.CancelledError:  # first the service's own timeout, then the gateway's
                cancellations.append(asyncio.get_running_loop().time())

    async with Installation(reconcile, reconcile_timeout="3s") as it:
        began = asyncio.get_running_loop().time()
        it.api.set("key", stuck=True)
        await asyncio.sleep(6)
        assert [round(moment - began) for moment in cancellations] == [3, 5]
        summaries = [
            run.result.summary for run in it.dispatcher.runner.history.of("a/Thing.example.com/key")
        ]
        assert (summaries, len(it.peer.streams)) == (["nothing to do", "no result in 3 s"], 1)


async def test_a_gateway_that_steps_down_cancels_its_runs():
    cancelled = []
    async with Installation(worker([], cancelled)) as it:
        it.api.set("key", work=20)
        await asyncio.sleep(1)
        await it.dispatcher.step_down()
        await asyncio.sleep(0.01)
        assert cancelled == ["key"]


async def test_a_replica_that_shuts_down_finishes_its_runs_and_takes_no_more():
    finished = []
    async with Installation(worker(finished)) as it:
        it.api.set("key-begun", work=5)
        await asyncio.sleep(1)
        it.peer.stopping.set()
        it.api.set("key-late")
        await asyncio.sleep(10)
        assert (finished, it.dispatcher.queue.depth()) == (["key-begun"], 1)
        it.peer.stopping.clear()
        await asyncio.sleep(2)
        assert it.runs == finished == ["key-begun", "key-late"]


async def test_a_replica_that_has_left_finishes_its_runs_before_its_stream_is_closed():
    finished = []
    async with Installation(worker(finished)) as it:
        it.api.set("key", work=5)
        await asyncio.sleep(1)
        [replica] = it.dispatcher.replicas
        stream = replica.stream()
        it.dispatcher.replicas.set({})
        await asyncio.sleep(5)
        assert (finished, it.dispatcher.queue.depth(), stream.ended) == (["key"], 0, True)


async def test_a_new_token_goes_with_the_next_key_and_only_that():
    async with Installation(worker([])) as it:
        for number, token in enumerate(["first", "first", "second", "second"]):
            it.peer.token = token
            it.api.set(f"key{number}")
            await asyncio.sleep(1)
        sent = [message.authorization for message in it.peer.streams[0].requests.sent]
        assert sent == ["", "", "second", ""]


async def test_each_run_needs_a_token_that_is_still_good():
    class Gateway(Caller):
        good = None  # the header, which the first token goes in

        async def renewed(self, authorization):
            if authorization != self.good:
                raise Unauthenticated("the token has expired")
            return self

    async with Installation(worker([])) as it:
        it.peer.gateway = Gateway()
        it.api.set("key-first")
        await asyncio.sleep(1)
        it.peer.gateway.good = "second"
        it.api.set("key-second")
        await asyncio.sleep(5)
        assert it.runs == ["key-first"]
        it.peer.token = "second"
        await asyncio.sleep(5)
        assert (it.runs, len(it.peer.streams)) == (["key-first", "key-second"], 1)


async def read_source(ctx):
    source = await ctx.get(THING, (await ctx.object())["source"])
    return Done(str(len(source["text"])))


async def test_a_large_answer_gets_a_call_of_its_own():
    async with Installation(read_source) as it:
        it.api.set("small", text="")
        it.api.set("large", text="x" * limits.STREAM_ANSWER_BYTES)
        for number, source in enumerate(["small", "small", "large", "large", "small"]):
            it.api.set("key", source=source, number=number)
            await asyncio.sleep(1)
        assert [query.name for query in it.read_calls] == ["small", "large", "large"]
        assert "large" not in it.sent_ahead()


class Confined(Caller):
    namespaces = ("a",)

    async def may_get(self, kind, namespace):
        return namespace in self.namespaces


async def test_a_right_in_one_namespace_opens_no_other():
    async def reconcile(ctx):
        await ctx.get(THING, "source", namespace=(await ctx.object())["namespace"])

    async with Installation(reconcile) as it:
        it.caller = Confined()
        it.api.set("key", namespace="a")
        await asyncio.sleep(1)
        assert it.state("key").error == ""
        it.api.set("key", namespace="b")
        await asyncio.sleep(1)
        assert "may not get" in it.state("key").error


async def test_a_right_that_is_taken_away_ends_on_the_stream_too():
    async with Installation(read_source) as it:
        it.caller = Confined()
        it.api.set("source", text="")
        it.api.set("key", source="source")
        await asyncio.sleep(1)
        it.caller.namespaces = ()
        for second in range(int(GRANT_SECONDS) + 1):
            it.api.set("key", second=second)
            await asyncio.sleep(1)
        assert "may not get" in it.state("key").error


async def test_a_run_that_shares_a_message_with_its_cancellation_never_begins():
    async with Installation(worker([]), latency=1) as it:
        it.api.set("key-first")
        await asyncio.sleep(0.1)
        it.api.set("key-behind-a-slow-write")
        await asyncio.sleep(0.1)
        await it.dispatcher.step_down()
        await asyncio.sleep(10)
        assert it.runs == ["key-first"]


async def test_a_controllers_own_cancelled_error_fails_its_key_at_once():
    async def reconcile(ctx):
        raise asyncio.CancelledError

    async with Installation(reconcile) as it:
        it.api.set("key")
        await asyncio.sleep(1)
        assert "awaited something that was cancelled" in it.state("key").error


async def test_a_read_that_crashes_the_gateways_end_costs_only_its_key(monkeypatch):
    def find(watch, query, real=reads.find):
        if query.name == "poison":
            raise KeyError("a bug")
        return real(watch, query)

    monkeypatch.setattr(reads, "find", find)
    async with Installation(read_source) as it:
        it.api.set("source", text="")
        it.api.set("key-good", source="source")
        await asyncio.sleep(1)
        it.api.set("key-bad", source="poison")
        await asyncio.sleep(1)
        assert (len(it.peer.streams), it.state("key-bad").error) == (1, "KeyError: 'a bug'")


async def test_no_run_takes_a_kind_that_is_going_for_a_shorter_list(monkeypatch):
    monkeypatch.setattr(time_slices, "SLICE_SECONDS", 0)
    counts = []

    async def reconcile(ctx):
        counts.append(len(await ctx.list(THING)))

    async with Installation(reconcile, latency=0) as it:
        for number in range(60):
            it.api.set(f"key{number}")
        await asyncio.sleep(1)
        counts.clear()
        it.api.served = False
        it.api.end_watches()
        await asyncio.sleep(5)
        assert (len(it.cache.existing(THING).store), counts) == (0, [])
