"""`oarlock events`, on the observer's real servicer and database."""

import asyncio
import contextlib
import math
from unittest import mock

import pytest

from oarlock.keys import Key
from oarlock.rpc.handlers import RpcError
from oarlock_cli.client.remedies import OutOfRange
from oarlock_cli.errors import DoesNotExist, NoAnswer
from oarlock_cli.events import follow, lines, run
from oarlock_cli.events.criteria import Criteria
from oarlock_cli.events.search import search
from oarlock_cli.facts.story import reading
from oarlock_cli.options import ClientOptions
from oarlock_cli.output.local_time import LocalTime
from oarlock_observer.api.servicer import ObserverServicer
from oarlock_observer.recording.batch import BatchResult
from tests.support.observer.builders import AWKWARD, at, container, ended, event, moment, pod
from tests.support.observer.delivery import until
from tests.support.observer.history import History, writer_of

DB = Key.parse("shop/StatefulSet.apps/db")
OWNER = {
    "apiVersion": "apps/v1",
    "kind": "StatefulSet",
    "name": "db",
    "uid": "u",
    "controller": True,
}
OF_DB = {"ownerReferences": [OWNER]}
ABOUT_DB = {"name": "db-0", "uid": "uid-db-0"}


class Observer(contextlib.AbstractAsyncContextManager):
    """Stands for a session."""

    def __init__(self, history):
        self.down = False
        self.serve(history)

    def serve(self, history):
        self.history, self._writer = history, writer_of(history)
        self._api = ObserverServicer(self._writer, history.clock)

    def announce(self, records):
        self._writer.announce(BatchResult(None, records=records))

    async def has_replica(self, controller):
        return True

    async def ask_service(self, controller, request, response_type):
        rpc = getattr(self._api, type(request).__name__.removesuffix("Request"))
        return await rpc(request, None)

    async def stream_service(self, controller, request, response_type):
        try:
            async with contextlib.aclosing(self._api.Follow(request, None)) as stream:
                async for response in stream:
                    if self.down:
                        raise NoAnswer("connection refused")
                    yield response
        except RpcError as error:
            raise OutOfRange(str(error)) from None

    async def __aexit__(self, *_):
        pass


@pytest.fixture
def history(tmp_path):
    opened = History(tmp_path / "history.db")
    yield opened
    opened.database.close()


@pytest.fixture
def observer(history):
    history.relist("Pod", pod(name="web"), pod(name="db-0", meta=OF_DB))
    history.see(pod(container(ended(code=137, reason="OOMKilled")), name="db-0", meta=OF_DB))
    history.relist("Event")
    history.add(event("a", message="a", lastTimestamp=at(30)))
    history.add(event("b", about=ABOUT_DB, message="b", lastTimestamp=at(20), type="Normal"))
    history.add(event("c", namespace="other", message="c", lastTimestamp=at(40), reason="Other"))
    return Observer(history)


def criteria(**given):
    return Criteria(**{"since": moment(5), "namespace": "shop"} | given)


def words(records):
    return [record.message if record.source == "event" else record.reason for record in records]


async def page_for(observer, wanted):
    clock = LocalTime(moment(2000), moment(0).tzinfo)
    found = await search(observer, wanted)
    report = lines.report(found, wanted, clock, lines.Lines(clock, wanted.namespace))
    return report.page.text()


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, ["container_terminated", "b", "a"]),
        ({"namespace": ""}, ["container_terminated", "b", "a", "c"]),
        ({"warnings": True}, ["container_terminated", "a"]),
        ({"since": moment(20), "until": moment(30)}, ["b"]),
        ({"namespace": "", "reason": "Other"}, ["c"]),
        ({"reason": "OOMKilled"}, ["container_terminated"]),
        ({"reason": "container_terminated"}, ["container_terminated"]),
        ({"subject": Key.parse("shop/Pod/web")}, ["a"]),
        ({"subject": DB}, ["container_terminated", "b"]),
        ({"subject": DB, "warnings": True}, ["container_terminated"]),
        ({"subject": DB, "reason": "BackOff"}, ["b"]),
    ],
)
async def test_each_flag_narrows_the_search(observer, given, expected):
    found = await search(observer, criteria(**given))
    assert (words(found.records), found.truncated) == (expected, False)


@pytest.mark.parametrize("subject", [None, DB])
async def test_a_cut_keeps_the_latest_and_is_stated(observer, subject):
    burst = [
        event(f"e{n}", about=ABOUT_DB, message=f"e{n}", lastTimestamp=at(100 + n))
        for n in range(1200)
    ]
    observer.history.add(*burst)
    found = await search(observer, criteria(subject=subject, limit=1100))
    assert (words(found.records), found.truncated) == ([f"e{n}" for n in range(100, 1200)], True)
    text = (await page_for(observer, criteria(subject=subject, limit=2))).plain
    assert "This shows only the last 2 records" in text

    rare = await search(observer, criteria(subject=subject, reason="OOMKilled", limit=1))
    assert (words(rare.records), rare.truncated) == (["container_terminated"], False)


