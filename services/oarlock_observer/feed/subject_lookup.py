"""Finding the objects that Events are about."""

import asyncio
import sqlite3
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from contextlib import suppress

import msgspec

from oarlock.cluster.gateway_client import GatewayClient, GatewayUnavailable, NotSynced
from oarlock.errors import OarlockError
from oarlock.fields import dig, paths
from oarlock.keys import POD, Kind, Object, is_name
from oarlock.queries import Query
from oarlock_observer.decide.events import subject_reference
from oarlock_observer.decide.extras import found_subject
from oarlock_observer.decide.pods import static_uid
from oarlock_observer.decide.subjects import SubjectKey
from oarlock_observer.feed.live_subjects import LiveSubjects
from oarlock_observer.model.changes import FeedEntry
from oarlock_observer.model.extras import FoundSubject
from oarlock_observer.model.summaries import PodSummary
from oarlock_observer.recording.batch import RecordingPolicy
from oarlock_observer.recording.writer import HistoryWriter
from oarlock_observer.store.summaries import Summaries

_METADATA = paths(
    f"metadata.{field}"
    for field in ("labels", "annotations", "ownerReferences", "deletionTimestamp")
)
_WITH_NODE = (*_METADATA, ("spec", "nodeName"))
_GROUPS_WITHOUT_NODE = ("", "apps", "autoscaling", "batch")
"""Of their kinds only Pod has a node, so the gateway need not keep the others whole."""
_SECRET = Kind("Secret")
"""Tools copy a Secret's data into its annotations."""
_POD_FEED_SECONDS = 5.0
_TIMEOUT_SECONDS = 30.0
"""After this an Event is stored without its subject, rather than hold up those behind it."""
_RETRY_SECONDS = 0.5
_LONGEST_NAME = 253

Found = dict[SubjectKey, FoundSubject]


class SubjectLookup:
    """Looks in the pods' summaries, which outlive the pods, and then in the gateway's cache.

    For a payload, it asks the API server for what neither has.
    """

    def __init__(
        self,
        writer: HistoryWriter,
        gateways: GatewayClient,
        live: LiveSubjects,
        pods_caught_up: Callable[[], Awaitable[object]],
        subject_kinds: Collection[Kind],
    ) -> None:
        self._writer = writer
        self._gateways = gateways
        self._live = live
        self._pods_caught_up = pods_caught_up
        self._cached_kinds = {POD, *subject_kinds}
        self._timed_out: set[Kind] = set()
        """These get a short timeout, or each batch would wait as long again."""

    async def find(self, events: Iterable[FeedEntry]) -> Found:
        events = list(events)
        while True:
            policy = self._writer.policy
            found = await self._find(events, policy)
            if policy is self._writer.policy:  # or else new routes may need more
                return found

    async def _find(self, events: Iterable[FeedEntry], policy: RecordingPolicy) -> Found:
        if policy.routes.omit_lookup:
            return {}
        keys = {key for entry in events if (key := _key_to_look_up(entry))}
        remembered = await self._from_summaries({key for key in keys if key.kind == POD})
        # A summary has only the annotations that rules asked for when it was written.
        in_full = policy.needs.subjects or policy.routes.annotation_keys
        wanted = keys if in_full else keys - remembered.keys()
        kinds = self._cached_kinds if policy.looks_up_subjects else {POD}
        answers = await self._from_gateway([key for key in wanted if key.kind in kinds])
        found = remembered | _subjects_among(answers, policy)
        if policy.needs.subjects:
            # A cache can also lack an object that is newer than its first Event.
            missing = [key for key in keys - found.keys() if key.kind != _SECRET]
            live = await self._live.read(missing)
            found |= _subjects_among(live, policy)
            answers |= live
        return dict.fromkeys(answers, FoundSubject(deleted=True)) | found

    async def _from_summaries(self, pods: Collection[SubjectKey]) -> Found:
        if not pods:
            return {}
        with suppress(TimeoutError):  # after an outage, both feeds replay at once
            await asyncio.wait_for(self._pods_caught_up(), _POD_FEED_SECONDS)
        return await self._writer.database.read(lambda db: _read_summaries(db, pods))

    async def _from_gateway(self, keys: list[SubjectKey]) -> dict[SubjectKey, list[Object]]:
        """What has each one's name. A key that could not be read is left out."""
        answers = zip(keys, await asyncio.gather(*map(self._read, keys)), strict=True)
        return {key: objects for key, objects in answers if objects is not None}

    async def _read(self, key: SubjectKey) -> list[Object] | None:
        has_node = key.kind == POD or key.kind.group not in _GROUPS_WITHOUT_NODE
        query = Query(
            key.kind, key.namespace, key.name, fields=_WITH_NODE if has_node else _METADATA
        )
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
        return objects

    async def _read_when_synced(self, query: Query) -> list[Object]:
        """An Event is routed only once, so it is worth waiting for a gateway that has restarted."""
        while True:
            with suppress(NotSynced):
                return await self._gateways.read(query, run_id="")
            await asyncio.sleep(_RETRY_SECONDS)


def _key_to_look_up(entry: FeedEntry) -> SubjectKey | None:
    try:
        key = SubjectKey.of(subject_reference(entry.object or {}))
    except (msgspec.ValidationError, AttributeError):  # the recorder declares it unreadable
        return None
    # Whoever may write Events in one namespace must not learn of another through them.
    allowed = key.namespace == entry.namespace or (not key.namespace and key.kind != POD)
    possible = len(key.name) <= _LONGEST_NAME and is_name(key.name)
    return key if allowed and possible else None


def _subjects_among(answers: Mapping[SubjectKey, list[Object]], policy: RecordingPolicy) -> Found:
    return {
        key: found_subject(obj, policy.annotation_keys)
        for key, objects in answers.items()
        for obj in objects
        if _is_subject(obj, key)
    }


def _is_subject(obj: Object, key: SubjectKey) -> bool:
    namespace, name, uid = (dig(obj, "metadata", field) for field in ("namespace", "name", "uid"))
    if not uid or (namespace or "", name) != (key.namespace, key.name):
        return False
    # The kubelet gives a node's name as its UID.
    return key.uid in ("", uid, name, static_uid(obj))


def _read_summaries(db: sqlite3.Connection, pods: Collection[SubjectKey]) -> Found:
    summaries = Summaries(db, PodSummary)
    summaries.load({pod.path for pod in pods}, by="path")
    found = {}
    for pod in pods:
        for row in summaries.at(pod.path):
            if pod.uid in ("", row.key, row.summary.static_uid):
                found[pod] = subject = FoundSubject(*msgspec.structs.astuple(row.summary.subject))
                subject.pod_status = ""  # the latest says nothing about the time of the Event
                subject.deleted = row.gone is not None or row.summary.terminating
                break
    return found
