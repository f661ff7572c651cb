import asyncio

import pytest

from oarlock.host.tasks import Tasks

pytestmark = pytest.mark.looptime


async def test_a_background_task_that_dies_is_started_again_until_it_returns():
    tries = []

    async def work():
        tries.append(asyncio.get_running_loop().time())
        if len(tries) < 20:
            raise RuntimeError("a bug")

    await Tasks().keep_running(work, "work")
    assert len(tries) == 20
    assert 5 < tries[-1] - tries[-2] <= 10


async def test_closing_ends_every_task():
    tasks = Tasks()
    task = tasks.keep_running(asyncio.Event().wait, "for ever")
    await tasks.drain(60)
    assert not task.done()
    await tasks.close()
    assert task.cancelled()
