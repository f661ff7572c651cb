"""A new list is taken in without a second copy of the cache, and without holding the event loop."""

import asyncio

import pytest

from oarlock.host.tasks import Tasks
from oarlock.keys import Kind
from oarlock.kube import Forbidden
from oarlock.util import time_slices
from oarlock.v1 import gateway_pb2 as pb
from oarlock_gateway.api.feed import Feed
from oarlock_gateway.cache.cache import Cache
from oarlock_gateway.cache.shared_watch import WatchOptions
from oarlock_gateway.settings import GatewaySettings
from tests.support.gateway.api_with_history import ApiWithHistory

pytestmark = pytest.mark.looptime

THING = Kind("Thing", "example.com")
NAMES = [f"t{number}" for number in range(10)]


@pytest.fixture
async def loaded(monkeypatch):
    """Every slice is over at once, as if each object took long."""
    monkeypatch.setattr(time_slices, "SLICE_SECONDS", 0)
    api, tasks = ApiWithHistory(THING), Tasks()

    async def load():
        for name in NAMES:
            api.write(name, "old")
        watch = Cache(api.kube, GatewaySettings(), tasks).watch(THING, WatchOptions(True))
        await asyncio.sleep(2)
        return api, watch

    yield load
    await tasks.close()


def force_relist(api, *changed):
    api.stall_watches()
    for name in changed:
        api.write(name, "new")
    api.forget_history()
    api.end_watches()


async def test_a_list_shares_the_objects_that_have_not_changed(loaded, monkeypatch):
    api, watch = await loaded()
    before, listed, replace = list(watch.store), [], watch.replace
    monkeypatch.setattr(
        watch, "replace", lambda items, at: listed.extend(items) or replace(items, at)
    )
    force_relist(api, "t0")
    await asyncio.sleep(5)
    assert [old is new for old, new in zip(before, listed, strict=True)] == [False] + [True] * 9


async def test_other_work_runs_during_a_relist_and_sees_the_old_version_until_its_end(loaded):
    api, watch = await loaded()
    old_version, changes, views = watch.reflector.version, [], []

    def changed(change):
        changes.append(change)
        asyncio.get_running_loop().call_soon(
            lambda: views.append((len(changes), watch.reflector.version))
        )

    watch.listeners.append(changed)
    force_relist(api, *NAMES)
    await asyncio.sleep(5)
    assert views == [(count, old_version) for count in range(1, 11)]
    assert watch.reflector.version == str(api.version)


async def test_a_feed_never_lists_a_store_that_is_part_old_and_part_new(loaded):
    api, watch = await loaded()
    first_responses = []

    async def subscribe():
        changes = []
        async for response in Feed(watch, pb.WatchRequest(), ()).responses():
            changes += response.changes
            if changes[-1].type == pb.CHANGE_TYPE_LIST_END:
                break
        return changes

    watch.listeners.append(lambda _: first_responses.append(asyncio.create_task(subscribe())))
    force_relist(api, *NAMES)
    await asyncio.sleep(5)
    _, *objects, end = await first_responses[0]
    assert ['"new"' in change.object for change in objects] == [True] * 10
    assert end.resource_version == str(api.version)


async def test_nobody_waits_for_a_list_that_was_abandoned(loaded):
    api, watch = await loaded()

    def widen(_):
        api.fault = lambda *_: Forbidden(403, {})
        watch.require(WatchOptions(managers=frozenset(["another"])))

    watch.listeners.append(widen)
    force_relist(api, *NAMES)
    await asyncio.sleep(5)
    await asyncio.wait_for(watch.wait_for_list_in_progress(), 1)
    assert (watch.synced, watch.lists) == (False, 1)
