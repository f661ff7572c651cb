"""One FollowWrites stream: every replica's journal and the gateway's own, merged."""

import asyncio
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing

from oarlock.errors import describe
from oarlock.host.logs import log
from oarlock.host.tasks import Tasks
from oarlock.rpc.channels import Dialer, Peer, StreamFailed, read_stream
from oarlock.util.recent import Recent
from oarlock.v1.gateway_pb2 import FollowWritesResponse
from oarlock.v1.journal_pb2 import FollowJournalRequest, FollowJournalResponse, JournalBatch
from oarlock.v1.journal_pb2_grpc import JournalServiceStub
from oarlock_gateway.dispatch.calls.replicas import Replica
from oarlock_gateway.gateway import Gateway

_LOOK_SECONDS = 0.25
"""How often it looks for replicas that it does not follow."""
_RETRY_SECONDS = 1.0
_WAITING_BATCHES = 8
_REMEMBERED_PROBLEMS = 256


class WriteFeed:
    """It keeps nothing: behind a slow reader, the entries wait in their journals."""

    def __init__(self, gateway: Gateway, after: Mapping[str, int]) -> None:
        self._gateway = gateway
        self._journal = gateway.reported_writes.journal
        self._after = dict(after)
        self._dialer = Dialer(gateway.settings)
        self._batches: asyncio.Queue[JournalBatch] = asyncio.Queue(_WAITING_BATCHES)
        self._followed: set[str] = set()
        self._problems: Recent[str, str] = Recent(_REMEMBERED_PROBLEMS)
        """By address, the one that was logged last."""
        self._tasks = Tasks()

    async def responses(self) -> AsyncGenerator[FollowWritesResponse, None]:
        """Until this gateway stops leading."""
        self._tasks.spawn(self._follow_own_journal(), "the gateway's journal")
        self._tasks.spawn(self._find_replicas(), "search for journals")
        try:
            while True:
                batches = [await self._batches.get()]
                batches += [self._batches.get_nowait() for _ in range(self._batches.qsize())]
                yield FollowWritesResponse(batches=filter(self._matters, batches))
                if any(each.ended and each.journal == self._journal.id for each in batches):
                    return
        finally:
            await self._tasks.close()

    def _matters(self, batch: JournalBatch) -> bool:
        """A reader declares a gap for a journal that vanishes, so an unused one is not named."""
        if batch.journal != self._journal.id or batch.last_seq or batch.journal in self._after:
            return True
        if all(map(_has_journal, self._ready_replicas())):
            return False
        self._after[batch.journal] = 0
        return True

    def _ready_replicas(self) -> list[Replica]:
        dispatchers = self._gateway.dispatchers.values()
        return [replica for each in dispatchers for replica in each.replicas.ready]

    async def _follow_own_journal(self) -> None:
        async with aclosing(self._journal.follow(self._after)) as batches:
            async for batch in batches:
                await self._batches.put(batch)

    async def _find_replicas(self) -> None:
        while True:
            for replica in filter(_has_journal, self._ready_replicas()):
                if (address := replica.peer.address) not in self._followed:
                    self._followed.add(address)
                    # Not the replica's own channel, which closes when its pod begins to stop.
                    peer = self._dialer.peer(address, replica.peer.server_name)
                    self._tasks.spawn(self._follow_replica(peer), f"journal of {address}")
            await asyncio.sleep(_LOOK_SECONDS)

    async def _follow_replica(self, peer: Peer) -> None:
        try:
            request = FollowJournalRequest(after=self._after)
            call = peer.stub(JournalServiceStub).FollowJournal(request, metadata=peer.metadata())
            async with aclosing(read_stream(call, FollowJournalResponse)) as responses:
                async for response in responses:
                    batch = response.batch
                    await self._batches.put(batch)
                    self._after[batch.journal] = batch.last_seq
                    if batch.ended:
                        del self._after[batch.journal]
                        return
        except StreamFailed as error:
            if self._problems.get(peer.address) != (problem := describe(error)):
                self._problems[peer.address] = problem
                log.warning("journal not read", address=peer.address, error=problem)
            await asyncio.sleep(_RETRY_SECONDS)
        finally:
            self._followed.discard(peer.address)
            await peer.close()


def _has_journal(replica: Replica) -> bool:
    return bool(replica.description and replica.description.message.journal)
