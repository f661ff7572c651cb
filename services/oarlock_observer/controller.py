"""The observer as a controller: it has no roots, and follows the gateway's feeds instead."""

import asyncio
import os
import sqlite3
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import msgspec

from oarlock import Context, Controller, Done, Forbidden, Key, Kind, Object, Reads, Retry, Terminal
from oarlock.attention import Attention
from oarlock.keys import EVENT, NAMESPACE, POD
from oarlock.rpc.handlers import Api
from oarlock.v1 import gateway_pb2, observer_pb2
from oarlock_observer.api import attention, status
from oarlock_observer.api.servicer import ObserverServicer
from oarlock_observer.feed.change_follower import change_followers
from oarlock_observer.feed.follower import FeedFollower
from oarlock_observer.feed.live_subjects import LiveSubjects
from oarlock_observer.feed.subject_lookup import SubjectLookup
from oarlock_observer.feed.write_follower import WriteFollower
from oarlock_observer.model.changes import decode
from oarlock_observer.model.records import Cluster, Record
from oarlock_observer.model.summaries import PodSummary
from oarlock_observer.recording.batch import Batch, RecordingPolicy
from oarlock_observer.recording.event_recorder import EventRecorder
from oarlock_observer.recording.pod_recorder import PodRecorder
from oarlock_observer.recording.pruner import Pruner
from oarlock_observer.recording.writer import HistoryWriter
from oarlock_observer.reloading.receivers import Receivers
from oarlock_observer.reloading.routes_file import RoutesFile
from oarlock_observer.routing.routes import Routes
from oarlock_observer.settings import ObserverSettings
from oarlock_observer.sinks.delivery import MAX_RETRIES, DeliveryWorker
from oarlock_observer.store.database import Database
from oarlock_observer.store.summaries import Summaries

_FEED_TIMEOUT_SECONDS = 2.0
_SWITCH_SECONDS = 0.0005
"""A thread gives up the GIL at each row. At Python's 5 ms, a busy writer would starve queries."""


@dataclass(frozen=True)
class _Comparison:
    """Of an object with its history."""

    lacks: str
    """The reasons of the records that are missing."""
    feed_delay: str
    """Why the feed has not got as far as the object. Empty if it has."""


