"""One pod's history from the observer: its phases, and the words for each record."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from oarlock.keys import Key
from oarlock.v1 import observer_pb2 as pb
from oarlock_cli.client.session import Session
from oarlock_cli.errors import DoesNotExist
from oarlock_cli.facts.story import namesakes
from oarlock_cli.facts.story.entries import Entry
from oarlock_cli.output.local_time import Period
from oarlock_cli.output.wording import count, object_title, short_duration

_PHASES = {
    "created": "scheduling",
    "scheduled": "starting",
    "ready": "ready",
    "not_ready": "not ready",
    "succeeded": "finished",
    "failed": "failed",
    "terminating": "terminating",
}
"""By the reason of the record that begins each."""
_LATE_PHASES = ("finished", "failed", "terminating")


class Phase(NamedTuple):
    name: str
    start: datetime
    end: datetime


def within(records: Sequence[pb.Record], period: Period) -> list[pb.Record]:
    """A gap counts if any of it is."""
    since, until = period
    return [
        record
        for record in records
        if not (until and time_of(record) >= until)
        if not (since and Entry.of(record).end < since)
    ]


async def read_history(session: Session, key: Key, uid: str) -> pb.TimelineResponse:
    """All of its pages, as one response."""
    request = pb.TimelineRequest(namespace=key.namespace, name=key.name, uid=uid)
    history = await session.ask_service("observer", request, pb.TimelineResponse)
    if not history.uid:
        with_uid = f" with the UID {uid}" if uid else ""
        gaps = f", though it has {count(len(history.records), 'gap')}" if history.records else ""
        remedy = ": check the name and -n" if uid else await _remedy(session, key)
        raise DoesNotExist(f"the history has no {object_title(key)}{with_uid}{gaps}{remedy}")
    while history.next_page_token:
        request.uid, request.page_token = history.uid, history.next_page_token
        more = await session.ask_service("observer", request, pb.TimelineResponse)
        history.records.extend(more.records)
        history.next_page_token = more.next_page_token
    return history


async def _remedy(session: Session, key: Key) -> str:
    other = await namesakes.of_another_kind(session, key)
    if other := other or await namesakes.in_another_namespace(session, key):
        return namesakes.offer(session, other)
    return ": check the name and -n, or name a workload as KIND/NAME"


def phases(records: Sequence[pb.Record], now: datetime) -> list[Phase]:
    starts: list[tuple[str, datetime]] = []
    for record in records:
        name = _PHASES.get(record.reason)
        current = starts[-1][0] if starts else ""
        # A pod that is leaving turns unready and ends, and neither is news.
        settled = current == "terminating" or (current in _LATE_PHASES and name != "terminating")
        if name and name != current and not settled:
            starts.append((name, time_of(record)))
    ended = pairwise([*starts, ("", deletion_time(records) or now)])
    return [Phase(name, start, max(start, end)) for (name, start), (_, end) in ended]


def describe_record(record: pb.Record) -> str:
    if record.source == "event":
        times_seen = f" ({record.event.count} times)" if record.event.count > 1 else ""
        return f"Event {record.reason}: {record.message}{times_seen}"
    if record.source == "gap":
        return f"Gap: {record.message}"
    words, details = record.message, dict(record.details)
    if seconds := details.get("runSeconds", ""):
        words += f" after {short_duration(timedelta(seconds=float(seconds)))}"
    if details.get("reason") == "OOMKilled" and (limit := details.get("memoryLimit")):
        words += f", with a memory limit of {limit}"
    message = details.get("message")
    if message and message not in words:
        words += f": {message}"
    return words


def deletion_time(records: Sequence[pb.Record]) -> datetime | None:
    return next((time_of(record) for record in records if record.reason == "deleted"), None)


def time_of(record: pb.Record) -> datetime:
    """To the second, as Kubernetes gives most of them."""
    return record.time.ToDatetime(UTC).replace(microsecond=0)
