"""The Watch feed over a real cache, on a scripted transport and virtual time."""

import asyncio
import json
import random

import pytest

from oarlock import limits
from oarlock.errors import InvalidInput
from oarlock.host.tasks import Tasks
from oarlock.keys import EVENT, Kind
from oarlock.kube import ApiError, Forbidden, NotFound, Unreachable
from oarlock.v1 import gateway_pb2 as pb
from oarlock_gateway.api.feed import Feed
from oarlock_gateway.cache.cache import Cache, CacheReadError
from oarlock_gateway.cache.shared_watch import WatchOptions
from oarlock_gateway.settings import GatewaySettings
from tests.support.gateway.api_with_history import ApiWithHistory

pytestmark = pytest.mark.looptime

THING = Kind("Thing", "example.com")
EMPTY_LIST = ["LIST_BEGIN", "LIST_END"]
TINY_BUFFER = {"feed_buffer_bytes": 1}


class Subscriber:
    """Reads only during `read`. In between it holds the feed up, as a full connection does."""

    def __init__(self, feed):
        self.responses = []
        self._stream = feed.responses()
        self._next = None

    @property
    def changes(self):
        return [change for response in self.responses for change in response.changes]

    @property
    def cursor(self):
        return [change.cursor for change in self.changes if change.cursor][-1]

    @property
    def gaps(self):
        return [change.gap for change in self.changes if change.type == pb.CHANGE_TYPE_LIST_BEGIN]

    async def read(self, seconds=1, bookmarks=False):
        """What arrives in this time: each change's type, and its object's value."""
        had = len(self.changes)
        timer = asyncio.ensure_future(asyncio.sleep(seconds))
        try:
            while not timer.done():
                self._next = self._next or asyncio.ensure_future(anext(self._stream))
                await asyncio.wait([self._next, timer], return_when=asyncio.FIRST_COMPLETED)
                if self._next.done():
                    self.responses.append(self._next.result())
                    self._next = None
        finally:
            timer.cancel()
        texts = map(in_words, self.changes[had:])
        return [text for text in texts if bookmarks or text != "BOOKMARK"]

    async def read_one_response(self):
        self.responses.append(await anext(self._stream))

    async def close(self):
        if self._next:
            self._next.cancel()
            await asyncio.gather(self._next, return_exceptions=True)
        await self._stream.aclose()


def in_words(change):
    name = pb.ChangeType.Name(change.type).removeprefix("CHANGE_TYPE_")
    return f"{name} {json.loads(change.object)['value']}" if change.object else name


class Gateway:
    """As much of one as a feed needs."""

    def __init__(self, api, kind, settings):
        self._settings = GatewaySettings(**settings)
        self._tasks = Tasks()
        self.cache = Cache(api.kube, self._settings, self._tasks)
        self._watch = self.cache.watch(kind, WatchOptions(whole_objects=True))
        self._subscribers = []

    def subscribe(self, **request):
        self._watch.require(WatchOptions(owners=request.get("attributed", False)))
        feed = Feed(self._watch, pb.WatchRequest(**request), self._settings.namespaces)
        self._subscribers.append(Subscriber(feed))
        return self._subscribers[-1]

    async def follow(self, **request):
        """A subscriber that has had the first list."""
        subscriber = self.subscribe(**request)
        assert (await subscriber.read())[-1] == "LIST_END"
        return subscriber

    async def stop(self):
        for subscriber in self._subscribers:
            await subscriber.close()
        await self._tasks.close()


@pytest.fixture
def kind():
    return THING


@pytest.fixture
def api(kind):
    return ApiWithHistory(kind)


@pytest.fixture
async def start_gateway(api, kind):
    started = []

    def start(**settings):
        started.append(Gateway(api, kind, settings))
        return started[-1]

    yield start
    for gateway in started:
        await gateway.stop()


@pytest.fixture
async def old_cursor(start_gateway):
    """From a gateway that has since stopped, after the list of an empty cluster."""
    gateway = start_gateway()
    subscriber = await gateway.follow()
    await gateway.stop()
    return subscriber.cursor


def live_and_die(api):
    for value in "123":
        api.write("x", value)
    api.delete("x")
    return ["ADDED 1", "MODIFIED 2", "MODIFIED 3", "DELETED 3"]


