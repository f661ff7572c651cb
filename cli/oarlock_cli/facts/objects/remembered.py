"""Finds objects by name in the observer's history, which outlives them."""

from collections.abc import Sequence

from oarlock.keys import Key, is_name
from oarlock.v1 import observer_pb2 as pb
from oarlock_cli.client.session import Session
from oarlock_cli.facts.history.records import OBSERVER
from oarlock_cli.facts.objects.past_writes import key_of
from oarlock_cli.facts.objects.search_query import Reading

_MOST_RECORDS = 200


async def find_remembered(session: Session, readings: Sequence[Reading]) -> list[Key]:
    """Those with the whole name that a reading gives. The one last heard of comes first."""
    found: list[Key] = []
    for reading in readings:
        if reading.is_a_guess or len(reading.terms) != 1 or not is_name(reading.terms[0]):
            continue
        resource = reading.resource
        request = pb.QueryRequest(
            namespace=reading.namespace if not resource or resource.namespaced else "",
            kind=resource.kind.name if resource else "",
            name=reading.terms[0],
            include=["change", "write"],
            newest_first=True,
            page_size=_MOST_RECORDS,
        )
        page = await session.ask_service(OBSERVER, request, pb.QueryResponse)
        keys = (key_of(each) for each in page.records if each.source != "gap" and each.object.kind)
        found += [key for key in keys if not resource or key.kind == resource.kind]
    return list(dict.fromkeys(found))
