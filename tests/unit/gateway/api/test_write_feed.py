"""The relay of journals, with real journals behind scripted peers."""

import asyncio
import json
from contextlib import aclosing
from types import SimpleNamespace

import grpc
import pytest

from oarlock.journal.journal import Journal
from oarlock.v1 import controller_pb2 as pb
from oarlock.v1.journal_pb2 import FollowJournalResponse
from oarlock_gateway.api import write_feed
from oarlock_gateway.dispatch.calls.reported_writes import ReportedWrites
from tests.support.journals import KEY, deployment, written

pytestmark = pytest.mark.looptime

NO_CACHE = SimpleNamespace(existing=lambda kind: None)


class Replica:
    """It is also the peer that is dialled, the stub and the call."""

    def __init__(self, address, *, has_journal=True):
        self.address = self.server_name = address
        self.peer, self.journal, self.is_cut = self, Journal("revision"), False
        self.description = SimpleNamespace(message=pb.DescribeResponse(journal=has_journal))

    def stub(self, _):
        return self

    def FollowJournal(self, request, metadata):
        self._batches = self.journal.follow(request.after)
        return self

    async def read(self):
        batch = await anext(self._batches, None)
        if self.is_cut:
            raise grpc.aio.AioRpcError(grpc.StatusCode.UNAVAILABLE, None, None, "cut")
        return batch and FollowJournalResponse(batch=batch)

    def metadata(self):
        return ()

    def cancel(self):
        pass

    async def close(self):
        await self._batches.aclose()


class Relay:
    def __init__(self):
        self.ready, self.batches, self.reported_writes = [], [], ReportedWrites()
        self.dispatchers = {"revision": SimpleNamespace(replicas=self)}
        self.settings = self.task = None

    def peer(self, address, server_name):
        return next(each for each in self.ready if each.address == address)

    async def run(self):
        async with aclosing(write_feed.WriteFeed(self, {}).responses()) as responses:
            async for response in responses:
                self.batches += response.batches

    async def entries(self):
        """All so far, after some seconds more. The feed begins here, where time is virtual."""
        self.task = self.task or asyncio.create_task(self.run())
        await asyncio.sleep(15)
        return [entry for batch in self.batches for entry in batch.entries]

    def report(self, *actions, dry_run=False, own_object=""):
        request = pb.ReconcileRequest(key=KEY, dispatch={"object": own_object})
        response = pb.ReconcileResponse(actions=actions, dry_run=dry_run, trace_id="ab" * 16)
        self.reported_writes.add("bare", request, response, NO_CACHE)


@pytest.fixture
async def relay(monkeypatch):
    running = Relay()
    monkeypatch.setattr(write_feed, "Dialer", lambda settings: running)
    yield running
    running.reported_writes.end_term()
    await running.task


async def test_each_write_comes_once_as_replicas_join_break_and_leave(relay):
    one, other = Replica("one"), Replica("other")
    relay.ready += [one]
    one.journal.add(written(reason="before it was followed"))
    await relay.entries()
    one.is_cut = True
    one.journal.add(written(reason="while it was cut off"))
    relay.ready += [other]
    other.journal.add(written(reason="by a new replica"))
    await relay.entries()
    one.is_cut = False
    await relay.entries()
    relay.ready.remove(one)
    await relay.entries()
    one.journal.add(written(reason="while it drained"))
    one.journal.end()
    assert [entry.reason for entry in await relay.entries()] == [
        "before it was followed",
        "by a new replica",
        "while it was cut off",
        "while it drained",
    ]
    assert [batch.journal for batch in relay.batches if batch.ended] == [one.journal.id]


async def test_the_gateways_journal_is_named_only_once_a_replica_needs_it(relay):
    assert await relay.entries() == relay.batches == []
    relay.ready += [Replica("bare", has_journal=False)]
    await relay.entries()
    assert {batch.journal for batch in relay.batches} == {relay.reported_writes.journal.id}


async def test_the_actions_of_a_replica_without_a_journal_are_kept_without_secrets(relay):
    body = deployment(env=[{"name": "PASSWORD", "value": "planted-in-the-patch"}])
    target, own = "shop/Deployment.apps/web", deployment(args=["planted-in-its-object"])
    reason = "use planted-in-the-patch and planted-in-its-object"
    apply = pb.Action(verb="apply", object=target, patch=json.dumps(body), reason=reason, uid="u")
    relay.report(apply, dry_run=True)
    relay.report(
        pb.Action(verb="patch", object="no key"),
        pb.Action(verb="patch", object=target, patch="not JSON"),
        pb.Action(verb="create", object=target, patch='{"apiVersion": 1, "metadata": []}'),
        apply,
        own_object=json.dumps(own),
    )
    *_, entry = entries = await relay.entries()
    assert [each.verb for each in entries] == ["patch", "create", "apply"]
    assert (entry.controller, entry.key, entry.trace_id) == ("bare", KEY, "ab" * 16)
    assert (entry.object.api_version, entry.object.uid) == ("apps/v1", "u")
    assert [(each.action, each.after) for each in entry.changes] == [
        ("set", "1"),
        ("set", "app:1"),
        ("set", ""),
    ]
    assert "planted" not in str(entries)
