"""Answering Story: which kind is meant, what the caller may see, and one page after another."""

import sqlite3
from bisect import bisect_right
from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol, TypeVar

from oarlock.errors import InvalidInput
from oarlock.keys import EVENT, POD, SERVICE, Kind, is_name
from oarlock.rpc.access import PermissionDenied, current_caller
from oarlock.times import Clock
from oarlock.util.recent import Recent
from oarlock.v1 import observer_pb2 as pb
from oarlock_observer.api import access, paging
from oarlock_observer.api.messages import period_of
from oarlock_observer.model.records import ON_REQUEST
from oarlock_observer.model.timestamps import time_from_column
from oarlock_observer.store import story
from oarlock_observer.store.database import Database
from oarlock_observer.store.history import MAX_INTEGER
from oarlock_observer.store.story_members import NAMED_AFTER_OWNER, kinds_named

T = TypeVar("T")

_LONGEST_STORY = 50_000
_STORIES_KEPT = 3
_MOST_KINDS = 20


class Read(Protocol):
    def __call__(self, work: Callable[[sqlite3.Connection], T]) -> Awaitable[T]: ...


class Stories:
    def __init__(self, database: Database, read: Read, clock: Clock) -> None:
        self._database = database
        self._read = read
        self._clock = clock
        self._unfinished: Recent[story.Wanted, story.Story] = Recent(_STORIES_KEPT)
        """Those with pages to come, so that a long one is not found again for each page."""

    async def answer(self, request: pb.StoryRequest) -> pb.StoryResponse:
        after = paging.read_token(paging.Order.STORY, request.page_token, -MAX_INTEGER)
        wanted, other_kinds = await self.wanted(request)
        found = self._unfinished.pop(wanted, None)
        if not (found and request.page_token):
            found = await self._read(lambda db: story.find(db, wanted))
        size = paging.page_size(request.page_size, paging.LARGEST_PAGE)
        first = bisect_right(found.places, after)
        places = found.places[first : first + size + 1]
        page, start = await self._read(
            lambda db: (story.read(db, places, size, self._clock()), story.history_start(db))
        )
        response = pb.StoryResponse(
            records=await access.redacted(page.records),
            kind=str(wanted.kind),
            other_kinds=map(str, other_kinds),
            withheld_kinds=found.withheld,
            omitted=found.omitted,
        )
        if start_time := time_from_column(start):
            response.history_start_time.FromDatetime(start_time)
        if found.cut_second is not None:
            response.cut_time.FromSeconds(found.cut_second)
        if page.more:
            last = page.extras[-1] if page.extras else places[-1]
            response.next_page_token = paging.make_token(paging.Order.STORY, *last)
            self._unfinished[wanted] = found
        return response

    async def wanted(self, request: pb.StoryRequest) -> tuple[story.Wanted, list[Kind]]:
        """Also the other kinds that have the name."""
        if not (request.kind and is_name(request.name)):
            raise InvalidInput("a story needs the kind and the name of a workload or a node")
        asked, namespace, caller = Kind.parse(request.kind), request.namespace, current_caller()
        if asked == POD:
            raise InvalidInput("the story of a pod is its Timeline")
        since, until = period_of(request)
        readable = set(await access.readable_kinds(self._database, namespace, ON_REQUEST))
        named = await self._read(lambda db: kinds_named(db, namespace, request.name))
        named = [kind for kind in named[:_MOST_KINDS] if await caller.may_know(kind, namespace)]
        kind = _resolve(asked, named)
        for each in (kind, story.NODE, *NAMED_AFTER_OWNER):
            if await caller.may_know(each, namespace):
                readable.add(each)
        if not readable & {kind, POD}:
            scope = f"in the namespace {namespace}" if namespace else "across the cluster"
            raise PermissionDenied(f"{caller.name} may list neither {kind} nor Pod {scope}")
        wanted = story.Wanted(
            namespace,
            kind,
            request.name,
            since,
            until,
            limit=min(request.limit or _LONGEST_STORY, _LONGEST_STORY),
            readable=frozenset(readable),
            node_events=await caller.may_read(EVENT, story.NODE_EVENTS_NAMESPACE),
        )
        return wanted, [each for each in named if each != kind]


def _resolve(asked: Kind, known: Sequence[Kind]) -> Kind:
    """The known kind that kubectl would take this spelling for, if its CRD were still there."""

    def matches(kind: Kind) -> bool:
        name = kind.name.lower()
        spellings = (name, f"{name}s", f"{name}es", f"{name[:-1]}ies")
        in_group = not asked.group or f"{kind.group}.".startswith(f"{asked.group}.")
        return in_group and asked.name.lower() in spellings

    return asked if asked in (SERVICE, *known) else next(filter(matches, known), asked)