class ObserverController(Controller[ObserverSettings]):
    name = "observer"
    main_kind = POD
    retry_limit = MAX_RETRIES

    async def start(self) -> None:
        settings, tasks, clock = self.settings, self.service.tasks, self.service.clock
        sys.setswitchinterval(_SWITCH_SECONDS)
        self._routes_file = RoutesFile(
            settings.routes_file, os.environ, clock, compatible=settings.exporter_compatible
        )
        routes = self._routes_file.load()
        name = settings.cluster_name or routes.cluster_name
        cluster = Cluster(name, await self._cluster_uid(), settings.environment)
        policy = RecordingPolicy(
            cluster,
            routes,
            settings.record_annotations,
            settings.deliver_backfill,
            settings.omit_annotations,
        )
        database = await asyncio.to_thread(Database, settings.database)
        workers: dict[str, DeliveryWorker] = {}
        pruner = Pruner(database, settings, workers.keys(), clock)
        self._writer = HistoryWriter(database, policy, pruner, workers)
        self._receivers = Receivers(self._writer, settings, os.environ, tasks, clock)
        await self._apply(routes)

        self._followers = self._make_followers()
        self._followers |= await change_followers(self._writer, self.service, settings)
        self._writes = WriteFollower(self._writer, self.service)

        tasks.keep_running(pruner.run, "retention")
        tasks.keep_running(self._writes.run, "feed of writes")
        for follower in self._followers.values():
            await follower.load_position()
            tasks.keep_running(follower.run, f"feed of {follower.kind}")
        tasks.keep_running(lambda: self._routes_file.follow(self._apply), "routes file")

    async def stop(self) -> None:
        await asyncio.gather(*(worker.sink.close() for worker in self._writer.workers.values()))
        await asyncio.to_thread(self._writer.database.close)

    def apis(self) -> Sequence[Api]:
        descriptor = observer_pb2.DESCRIPTOR.services_by_name["ObserverService"]
        return [Api(descriptor, ObserverServicer(self._writer, self.service.clock))]

    def not_ready(self) -> str:
        """Only until the first lists are stored. Then it can answer, whatever else is wrong."""
        for follower in self._followers.values():
            if self.settings.gateway and follower.holds_up_readiness:
                cause = follower.problem or "it is loading"
                return f"the first list of {follower.kind}s is not stored: {cause}"
        return ""

    async def details(self) -> Mapping[str, str]:
        for name, count in (*self._writer.counts.items(), *self._writer.pruner.counts.items()):
            self.service.counters[name] = count
        details = await status.details(self._writer, self._followers.values(), self._writes)
        return details | self._routes_file.details()

    async def needs_attention(self) -> Sequence[Attention]:
        now = self.service.clock()
        items = await attention.needs_attention(self._writer, self.settings.system_namespace, now)
        return [*self._routes_file.attention(), *items]

    async def reconcile(self, ctx: Context) -> Done:
        """Compare an object with its history, but never get ahead of the feed."""
        kind = next((kind for kind in (POD, EVENT) if kind == ctx.key.kind), None)
        if not kind:
            raise Terminal(f"the observer follows Pods and Events, not {ctx.key.kind}")
        # Live, since a tracked read would have the gateway call again at every change.
        obj = await ctx.get(kind, ctx.key.name, live=True)
        if not obj:
            return await self._reconcile_absent(ctx)
        version, batch = obj["metadata"]["resourceVersion"], _batch_of(obj, ctx)
        history = await ctx.input(
            f"the history against resourceVersion {version}",
            _Comparison,
            lambda: self._compare(self._followers[kind], batch, version),
        )
        if history.feed_delay:
            raise _retry_after_feed(
                history, f"the history lacks {history.lacks or 'nothing so far'}"
            )
        if history.lacks and ctx.dry_run:
            return Done(f"would record {history.lacks}")
        if history.lacks:
            result = await self._writer.store(self._followers[kind].recorder, batch)
            if result.records:
                return Done(f"recorded {_reasons(result.records)}")
        return Done(f"the history is complete up to resourceVersion {version}")

    async def _reconcile_absent(self, ctx: Context) -> Done:
        """Only the feed can tell how a pod ended, so this never records the deletion."""
        history = await ctx.input(
            "the history against no object", _Comparison, lambda: self._compare_absent(ctx.key)
        )
        if history.lacks:
            raise _retry_after_feed(history, f"the history lacks {history.lacks}")
        if history.feed_delay:
            raise _retry_after_feed(history, "there is no such object now")
        return Done("there is no such object, and the history agrees")

    async def _compare(self, follower: FeedFollower, batch: Batch, version: str) -> _Comparison:
        reached = False
        if not follower.problem:
            with suppress(TimeoutError):
                await asyncio.wait_for(follower.wait_for_version(version), _FEED_TIMEOUT_SECONDS)
                reached = True
        missing = await self._writer.database.read(
            lambda db: follower.recorder(db, self._writer.policy, batch).preview()
        )
        return _Comparison(_reasons(missing), "" if reached else _feed_delay(follower))

    async def _compare_absent(self, key: Key) -> _Comparison:
        def lacks_deletion(db: sqlite3.Connection) -> bool:
            summaries, path = Summaries(db, PodSummary), f"{key.namespace}/{key.name}"
            summaries.load([path], by="path")
            return any(row.gone is None for row in summaries.at(path))

        follower = self._followers[key.kind]
        if key.kind == POD and await self._writer.database.read(lacks_deletion):
            return _Comparison("deleted", _feed_delay(follower))
        return _Comparison("", follower.problem)

    async def _apply(self, routes: Routes) -> None:
        await self._receivers.apply(routes)
        watched = self._subject_kinds() if self._writer.policy.looks_up_subjects else []
        subject_reads = [Reads(kind, metadata_only=True) for kind in watched]
        self.reads = [Reads(POD), Reads(EVENT), *subject_reads]

    def _subject_kinds(self) -> list[Kind]:
        kinds = map(Kind.parse, self.settings.subject_kinds)
        return [kind for kind in kinds if kind not in (POD, EVENT)]

    async def _cluster_uid(self) -> str:
        try:
            namespace = await self.service.kube.get(Key("", NAMESPACE, "kube-system"))
        except Forbidden:
            return ""
        return str(namespace["metadata"]["uid"]) if namespace else ""

    def _make_followers(self) -> dict[Kind, FeedFollower]:
        gateways, covers, clock = self.service.gateways, self.settings.covers, self.service.clock
        pods = FeedFollower(PodRecorder, self._writer, gateways, covers, clock)
        live = LiveSubjects(self.service.kube)
        lookup = SubjectLookup(
            self._writer, gateways, live, pods.caught_up.wait, self._subject_kinds()
        ).find
        events = FeedFollower(EventRecorder, self._writer, gateways, covers, clock, lookup)
        return {POD: pods, EVENT: events}


def _batch_of(obj: Object, ctx: Context) -> Batch:
    text = msgspec.json.encode(obj).decode()
    change = gateway_pb2.Change(type=gateway_pb2.CHANGE_TYPE_MODIFIED, object=text)
    return Batch([decode(change)], ctx.now)


def _reasons(records: Sequence[Record]) -> str:
    return ", ".join(dict.fromkeys(record.reason for record in records))


def _feed_delay(follower: FeedFollower) -> str:
    return follower.problem or f"it has reached resourceVersion {follower.position.version}"


def _retry_after_feed(history: _Comparison, difference: str) -> Retry:
    return Retry(f"{difference}; the observer awaits the feed: {history.feed_delay}")
