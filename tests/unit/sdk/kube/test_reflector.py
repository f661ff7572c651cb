"""A watch through outages, on a scripted transport and virtual time."""

import asyncio

import pytest

from oarlock.host import liveness
from oarlock.keys import EVENT, Kind
from oarlock.kube import Forbidden, Unreachable
from oarlock.kube.reflector import Reflector, State, View
from tests.support.scripted_api import ScriptedApi, plain_404

pytestmark = pytest.mark.looptime

THING = Kind("Thing", "example.com")
ONE_NAME = {"fieldSelector": "metadata.name=a"}


@pytest.fixture
async def follow():
    tasks = []

    async def start(kind=THING, **options):
        api, view = ScriptedApi(kind), View()
        api.put("a", announce=False)
        reflector = Reflector(api.kube, kind, view, **options)
        tasks.append(asyncio.create_task(reflector.run()))
        await asyncio.sleep(15)
        assert (reflector.state, list(view.objects)) == (State.WATCHING, ["a"])
        return api, view, reflector

    yield start
    for task in tasks:
        task.cancel()


def forbidden(path, params):
    return Forbidden(403, {"message": "no such right"})


async def outage(api, fault, seconds):
    before, api.fault = api.fault, fault
    api.end_watch()
    await asyncio.sleep(seconds)
    api.fault = before


@pytest.mark.parametrize("kind", [THING, EVENT], ids=str)
async def test_a_watch_that_rbac_narrows_to_one_name_never_asks_for_more(follow, kind):
    api, view, reflector = await follow(kind, params=ONE_NAME)
    refused = []

    def only_that_name(path, params):
        if path.endswith("things") and not params.items() >= ONE_NAME.items():
            refused.append(params)
            return forbidden(path, params)
        return None

    api.fault = only_that_name
    await outage(api, lambda *_: Unreachable("connection refused"), 20)
    await asyncio.sleep(200)
    api.put("a", value=2)
    await asyncio.sleep(1)
    assert (refused, reflector.synced, view.objects["a"]["value"]) == ([], True, 2)
    assert liveness.problems() == []


@pytest.mark.parametrize("lost", ["", "/apis/"], ids=["every path", "the group's paths"])
async def test_a_proxys_404_does_not_empty_the_store(follow, lost):
    api, view, reflector = await follow()
    await outage(api, lambda path, _: plain_404() if path.startswith(lost) else None, 60)
    assert (reflector.state, reflector.synced) == (State.UNAVAILABLE, True)
    assert "404" in reflector.problem
    assert list(view.objects) == ["a"]
    await asyncio.sleep(10)
    assert reflector.state is State.WATCHING


async def test_the_store_is_emptied_once_the_api_server_no_longer_lists_the_group(follow):
    api, view, reflector = await follow()
    api.served = False
    api.end_watch()
    await asyncio.sleep(10)
    assert (reflector.state, view.objects) == (State.NOT_SERVED, {})


@pytest.mark.parametrize("kind", [THING, EVENT], ids=str)
@pytest.mark.parametrize("change", ["deletion", "update"])
async def test_a_silent_watch_never_skips_a_change_that_it_was_not_given(follow, kind, change):
    api, _, _ = await follow(kind)
    api.put("a", announce=False)
    if change == "deletion":
        del api.objects["a"]
    await asyncio.sleep(300)
    assert len(api.resumed_from) > 4
    assert set(api.resumed_from) == {11}


async def test_events_that_a_list_shows_unchanged_move_on_without_a_bookmark(follow):
    api, _, _ = await follow(EVENT)
    api.version = 500
    await asyncio.sleep(300)
    assert api.resumed_from[-1] == 500


async def test_a_cluster_that_was_restored_from_a_backup_is_listed_again(follow):
    api, view, _ = await follow()
    api.version, api.objects = 3, {}
    api.put("restored", announce=False)
    await asyncio.sleep(120)
    assert (list(view.objects), api.lists) == (["restored"], 2)


async def test_an_object_that_cannot_be_decoded_is_set_aside_and_the_next_is_taken(follow):
    causes = {}

    def set_aside(obj, cause):
        causes[obj["metadata"]["name"]] = cause

    api, view, reflector = await follow(set_aside=set_aside)
    api.put("odd", value="\ud800")
    api.put("b")
    await asyncio.sleep(1)
    assert (list(view.objects), list(causes)) == (["a", "odd", "b"], ["odd"])
    assert (reflector.version, api.lists) == ("13", 1)


@pytest.mark.parametrize(
    ("fault", "essential", "alive"),
    [
        (forbidden, True, False),
        (forbidden, False, True),
        (lambda *_: Unreachable("connection refused"), True, True),
        (lambda *_: KeyError("a bug"), False, False),
    ],
    ids=["refused", "refused, and optional", "an outage", "a bug"],
)
async def test_a_watch_that_keeps_failing_says_why_and_fails_liveness_unless_waiting_helps(
    follow, fault, essential, alive
):
    api, _, reflector = await follow(essential=essential)
    await outage(api, fault, liveness.PATIENCE_SECONDS + 10)
    assert liveness.problems() == [f"the watch on {THING}: {reflector.problem}"]
    assert reflector.problem
    assert (liveness.not_alive() == "") == alive
    await asyncio.sleep(15)
    assert (liveness.problems(), liveness.not_alive()) == ([], "")
