"""Running many requests a few at a time."""

import asyncio

import pytest

from oarlock_transition_rule.store.workers import for_each


@pytest.mark.parametrize(
    ("stop", "count"),
    [pytest.param(False, 100, id="all"), pytest.param(True, 16, id="one round, if told to stop")],
)
async def test_items_are_done_in_order(stop, count):
    done = []

    async def action(item):
        await asyncio.sleep(0)
        done.append(item)

    await for_each(range(100), action, stop=lambda: stop)
    assert done == list(range(count))


async def test_a_failure_ends_the_other_workers():
    started = []

    async def action(item):
        started.append(item)
        await asyncio.sleep(0)
        if item == 0:
            raise KeyError(item)

    with pytest.raises(KeyError):
        await for_each(range(1000), action)
    count = len(started)
    await asyncio.sleep(0.01)
    assert len(started) == count
