import asyncio
import contextlib

import pytest

from oarlock.v1.gateway_pb2 import Relation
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


async def test_open_tabs_keep_a_controller_busy_for_a_tenth_of_the_time():
    store, asked = Store(), []

    async def read():
        asked.append(True)
        await asyncio.sleep(10)

    async def keep_open():
        while True:
            with contextlib.suppress(NotAnsweredYet):
                await ImpatientAsker(store).ask("question", read)
            await asyncio.sleep(4)

    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(asyncio.gather(keep_open(), keep_open()), 1000)
    assert 8 <= len(asked) <= 10


@pytest.mark.parametrize(
    ("controller", "root", "wanted"),
    [("transition-rule", False, False), ("transition-rule", True, True), ("revision", False, True)],
)
async def test_a_rule_set_is_evaluated_only_for_its_own_page(controller, root, wanted):
    assert (
        ImpatientAsker(Store()).wants_status(Relation(controller=controller, root=root)) is wanted
    )


async def test_a_refusal_reaches_the_page():
    async def read():
        raise AccessDenied("not for you")

    with pytest.raises(AccessDenied, match="not for you"):
        await ImpatientAsker(Store()).ask("question", read)
