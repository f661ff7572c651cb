"""Answers that go with a key: they save reads, and never cost a wake-up."""

import asyncio
import random

import pytest

from oarlock.keys import POD, Key
from oarlock.queries import Query
from oarlock.selectors import Selector
from oarlock_gateway.dispatch.streams.guesses import QueryGuesses
from tests.support.gateway.in_memory import THING, Installation

pytestmark = pytest.mark.looptime


def reader(seen):
    """Waits, reads the objects that its own names, and waits again."""

    async def reconcile(ctx):
        own = await ctx.object()
        await asyncio.sleep(own.get("before", 0))
        values = {name: (await ctx.get(THING, name) or {}).get("value") for name in own["reads"]}
        await asyncio.sleep(own.get("after", 0))
        seen[ctx.key.name] = values

    return reconcile


async def test_a_key_gets_what_it_read_last_time_and_a_new_key_what_another_did():
    seen = {}
    async with Installation(reader(seen)) as it:
        it.api.set("shared", value=0)
        it.api.set("key1", reads=["key1-child", "shared"])
        await asyncio.sleep(1)
        asked = it.stream_reads()
        it.api.set("shared", value=1)
        it.api.set("key2", reads=["key2-child", "shared"])
        await asyncio.sleep(1)
        assert seen["key1"] == {"key1-child": None, "shared": 1}
        assert seen["key2"] == {"key2-child": None, "shared": 1}
        assert it.stream_reads() == asked


@pytest.mark.parametrize(("reads", "runs"), [(["shared"], 2), ([], 1)], ids=["used", "not used"])
async def test_a_change_after_the_sending_wakes_the_key_only_if_it_used_the_answer(reads, runs):
    async with Installation(reader({})) as it:
        it.api.set("key1", reads=["shared"])
        await asyncio.sleep(1)
        it.api.set("key2", reads=reads, before=2)
        await asyncio.sleep(1)
        assert it.sent_ahead() == ["shared"]
        it.api.set("shared", value=1)
        await asyncio.sleep(5)
        assert it.runs.count("key2") == runs
        assert [query.name for query in it.state("key2").dependencies] == reads


@pytest.mark.parametrize("first", ["shared", "other"], ids=["a repeat", "after a later read"])
async def test_a_run_never_goes_back_to_an_answer_that_is_older_than_one_it_had(first):
    values = []

    async def reconcile(ctx):
        if (await ctx.object()).get("slow"):
            await asyncio.sleep(2)
            await ctx.get(THING, first)
        values.append((await ctx.get(THING, "shared"))["value"])

    async with Installation(reconcile) as it:
        it.api.set("shared", value="old")
        it.api.set("key")
        await asyncio.sleep(1)
        it.api.set("key", slow=True)
        await asyncio.sleep(1)
        it.api.set("shared", value="new")
        await asyncio.sleep(2)
        assert (it.sent_ahead()[0], values) == ("shared", ["old", "new"])


@pytest.mark.parametrize("seed", range(100))
async def test_every_key_ends_on_the_present_state_however_changes_and_runs_interleave(seed):
    """Each burst ends in silence, so that no later change makes up for a lost wake-up."""
    rng, seen, reads = random.Random(seed), {}, {}

    def delay():
        return rng.choice([0, 0.001, 0.01, 0.1])

    async with Installation(reader(seen), latency=rng.choice([0.001, 0.02]), concurrency=4) as it:
        for _ in range(10):
            for _ in range(rng.randint(1, 6)):
                source, chance = rng.choice("xyz"), rng.random()
                if chance < 0.45:
                    name = f"key{rng.randint(0, len(reads))}"
                    reads[name] = rng.sample("xyz", rng.randint(0, 3))
                    it.api.set(name, reads=reads[name], before=delay(), after=delay())
                elif chance < 0.85:
                    it.api.set(source, value=rng.random())
                elif chance < 0.97 and source in it.api.objects:
                    it.api.delete(source)
                elif it.peer.streams:
                    it.peer.streams[-1].cut()
                await asyncio.sleep(delay())
            await asyncio.sleep(3)
            values = {name: it.api.objects.get(name, {}).get("value") for name in "xyz"}
            assert seen == {key: {name: values[name] for name in reads[key]} for key in reads}
            for key, names in reads.items():
                assert {query.name for query in it.state(key).dependencies} == set(names)
        assert len(it.cache.existing(THING).dependencies) == len(set().union(*reads.values()))
        assert it.sent_ahead()


@pytest.mark.parametrize(
    ("asked", "guessed"),
    [
        (Query(POD, "old", "web-0"), Query(POD, "new", "api-0")),
        (Query(POD, "system", "settings"), Query(POD, "system", "settings")),
        (Query(POD, where=(("spec", "app"), "web")), Query(POD, where=(("spec", "app"), "api"))),
        (
            Query(POD, "old", selector=Selector.parse("app=web,tier")),
            Query(POD, "new", selector=Selector.parse("app=api,tier")),
        ),
    ],
    ids=["a child's name", "a constant", "a field", "a selector"],
)
def test_a_guess_has_the_new_keys_namespace_and_name(asked, guessed):
    guesses = QueryGuesses()
    guesses.learn(Key("old", THING, "web"), [asked])
    assert guesses.guess(Key("new", THING, "api")) == [guessed]
    assert guesses.guess(Key("new", POD, "api")) == []
