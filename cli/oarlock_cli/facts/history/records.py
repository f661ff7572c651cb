"""Reads the latest records that a query finds."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple

from oarlock.v1 import observer_pb2 as pb
from oarlock_cli.client.session import Session

OBSERVER = "observer"
LARGEST_PAGE = 1000
MOST_READ = 50_000
"""Of the records that one request finds, which may hold few that match."""
MOST_GAPS = 100


class Latest(NamedTuple):
    records: list[pb.Record]
    """The newest first."""
    truncated: bool


async def latest(
    session: Session,
    request: pb.QueryRequest,
    limit: int,
    wanted: Callable[[pb.Record], bool] = lambda _: True,
) -> Latest:
    request.newest_first, request.page_size = True, min(limit + 1, LARGEST_PAGE)
    records: list[pb.Record] = []
    for _ in range(MOST_READ // LARGEST_PAGE + 1):
        page = await session.ask_service(OBSERVER, request, pb.QueryResponse)
        records += filter(wanted, page.records)
        if len(records) > limit or not page.next_page_token:
            return Latest(records[:limit], truncated=len(records) > limit)
        request.page_token, request.page_size = page.next_page_token, LARGEST_PAGE
    return Latest(records, truncated=True)


async def history_start(session: Session, namespace: str) -> datetime | None:
    """When the oldest record of the namespace, or of the whole history, was observed."""
    request = pb.QueryRequest(namespace=namespace, page_size=1)
    oldest = (await session.ask_service(OBSERVER, request, pb.QueryResponse)).records
    return oldest[0].observed_time.ToDatetime(UTC) if oldest else None


def place(record: pb.Record) -> tuple[int, int]:
    """Most times are whole seconds, so within a second the order of storing is truer."""
    return record.time.seconds, record.seq
