"""Draws a pod's history from the observer: its phases to scale, then each record.

The timeline of any other object is in `story`.
"""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from oarlock.errors import InvalidInput
from oarlock.keys import POD, Key
from oarlock.v1 import observer_pb2 as pb
from oarlock_cli.client import hints
from oarlock_cli.client.session import Session
from oarlock_cli.errors import DoesNotExist
from oarlock_cli.explain.story import namesakes
from oarlock_cli.explain.story import report as story
from oarlock_cli.explain.story.entries import Entry
from oarlock_cli.options import ClientOptions
from oarlock_cli.output.local_time import LocalTime, Period
from oarlock_cli.output.page import BAD, BOLD, DIM, GOOD, WARN, Page, bar
from oarlock_cli.output.report import Report, as_json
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
_STYLES = {"ready": GOOD, "not ready": BAD, "failed": BAD}
_MOST_PHASES = 12
_ALWAYS = Period()


class Phase(NamedTuple):
    name: str
    start: datetime
    end: datetime


async def report(
    session: Session, words: Sequence[str], uid: str, period: Period, times: LocalTime
) -> Report:
    if len(words) == 1 and "/" not in words[0]:
        key, unserved = Key.parse(f"{await session.namespace()}/{words[0]}", POD), None
    else:
        key, unserved = await story.resolve(session, words)
    if key.kind != POD:
        if uid:
            raise InvalidInput(
                "--uid is for a pod: any other timeline covers every object of the name"
            )
        return await story.report(session, key, period, times, unserved)
    history = await _read_history(session, key, uid)
    page = draw(key, history, times.now.replace(microsecond=0), session.options, period)
    if history.records and (note := zone_note(_time(history.records[-1]), times)):
        page.blank().line((note, WARN))
    listed = _within(history.records, period)
    del history.records[:]
    history.records.extend(listed)
    return Report(as_json(history), page)


def zone_note(moment: datetime, times: LocalTime) -> str:
    """The workload's timeline, from which people come here, is in their own zone."""
    if not times.local(moment).utcoffset():
        return ""
    local = f"{times.clock(moment)} in {times.zone_name(moment)}"
    return f"These times are in UTC: {moment:%H:%M:%S} is {local}."


def _within(records: Sequence[pb.Record], period: Period) -> list[pb.Record]:
    """A gap counts if any of it is."""
    since, until = period
    return [
        record
        for record in records
        if not (until and _time(record) >= until)
        if not (since and Entry.of(record).end < since)
    ]


async def _read_history(session: Session, key: Key, uid: str) -> pb.TimelineResponse:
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


def draw(
    key: Key,
    history: pb.TimelineResponse,
    now: datetime,
    options: ClientOptions,
    period: Period = _ALWAYS,
) -> Page:
    pod_records = [record for record in history.records if record.source == "pod"]
    owners = [record.owner for record in pod_records if record.owner.name]
    page = Page().line((object_title(key), BOLD))
    if owners:
        page.field("Owner", f"{owners[0].kind}/{owners[0].name}")
    page.field("UID", history.uid)
    if pod_records:
        page.field(
            "State", "deleted" if _deletion_time(pod_records) else pod_records[-1].pod_status
        )
    _draw_phases(page, phases(pod_records, now))
    _draw_records(page, _within(history.records, period))
    if history.other_uids:
        page.blank().command(
            f"{count(len(history.other_uids), 'other pod')} had this name",
            hints.oarlock(
                options, "timeline", key.name, "-n", key.namespace, "--uid", history.other_uids[0]
            ),
        )
    return page


def phases(records: Sequence[pb.Record], now: datetime) -> list[Phase]:
    starts: list[tuple[str, datetime]] = []
    for record in records:
        name = _PHASES.get(record.reason)
        current = starts[-1][0] if starts else ""
        # A pod that is leaving turns unready and ends, and neither is news.
        settled = current == "terminating" or (current in _LATE_PHASES and name != "terminating")
        if name and name != current and not settled:
            starts.append((name, _time(record)))
    ended = pairwise([*starts, ("", _deletion_time(records) or now)])
    return [Phase(name, start, max(start, end)) for (name, start), (_, end) in ended]


def _draw_phases(page: Page, found: list[Phase]) -> None:
    if len(found) > _MOST_PHASES:
        page.blank().line((f"The last {_MOST_PHASES} of {len(found)} phases:", DIM))
        found = found[-_MOST_PHASES:]
    elif found:
        page.blank()
    for phase in found:
        lead = f"  {phase.name:<11} {short_duration(phase.end - phase.start):>7}  "
        origin = found[0].start
        drawn = bar(
            start=(phase.start - origin).total_seconds(),
            end=(phase.end - origin).total_seconds(),
            total=(found[-1].end - origin).total_seconds(),
            columns=max(page.width - len(lead), 10),
        )
        page.unwrapped(lead, (drawn, _STYLES.get(phase.name, WARN)))


def _draw_records(page: Page, records: Sequence[pb.Record]) -> None:
    previous = None
    for record in records:
        moment = _time(record)
        if not previous or previous.date() != moment.date():
            page.blank().line((f"{moment:%Y-%m-%d}, UTC", DIM))
        elapsed = f"+{short_duration(moment - previous)}" if previous and moment != previous else ""
        page.wrap(
            [(f"{moment:%H:%M:%S} {elapsed:>7}  ", DIM)], (_describe_record(record), _style(record))
        )
        previous = moment


def _style(record: pb.Record) -> str:
    if record.source == "gap":
        return WARN
    return BAD if record.type == "Warning" else ""


def _describe_record(record: pb.Record) -> str:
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


def _deletion_time(records: Sequence[pb.Record]) -> datetime | None:
    return next((_time(record) for record in records if record.reason == "deleted"), None)


def _time(record: pb.Record) -> datetime:
    """To the second, as Kubernetes gives most of them."""
    return record.time.ToDatetime(UTC).replace(microsecond=0)
