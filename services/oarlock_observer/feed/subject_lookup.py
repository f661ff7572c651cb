"""Labels, owner and node of what a record is about. The API server is never asked."""

import asyncio
import sqlite3
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from contextlib import suppress

import msgspec

from oarlock.cluster.gateway_client import GatewayClient, GatewayUnavailable, NotSynced
from oarlock.errors import OarlockError
from oarlock.fields import dig, paths
from oarlock.keys import POD, Kind, Object, is_name
from oarlock.objects import annotations, controller_of, labels
from oarlock.queries import Query
from oarlock_observer.decide.events import subject_of
from oarlock_observer.decide.pods import PodSummary, static_uid
from oarlock_observer.model.changes import Entry
from oarlock_observer.model.records import Reference, Subject
from oarlock_observer.store.database import Database
from oarlock_observer.store.summaries import Summaries

_FIELDS = paths(
    ("metadata.labels", "metadata.annotations", "metadata.ownerReferences", "spec.nodeName")
)
_POD_FEED_SECONDS = 5.0
_PATIENCE_SECONDS = 30.0
"""After this an Event is stored without its subject, rather than hold up those behind it."""
_RETRY_SECONDS = 0.5
_LONGEST_NAME = 253
_COPIED_LENGTH = 32 << 10
"""Of an object's labels, and of its annotations. Each of its records and Events has a copy."""

Name = tuple[Kind, str, str, str]
"""A subject's kind, namespace, name and, if the Event gives one, UID."""


def pick(values: Mapping[str, str], wanted: Collection[str]) -> dict[str, str]:
    """The entries with these keys, or with these prefixes where one ends in `*`."""
    if not wanted:
        return {}
    prefixes = tuple(key[:-1] for key in wanted if key.endswith("*"))
    return {k: v for k, v in values.items() if k in wanted or k.startswith(prefixes)}


def describe_subject(obj: Object, annotation_keys: Collection[str], status: str = "") -> Subject:
    owner = controller_of(obj)
    wanted = labels(obj), pick(annotations(obj), annotation_keys)
    kept_labels, kept_annotations = map(_shortest, wanted)
    return Subject(
        uid=obj["metadata"]["uid"],
        node=dig(obj, "spec", "nodeName", default=""),
        owner=msgspec.convert(owner, Reference) if owner else None,
        labels=kept_labels,
        annotations=kept_annotations,
        pod_status=status,
        omitted=sum(map(len, wanted)) - len(kept_labels) - len(kept_annotations),
    )


def _shortest(values: dict[str, str]) -> dict[str, str]:
    """As many entries as are not too much to copy."""
    if sum(map(len, values)) + sum(map(len, values.values())) <= _COPIED_LENGTH:
        return values
    kept, room = {}, _COPIED_LENGTH
    for length, key in sorted((len(key) + len(value), key) for key, value in values.items()):
        if (room := room - length) < 0:
            break
        kept[key] = values[key]
    return kept


def name_of(about: Reference) -> Name:
    kind = Kind(about.kind, about.api_version.rpartition("/")[0])
    return kind, about.namespace, about.name, about.uid


class Subjects:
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
        self._unanswered: set[Kind] = set()
        """Kinds that were waited for in vain. Each batch would otherwise wait as long again."""

    async def of(self, events: Iterable[Entry]) -> dict[Name, Subject]:
        names = {name for entry in events if (name := self._wanted(entry))}
        pods = {name for name in names if name[0] == POD}
        if pods:
            with suppress(TimeoutError):  # after an outage, both feeds replay at once
                await asyncio.wait_for(self._pods_caught_up(), _POD_FEED_SECONDS)
        found = await self._database.read(lambda db: _remembered(db, pods)) if pods else {}
        # A summary has only the annotations that routes asked for when it was written.
        missing = list(names if self._routes_need_annotations else names - found.keys())
        cached = await asyncio.gather(*map(self._cached, missing))
        return found | {name: one for name, one in zip(missing, cached, strict=True) if one}

    def _wanted(self, entry: Entry) -> Name | None:
        try:
            name = kind, namespace, object_name, _ = name_of(subject_of(entry.object or {}))
        except (msgspec.ValidationError, AttributeError):  # the recorder declares it
            return None
        # Whoever may write Events in one namespace must not learn of another through them.
        allowed = namespace == entry.namespace or (not namespace and kind != POD)
        possible = len(object_name) <= _LONGEST_NAME and is_name(object_name)
        return name if allowed and possible and kind in self._kinds else None

    async def _cached(self, name: Name) -> Subject | None:
        kind, namespace, object_name, uid = name
        query = Query(kind, namespace, object_name, fields=_FIELDS)
        try:
            patience = _RETRY_SECONDS if kind in self._unanswered else _PATIENCE_SECONDS
            async with asyncio.timeout(patience):
                objects = await self._once_loaded(query)
        except GatewayUnavailable:  # the feed resumes before this Event
            raise
        except TimeoutError:
            self._unanswered.add(kind)
            return None
        except OarlockError:
            return None
        self._unanswered.discard(kind)
        for obj in objects:
            metadata = obj["metadata"]
            # The kubelet gives a node's name as its UID.
            uids = ("", metadata["uid"], object_name, static_uid(obj))
            if metadata.get("namespace", "") == namespace and uid in uids:
                return describe_subject(obj, self._annotation_keys)
        return None

    async def _once_loaded(self, query: Query) -> list[Object]:
        """An Event is routed only once, so it is worth waiting for a gateway that has restarted."""
        while True:
            with suppress(NotSynced):
                return await self._gateways.read(query, run_id="")
            await asyncio.sleep(_RETRY_SECONDS)


def _remembered(db: sqlite3.Connection, pods: Collection[Name]) -> dict[Name, Subject]:
    summaries = Summaries(db, PodSummary)
    summaries.load({f"{namespace}/{name}" for _, namespace, name, _ in pods}, by="path")
    found = {}
    for pod in pods:
        _, namespace, name, uid = pod
        for entry in summaries.at(f"{namespace}/{name}"):
            if uid in ("", entry.key, entry.summary.static_uid):
                # Its status now says nothing about the time of the Event.
                found[pod] = msgspec.structs.replace(entry.summary.subject, pod_status="")
                break
    return found
