import asyncio
from types import SimpleNamespace

import pytest

from oarlock.keys import Key
from oarlock_cli.errors import AccessDenied, NoAnswer
from oarlock_cli.facts.objects import workload_boost

pytestmark = pytest.mark.looptime

KEY = Key.parse("shop/Deployment.apps/web")


@pytest.mark.parametrize(
    ("controllers", "seconds", "error"),
    [
        pytest.param({"revision"}, 0, AssertionError("it was asked"), id="not installed"),
        pytest.param(None, 0, NoAnswer("there is no cpu-boost"), id="not known to be installed"),
        pytest.param({"cpu-boost"}, 0, AccessDenied("not for you"), id="forbidden"),
        pytest.param({"cpu-boost"}, 6, AssertionError("it was waited for"), id="slow"),
    ],
)
async def test_why_says_nothing_of_boosts_that_it_cannot_have(controllers, seconds, error):
    async def ask_service(*_):
        await asyncio.sleep(seconds)
        raise error

    session = SimpleNamespace(ask_service=ask_service)
    assert await workload_boost.read(session, KEY, controllers) == []
