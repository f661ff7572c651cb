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
from oarlock_observer.api.servicer import ObserverApi
from oarlock_observer.decide.pods import PodSummary
from oarlock_observer.feed.follower import Follower
from oarlock_observer.feed.subject_lookup import Subjects
from oarlock_observer.model.changes import decode
from oarlock_observer.model.records import Cluster, Record
from oarlock_observer.recording.recorder import Batch, EventRecorder, PodRecorder, Policy
from oarlock_observer.recording.writer import Journal
from oarlock_observer.routing.loading import load_routes
from oarlock_observer.routing.routes import Routes
from oarlock_observer.settings import ObserverSettings
from oarlock_observer.sinks import make_sink
from oarlock_observer.sinks.delivery import MAX_RETRIES, Worker
from oarlock_observer.store.database import Database
from oarlock_observer.store.summaries import Summaries

_FEED_PATIENCE_SECONDS = 2.0
_SWITCH_SECONDS = 0.0005
"""A thread gives up the GIL at each row. At Python's 5 ms, a busy writer would starve queries."""


class ObserverController(Controller[ObserverSettings]):
    name = "observer"
    main_kind = POD
    settings_type = ObserverSettings
    retry_limit = MAX_RETRIES

    async def start(self) -> None:
        settings, tasks = self.settings, self.service.tasks
        sys.setswitchinterval(_SWITCH_SECONDS)
        routes = self._load_routes()
        name = settings.cluster_name or routes.cluster_name
        cluster = Cluster(name, await self._cluster_uid(), settings.environment)
        policy = Policy(cluster, routes, settings.record_annotations, settings.deliver_backfill)
        database = await asyncio.to_thread(Database, settings.database)
        workers = {
            receiver.name: Worker(database, receiver, make_sink(receiver, cluster))
            for receiver in routes.receivers
        }
        self._journal = Journal(database, policy, settings, workers)
        self._followers = {follower.kind: follower for follower in self._make_followers(policy)}
        tasks.keep_running(self._journal.keep_tidy, "retention")
        for follower in self._followers.values():
            await follower.load()
            tasks.keep_running(follower.run, f"feed of {follower.kind}")
        for worker in workers.values():
            tasks.keep_running(worker.run, f"delivery to {worker.name}")

    async def stop(self) -> None:
        await asyncio.gather(*(worker.sink.close() for worker in self._journal.workers.values()))
        await asyncio.to_thread(self._journal.database.close)

    def apis(self) -> Sequence[Api]:
        descriptor = observer_pb2.DESCRIPTOR.services_by_name["ObserverService"]
        return [Api(descriptor, ObserverApi(self._journal))]

    def not_ready(self) -> str:
        """Only until the history begins. From then on it can be asked, whatever else is wrong."""
        for follower in self._followers.values():
            if self.settings.gateway and not follower.position.listed:
                cause = follower.problem or "it is loading"
                return f"the first list of {follower.kind}s is not stored: {cause}"
        return ""

    async def details(self) -> Mapping[str, str]:
        for name, count in self._journal.counts.items():
            self.service.counters[name] = count
        return await status.details(self._journal, self._followers.values())

    async def reconcile(self, ctx: Context) -> Done:
        """Compare an object with its history, but never get ahead of the feed."""
        follower = self._followers.get(ctx.key.kind)
        if not follower:
            raise Terminal(f"the observer follows Pods and Events, not {ctx.key.kind}")
        # Live, since a tracked read would have the gateway call again at every change.
        obj = await ctx.get(follower.kind, ctx.key.name, live=True)
        if not obj:
            return await self._reconcile_absent(ctx.key, follower)
        version, passed = obj["metadata"]["resourceVersion"], False
        if not follower.problem:
            with suppress(TimeoutError):
                await asyncio.wait_for(follower.reach(version), _FEED_PATIENCE_SECONDS)
                passed = True
        batch = _batch_of(obj, ctx)
        lacking = await self._journal.database.read(
            lambda db: follower.recorder(db, self._journal.policy, batch).preview()
        )
        if not passed:
            difference = f"lacks {_reasons(lacking)}" if lacking else "lacks nothing so far"
            raise _awaiting(follower, f"the history {difference}")
        if lacking and ctx.dry_run:
            return Done(f"would record {_reasons(lacking)}")
        if lacking and (stored := await self._journal.store(follower.recorder, batch)).records:
            return Done(f"recorded {_reasons(stored.records)}")
        return Done(f"the history is complete up to resourceVersion {version}")

    async def _reconcile_absent(self, key: Key, follower: Follower) -> Done:
        """Only the feed can tell how a pod ended, so this never records the deletion."""

        def lacks_deletion(db: sqlite3.Connection) -> bool:
            summaries, path = Summaries(db, PodSummary), f"{key.namespace}/{key.name}"
            summaries.load([path], by="path")
            return any(entry.gone is None for entry in summaries.at(path))

        if key.kind == POD and await self._journal.database.read(lacks_deletion):
            raise _awaiting(follower, "the history lacks deleted")
        if follower.problem:
            raise _awaiting(follower, "there is no such object now")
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

    def _make_followers(self, policy: Policy) -> tuple[Follower, Follower]:
        routes, gateways, covers = policy.routes, self.service.gateways, self.settings.covers
        kinds = map(Kind.parse, self.settings.subject_kinds if routes.needs_subjects else ())
        others = [kind for kind in kinds if kind not in (POD, EVENT)]
        self.reads = [Reads(POD), Reads(EVENT), *(Reads(k, metadata_only=True) for k in others)]
        pods = Follower(PodRecorder, self._journal, gateways, covers)
        subjects = Subjects(
            self._journal.database,
            gateways,
            pods.caught_up.wait,
            other_kinds=others,
            annotation_keys=policy.annotation_keys,
            routes_need_annotations=bool(routes.annotation_keys),
        )
        lookup = None if routes.omit_lookup else subjects.of
        return pods, Follower(EventRecorder, self._journal, gateways, covers, lookup)


def _batch_of(obj: Object, ctx: Context) -> Batch:
    text = msgspec.json.encode(obj).decode()
    change = gateway_pb2.Change(type=gateway_pb2.CHANGE_TYPE_MODIFIED, object=text)
    return Batch([decode(change)], ctx.now)


def _reasons(records: Sequence[Record]) -> str:
    return ", ".join(dict.fromkeys(record.reason for record in records))


def _awaiting(follower: Follower, difference: str) -> Retry:
    cause = follower.problem or f"it has reached resourceVersion {follower.position.version}"
    return Retry(f"{difference}; the observer awaits the feed: {cause}")
