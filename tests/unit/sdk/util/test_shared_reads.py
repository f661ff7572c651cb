import asyncio

import pytest

from oarlock.kube import Unreachable
from oarlock.util.shared_reads import SharedReads


class Server:
    """Each list waits until the test answers it."""

    def __init__(self):
        self.begun = asyncio.Queue()
        self.lists = SharedReads()

    async def fetch(self):
        answer = asyncio.get_running_loop().create_future()
        self.begun.put_nowait(answer)
        return await answer

    def ask(self, namespace="shop"):
        return asyncio.create_task(self.lists.get(namespace, self.fetch))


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
    server.ask()
    earlier = await server.begun.get()
    impatient, patient = server.ask(), server.ask()
    earlier.set_result([])
    answer = await server.begun.get()
    impatient.cancel()
    await asyncio.wait([impatient])
    answer.set_result(["found"])
    assert await patient == ["found"]


async def test_callers_share_a_read_but_never_one_that_began_before_they_asked():
    shared, version, gate = SharedReads(), iter(range(9)), asyncio.Event()

    async def read():
        seen = next(version)
        await gate.wait()
        return seen

    callers = [asyncio.create_task(shared.get("key", read)) for _ in range(20)]
    await asyncio.sleep(0)
    gate.set()
    assert await asyncio.gather(*callers) == [0] + [1] * 19


async def test_a_cancelled_reader_leaves_the_read_to_the_next():
    shared = SharedReads()
    first = asyncio.create_task(shared.get("key", asyncio.Event().wait))
    second = asyncio.create_task(shared.get("key", lambda: asyncio.sleep(0, "read")))
    await asyncio.sleep(0)
    first.cancel()
    assert await second == "read"


async def test_a_failure_is_shared_and_not_tried_again_by_each():
    server = Server()
    server.ask()
    earlier = await server.begun.get()
    callers = [server.ask() for _ in range(3)]
    earlier.set_result([])
    error = Unreachable("no answer")
    (await server.begun.get()).set_exception(error)
    assert await asyncio.gather(*callers, return_exceptions=True) == [error] * 3


async def test_a_waiting_read_that_all_gave_up_on_is_not_joined():
    server = Server()
    server.ask()
    earlier = await server.begun.get()
    impatient = server.ask()
    await asyncio.sleep(0)
    impatient.cancel()
    await asyncio.wait([impatient])
    later = server.ask()
    earlier.set_result([])
    (await server.begun.get()).set_result(["found"])
    assert await later == ["found"]
