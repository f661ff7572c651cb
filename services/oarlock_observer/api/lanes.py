"""Answering ListLanes: what is asked for and allowed, and the page as a message."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence

from google.protobuf.timestamp_pb2 import Timestamp

from oarlock.errors import InvalidInput
from oarlock.keys import POD, Kind, is_name
from oarlock.rpc.access import current_caller
from oarlock.times import Clock
from oarlock.v1 import observer_pb2 as pb
from oarlock_observer.api import access, lane_page
from oarlock_observer.api.messages import period_of
from oarlock_observer.api.stories import Read, Stories
from oarlock_observer.decide.lanes import Mark
from oarlock_observer.model.records import ON_REQUEST
from oarlock_observer.model.timestamps import time_from_column
from oarlock_observer.store.database import Database
from oarlock_observer.store.lanes.wanted import Wanted
from oarlock_observer.store.story import history_start

_MOST_COLUMNS = _LARGEST_PAGE = 100
_SOURCES = ("pod", "event", *ON_REQUEST)


class Lanes:
    def __init__(self, database: Database, read: Read, stories: Stories, clock: Clock) -> None:
        self._database = database
        self._read = read
        self._stories = stories
        self._clock = clock
        self._one_at_a_time = asyncio.Lock()
        """A call holds all the period's pods in memory, and other queries need readers too."""

    async def answer(self, request: pb.ListLanesRequest) -> pb.ListLanesResponse:
        wanted = await self._wanted(request)
        async with self._one_at_a_time:
            found, start = await self._read(
                lambda db: (lane_page.find(db, wanted, self._clock()), history_start(db))
            )
        response = pb.ListLanesResponse(
            groups=[_group(group, found.messages) for group in found.groups],
            total=found.total,
            gaps=await access.redacted(found.gaps),
        )
        if start_time := time_from_column(start):
            response.history_start_time.FromDatetime(start_time)
        return response

    async def _wanted(self, request: pb.ListLanesRequest) -> Wanted:
        _check(request)
        namespace, node_events = request.namespace, False
        await current_caller().require_read(POD, namespace)
        kind = Kind.parse(request.kind) if request.kind else None
        if kind in (None, POD):
            readable = await access.readable_kinds(self._database, namespace, ON_REQUEST)
        else:
            root = pb.StoryRequest(namespace=namespace, kind=request.kind, name=request.name)
            story, _ = await self._stories.wanted(root)
            kind, readable, node_events = story.kind, story.readable, story.node_events
        return Wanted(
            namespace,
            kind,
            request.name,
            *period_of(request),
            readable=readable,
            node_events=node_events,
            name_contains=request.name_contains,
            warnings_only=request.warnings_only,
            source=request.source,
            columns=min(request.columns or _MOST_COLUMNS, _MOST_COLUMNS),
            offset=request.offset,
            page_size=min(request.page_size or _LARGEST_PAGE, _LARGEST_PAGE),
        )


def _check(request: pb.ListLanesRequest) -> None:
    if not (request.HasField("since") and request.HasField("until")):
        raise InvalidInput("lanes need both since and until")
    if (request.kind or request.name) and not (request.kind and is_name(request.name)):
        raise InvalidInput("lanes need both the kind and the name of an object, or neither")
    if not request.namespace and (not request.kind or Kind.parse(request.kind) == POD):
        raise InvalidInput("lanes need a namespace")
    if request.source not in ("", *_SOURCES):
        raise InvalidInput(f"unknown source {request.source[:40]!r}: use {', '.join(_SOURCES)}")


def _group(group: lane_page.Group, messages: Mapping[int, str]) -> pb.LaneGroup:
    return pb.LaneGroup(
        kind=group.workload.kind,
        namespace=group.workload.namespace,
        name=group.workload.name,
        total=group.total,
        marks=_marks(group.marks, messages),
        lanes=[_lane(lane, messages) for lane in group.lanes],
    )


def _lane(lane: lane_page.Lane, messages: Mapping[int, str]) -> pb.Lane:
    pod = lane.pod
    return pb.Lane(
        pod=pb.ObjectReference(
            api_version="v1", kind=POD.name, namespace=pod.namespace, name=pod.name, uid=pod.uid
        ),
        node=pod.node,
        spans=[
            pb.LaneSpan(
                state=pb.LaneState.ValueType(state), start_time=_time(start), end_time=_time(end)
            )
            for state, start, end in lane.spans
        ],
        marks=_marks(lane.marks, messages),
        deleted=lane.deleted,
    )


def _marks(marks: Sequence[Mark], messages: Mapping[int, str]) -> Iterator[pb.LaneMark]:
    for mark in marks:
        yield pb.LaneMark(
            type=pb.LaneMarkType.ValueType(mark.type),
            time=_time(mark.step.time),
            message=messages[mark.step.seq],
            counts=[
                pb.LaneMarkCount(type=pb.LaneMarkType.ValueType(type_), count=count)
                for type_, count in sorted(mark.counts.items(), reverse=True)
            ],
        )


def _time(micros: int) -> Timestamp:
    seconds, rest = divmod(micros, 1_000_000)
    return Timestamp(seconds=seconds, nanos=rest * 1000)
