"""JournalService: the replica's writes, for a gateway to relay."""

from collections.abc import AsyncIterator
from contextlib import aclosing

from oarlock.rpc.access import current_caller
from oarlock.rpc.handlers import Call
from oarlock.service import Service
from oarlock.v1 import journal_pb2 as pb


class JournalServicer:
    def __init__(self, service: Service) -> None:
        self._service = service

    async def FollowJournal(
        self, request: pb.FollowJournalRequest, call: Call
    ) -> AsyncIterator[pb.FollowJournalResponse]:
        async with aclosing(self._service.journal.follow(request.after)) as batches:
            async for batch in batches:
                # Each time, since a stream can outlast a permission.
                await current_caller().require_gateway(self._service.name)
                yield pb.FollowJournalResponse(batch=batch)
