"""No loop fails for ever in silence."""

import asyncio

import pytest
from aiohttp.test_utils import make_mocked_request

from oarlock.errors import OarlockError
from oarlock.host import liveness
from oarlock.host.http import probes
from oarlock.host.tasks import Tasks

pytestmark = pytest.mark.looptime


@pytest.fixture
async def tasks():
    tasks = Tasks()
    yield tasks
    await tasks.close()


async def healthz():
    request = make_mocked_request("GET", "/healthz")
    response = await (await probes(lambda: "").router.resolve(request)).handler(request)
    return response.status, response.text


def failing(error, after=0):
    async def work():
        await asyncio.sleep(after)
        raise error

    return work


async def test_a_loop_with_a_bug_fails_the_probe_after_two_minutes_and_is_named(tasks):
    task = tasks.keep_running(failing(KeyError("x")), "the sweeper")
    await asyncio.sleep(110)
    assert await healthz() == (200, "ok\n")
    await asyncio.sleep(25)
    status, text = await healthz()
    assert status == 503
    assert text.startswith("the sweeper has been failing for 1")
    assert "KeyError" in text
    task.cancel()
    await asyncio.sleep(1)
    assert await healthz() == (200, "ok\n")


async def test_an_outage_is_reported_and_never_fails_the_probe(tasks):
    tasks.keep_running(failing(OarlockError("it is away")), "the sweeper")
    await asyncio.sleep(3600)
    assert liveness.problems() == ["the sweeper: it is away"]
    assert await healthz() == (200, "ok\n")


async def test_an_outage_is_over_once_the_loop_runs_again(tasks):
    attempts = iter([failing(OarlockError("it is away")), asyncio.Event().wait])
    tasks.keep_running(lambda: next(attempts)(), "the sweeper")
    await asyncio.sleep(1)
    assert liveness.problems()
    await asyncio.sleep(liveness.STEADY_SECONDS)
    assert not liveness.problems()


async def test_a_bug_that_strikes_once_a_minute_fails_the_probe_too(tasks):
    tasks.keep_running(failing(KeyError("x"), after=60), "the sweeper")
    await asyncio.sleep(240)
    assert liveness.not_alive()


async def test_rare_failures_do_not_add_up(tasks):
    tasks.keep_running(failing(KeyError("x"), after=200), "the sweeper")
    for _ in range(100):
        await asyncio.sleep(30)
        assert not liveness.not_alive()


async def test_a_bug_inside_a_task_group_counts_too(tasks):
    error = ExceptionGroup("both", [OarlockError("it is away"), KeyError("x")])
    tasks.keep_running(failing(error), "the sweeper")
    await asyncio.sleep(140)
    assert liveness.not_alive()
