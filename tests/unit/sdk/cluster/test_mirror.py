"""A mirror on a scripted feed, a scripted API server and virtual time."""

import asyncio
import json

import pytest

from oarlock import Kind, ServiceSettings
from oarlock.cluster.gateway_client import GatewayUnavailable
from oarlock.cluster.mirror import Mirror
from oarlock.host import liveness
from oarlock.kube import Forbidden, Unreachable
from oarlock.v1 import gateway_pb2 as pb
from tests.support.scripted_api import ScriptedApi

pytestmark = pytest.mark.looptime

THING = Kind("Thing", "example.com")


class ScriptedGateway:
    def __init__(self):
        self.available = True
        self._responses = asyncio.Queue()

    async def watch(self, kind, *, metadata_only):
        while self.available and (response := await self._responses.get()):
            yield response
        raise GatewayUnavailable("connection refused")

    async def feed_is_alive(self, kind):
        return True

    async def send(self, *changes, stale=""):
        self._responses.put_nowait(pb.WatchResponse(changes=changes, stale=stale))
        await asyncio.sleep(0.1)

    async def send_list(self, **values):
        listed = [change("LISTED", name, value) for name, value in values.items()]
        await self.send(change("LIST_BEGIN"), *listed, change("LIST_END"))

    def leave(self):
        self.available = False
        self._responses.put_nowait(None)


def change(type_, name="", value=0):
    obj = {"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": name}}
    return pb.Change(type=f"CHANGE_TYPE_{type_}", object=json.dumps({**obj, "value": value}))


def parse(obj):
    return int(obj["value"])


def view(mirror):
    return dict(mirror.in_namespace(""))


@pytest.fixture
def api():
    api = ScriptedApi(THING)
    api.put("polled", announce=False, value=7)
    return api


@pytest.fixture
def gateway():
    return ScriptedGateway()


@pytest.fixture
async def start(api, gateway):
    """Called by the test itself, since time is not virtual in a fixture."""
    tasks = []

    def start(optional=False):
        mirror = Mirror(THING, parse, api.kube, gateway, ServiceSettings(), False, optional)
        tasks.append(asyncio.create_task(mirror.run()))
        return mirror

    yield start
    for task in tasks:
        task.cancel()


async def test_it_follows_the_feed_and_leaves_the_api_server_alone(start, gateway, api):
    mirror = start()
    await gateway.send_list(a=1, b=2)
    await gateway.send(change("ADDED", "c", 3), change("MODIFIED", "a", 4), change("DELETED", "b"))
    await asyncio.sleep(60)
    assert (view(mirror), mirror.problem, api.lists) == ({"a": 4, "c": 3}, "", 0)


async def test_it_is_current_only_while_a_fresh_feed_is_followed(start, gateway):
    mirror, seen = start(), []
    for step in (
        gateway.send(change("LIST_BEGIN")),
        gateway.send(change("LIST_END")),
        gateway.send(stale="the API server is away"),
        gateway.send(),
    ):
        await step
        seen.append(await mirror.is_current())
    gateway.leave()
    await asyncio.sleep(1)
    assert [*seen, await mirror.is_current()] == [False, True, False, True, False]


async def test_only_a_complete_list_counts(start, gateway):
    mirror = start()
    await gateway.send(change("LIST_BEGIN"), change("LISTED", "a", 1))
    assert (mirror.loaded, view(mirror)) == (False, {})
    await gateway.send(change("LIST_END"))
    await gateway.send(change("LIST_BEGIN"), change("LISTED", "abandoned", 2))
    assert (mirror.loaded, view(mirror)) == (True, {"a": 1})
    await gateway.send_list(b=3)
    assert view(mirror) == {"b": 3}


async def test_an_object_that_cannot_be_parsed_is_left_out_with_its_older_version(start, gateway):
    mirror = start()
    await gateway.send_list(a=1, b="no number", c=3)
    await gateway.send(change("MODIFIED", "a", "no number"))
    assert view(mirror) == {"c": 3}


async def test_deleting_the_last_object_of_a_namespace_frees_it(start, gateway):
    mirror = start()
    await gateway.send_list(a=1)
    await gateway.send(change("DELETED", "a"))
    assert list(mirror.namespaces()) == []


async def test_it_polls_while_the_gateway_is_away_and_no_longer(start, gateway, api):
    mirror = start()
    await gateway.send_list(a=1)
    gateway.leave()
    await asyncio.sleep(1)
    assert view(mirror) == {"polled": 7}
    api.put("polled", value=8)
    await asyncio.sleep(3)
    assert view(mirror) == {"polled": 8}

    gateway.available, lists = True, api.lists
    await gateway.send_list(b=2)
    await asyncio.sleep(60)
    assert (view(mirror), api.lists) == ({"b": 2}, lists)


async def test_a_silent_gateway_does_not_keep_it_from_loading(start):
    mirror = start()
    await asyncio.sleep(4)
    assert (mirror.loaded, view(mirror)) == (True, {"polled": 7})


async def test_a_kind_that_is_not_served_is_loaded_and_empty(start, api):
    mirror = start()
    api.served = False
    await asyncio.sleep(4)
    assert (mirror.loaded, view(mirror), mirror.problem) == (True, {}, "")


@pytest.mark.parametrize(
    ("error", "restart"),
    [
        pytest.param(Unreachable("no route"), False, id="an outage is waited out"),
        pytest.param(Forbidden(403, {"message": "no route"}), True, id="a refusal is not"),
    ],
)
async def test_with_no_source_it_keeps_its_view_and_says_why(start, gateway, api, error, restart):
    mirror = start()
    await gateway.send_list(a=1)
    api.fault = lambda *_: error
    gateway.leave()
    await asyncio.sleep(2 * liveness.PATIENCE_SECONDS)
    assert (view(mirror), bool(liveness.not_alive())) == ({"a": 1}, restart)
    assert "no route" in mirror.problem


async def test_an_optional_kind_that_is_forbidden_is_empty_until_it_is_allowed(start, gateway, api):
    mirror, allowed = start(optional=True), api.fault
    gateway.leave()
    for _ in range(2):  # at the start, and once it has held something
        api.fault = lambda *_: Forbidden(403, {"message": "no role"})
        await asyncio.sleep(2 * liveness.PATIENCE_SECONDS)
        assert (mirror.loaded, mirror.forbidden, view(mirror)) == (True, True, {})
        assert "no role" in mirror.problem
        assert not liveness.not_alive()

        api.fault = allowed
        await asyncio.sleep(4)
        assert (mirror.forbidden, view(mirror), mirror.problem) == (False, {"polled": 7}, "")


async def test_a_stale_feed_is_a_problem_until_it_is_fresh_again(start, gateway):
    mirror = start()
    await gateway.send_list(a=1)
    await gateway.send(stale="the API server is away")
    assert (view(mirror), mirror.problem) == ({"a": 1}, "the API server is away")
    await gateway.send()
    assert (mirror.problem, liveness.problems()) == ("", [])
