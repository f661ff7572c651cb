"""Gathers facts in memory, and stores them in batches, apart from any reconcile.

Nothing here has to survive: a pod stays marked as uncounted until its facts are known to be stored.
"""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta

import msgspec

from oarlock import Attention, Conflict, Context, Forbidden, Key, NotFound, Retry, Service
from oarlock.errors import OarlockError, describe
from oarlock.host.logs import log
from oarlock.util.recent import Recent
from oarlock_cpu_boost.boosts.known import KnownBoosts
from oarlock_cpu_boost.decide.figures.counting import add_facts
from oarlock_cpu_boost.decide.figures.facts import Fact, Part
from oarlock_cpu_boost.figures.metrics import FigureMetrics
from oarlock_cpu_boost.figures.store import read_shard, shard_index, shard_keys, write_shard
from oarlock_cpu_boost.model.boost import Boost
from oarlock_cpu_boost.model.boost_parser import parse_boost

_GATHER_SECONDS = 1.0
_REST_SECONDS_PER_FACT, _LONGEST_REST_SECONDS = 0.25, 9.0
"""A write holds up admission for a moment, so the more pods there are, the rarer it is."""
_RETRY_SECONDS = 5.0
_STOP_SECONDS = 3.0
_BYTES_PER_SECOND = 50_000
"""etcd keeps every version of an object for some minutes, so large ones are written less often."""
_MAX_WAITING = 5000
"""Facts for one shard. The pods of any more offer them again."""
_MAX_REMEMBERED = 20_000
_TRIES = 4
_GRACE = timedelta(minutes=1)


class Recorder:
    def __init__(self, service: Service, boosts: KnownBoosts, metrics: FigureMetrics) -> None:
        self._service = service
        self._boosts = boosts
        self._metrics = metrics
        self._keys = shard_keys(service.settings.system_namespace)
        self._waiting: defaultdict[Key, dict[tuple[str, Part], Fact]] = defaultdict(dict)
        """By shard."""
        self._a_boost_is_gone = False
        self._has_work = asyncio.Event()
        self._stored: Recent[str, Part] = Recent(_MAX_REMEMBERED)
        """By subject, the parts that need not be offered again."""
        self._failures: dict[Key, tuple[datetime, str]] = {}

    def offer(self, facts: Iterable[Fact]) -> None:
        """Where a part is offered twice, as by a pod that is Ready again, the first holds."""
        for fact in facts:
            if not self.has_stored([fact]):
                waiting = self._waiting[self._shard_of(fact)]
                if len(waiting) < _MAX_WAITING:
                    waiting.setdefault((fact.subject.id, fact.part), fact)
                self._has_work.set()

    def has_stored(self, facts: Iterable[Fact]) -> bool:
        return all(fact.part in self._stored.get(fact.subject.id, Part(0)) for fact in facts)

    def failing_since(self, fact: Fact) -> datetime | None:
        """None unless the last write of its shard failed."""
        since, _ = self._failures.get(self._shard_of(fact), (None, ""))
        return since

    def drop_deleted_boosts(self) -> None:
        """Soon. Any other write of a shard drops them too."""
        self._a_boost_is_gone = True
        self._has_work.set()

    def needs_attention(self) -> Sequence[Attention]:
        return [
            Attention(f"cannot store them: {problem}", "the boosts' figures", since, grace=_GRACE)
            for since, problem in sorted(self._failures.values())[:1]
        ]

    async def run(self) -> None:
        while True:
            await self._has_work.wait()
            await asyncio.sleep(_GATHER_SECONDS)
            self._has_work.clear()
            facts = sum(map(len, self._waiting.values()))
            written = await self._store_waiting()
            rest = min(facts * _REST_SECONDS_PER_FACT, _LONGEST_REST_SECONDS)
            await asyncio.sleep(max(rest, written / _BYTES_PER_SECOND))
            if self._failures:
                await asyncio.sleep(_RETRY_SECONDS)

    async def stop(self) -> None:
        """Store what waits, since some of its pods may be gone before another replica sees them."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_STOP_SECONDS):
                await self._store_waiting()

    def _shard_of(self, fact: Fact) -> Key:
        return self._keys[shard_index(fact.subject.workload)]

    async def _store_waiting(self) -> int:
        """Returns the bytes written."""
        if self._service.observing_reason or self._service.pause_reason(""):
            self._waiting.clear()
            self._failures.clear()
            return 0
        keys = self._keys if self._a_boost_is_gone else list(self._waiting)
        self._a_boost_is_gone = False
        return sum(await asyncio.gather(*map(self._store_shard, keys)))

    async def _store_shard(self, key: Key) -> int:
        waiting = self._waiting[key]
        facts = list(waiting.values())
        try:
            written = await self._add_retrying(key, facts)
        except OarlockError as error:
            since, known = self._failures.get(key, (self._service.clock(), ""))
            self._failures[key] = since, describe(error)
            if not known:
                log.warning("figures not stored", object=str(key), error=describe(error))
            self._has_work.set()
            return 0
        self._failures.pop(key, None)
        for fact in facts:
            subject = fact.subject.id
            self._stored[subject] = self._stored.get(subject, Part(0)) | fact.part
            del waiting[subject, fact.part]
        if not waiting:
            del self._waiting[key]
        return written

    async def _add_retrying(self, key: Key, facts: Collection[Fact]) -> int:
        for _ in range(_TRIES - 1):
            with contextlib.suppress(Conflict, NotFound, Retry):
                return await self._add(key, facts)
        return await self._add(key, facts)

    async def _add(self, key: Key, facts: Collection[Fact]) -> int:
        ctx = await self._service.context(key, caller="figures", ignore_pause=True)
        config_map = await ctx.object()
        shard = read_shard(config_map)
        stored = {(Key.parse(figures.boost), uid) for uid, figures in shard.boosts.items()}
        policies, existing = dict.fromkeys(shard.boosts, ""), set()
        for boost_key, uid in stored | set(map(_boost_of, facts)):
            with contextlib.suppress(Forbidden):  # its figures then stay as they are
                if boost := await self._existing_boost(ctx, boost_key, uid):
                    policies[uid] = boost.policy_hash
                    existing.add((boost_key, uid))
                elif (boost_key, uid) in stored:
                    del policies[uid]
        # A record that was copied to another namespace has a real UID under the wrong key.
        facts = [fact for fact in facts if _boost_of(fact) in existing]
        before = msgspec.json.encode(shard)
        added = add_facts(shard, facts, policies, ctx.now)
        if msgspec.json.encode(shard) == before:
            return 0
        written = await write_shard(ctx, config_map, shard)
        self._metrics.observe(added)
        return written

    async def _existing_boost(self, ctx: Context, key: Key, uid: str) -> Boost | None:
        """Only the API server can say that a boost is gone, since memory may not have it yet."""
        if (boost := self._boosts.get(key)) and boost.uid == uid:
            return boost
        found = await ctx.get(key.kind, key.name, namespace=key.namespace, optional=True)
        return parse_boost(found) if found and found["metadata"]["uid"] == uid else None


def _boost_of(fact: Fact) -> tuple[Key, str]:
    return fact.subject.boost, fact.subject.record.boost_uid
