import asyncio

import pytest

from oarlock.kube import Unreachable
from oarlock_hpa_marker.fresh import FreshLists


class Server:
    """Each list waits until the test answers it."""

    def __init__(self):
        self.begun = asyncio.Queue()
        self.lists = FreshLists(self.fetch)

    async def fetch(self, namespace):
        answer = asyncio.get_running_loop().create_future()
        self.begun.put_nowait(answer)
        return await answer

    def ask(self, namespace="shop"):
        return asyncio.create_task(self.lists.of(namespace))


async def test_all_who_ask_during_a_list_share_the_next():
    server = Server()
    early = server.ask()
    first = await server.begun.get()
    late = [server.ask() for _ in range(100)]
    first.set_result(["old"])
    (await server.begun.get()).set_result(["new"])
    assert await early == ["old"]
    assert await asyncio.gather(*late) == [["new"]] * 100
    assert server.begun.empty()


async def test_a_slow_namespace_holds_up_no_other():
    server = Server()
    slow = server.ask()
    held = await server.begun.get()
    other = server.ask("other")
    (await server.begun.get()).set_result(["other"])
    assert await other == ["other"]
    held.set_result([])
    await slow


async def test_a_failure_is_not_remembered():
    server = Server()
    failing = server.ask()
    (await server.begun.get()).set_exception(Unreachable("no answer"))
    with pytest.raises(Unreachable):
        await failing
    again = server.ask()
    (await server.begun.get()).set_result(["found"])
    assert await again == ["found"]


async def test_one_who_gives_up_does_not_cancel_the_list_for_others():
    server = Server()
    impatient, patient = server.ask(), server.ask()
    answer = await server.begun.get()
    impatient.cancel()
    await asyncio.wait([impatient])
    answer.set_result(["found"])
    assert await patient == ["found"]
