import asyncio
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from oarlock.errors import OarlockError
from oarlock_cpu_boost.api.namespaces import Namespaces
from oarlock_cpu_boost.boosts.known import KnownBoosts
from tests.support.cpu_boost.builders import boost

pytestmark = pytest.mark.looptime


def namespace(source, uid="1", **more):
    return {"metadata": {"name": "shop", "uid": uid, "labels": {"from": source}, **more}}


class ScriptedService:
    """Its API server has the namespace and one boost in it. Its other mirrors are empty."""

    def __init__(self, mirrored, *, current=True, seconds=0.01, error=None):
        is_current = AsyncMock(return_value=current)
        self.namespaces = SimpleNamespace(get=lambda *_: mirrored, is_current=is_current)
        self.kube, self.gets = self, 0
        self._seconds, self._error = seconds, error

    def mirror(self, *_, **__):
        return SimpleNamespace(in_namespace=lambda _: {})

    async def get(self, key):
        self.gets += 1
        await asyncio.sleep(self._seconds)
        if self._error:
            raise self._error
        return namespace("server")

    async def list(self, kind, _):
        return [boost()] if kind.name == "StartupCPUBoost" else []


MIRRORED = namespace("mirror")
DELETED = namespace("mirror", "0", deletionTimestamp="2026-01-01T00:00:00Z")


@pytest.mark.parametrize(
    ("mirrored", "options", "source", "boosts"),
    [
        pytest.param(MIRRORED, {}, "mirror", 0, id="a current mirror answers"),
        pytest.param(MIRRORED, {"current": False}, "server", 0, id="one that may be behind"),
        pytest.param(None, {}, "server", 1, id="a new namespace is read with its contents"),
        pytest.param(DELETED, {}, "server", 1, id="as is one that was terminating"),
        pytest.param(namespace("mirror", "0"), {"current": False}, "server", 1, id="or replaced"),
        pytest.param(None, {"seconds": 60}, None, 0, id="a slow server is not waited for"),
        pytest.param(None, {"error": OarlockError("no")}, None, 0, id="nor does its error escape"),
        pytest.param(MIRRORED, {"current": False, "seconds": 60}, "mirror", 0, id="the last copy"),
    ],
)
async def test_where_a_namespace_comes_from(mirrored, options, source, boosts):
    service = ScriptedService(mirrored, **options)
    async with asyncio.timeout(1.5):
        view = await Namespaces(service, KnownBoosts(service)).current("shop")
    assert (view.obj and view.obj["metadata"]["labels"]["from"]) == source
    assert len(view.boosts) == boosts


async def test_a_burst_of_pods_shares_its_lookups():
    service = ScriptedService(None)
    namespaces = Namespaces(service, KnownBoosts(service))
    views = await asyncio.gather(*(namespaces.current("shop") for _ in range(200)))
    assert all(view.obj for view in views)
    assert service.gets <= 2
