import asyncio

import pytest

from oarlock_cli.console.pages.objects.slow_answers import ImpatientAsker
from oarlock_cli.console.visit import Store
from oarlock_cli.errors import AccessDenied
from oarlock_cli.facts.objects.why import NotAnsweredYet

pytestmark = pytest.mark.looptime


async def test_a_slow_answer_holds_up_no_visit_and_is_asked_for_seldom():
    store, asked = Store(), []

    async def read():
        asked.append(len(asked) + 1)
        await asyncio.sleep(3)
        return asked[-1]

    async def visit_after(seconds):
        await asyncio.sleep(seconds)
        return await ImpatientAsker(store).ask("question", read)

    for _ in range(2):
        with pytest.raises(NotAnsweredYet):
            await visit_after(0)
    assert [await visit_after(4) for _ in range(5)] == [1] * 5
    assert asked == [1]
    assert [await visit_after(30), await visit_after(4)] == [1, 2]


async def test_a_refusal_reaches_the_page():
    async def read():
        raise AccessDenied("not for you")

    with pytest.raises(AccessDenied, match="not for you"):
        await ImpatientAsker(Store()).ask("question", read)
