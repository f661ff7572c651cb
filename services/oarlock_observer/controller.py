"""The observer as a controller: it has no roots, and follows the gateway's feeds instead."""

import asyncio
import os
import sqlite3
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress

import msgspec

from oarlock import Context, Controller, Done, Key, Kind, Object, Reads, Retry, Terminal
from oarlock.host.logs import log
from oarlock.keys import EVENT, NAMESPACE, POD
from oarlock.kube import Forbidden
from oarlock.rpc.handlers import Api
from oarlock.v1 import gateway_pb2, observer_pb2
from oarlock_observer.api import status
from oarlock_observer.api.servicer import ObserverServicer
from oarlock_observer.feed.follower import FeedFollower
from oarlock_observer.feed.subject_lookup import SubjectLookup
from oarlock_observer.model.changes import decode
from oarlock_observer.model.records import Cluster, Record
from oarlock_observer.model.summaries import PodSummary
from oarlock_observer.recording.batch import Batch, RecordingPolicy
from oarlock_observer.recording.event_recorder import EventRecorder
from oarlock_observer.recording.pod_recorder import PodRecorder
from oarlock_observer.recording.pruner import Pruner
from oarlock_observer.recording.writer import HistoryWriter
from oarlock_observer.routing.loading import load_routes
from oarlock_observer.routing.routes import Routes
from oarlock_observer.settings import ObserverSettings
from oarlock_observer.sinks.delivery import MAX_RETRIES, DeliveryWorker
from oarlock_observer.sinks.factory import make_sink
from oarlock_observer.store.database import Database
from oarlock_observer.store.summaries import Summaries

_FEED_TIMEOUT_SECONDS = 2.0
_SWITCH_SECONDS = 0.0005
"""A thread gives up the GIL at each row. At Python's 5 ms, a busy writer would starve queries."""