def on_catch_up(error):
    """A fault for the short watches that feeds make, which spares the gateway's own."""
    return lambda path, params: error if int(params.get("timeoutSeconds", 60)) < 10 else None


def on_lists_and_watches(error):
    return lambda path, params: error if path.endswith("things") else None


# Beginning


async def test_a_feed_begins_with_a_list_whose_end_alone_has_a_cursor(api, start_gateway):
    api.write("x", "old")
    api.write("y", "y")
    api.write("x", "x")
    subscriber = start_gateway().subscribe()
    assert await subscriber.read() == ["LIST_BEGIN", "LISTED x", "LISTED y", "LIST_END"]
    assert subscriber.gaps == [""]
    assert [bool(change.cursor) for change in subscriber.changes] == [False, False, False, True]
    assert subscriber.changes[-1].resource_version == str(api.version)


async def test_a_large_list_is_split_and_changes_during_it_come_after_it(api, start_gateway):
    gateway = start_gateway()
    for name in "pqrstu":
        api.write(name, name * (limits.BATCH_BYTES // 2))
    subscriber = gateway.subscribe()
    await subscriber.read_one_response()
    api.write("u", "changed")
    api.write("v", "new")
    await asyncio.sleep(1)
    rest = [text[:12] for text in await subscriber.read()]
    assert rest[-4:] == ["LISTED uuuuu", "LIST_END", "MODIFIED cha", "ADDED new"]
    assert max(response.ByteSize() for response in subscriber.responses) < 2 * limits.BATCH_BYTES


async def test_a_malformed_cursor_is_refused(start_gateway):
    with pytest.raises(InvalidInput, match="malformed cursor"):
        start_gateway().subscribe(cursor="12345")


@pytest.mark.parametrize(
    ("error", "state"),
    [
        (Forbidden(403, {"message": "the cause"}), pb.ANSWER_STATE_FORBIDDEN),
        (Unreachable("the cause"), pb.ANSWER_STATE_NOT_SYNCED),
    ],
    ids=["forbidden", "unreachable"],
)
async def test_a_kind_that_cannot_be_listed_is_an_error_and_never_an_empty_list(
    api, start_gateway, error, state
):
    api.fault = on_lists_and_watches(error)
    with pytest.raises(CacheReadError, match="the cause") as raised:
        await start_gateway().subscribe().read(10)
    assert raised.value.state == state


# Following


async def test_every_subscriber_gets_every_change_in_order_from_one_watch(api, start_gateway):
    gateway = start_gateway()
    first, second = await gateway.follow(), await gateway.follow()
    life = live_and_die(api)
    assert (await first.read(), await second.read()) == (life, life)
    assert [change.resource_version for change in first.changes[2:]] == ["11", "12", "13", "14"]
    assert (api.lists, len(api.resumed_from)) == (1, 1)


async def test_a_feed_of_one_namespace_has_no_other_but_its_cursor_moves_on(api, start_gateway):
    api.write("x", "mine")
    api.write("y", "theirs", namespace="b")
    subscriber = start_gateway().subscribe(namespace="a")
    assert await subscriber.read() == ["LIST_BEGIN", "LISTED mine", "LIST_END"]
    api.write("x", "mine")
    api.write("y", "theirs", namespace="b")
    assert await subscriber.read(15) == ["MODIFIED mine"]
    assert subscriber.changes[-1].resource_version == str(api.version)
    assert {tuple(response.namespaces) for response in subscriber.responses} == {("a",)}


async def test_a_confined_gateway_sends_only_its_namespaces_even_to_catch_up(
    api, start_gateway, old_cursor
):
    api.write("x", "outside", namespace="c")
    api.write("y", "inside", namespace="b")
    subscriber = start_gateway(namespaces=("a", "b")).subscribe(cursor=old_cursor)
    assert await subscriber.read() == ["ADDED inside"]
    assert subscriber.responses[-1].namespaces == ["a", "b"]


async def test_a_feed_gets_a_bookmark_after_ten_quiet_seconds(api, start_gateway):
    subscriber = await start_gateway().follow()
    assert await subscriber.read(8, bookmarks=True) == []
    assert await subscriber.read(16, bookmarks=True) == ["BOOKMARK"] * 2
    api.write("x", "1")
    assert await subscriber.read(9, bookmarks=True) == ["ADDED 1"]
    assert await subscriber.read(2, bookmarks=True) == ["BOOKMARK"]


async def test_bookmarks_keep_a_quiet_feeds_cursor_young(api, start_gateway):
    subscriber = await start_gateway().follow()
    api.version = 500  # other kinds have changed
    await subscriber.read(75)
    api.forget_history()
    api.write("x", "1")
    assert await start_gateway().subscribe(cursor=subscriber.cursor).read() == ["ADDED 1"]


async def test_a_subscriber_is_not_left_to_believe_that_it_lags(api, start_gateway):
    subscriber = await start_gateway().follow(namespace="a")
    api.write("x", "mine")
    api.write("y", "theirs", namespace="b")
    assert await subscriber.read(bookmarks=True) == ["ADDED mine", "BOOKMARK"]
    assert subscriber.responses[-2].latest_resource_version == str(api.version)
    assert subscriber.changes[-1].resource_version == str(api.version)


# Resuming


@pytest.mark.parametrize("had", range(5))
async def test_any_cursor_in_the_buffer_resumes_without_the_api_server(api, start_gateway, had):
    gateway = start_gateway()
    first = await gateway.follow()
    life = live_and_die(api)
    await first.read()
    cursor = first.changes[1 + had].cursor
    # The bookmark tells a subscriber with nothing to get that it is connected.
    assert await gateway.subscribe(cursor=cursor).read(bookmarks=True) == ["BOOKMARK", *life[had:]]
    assert (api.lists, len(api.resumed_from)) == (1, 1)


async def test_a_cursor_from_before_the_buffer_catches_up_on_a_watch_that_then_ends(
    api, start_gateway, old_cursor
):
    life = live_and_die(api)
    subscriber = start_gateway().subscribe(cursor=old_cursor)
    assert await subscriber.read() == life
    assert len(api.watches) == 1
    api.write("y", "later")
    assert await subscriber.read(30) == ["ADDED later"]


@pytest.mark.parametrize("kind", [THING, EVENT], ids=str)
async def test_a_catch_up_with_nothing_to_send_ends_too(api, start_gateway, old_cursor):
    api.version = 500
    subscriber = start_gateway().subscribe(cursor=old_cursor)
    assert await subscriber.read(5) == []
    assert (subscriber.changes[-1].resource_version, len(api.watches)) == ("500", 1)


@pytest.mark.parametrize("kind", [EVENT], ids=str)
async def test_a_silent_catch_up_does_not_skip_events_that_the_cache_has(
    api, start_gateway, old_cursor
):
    api.write("x", "1")
    gateway = start_gateway()
    await asyncio.sleep(1)
    api.stalls_new_watches = True
    subscriber = gateway.subscribe(cursor=old_cursor)
    assert await subscriber.read(10) == []
    api.stalls_new_watches = False
    assert await subscriber.read(10) == ["ADDED 1"]


@pytest.mark.parametrize("kind", [THING, EVENT], ids=str)
async def test_catch_ups_that_are_closed_at_once_neither_spin_nor_skip(
    api, start_gateway, old_cursor
):
    life = live_and_die(api)
    api.closes_watches_at_once = True
    subscriber = start_gateway().subscribe(cursor=old_cursor)
    assert await subscriber.read(5) == []
    assert len(api.resumed_from) < 100
    api.closes_watches_at_once = False
    assert await subscriber.read() == life


async def test_a_cursor_that_is_too_old_gets_a_list_that_names_the_gap(
    api, start_gateway, old_cursor
):
    live_and_die(api)
    api.write("y", "kept")
    api.forget_history()
    subscriber = start_gateway().subscribe(cursor=old_cursor)
    assert await subscriber.read() == ["LIST_BEGIN", "LISTED kept", "LIST_END"]
    assert subscriber.gaps == ["the API server answered 410: too old resource version"]
    api.write("y", "later")
    assert await subscriber.read(30) == ["MODIFIED later"]


@pytest.mark.parametrize(
    "error", [ApiError(400, {}), NotFound(404, {}), ApiError(500, {})], ids=str
)
async def test_a_cursor_that_the_api_server_refuses_is_a_gap(api, start_gateway, old_cursor, error):
    live_and_die(api)
    api.fault = on_catch_up(error)
    subscriber = start_gateway().subscribe(cursor=old_cursor)
    assert await subscriber.read() == EMPTY_LIST
    assert subscriber.gaps == [str(error)]


@pytest.mark.parametrize("error", [ApiError(429, {}), Unreachable("no route")], ids=str)
async def test_a_passing_fault_ends_the_call_and_costs_no_changes(
    api, start_gateway, old_cursor, error
):
    life, gateway = live_and_die(api), start_gateway()
    api.fault = on_catch_up(error)
    with pytest.raises(type(error)):
        await gateway.subscribe(cursor=old_cursor).read()
    api.fault = on_catch_up(None)
    assert await gateway.subscribe(cursor=old_cursor).read() == life


async def test_a_cursor_from_a_gateway_that_is_further_on_repeats_nothing(api, start_gateway):
    behind = start_gateway()
    await behind.follow()
    api.stall_watches()
    first = await start_gateway().follow()
    api.write("x", "had")
    await first.read()
    second = behind.subscribe(cursor=first.cursor)
    assert await second.read(15) == []
    assert second.cursor == first.cursor
    api.write("x", "new")
    api.end_watches()
    assert await second.read() == ["MODIFIED new"]


async def test_a_cursor_ahead_of_the_cluster_is_a_gap(api, start_gateway, old_cursor):
    api.restore_empty_backup(version=3)
    subscriber = start_gateway().subscribe(cursor=old_cursor)
    assert await subscriber.read() == EMPTY_LIST
    assert "ahead of the cluster" in subscriber.gaps[0]
    api.write("x", "1")
    assert await subscriber.read() == ["ADDED 1"]


# Slow subscribers


async def test_a_slow_subscriber_holds_up_no_other_and_misses_nothing(api, start_gateway):
    gateway = start_gateway(**TINY_BUFFER)
    slow, quick = await gateway.follow(), await gateway.follow()
    for value in range(20):
        api.write(f"x{value}", value)
        assert await quick.read() == [f"ADDED {value}"]
    assert len(api.resumed_from) == 1
    assert await slow.read() == [f"ADDED {value}" for value in range(20)]
    assert (len(api.resumed_from), len(api.watches)) == (2, 1)


async def test_a_subscriber_slower_than_the_api_servers_memory_is_told_of_the_gap(
    api, start_gateway
):
    slow = await start_gateway(**TINY_BUFFER).follow()
    for value in range(20):
        api.write("x", value)
        await asyncio.sleep(1)
    api.forget_history()
    assert await slow.read() == ["ADDED 0", "LIST_BEGIN", "LISTED 19", "LIST_END"]
    assert "410" in slow.gaps[-1]


# Faults of the gateway's own watch


async def test_changes_that_the_gateway_found_by_listing_are_still_sent_one_by_one(
    api, start_gateway
):
    subscriber = await start_gateway().follow()
    api.stall_watches()
    life = live_and_die(api)
    errors = [ApiError(500, {})]
    api.fault = lambda path, params: errors.pop() if errors else None
    api.end_watches()
    assert await subscriber.read(5) == life
    assert api.lists == 2


async def test_changes_that_nobody_has_any_more_become_a_list_that_names_the_gap(
    api, start_gateway
):
    api.write("x", "deleted unseen")
    subscriber = await start_gateway().follow()
    api.stall_watches()
    api.delete("x")
    api.write("y", "created unseen")
    api.forget_history()
    api.end_watches()
    assert await subscriber.read(5) == ["LIST_BEGIN", "LISTED created unseen", "LIST_END"]
    assert "410" in subscriber.gaps[-1]


async def test_a_restore_from_a_backup_is_a_gap_in_a_running_feed(api, start_gateway):
    api.write("x", "lost")
    subscriber = await start_gateway().follow()
    api.restore_empty_backup(version=3)
    api.stall_watches()
    assert await subscriber.read(65) == EMPTY_LIST
    assert "ahead of the cluster" in subscriber.gaps[-1]


async def test_an_outage_and_its_end_are_announced_at_once(api, start_gateway):
    subscriber = await start_gateway().follow()
    api.fault = on_lists_and_watches(Unreachable("no route"))
    api.end_watches()
    assert await subscriber.read(bookmarks=True) == ["BOOKMARK"]
    assert subscriber.responses[-1].stale.endswith("is interrupted: no route")
    api.fault = on_lists_and_watches(None)
    assert await subscriber.read(5, bookmarks=True) == ["BOOKMARK"]
    assert subscriber.responses[-1].stale == ""


async def test_a_feed_ends_when_the_gateway_loses_its_permission(api, start_gateway):
    subscriber = await start_gateway().follow()
    api.fault = on_lists_and_watches(Forbidden(403, {}))
    api.end_watches()
    with pytest.raises(CacheReadError, match="the gateway may not watch Thing"):
        await subscriber.read()


async def test_a_kind_may_come_late_and_go(api, start_gateway):
    api.served = False
    subscriber = start_gateway().subscribe()
    assert await subscriber.read(30) == EMPTY_LIST
    api.served = True
    api.write("x", "1")
    assert await subscriber.read(10) == ["LIST_BEGIN", "LISTED 1", "LIST_END"]
    api.served = False
    api.end_watches()
    assert await subscriber.read(30) == EMPTY_LIST
    assert subscriber.gaps == ["", "", "the API server does not serve Thing.example.com"]
    assert subscriber.responses[-1].stale == ""


# All at once


@pytest.mark.parametrize("kind", [THING, EVENT], ids=str)
@pytest.mark.parametrize("seed", range(10))
async def test_each_change_arrives_once_through_stalls_relists_and_moves(api, start_gateway, seed):
    rng = random.Random(seed)
    gateways = [start_gateway(**TINY_BUFFER), start_gateway()]
    subscriber = await gateways[0].follow()
    written, received, errors = [], [], []
    api.fault = lambda path, params: (
        errors.pop() if errors and int(params.get("timeoutSeconds", 0)) > 10 else None
    )
    for step in range(100):
        match rng.choice(["write"] * 4 + ["read", "read", "wait", "stall", "relist", "move"]):
            case "write":
                api.write(f"x{step}", step)
                written.append(f"ADDED {step}")
            case "read":
                received += await subscriber.read(rng.choice([0.1, 3]))
            case "wait":
                await asyncio.sleep(rng.choice([0.1, 12]))
            case "stall":
                api.stall_watches()
            case "relist":
                errors.append(ApiError(500, {}))
                api.end_watches()
            case "move":
                await subscriber.close()
                earlier = subscriber.responses
                subscriber = rng.choice(gateways).subscribe(cursor=subscriber.cursor)
                subscriber.responses = earlier
    assert received + await subscriber.read(120) == written


async def test_only_a_feed_that_asks_is_told_who_made_a_change_and_when(api, start_gateway):
    helm, status = {"manager": "helm"}, {"manager": "operator", "subresource": "status"}
    api.write("x", 1, managedFields=[helm, status])
    gateway = start_gateway()
    plain = await gateway.follow()
    asking = await gateway.follow(attributed=True)
    api.write("x", 2, managedFields=[status, helm])
    assert await asking.read(10) == await plain.read(10) == ["MODIFIED 2"]

    def told(subscriber):
        changes = [change for change in subscriber.changes if change.object]
        assert not any("managedFields" in change.object for change in changes)
        return [(json.loads(c.managed_fields or "[]"), c.HasField("time")) for c in changes]

    assert told(asking) == [([helm], False), ([helm], True)]
    assert (told(plain), plain.gaps) == ([([], False)] * 2, [""])


async def test_a_forbidden_kind_is_not_reported_while_only_a_feed_of_changes_wants_it(
    api, start_gateway
):
    api.fault = on_lists_and_watches(Forbidden(403, {}))
    gateway = start_gateway()
    with pytest.raises(CacheReadError):
        await gateway.follow()
    (watch,) = gateway.cache.reported()
    with pytest.raises(CacheReadError):
        await gateway.follow(attributed=True)
    assert gateway.cache.reported() == []
    watch.users.add("a controller")
    assert gateway.cache.reported() == [watch]
