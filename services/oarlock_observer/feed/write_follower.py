"""Following the controllers' writes, which the leading gateway relays from their journals."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing
from datetime import datetime, timedelta

from oarlock import Service
from oarlock.errors import describe
from oarlock.host.liveness import Health
from oarlock.util.backoff import Backoff
from oarlock.v1.journal_pb2 import JournalBatch
from oarlock_observer.decide.writes import JournalReader
from oarlock_observer.model.journals import Journals, followed
from oarlock_observer.recording.write_recorder import store_writes
from oarlock_observer.recording.writer import HistoryWriter
from oarlock_observer.store.positions import load_journals

PATIENCE_SECONDS = 60.0
"""A journal that a working feed has not mentioned for this long is given up."""
_SAVE_INTERVAL = timedelta(minutes=1)
"""How often a quiet journal's time is stored. A gap after a restart begins at that time."""


class WriteFollower:
    def __init__(self, writer: HistoryWriter, service: Service) -> None:
        self._writer = writer
        self._service = service
        self._journals: Journals = {}
        self._saved_at = service.clock()
        self._problem = "it has not answered yet"
        self._last_contact: datetime | None = None
        self._backoff = Backoff(0.1, 1)
        self._health = Health("the feed of writes")

    def details(self) -> dict[str, object]:
        """For Status."""
        return {
            "state": "waiting" if self._problem else "synced",
            "problem": self._problem,
            "journals": len(followed(self._journals)),
            "last_contact": self._last_contact,
        }

    async def run(self) -> None:
        self._journals = await self._writer.database.read(load_journals)
        while True:
            try:
                await self._follow()
            except Exception as error:
                self._health.failed(error)
                self._problem = describe(error)
            await asyncio.sleep(self._backoff.next())

    async def _follow(self) -> None:
        loop = asyncio.get_running_loop()
        after = {journal: position.seq for journal, position in self._journals.items()}
        silences: dict[str, float] = {}
        async with aclosing(self._service.gateways.follow_writes(after)) as feed:
            asked = loop.time()
            async for response in feed:
                # Only the time spent waiting counts, or a slow disk would look like silence.
                waited = loop.time() - asked
                silences = {j: silences.get(j, 0) + waited for j in followed(self._journals)}
                # Its own journal is always empty, and would leave a gap at each crash.
                batches = [b for b in response.batches if b.controller != self._service.name]
                silences |= {batch.journal: 0.0 for batch in batches}
                await self._store(batches, [j for j, s in silences.items() if s > PATIENCE_SECONDS])
                self._problem, self._last_contact = "", self._service.clock()
                self._health.worked()
                self._backoff.reset()
                asked = loop.time()

    async def _store(self, batches: Sequence[JournalBatch], lost: Sequence[str]) -> None:
        writer, now = self._writer, self._service.clock()
        read = JournalReader(
            self._journals, writer.policy.cluster, self._service.settings.covers, now
        )
        for batch in batches:
            read.read(batch)
        for journal in lost:
            read.give_up(journal)
        is_due = batches and now - self._saved_at >= _SAVE_INTERVAL
        if read.records or followed(read.journals) != followed(self._journals) or is_due:
            await writer.commit(lambda db: store_writes(db, writer.policy, read))
            self._saved_at = now
        self._journals = read.journals