@pytest.mark.parametrize("subject", [None, DB, Key.parse("shop/Pod/web")])
async def test_a_gap_is_shown_if_any_of_it_is_in_the_period_whatever_the_filter(observer, subject):
    observer.history.now = moment(1500)
    observer.history.relist("Event", gap="410 Gone")
    for since, shown in ((1200, ["changes_missed"]), (1501, [])):
        found = await search(observer, criteria(since=moment(since), subject=subject, reason="No"))
        assert words(found.records) == shown


async def test_the_text_is_safe_and_says_where_the_history_begins(observer):
    observer.history.add(event("odd", about={"name": AWKWARD}, message=AWKWARD, count=7))
    text = await page_for(observer, criteria())
    assert all(line.plain.isprintable() and line.cell_len <= 80 for line in text.split("\n"))
    flat = " ".join(text.plain.split())
    assert flat.startswith("Sun 2026-03-01, UTC 12:00:09 Warning Pod/db-0 container_terminated: ")
    assert "(7 times)" in flat
    assert flat.endswith("The history of this namespace begins at 2026-03-01 12:16:40 UTC.")


@pytest.mark.parametrize(
    ("given", "nothing", "advice"),
    [
        ({"namespace": "shpo", "warnings": True}, "as a warning in shpo", "check -n"),
        ({"reason": "oomkilled"}, "with the reason oomkilled in shop", "with its capitals"),
        ({"subject": DB._replace(name="bd")}, "for StatefulSet shop/bd", "check the name"),
    ],
)
async def test_finding_nothing_says_what_may_be_misspelt(observer, given, nothing, advice):
    text = " ".join((await page_for(observer, criteria(**given))).plain.split())
    assert text.startswith(f"Nothing is recorded {nothing} since 2026-03-01 12:00:05 UTC.")
    assert advice in text


@contextlib.asynccontextmanager
async def following(observer, monkeypatch, wanted):
    monkeypatch.setattr(follow, "Session", lambda *_: observer)
    monkeypatch.setattr(follow, "_RETRY_SECONDS", 0.01)
    monkeypatch.setattr(follow, "_ROUND_SECONDS", 0.01)
    shown = []
    end = await follow.last_seq(observer, wanted)
    observer.history.add(event("early", about=ABOUT_DB, message="early"))
    follower = follow.Follower(wanted, end, lambda records: shown.extend(words(records)))
    task = asyncio.create_task(follower.run(ClientOptions(), None))
    try:
        await until(lambda: shown == ["early"])
        yield shown
    finally:
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task


@pytest.mark.parametrize(("subject", "of_others"), [(None, ["of web"]), (DB, [])])
async def test_following_misses_and_repeats_nothing_through_an_outage(
    observer, monkeypatch, capsys, subject, of_others
):
    history = observer.history
    async with following(observer, monkeypatch, criteria(subject=subject)) as shown:
        observer.down = True
        observer.announce(history.add(event("w", message="of web")))
        await until(lambda: "waiting for the observer" in capsys.readouterr().err)
        history.add(event("d", about=ABOUT_DB, message="meanwhile"))
        observer.down = False
        await until(lambda: "meanwhile" in shown)
        observer.announce(history.relist("Event", gap="410 Gone"))
        await until(lambda: "changes_missed" in shown)
        assert shown == ["early", *of_others, "meanwhile", "changes_missed"]


async def test_a_record_is_shown_though_its_owner_is_learnt_much_later(observer, monkeypatch):
    history, about = observer.history, {"name": "db-1", "uid": "uid-db-1"}
    monkeypatch.setattr(follow, "_SLOW_LOOKS", math.inf)  # however slow this machine is
    stories = mock.AsyncMock(wraps=follow.read_story)
    monkeypatch.setattr(follow, "read_story", stories)
    async with following(observer, monkeypatch, criteria(subject=DB, reason="BackOff")) as shown:
        stories.reset_mock()
        observer.announce(history.add(event("late", about=about, message="late")))
        await until(lambda: stories.await_count > follow._QUICK_LOOKS)
        observer.announce(history.see(pod(name="db-1", meta=OF_DB)))
        await until(lambda: shown == ["early", "late"])


async def test_a_kind_that_is_no_longer_served_is_found_in_the_history(observer, monkeypatch):
    unserved = DoesNotExist("the cluster has no such kind")
    monkeypatch.setattr(reading, "resolve_key", mock.AsyncMock(side_effect=unserved))

    async def messages(subject):
        flags = run.Flags(False, False, at(5), "", subject, "BackOff", limit=10, utc=True)
        return [record["message"] for record in (await run.report(observer, flags)).data["records"]]

    assert await messages("shop/statefulsets/db") == ["b"]
    with pytest.raises(DoesNotExist, match="no such kind"):
        await messages("shop/statfulset/db")


async def test_following_goes_on_in_a_database_that_was_replaced(
    observer, monkeypatch, capsys, tmp_path
):
    monkeypatch.setattr(follow.times, "now", lambda: moment(50))
    fresh = History(tmp_path / "fresh.db")
    fresh.add(event("old", message="old"), event("new", message="new", lastTimestamp=at(60)))
    async with following(observer, monkeypatch, criteria()) as shown:
        observer.down = True
        observer.announce(observer.history.add(event("lost")))
        await until(lambda: "waiting for the observer" in capsys.readouterr().err)
        observer.serve(fresh)
        observer.down = False
        await until(lambda: shown == ["early", "new"])
        assert "restored or replaced" in capsys.readouterr().err
    fresh.database.close()
