"""Reads the observer's story of a workload or a node."""

from oarlock.keys import Key
from oarlock.v1 import observer_pb2 as pb
from oarlock_cli.client.session import Session
from oarlock_cli.output.local_time import Period


async def read_story(session: Session, key: Key, period: Period, limit: int) -> pb.StoryResponse:
    """All of its pages, as one response. A `limit` of 0 is the observer's own."""
    request = pb.StoryRequest(
        namespace=key.namespace,
        kind=str(key.kind),
        name=key.name,
        limit=limit,
    )
    if period.since:
        request.since.FromDatetime(period.since)
    if period.until:
        request.until.FromDatetime(period.until)
    story = await session.ask_service("observer", request, pb.StoryResponse)
    while story.next_page_token:
        request.page_token = story.next_page_token
        more = await session.ask_service("observer", request, pb.StoryResponse)
        story.records.extend(more.records)
        story.next_page_token = more.next_page_token
    return story