class ObserverController(Controller[ObserverSettings]):
    name = "observer"
    main_kind = POD
    settings_type = ObserverSettings
    retry_limit = MAX_RETRIES

    async def start(self) -> None:
        settings, tasks, clock = self.settings, self.service.tasks, self.service.clock
        sys.setswitchinterval(_SWITCH_SECONDS)
        routes = self._load_routes()
        name = settings.cluster_name or routes.cluster_name
        cluster = Cluster(name, await self._cluster_uid(), settings.environment)
        policy = RecordingPolicy(
            cluster, routes, settings.record_annotations, settings.deliver_backfill
        )
        database = await asyncio.to_thread(Database, settings.database)
        workers = {}
        for receiver in routes.receivers:
            sink = make_sink(receiver, cluster, clock)
            workers[receiver.name] = DeliveryWorker(database, receiver, sink, clock)
        pruner = Pruner(database, settings, list(workers), clock)
        self._writer = HistoryWriter(database, policy, pruner, workers)

        subject_kinds = self._subject_kinds(routes)
        subject_reads = [Reads(kind, metadata_only=True) for kind in subject_kinds]
        self.reads = [Reads(POD), Reads(EVENT), *subject_reads]
        self._followers = self._make_followers(policy, subject_kinds)

        tasks.keep_running(pruner.run, "retention")
        for follower in self._followers.values():
            await follower.load_position()
            tasks.keep_running(follower.run, f"feed of {follower.kind}")
        for worker in workers.values():
            tasks.keep_running(worker.run, f"delivery to {worker.name}")

    async def stop(self) -> None:
        await asyncio.gather(*(worker.sink.close() for worker in self._writer.workers.values()))
        await asyncio.to_thread(self._writer.database.close)

    def apis(self) -> Sequence[Api]:
        descriptor = observer_pb2.DESCRIPTOR.services_by_name["ObserverService"]
        return [Api(descriptor, ObserverServicer(self._writer, self.service.clock))]

    def not_ready(self) -> str:
        """Only until the first lists are stored. Then it can answer, whatever else is wrong."""
        for follower in self._followers.values():
            if self.settings.gateway and not follower.position.listed:
                cause = follower.problem or "it is loading"
                return f"the first list of {follower.kind}s is not stored: {cause}"
        return ""

    async def details(self) -> Mapping[str, str]:
        for name, count in (*self._writer.counts.items(), *self._writer.pruner.counts.items()):
            self.service.counters[name] = count
        return await status.details(self._writer, self._followers.values())

    async def reconcile(self, ctx: Context) -> Done:
        """Compare an object with its history, but never get ahead of the feed."""
        follower = self._followers.get(ctx.key.kind)
        if not follower:
            raise Terminal(f"the observer follows Pods and Events, not {ctx.key.kind}")
        # Live, since a tracked read would have the gateway call again at every change.
        obj = await ctx.get(follower.kind, ctx.key.name, live=True)
        if not obj:
            return await self._reconcile_absent(ctx.key, follower)
        version, reached = obj["metadata"]["resourceVersion"], False
        if not follower.problem:
            with suppress(TimeoutError):
                await asyncio.wait_for(follower.wait_for_version(version), _FEED_TIMEOUT_SECONDS)
                reached = True
        batch = _batch_of(obj, ctx)
        missing = await self._writer.database.read(
            lambda db: follower.recorder(db, self._writer.policy, batch).preview()
        )
        if not reached:
            difference = f"lacks {_reasons(missing)}" if missing else "lacks nothing so far"
            raise _retry_after_feed(follower, f"the history {difference}")
        if missing and ctx.dry_run:
            return Done(f"would record {_reasons(missing)}")
        if missing:
            result = await self._writer.store(follower.recorder, batch)
            if result.records:
                return Done(f"recorded {_reasons(result.records)}")
        return Done(f"the history is complete up to resourceVersion {version}")

    async def _reconcile_absent(self, key: Key, follower: FeedFollower) -> Done:
        """Only the feed can tell how a pod ended, so this never records the deletion."""

        def lacks_deletion(db: sqlite3.Connection) -> bool:
            summaries, path = Summaries(db, PodSummary), f"{key.namespace}/{key.name}"
            summaries.load([path], by="path")
            return any(row.gone is None for row in summaries.at(path))

        if key.kind == POD and await self._writer.database.read(lacks_deletion):
            raise _retry_after_feed(follower, "the history lacks deleted")
        if follower.problem:
            raise _retry_after_feed(follower, "there is no such object now")
        return Done("there is no such object, and the history agrees")

    def _load_routes(self) -> Routes:
        if not self.settings.routes_file:
            return Routes()
        routes, warnings = load_routes(self.settings.routes_file, os.environ)
        for warning in warnings:
            log.warning("check the routes file", warning=warning)
        return routes

    async def _cluster_uid(self) -> str:
        try:
            namespace = await self.service.kube.get(Key("", NAMESPACE, "kube-system"))
        except Forbidden:
            return ""
        return str(namespace["metadata"]["uid"]) if namespace else ""

    def _subject_kinds(self, routes: Routes) -> list[Kind]:
        """The kinds, beside Pod, that are looked up for an Event."""
        if not routes.needs_subjects:
            return []
        kinds = map(Kind.parse, self.settings.subject_kinds)
        return [kind for kind in kinds if kind not in (POD, EVENT)]

    def _make_followers(
        self, policy: RecordingPolicy, subject_kinds: Sequence[Kind]
    ) -> dict[Kind, FeedFollower]:
        gateways, covers, clock = self.service.gateways, self.settings.covers, self.service.clock
        pods = FeedFollower(PodRecorder, self._writer, gateways, covers, clock)
        subjects = SubjectLookup(
            self._writer.database,
            gateways,
            pods.caught_up.wait,
            other_kinds=subject_kinds,
            annotation_keys=policy.annotation_keys,
            routes_need_annotations=bool(policy.routes.annotation_keys),
        )
        lookup = None if policy.routes.omit_lookup else subjects.find
        events = FeedFollower(EventRecorder, self._writer, gateways, covers, clock, lookup)
        return {POD: pods, EVENT: events}


def _batch_of(obj: Object, ctx: Context) -> Batch:
    text = msgspec.json.encode(obj).decode()
    change = gateway_pb2.Change(type=gateway_pb2.CHANGE_TYPE_MODIFIED, object=text)
    return Batch([decode(change)], ctx.now)


def _reasons(records: Sequence[Record]) -> str:
    return ", ".join(dict.fromkeys(record.reason for record in records))


def _retry_after_feed(follower: FeedFollower, difference: str) -> Retry:
    cause = follower.problem or f"it has reached resourceVersion {follower.position.version}"
    return Retry(f"{difference}; the observer awaits the feed: {cause}")
