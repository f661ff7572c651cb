"""The election's timing, on virtual time. The Lease itself is tested in the sandbox."""

import asyncio
import copy

import pytest

from oarlock.host import liveness
from oarlock.kube import Conflict, NotFound
from oarlock_gateway.election import Elector
from oarlock_gateway.settings import GatewaySettings

pytestmark = pytest.mark.looptime

DURATION = 15


class Register:
    """One value with compare-and-swap, which is all that an election needs."""

    def __init__(self):
        self.lease = None


class Link:
    def __init__(self, register):
        self.register = register
        self.up = asyncio.Event()
        self.up.set()

    async def get(self, key, seconds):
        await self.up.wait()
        return copy.deepcopy(self.register.lease)

    async def replace(self, lease, seconds):
        await self.up.wait()
        version = (self.register.lease or {"metadata": {}})["metadata"].get("resourceVersion")
        if lease["metadata"].get("resourceVersion") != version:
            raise Conflict(409, {})
        lease["metadata"]["resourceVersion"] = (version or 0) + 1
        self.register.lease = copy.deepcopy(lease)
        return lease

    create = replace


class Candidate:
    def __init__(self, register, port):
        self.link = Link(register)
        settings = GatewaySettings.model_validate({"address": f"127.0.0.1:{port}"})
        self.elector = Elector(self.link, settings, lambda: None)
        self.task = asyncio.create_task(self.elector.run())

    async def seconds_to_lead(self):
        loop = asyncio.get_running_loop()
        started = loop.time()
        while not self.elector.leading:
            await asyncio.sleep(0.05)
        return loop.time() - started


@pytest.fixture
async def candidates():
    register, started = Register(), []

    async def start(port):
        started.append(Candidate(register, port))
        await asyncio.sleep(0.1)
        return started[-1]

    start.register = register
    yield start
    for candidate in started:
        candidate.task.cancel()


async def test_a_standby_waits_for_as_long_as_the_leader_renews(candidates):
    leader, standby = await candidates(1), await candidates(2)
    await asyncio.sleep(10 * DURATION)
    assert (leader.elector.leading, standby.elector.leading) == (True, False)
    assert standby.elector.leader_address == "127.0.0.1:1"


@pytest.mark.parametrize("phase", [0, 0.7, 1.4, 1.9])
async def test_a_leader_whose_requests_hang_stops_well_before_the_standby_starts(candidates, phase):
    leader, standby = await candidates(1), await candidates(2)
    await asyncio.sleep(DURATION + phase)
    leader.link.up.clear()
    await asyncio.sleep(DURATION * 2 / 3)
    assert not leader.elector.leading
    assert 2 < await standby.seconds_to_lead() <= DURATION / 3 + 5
    leader.link.up.set()
    await asyncio.sleep(DURATION)
    assert (leader.elector.leading, standby.elector.leading) == (False, True)


async def test_a_released_lease_is_taken_at_once(candidates):
    leader, standby = await candidates(1), await candidates(2)
    leader.task.cancel()
    await leader.elector.release()
    assert await standby.seconds_to_lead() < 1.5


@pytest.mark.parametrize("renewed", ["1999-01-01T00:00:00.000000Z", "2999-01-01T00:00:00.000000Z"])
async def test_the_holders_clock_does_not_matter(candidates, renewed):
    spec = {"holderIdentity": "other", "leaseDurationSeconds": 30, "renewTime": renewed}
    candidates.register.lease = {"metadata": {"resourceVersion": 1}, "spec": spec}
    assert 29 < await (await candidates(1)).seconds_to_lead() < 32


async def test_a_gateway_restarted_on_the_same_address_need_not_wait(candidates):
    (await candidates(1)).task.cancel()
    assert (await candidates(1)).elector.leading


async def test_a_gateway_with_no_namespace_for_its_lease_says_so_and_fails_liveness(
    candidates, monkeypatch
):
    async def create(self, lease, seconds):
        raise NotFound(404, {"reason": "NotFound", "message": 'namespaces "x" not found'})

    monkeypatch.setattr(Link, "create", create)
    candidate = await candidates(1)
    await asyncio.sleep(liveness.PATIENCE_SECONDS + 5)
    assert 'namespaces "x" not found' in candidate.elector.problem
    assert 'namespaces "x" not found' in liveness.not_alive()
