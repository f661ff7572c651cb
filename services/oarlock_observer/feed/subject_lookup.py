"""Finding the objects that Events are about. The API server is never asked."""

import asyncio
import sqlite3
from collections.abc import Awaitable, Callable, Collection, Iterable
from contextlib import suppress

import msgspec

from oarlock.cluster.gateway_client import GatewayClient, GatewayUnavailable, NotSynced
from oarlock.errors import OarlockError
from oarlock.fields import paths
from oarlock.keys import POD, Kind, Object, is_name
from oarlock.queries import Query
from oarlock_observer.decide.events import subject_reference
from oarlock_observer.decide.pods import static_uid
from oarlock_observer.decide.subjects import SubjectKey, describe_subject
from oarlock_observer.model.changes import FeedEntry
from oarlock_observer.model.records import Subject
from oarlock_observer.model.summaries import PodSummary
from oarlock_observer.store.database import Database
from oarlock_observer.store.summaries import Summaries

_FIELDS = paths(
    ("metadata.labels", "metadata.annotations", "metadata.ownerReferences", "spec.nodeName")
)
_POD_FEED_SECONDS = 5.0
_TIMEOUT_SECONDS = 30.0
"""After this an Event is stored without its subject, rather than hold up those behind it."""
_RETRY_SECONDS = 0.5
_LONGEST_NAME = 253


class SubjectLookup:
    """Looks in the pods' summaries, which outlive the pods, and then in the gateway's cache."""

    def __init__(
        self,
        database: Database,
        gateways: GatewayClient,
        pods_caught_up: Callable[[], Awaitable[object]],
        *,
        other_kinds: Collection[Kind],
        annotation_keys: Collection[str],
        routes_need_annotations: bool,
    ) -> None:
        self._database = database
        self._gateways = gateways
        self._pods_caught_up = pods_caught_up
        self._kinds = {POD, *other_kinds}
        self._annotation_keys = annotation_keys
        self._routes_need_annotations = routes_need_annotations
        self._timed_out: set[Kind] = set()
        """These get a short timeout, or each batch would wait as long again."""

    async def find(self, events: Iterable[FeedEntry]) -> dict[SubjectKey, Subject]:
        keys = {key for entry in events if (key := self._key_to_look_up(entry))}
        found = await self._from_summaries({key for key in keys if key.kind == POD})
        # A summary has only the annotations that routes asked for when it was written.
        missing = list(keys if self._routes_need_annotations else keys - found.keys())
        cached = await asyncio.gather(*map(self._from_gateway, missing))
        return found | {key: one for key, one in zip(missing, cached, strict=True) if one}

    def _key_to_look_up(self, entry: FeedEntry) -> SubjectKey | None:
        try:
            key = SubjectKey.of(subject_reference(entry.object or {}))
        except (msgspec.ValidationError, AttributeError):  # the recorder declares it unreadable
            return None
        # Whoever may write Events in one namespace must not learn of another through them.
        allowed = key.namespace == entry.namespace or (not key.namespace and key.kind != POD)
        possible = len(key.name) <= _LONGEST_NAME and is_name(key.name)
        return key if allowed and possible and key.kind in self._kinds else None

    async def _from_summaries(self, pods: Collection[SubjectKey]) -> dict[SubjectKey, Subject]:
        if not pods:
            return {}
        with suppress(TimeoutError):  # after an outage, both feeds replay at once
            await asyncio.wait_for(self._pods_caught_up(), _POD_FEED_SECONDS)
        return await self._database.read(lambda db: _read_summaries(db, pods))

    async def _from_gateway(self, key: SubjectKey) -> Subject | None:
        query = Query(key.kind, key.namespace, key.name, fields=_FIELDS)
        timeout = _RETRY_SECONDS if key.kind in self._timed_out else _TIMEOUT_SECONDS
        try:
            async with asyncio.timeout(timeout):
                objects = await self._read_when_synced(query)
        except GatewayUnavailable:  # the feed resumes before this Event
            raise
        except TimeoutError:
            self._timed_out.add(key.kind)
            return None
        except OarlockError:
            return None
        self._timed_out.discard(key.kind)
        for obj in objects:
            metadata = obj["metadata"]
            # The kubelet gives a node's name as its UID.
            uids = ("", metadata["uid"], key.name, static_uid(obj))
            if metadata.get("namespace", "") == key.namespace and key.uid in uids:
                return describe_subject(obj, self._annotation_keys)
        return None

    async def _read_when_synced(self, query: Query) -> list[Object]:
        """An Event is routed only once, so it is worth waiting for a gateway that has restarted."""
        while True:
            with suppress(NotSynced):
                return await self._gateways.read(query, run_id="")
            await asyncio.sleep(_RETRY_SECONDS)


def _read_summaries(
    db: sqlite3.Connection, pods: Collection[SubjectKey]
) -> dict[SubjectKey, Subject]:
    summaries = Summaries(db, PodSummary)
    summaries.load({pod.path for pod in pods}, by="path")
    found = {}
    for pod in pods:
        for row in summaries.at(pod.path):
            if pod.uid in ("", row.key, row.summary.static_uid):
                # Its latest status says nothing about the time of the Event.
                found[pod] = msgspec.structs.replace(row.summary.subject, pod_status="")
                break
    return found
