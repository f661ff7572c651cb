import asyncio

import pytest

from oarlock.cluster.feed_probe import FeedProbe
from oarlock.host.tasks import Tasks

pytestmark = pytest.mark.looptime


class ScriptedPeer:
    calls = 0
    hangs = False

    def stub(self, _):
        return self

    def metadata(self):
        return ()

    async def Check(self, request, **_):
        self.calls += 1
        await asyncio.sleep(3600 if self.hangs else 0.001)


async def test_it_notices_a_hang_within_a_second_and_calls_only_while_it_is_asked():
    async def ask_for_a_second():
        answers = []
        for _ in range(100):
            answers.append(await probe.is_alive())
            await asyncio.sleep(0.01)
        return answers

    peer, tasks = ScriptedPeer(), Tasks()
    probe = FeedProbe(peer, tasks)
    assert await ask_for_a_second() == [True] * 100
    await asyncio.sleep(60)
    assert peer.calls == 4

    assert await probe.is_alive()
    peer.hangs = True
    await asyncio.sleep(1)
    async with asyncio.timeout(0.2):
        assert not await probe.is_alive()
    await tasks.close()
