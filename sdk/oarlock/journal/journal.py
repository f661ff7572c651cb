"""A process's latest writes, numbered, within a fixed budget of memory."""

import asyncio
import secrets
from collections import deque
from collections.abc import AsyncGenerator, Mapping
from itertools import islice

import msgspec

from oarlock import limits, times
from oarlock.errors import describe
from oarlock.host.logs import log
from oarlock.host.tasks import wait_for
from oarlock.journal.entries import Entry, Written, entry_of
from oarlock.journal.folding import RoutineWrites
from oarlock.objects import fingerprint
from oarlock.util.recent import Recent
from oarlock.v1.journal_pb2 import JournalBatch

QUIET_SECONDS = 10.0
"""A follower gets a batch at least this often."""
_GATHER_SECONDS = 0.25
"""After a batch, writes gather for this long, since the observer syncs its disk for each."""
_BATCH_ENTRIES = 200
_REMEMBERED_APPLIES = 4096

_encode = msgspec.msgpack.Encoder().encode


class Journal:
    def __init__(
        self, controller: str, clock: times.Clock = times.now, capacity: int = limits.JOURNAL_BYTES
    ) -> None:
        self.id = secrets.token_hex(8)
        self._controller = controller
        self._clock = clock
        self._start_time = clock()
        self._entries: deque[bytes] = deque()
        self._room = capacity
        self._last_seq = 0
        self._routine = RoutineWrites()
        self._applies: Recent[str, str] = Recent(_REMEMBERED_APPLIES)
        self._ended = asyncio.Event()
        self._followers: set[asyncio.Event] = set()

    def add(self, write: Written) -> None:
        """Never raises, since the write itself has succeeded."""
        try:
            if self._changed_nothing(write):
                return
            entry = entry_of(write, self._clock())
            if entry.routine:
                self._release_routine()
            if not (entry.routine and self._routine.hold(entry)):
                self._append(entry)
        except Exception as error:
            log.error("write not journalled", object=str(write.target), error=describe(error))

    def end(self) -> None:
        """Followers get what is left, and then their streams end."""
        for entry in self._routine.release(None):
            self._append(entry)
        self._ended.set()
        self._wake_followers()

    async def follow(self, after: Mapping[str, int]) -> AsyncGenerator[JournalBatch, None]:
        """`after` has the last `seq` that the follower has of each journal, by id."""
        seq, news = min(after.get(self.id, 0), self._last_seq), asyncio.Event()
        self._followers.add(news)
        try:
            while True:
                self._release_routine()
                news.clear()
                batch = self._batch_after(seq)
                seq, is_last = batch.last_seq, batch.last_seq == self._last_seq
                yield batch
                if batch.ended:
                    return
                if is_last:
                    await wait_for(self._ended, _GATHER_SECONDS)
                    await wait_for(news, QUIET_SECONDS - _GATHER_SECONDS)
        finally:
            self._followers.discard(news)

    def _batch_after(self, seq: int) -> JournalBatch:
        dropped = self._last_seq - len(self._entries)
        start = max(seq - dropped, 0)
        chunk = islice(self._entries, start, start + _BATCH_ENTRIES)
        entries = [msgspec.msgpack.decode(entry) for entry in chunk]
        last_seq = dropped + start + len(entries)
        is_last = last_seq == self._last_seq
        reached = self._clock() if is_last else entries[-1]["time"]
        batch = JournalBatch(
            journal=self.id,
            controller=self._controller,
            entries=entries,
            last_seq=last_seq,
            missed=max(dropped - seq, 0),
            ended=is_last and self._ended.is_set(),
        )
        batch.start_time.FromDatetime(self._start_time)
        batch.complete_time.FromDatetime(min(reached, self._routine.held_since() or reached))
        return batch

    def _append(self, entry: Entry) -> None:
        self._entries.append(encoded := _encode(entry))
        self._last_seq += 1
        self._room -= len(encoded)
        while self._room < 0:
            self._room += len(self._entries.popleft())
        self._wake_followers()

    def _release_routine(self) -> None:
        for entry in self._routine.release(self._clock()):
            self._append(entry)

    def _wake_followers(self) -> None:
        for news in self._followers:
            news.set()

    def _changed_nothing(self, write: Written) -> bool:
        """A controller may send the same patch or apply at every reconcile."""
        if write.verb not in ("patch", "apply") or not write.stored:
            return False
        metadata = write.stored["metadata"]
        version = metadata.get("resourceVersion")
        if write.before is not None:
            return bool(version) and version == write.before["metadata"].get("resourceVersion")
        # The server moves the time of a manager's entry only when that manager changes something.
        managers = metadata.get("managedFields") or ()
        ours = [each for each in managers if each.get("manager") == f"oarlock-{write.controller}"]
        state = fingerprint([write.sent, ours or version])
        uid = metadata.get("uid", "")
        repeated = bool(version) and self._applies.get(uid) == state
        self._applies[uid] = state
        return repeated
