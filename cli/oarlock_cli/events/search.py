"""Finds the latest records that meet the criteria, and the gaps among them."""

import asyncio
from dataclasses import dataclass, field
from datetime import datetime

from oarlock.v1 import observer_pb2 as pb
from oarlock_cli.client import hints
from oarlock_cli.client.session import Session
from oarlock_cli.client.story import read_story
from oarlock_cli.errors import NoAnswer
from oarlock_cli.events.criteria import CONTAINER_REASONS, Criteria
from oarlock_cli.facts.history.records import (
    LARGEST_PAGE,
    MOST_GAPS,
    MOST_READ,
    OBSERVER,
    Latest,
    history_start,
    latest,
    place,
)
from oarlock_cli.output.local_time import Period


@dataclass
class Found:
    records: list[pb.Record] = field(default_factory=list)
    truncated: bool = False
    """Earlier records of the period are left out."""
    history_start: datetime | None = None
    """When the oldest record of the namespace, or of the whole history, was observed."""


async def require_observer(session: Session) -> None:
    if not await session.has_replica(OBSERVER):
        status = hints.oarlock(session.options, "status")
        raise NoAnswer(
            f"the observer keeps the history, and none is ready: see `{status}`, "
            "or `kubectl events` for the last hour"
        )


async def search(session: Session, criteria: Criteria) -> Found:
    """In the order in which they happened."""
    found = await (_search_story if criteria.workload else _search_history)(session, criteria)
    if not criteria.workload:  # a story has its own gaps
        gaps = await _gaps(session, criteria)
        found.records += gaps.records
        found.truncated |= gaps.truncated
    found.records.sort(key=place)
    found.history_start = await history_start(session, criteria.namespace)
    return found


async def _search_story(session: Session, criteria: Criteria) -> Found:
    """A short story usually has enough records that match. Only if not is the longest one read."""
    assert criteria.workload
    period = Period(criteria.since, criteria.until)
    for limit in (min(criteria.limit + LARGEST_PAGE, MOST_READ), MOST_READ):
        story = await read_story(session, criteria.workload, period, limit)
        is_cut = story.HasField("cut_time")
        whole = [r for r in story.records if not is_cut or r.time.seconds > story.cut_time.seconds]
        records = list(filter(criteria.matches, whole))
        if len(records) >= criteria.limit or not is_cut:
            break
    gaps = [r for r in story.records if r.source == "gap" and r.object.kind in ("Pod", "Event")]
    return Found([*records[-criteria.limit :], *gaps], is_cut or len(records) > criteria.limit)


async def _search_history(session: Session, criteria: Criteria) -> Found:
    reasons = [criteria.reason]
    if criteria.reason[:1].isupper():  # it may be a container's, such as OOMKilled
        reasons += CONTAINER_REASONS
    requests = (pb.QueryRequest(**criteria.as_filter(), reason=reason) for reason in reasons)
    parts = await asyncio.gather(
        *(latest(session, request, criteria.limit, criteria.matches) for request in requests)
    )
    records = sorted((record for part in parts for record in part.records), key=lambda r: r.seq)
    truncated = len(records) > criteria.limit or any(part.truncated for part in parts)
    return Found(records[-criteria.limit :], truncated)


async def _gaps(session: Session, criteria: Criteria) -> Latest:
    """With no `since`: a gap's time is when it began, which may be before the period."""
    request = pb.QueryRequest(namespace=criteria.namespace, source="gap")
    if criteria.until:
        request.until.FromDatetime(criteria.until)
    return await latest(session, request, MOST_GAPS, criteria.is_hidden_by)
