import asyncio
import random

import pytest

from oarlock_gateway.causes import Cause, Source
from oarlock_gateway.dispatch.queue import WorkQueue
from tests.support.gateway.builders import EVENT, RESYNC, key

pytestmark = pytest.mark.looptime


def one_shard():
    return WorkQueue(lambda key: 0, lambda: None)


def drain(queue, shard=0):
    names = []
    while job := queue.take(shard):
        names.append(job.key.name)
        queue.done(job.key)
    return names


async def test_adds_merge_and_keep_their_place():
    queue = one_shard()
    for name in "abab":
        queue.add(key(name), EVENT)
    assert drain(queue) == ["a", "b"]


async def test_a_key_added_while_it_runs_waits_for_that_run():
    queue = one_shard()
    queue.add(key("a"), EVENT)
    queue.take(0)
    queue.add(key("a"), EVENT)
    assert queue.take(0) is None
    queue.done(key("a"))
    assert drain(queue) == ["a"]


async def test_a_change_overtakes_a_resync_even_of_its_own_key():
    queue = one_shard()
    for number in range(1000):
        queue.add(key(number), RESYNC)
    queue.add(key("changed"), EVENT)
    queue.add(key(999), EVENT)
    assert drain(queue)[:3] == ["changed", "999", "0"]


async def test_changes_cannot_starve_a_resync():
    queue = one_shard()
    queue.add(key("resync"), RESYNC)
    for number in range(100):
        queue.add(key(number), EVENT)
    assert drain(queue).index("resync") == 9


@pytest.mark.parametrize("delays", [(5, 60), (60, 5)])
async def test_the_earliest_timer_wins_and_fires_once(delays):
    queue = one_shard()
    for delay in delays:
        queue.add(key("a"), EVENT, delay)
    await asyncio.sleep(4.9)
    assert drain(queue) == []
    await asyncio.sleep(0.2)
    assert drain(queue) == ["a"]
    await asyncio.sleep(100)
    assert key("a") not in queue


async def test_the_weightiest_cause_gets_the_credit():
    queue, trigger = one_shard(), Cause(Source.TRIGGER, "a person")
    for cause in (RESYNC, trigger, EVENT):
        queue.add(key("a"), cause)
    assert queue.take(0).cause is trigger


@pytest.mark.parametrize("seed", range(30))
async def test_no_key_is_lost_and_none_runs_twice_at_once(seed):
    rng, loop = random.Random(seed), asyncio.get_running_loop()
    shards = 3
    queue = WorkQueue(lambda key: int(key.name) % shards, lambda: None)
    owed, running = {}, set()

    def take(shard):
        if job := queue.take(shard):
            assert int(job.key.name) % shards == shard
            assert job.key not in running
            assert owed.pop(job.key) <= loop.time() + 1e-6, "it ran before its time"
            running.add(job.key)
        return job

    def finish(key):
        running.remove(key)
        queue.done(key)

    for _ in range(400):
        match rng.choice(["add", "add", "take", "take", "done", "wait", "reshard"]):
            case "add":
                added, delay = key(rng.randrange(8)), rng.choice([0, 0, 1, 7])
                queue.add(added, rng.choice([EVENT, RESYNC]), delay)
                owed[added] = min(owed.get(added, float("inf")), loop.time() + delay)
            case "take":
                take(rng.randrange(shards))
            case "done" if running:
                finish(rng.choice(sorted(running)))
            case "wait":
                await asyncio.sleep(rng.choice([0.3, 2.1]))
            case "reshard":
                shards = rng.randint(1, 4)
                queue.reshard()
        overdue = {k for k, due in owed.items() if due < loop.time() - 1e-3}
        assert all(map(queue.is_due, overdue))

    await asyncio.sleep(8)
    for left in sorted(running):
        finish(left)
    for shard in range(shards):
        while job := take(shard):
            finish(job.key)
    assert (owed, queue.depth(), queue.scheduled, queue.running) == ({}, 0, 0, {})
