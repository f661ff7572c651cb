"""The feed of writes, from real journals into a real database, on virtual time."""

import asyncio
from types import SimpleNamespace

import pytest

from oarlock import ServiceSettings
from oarlock.cluster.gateway_client import GatewayUnavailable
from oarlock.journal.journal import Journal
from oarlock.rpc.access import CALLER, Caller
from oarlock.times import parse_time
from oarlock.v1.gateway_pb2 import FollowWritesResponse
from oarlock_observer.api import access
from oarlock_observer.decide.writes import MOST_GIVEN_UP
from oarlock_observer.feed.write_follower import PATIENCE_SECONDS, WriteFollower
from oarlock_observer.store import history as store
from oarlock_observer.store.database import StorageError
from oarlock_observer.store.positions import load_journals
from tests.support.journals import KEY, START, deployment, loop_clock, written

pytestmark = pytest.mark.looptime


class Observer:
    """It is also the follower's writer and its gateway, neither of which waits for a thread."""

    def __init__(self, history, tasks):
        self.journals, self.gateway_is_up, self.has_room = [], True, True
        self.policy, self.database = history.policy, self
        self.history, self._tasks, self._running = history, tasks, None

    def add_journal(self, controller="revision", **options):
        self.journals.append(Journal(controller, loop_clock, **options))
        return self.journals[-1]

    async def restart(self):
        if self._running:
            self._running.cancel()
        settings = ServiceSettings(namespaces=("shop",))
        service = SimpleNamespace(
            name="observer", clock=loop_clock, settings=settings, gateways=self
        )
        self.follower = WriteFollower(self, service)
        self._running = self._tasks.spawn(self.follower.run())
        await asyncio.sleep(5)

    async def follow_writes(self, after):
        after = dict(after)
        while self.gateway_is_up:
            batches = []
            for journal in list(self.journals):
                feed = journal.follow(after)
                batches.append(await anext(feed))
                await feed.aclose()
                after[journal.id] = batches[-1].last_seq
                if batches[-1].ended:
                    self.journals.remove(journal)
            yield FollowWritesResponse(batches=batches)
            await asyncio.sleep(1)
        raise GatewayUnavailable("it is down")

    async def read(self, work):
        return self.history.run(work)

    async def commit(self, work):
        if not self.has_room:
            raise StorageError("the disk is full")
        return self.history.run(work)

    def records(self, source, include=("write",)):
        where = store.Filter(source=source, include=include)
        return self.history.run(lambda db: store.find(db, where, 1000, now=START)).records

    def reasons(self):
        return [record.message for record in self.records("write")]


@pytest.fixture
def observer(history, tasks):
    return Observer(history, tasks)


async def test_a_write_becomes_a_record_that_only_those_who_ask_get(observer):
    owner = {
        "apiVersion": "a/v1",
        "kind": "Revision",
        "name": "web",
        "uid": "r",
        "controller": True,
    }
    child = deployment()
    child["metadata"]["ownerReferences"] = [owner]
    journal = observer.add_journal()
    journal.add(written(before=child))
    journal.add(written(before=deployment(namespace="not-watched")))
    await observer.restart()
    (record,) = observer.records("write")
    assert (record.reason, record.message, record.manager) == ("patch", "repair it", "revision")
    assert (record.object.group_kind, record.object.uid) == ("Deployment.apps", "uid-web")
    assert (record.owner.uid, record.time) == ("r", START)
    assert record.details == {"key": KEY, "traceId": "ab" * 16}
    assert [(c.path, c.before, c.after) for c in record.changes] == [("spec.replicas", "1", "2")]
    assert observer.records("", include=()) == []


async def test_the_key_of_a_write_is_only_for_those_who_may_list_its_kind(observer):
    class DeploymentsOnly(Caller):
        async def may_know(self, kind, namespace):
            return kind.name == "Deployment"

    observer.add_journal().add(written())
    await observer.restart()
    CALLER.set(DeploymentsOnly())
    (record,) = await access.redacted(observer.records("write"))
    assert list(record.details) == ["traceId"]


async def test_each_write_is_stored_once_through_every_outage(observer):
    journal = observer.add_journal()
    journal.add(written(reason="first"))
    await observer.restart()
    for outage in ("gateway_is_up", "has_room"):
        setattr(observer, outage, False)
        journal.add(written(reason=outage))
        await asyncio.sleep(2 * PATIENCE_SECONDS)
        assert observer.follower.details()["state"] == "waiting"
        setattr(observer, outage, True)
        await asyncio.sleep(5)
    journal.add(written(reason="a damaged cursor"))
    observer.history.run(lambda db: db.execute("UPDATE feeds SET body = '['"))
    await observer.restart()
    journal.add(written(reason="last"))
    journal.end()
    await asyncio.sleep(2 * PATIENCE_SECONDS)
    assert observer.reasons() == ["first", "gateway_is_up", "has_room", "a damaged cursor", "last"]
    assert observer.records("gap") == []


async def test_what_a_full_journal_dropped_is_declared(observer):
    journal = observer.add_journal(capacity=2000)
    await observer.restart()
    observer.gateway_is_up = False
    for _ in range(100):
        await asyncio.sleep(1)
        journal.add(written())
    observer.gateway_is_up = True
    await asyncio.sleep(5)
    (gap,), kept = observer.records("gap"), observer.records("write")
    assert gap.details["cause"] == f"the journal was full, and dropped {100 - len(kept)} of them"
    assert 4 <= (gap.time - START).total_seconds() <= 6
    assert parse_time(gap.details["until"]) == kept[0].time
    assert (gap.feed, observer.records("gap", include=())) == ("write", [])


async def test_a_replica_that_vanishes_leaves_one_gap_even_across_a_restart(observer):
    observer.add_journal()
    observer.add_journal("observer")
    await observer.restart()
    observer.journals.clear()
    await observer.restart()
    assert observer.records("gap") == []
    await asyncio.sleep(3 * PATIENCE_SECONDS)
    (gap,) = observer.records("gap")
    assert (gap.reason, gap.details["controller"], gap.time) == (
        "changes_missed",
        "revision",
        START,
    )


async def test_a_replica_that_was_only_cut_off_goes_on_where_it_was(observer):
    journal = observer.add_journal(capacity=2000)
    await observer.restart()
    for _ in range(30):  # more than it holds, so that reading it anew would find some dropped
        journal.add(written())
        await asyncio.sleep(1)
    observer.journals.clear()
    journal.add(written(reason="while it was cut off"))
    await asyncio.sleep(2 * PATIENCE_SECONDS)
    await observer.restart()
    assert observer.follower.details()["journals"] == 0
    observer.journals.append(journal)
    await asyncio.sleep(5)
    assert observer.reasons() == [*["repair it"] * 30, "while it was cut off"]
    assert (len(observer.records("gap")), observer.follower.details()["journals"]) == (1, 1)


async def test_only_so_many_vanished_replicas_are_remembered(observer):
    for _ in range(MOST_GIVEN_UP + 5):
        observer.add_journal()
    await observer.restart()
    observer.journals.clear()
    await asyncio.sleep(2 * PATIENCE_SECONDS)
    assert len(observer.records("gap")) == MOST_GIVEN_UP + 5
    assert len(observer.history.run(load_journals)) == MOST_GIVEN_UP


async def test_an_entry_without_a_kind_costs_only_itself(observer):
    journal = observer.add_journal()
    journal.add(written(subject=deployment() | {"apiVersion": "No Group/v1"}))
    journal.add(written(reason="next"))
    await observer.restart()
    assert (observer.reasons(), len(observer.records("gap"))) == (["next"], 1)
