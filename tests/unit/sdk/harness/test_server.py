"""The API server in memory, on the cases that the real one passes too."""

import pytest

from oarlock import times
from oarlock.kube import Kube
from oarlock.offline.garbage import collect_garbage
from oarlock.offline.store import Store
from oarlock.offline.transport import MemoryTransport
from oarlock.resources.crd import crd_of
from tests.support.harness.server_cases import CASES, Server
from tests.support.harness.shop import Shop


@pytest.mark.parametrize("case", CASES)
async def test_in_memory(case):
    store = Store(times.now)
    store.load(crd_of(Shop), "test")
    transport = MemoryTransport(store)

    async def until(check):
        collect_garbage(store)
        assert await check()

    await case(Server(Kube(transport, "first"), Kube(transport, "second"), "shop", until))
