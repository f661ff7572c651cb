"""Following the kinds in `change-kinds`. The observer does its other work without any of them."""

import asyncio
from collections.abc import AsyncGenerator, Sequence

from oarlock.errors import OarlockError, describe
from oarlock.host.logs import log
from oarlock.keys import Kind
from oarlock.service import Service
from oarlock.v1 import gateway_pb2 as pb
from oarlock_observer.decide.changes import Hasher
from oarlock_observer.feed.follower import FeedFollower
from oarlock_observer.recording.change_recorder import ChangeRecorder
from oarlock_observer.recording.writer import HistoryWriter
from oarlock_observer.settings import ObserverSettings
from oarlock_observer.store import hash_key

_AWAITED_SECONDS = 5.0
"""How long readiness waits for a first list, so that what follows a start is not backfill."""


class ChangeFollower(FeedFollower):
    def __init__(
        self,
        kind: Kind,
        hasher: Hasher,
        writer: HistoryWriter,
        service: Service,
        settings: ObserverSettings,
    ) -> None:
        recorder = ChangeRecorder.of(kind, hasher)
        super().__init__(recorder, writer, service.gateways, settings.covers, service.clock)
        self._key_id = hasher.id
        self._served = True
        self._awaited_until = self._loop.time() + _AWAITED_SECONDS

    @property
    def state(self) -> str:
        return super().state if self._served or self.problem else "not served"

    @property
    def holds_up_readiness(self) -> bool:
        awaited = self._served and self._loop.time() < self._awaited_until
        return awaited and not self.position.listed

    def lag_seconds(self) -> float:
        """A kind that has never been followed, as for want of the right, is not behind."""
        return super().lag_seconds() if self._served and self.position.listed else 0

    async def load_position(self) -> None:
        await super().load_position()
        if self.position.key != self._key_id:  # only a list brings every hash up to date
            self.position.cursor = ""

    def _open_feed(self) -> AsyncGenerator[pb.WatchResponse, None]:
        return self._gateways.watch(self.kind, self.position.cursor, attributed=True)

    async def _store(self, responses: Sequence[pb.WatchResponse], listed: set[str]) -> None:
        await super()._store(responses, listed)
        self._served = bool(responses[-1].latest_resource_version)

    def _report_failure(self, error: Exception) -> None:
        """An outage shows in the feed of pods. A kind that is forbidden shows in its details."""
        if not isinstance(error, OarlockError):
            super()._report_failure(error)
        elif describe(error) != self.problem:
            log.warning("changes not followed", kind=str(self.kind), error=describe(error))


async def change_followers(
    writer: HistoryWriter, service: Service, settings: ObserverSettings
) -> dict[Kind, FeedFollower]:
    hasher = Hasher(await asyncio.to_thread(hash_key.load, settings.database))
    kinds = map(Kind.parse, settings.change_kinds)
    return {kind: ChangeFollower(kind, hasher, writer, service, settings) for kind in kinds}
