"""Where in the cluster the latest warnings are, for someone who has not chosen where to look."""

from collections import defaultdict
from datetime import UTC, datetime
from typing import NamedTuple

from oarlock.v1 import observer_pb2 as pb
from oarlock_cli.client.kinds import NODE
from oarlock_cli.client.session import Session
from oarlock_cli.facts.history.records import latest, place
from oarlock_cli.facts.story import lines, phrases
from oarlock_cli.facts.story.entries import Entry

MOST_WARNINGS = 500


class Trouble(NamedTuple):
    namespace: str
    """Empty for a node."""
    node: str
    warnings: int
    objects: int
    time: datetime
    words: str
    """Those of the latest warning."""


async def recent_trouble(session: Session, since: datetime) -> tuple[list[Trouble], bool]:
    """The latest first, and whether there were more warnings than were read."""
    request = pb.QueryRequest(type="Warning", include=["change"])
    request.since.FromDatetime(since)
    found = await latest(session, request, MOST_WARNINGS)
    by_place: dict[tuple[str, str], list[pb.Record]] = defaultdict(list)
    for record in sorted(found.records, key=place, reverse=True):
        about = record.object
        if about.kind == NODE.name and about.name:
            by_place["", about.name].append(record)
        elif namespace := record.event.namespace or about.namespace:
            by_place[namespace, ""].append(record)
    return [_trouble(*where, records) for where, records in by_place.items()], found.truncated


def _trouble(namespace: str, node: str, records: list[pb.Record]) -> Trouble:
    last = Entry.of(records[0])
    return Trouble(
        namespace,
        node,
        warnings=len(records),
        objects=len({(record.object.kind, record.object.name) for record in records}),
        time=records[0].observed_time.ToDatetime(UTC),
        words=f"{phrases.title(last.about)}: {lines.describe(lines.Line([last]))}",
    )
