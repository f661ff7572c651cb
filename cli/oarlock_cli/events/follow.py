"""Shows each record as it is stored, and none twice, through any restart of the observer."""

import asyncio
import contextlib
import itertools
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from oarlock import times
from oarlock.errors import describe
from oarlock.host.tasks import first_to_end
from oarlock.v1 import observer_pb2 as pb
from oarlock_cli.client.remedies import OutOfRange
from oarlock_cli.client.session import Session
from oarlock_cli.client.story import read_story
from oarlock_cli.errors import AccessDenied, NoAnswer
from oarlock_cli.events.criteria import Criteria
from oarlock_cli.facts.history.records import OBSERVER
from oarlock_cli.options import ClientOptions
from oarlock_cli.output.local_time import Period

_RETRY_SECONDS = 1.0
_ROUND_SECONDS = 1.0
# A record can be stored before the one that tells who owns its object: by a moment as a rule, and
# by minutes while one feed catches up. So it is looked for in every round at first, then seldom.
_QUICK_LOOKS = 3
_SLOW_LOOKS = 20
_ROUNDS_PER_SLOW_LOOK = 30


@dataclass(slots=True)
class _Candidate:
    """A record of the namespace, which may be about the workload."""

    time: datetime
    looks: int = 0


async def last_seq(session: Session, criteria: Criteria) -> int:
    """Where the history ends now."""
    request = pb.FollowRequest(**criteria.as_filter())
    stream = session.stream_service(OBSERVER, request, pb.FollowResponse)
    async with contextlib.aclosing(stream):
        return (await anext(stream)).last_seq


class Follower:
    def __init__(
        self, criteria: Criteria, after_seq: int, show: Callable[[Sequence[pb.Record]], None]
    ) -> None:
        self._criteria = criteria
        self._show = show
        # Only a stream of gaps alone has those that concern every namespace.
        self._records = pb.FollowRequest(**criteria.as_filter(), after_seq=after_seq)
        self._gaps = pb.FollowRequest(
            namespace=criteria.namespace, source="gap", after_seq=after_seq
        )
        self._candidates: dict[str, _Candidate] = {}
        """By the record's id."""
        self._answered = False
        """In the present session."""
        self._lost_at: datetime | None = None

    async def run(self, options: ClientOptions, context: str | None) -> None:
        while True:
            self._answered = False
            try:
                async with Session(options, context) as session:
                    await self._follow(session)
            except OutOfRange:
                self._start_over()
            except AccessDenied:
                if not self._answered:  # else its token may have expired, and it gets a new one
                    raise
            except NoAnswer as error:
                if not self._lost_at:
                    self._lost_at = times.now()
                    _tell(f"waiting for the observer, to go on from here: {describe(error)}")
            await asyncio.sleep(_RETRY_SECONDS)

    async def _follow(self, session: Session) -> None:
        work = [
            self._read(session, self._records, self._take),
            self._read(session, self._gaps, self._take_gaps),
        ]
        if self._criteria.workload:
            work.append(self._keep_finding_owners(session))
        await first_to_end(*work)

    async def _read(
        self,
        session: Session,
        request: pb.FollowRequest,
        take: Callable[[Sequence[pb.Record]], None],
    ) -> None:
        stream = session.stream_service(OBSERVER, request, pb.FollowResponse)
        async with contextlib.aclosing(stream):
            async for response in stream:
                if self._lost_at:
                    _tell("the observer answers again")
                self._answered, self._lost_at = True, None
                take(response.records)
                request.after_seq = response.last_seq

    def _take(self, records: Sequence[pb.Record]) -> None:
        matching = list(filter(self._criteria.matches, records))
        if self._criteria.workload:
            self._candidates |= {r.id: _Candidate(r.time.ToDatetime(UTC)) for r in matching}
        else:
            self._show(matching)

    def _take_gaps(self, records: Sequence[pb.Record]) -> None:
        self._show(list(filter(self._criteria.is_hidden_by, records)))

    async def _keep_finding_owners(self, session: Session) -> None:
        for number in itertools.count(1):
            await asyncio.sleep(_ROUND_SECONDS)
            is_slow_look = number % _ROUNDS_PER_SLOW_LOOK == 0
            if due := [
                candidate
                for candidate in self._candidates.values()
                if is_slow_look or candidate.looks < _QUICK_LOOKS
            ]:
                await self._look_for(session, due)

    async def _look_for(self, session: Session, due: Sequence[_Candidate]) -> None:
        """Only the observer knows who owns what, so it is asked for the story of those moments."""
        assert self._criteria.workload
        moments = [candidate.time for candidate in due]
        period = Period(min(moments), max(moments) + timedelta(microseconds=1))
        story = await read_story(session, self._criteria.workload, period, limit=0)
        self._show([record for record in story.records if self._candidates.pop(record.id, None)])
        for candidate in due:
            candidate.looks += 1
        self._candidates = {
            record_id: candidate
            for record_id, candidate in self._candidates.items()
            if candidate.looks < _QUICK_LOOKS + _SLOW_LOOKS
        }

    def _start_over(self) -> None:
        """The numbers of another database mean nothing, so a time takes their place."""
        _tell("the history was restored or replaced: records from around now may repeat or be lost")
        since = self._lost_at or times.now()
        for request in (self._records, self._gaps):
            request.after_seq = 0
        self._records.since.FromDatetime(since)
        self._criteria = replace(self._criteria, since=since)


def _tell(news: str) -> None:
    print(news, file=sys.stderr, flush=True)
