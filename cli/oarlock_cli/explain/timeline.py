"""Draws a pod's history from the observer: its phases to scale, then each record.

The timeline of any other object is in `story`.
"""

from collections.abc import Sequence
from datetime import datetime

from oarlock.errors import InvalidInput
from oarlock.keys import POD, Key
from oarlock.v1 import observer_pb2 as pb
from oarlock_cli.client import hints
from oarlock_cli.client.session import Session
from oarlock_cli.explain.story import report as story
from oarlock_cli.explain.story.drawing import STYLES
from oarlock_cli.facts.story.entries import Entry
from oarlock_cli.facts.story.pod_timeline import (
    Phase,
    deletion_time,
    describe_record,
    phases,
    read_history,
    time_of,
    within,
)
from oarlock_cli.facts.story.reading import resolve
from oarlock_cli.facts.story.telling import tone_of
from oarlock_cli.options import ClientOptions
from oarlock_cli.output.local_time import LocalTime, Period
from oarlock_cli.output.page import BAD, BOLD, DIM, GOOD, WARN, Page, bar
from oarlock_cli.output.report import Report, as_json
from oarlock_cli.output.wording import count, object_title, short_duration

_STYLES = {"ready": GOOD, "not ready": BAD, "failed": BAD}
_MOST_PHASES = 12
_ALWAYS = Period()


async def report(
    session: Session, words: Sequence[str], uid: str, period: Period, times: LocalTime
) -> Report:
    if len(words) == 1 and "/" not in words[0]:
        key, unserved = Key.parse(f"{await session.namespace()}/{words[0]}", POD), None
    else:
        key, unserved = await resolve(session, words)
    if key.kind != POD:
        if uid:
            raise InvalidInput(
                "--uid is for a pod: any other timeline covers every object of the name"
            )
        return await story.report(session, key, period, times, unserved)
    history = await read_history(session, key, uid)
    page = draw(key, history, times.now.replace(microsecond=0), session.options, period)
    if history.records and (note := zone_note(time_of(history.records[-1]), times)):
        page.blank().line((note, WARN))
    listed = within(history.records, period)
    del history.records[:]
    history.records.extend(listed)
    return Report(as_json(history), page)


def zone_note(moment: datetime, times: LocalTime) -> str:
    """The workload's timeline, from which people come here, is in their own zone."""
    if not times.local(moment).utcoffset():
        return ""
    local = f"{times.clock(moment)} in {times.zone_name(moment)}"
    return f"These times are in UTC: {moment:%H:%M:%S} is {local}."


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
        page.field("State", "deleted" if deletion_time(pod_records) else pod_records[-1].pod_status)
    _draw_phases(page, phases(pod_records, now))
    _draw_records(page, within(history.records, period))
    if history.other_uids:
        page.blank().command(
            f"{count(len(history.other_uids), 'other pod')} had this name",
            hints.oarlock(
                options, "timeline", key.name, "-n", key.namespace, "--uid", history.other_uids[0]
            ),
        )
    return page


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
        moment = time_of(record)
        if not previous or previous.date() != moment.date():
            page.blank().line((f"{moment:%Y-%m-%d}, UTC", DIM))
        elapsed = f"+{short_duration(moment - previous)}" if previous and moment != previous else ""
        page.wrap(
            [(f"{moment:%H:%M:%S} {elapsed:>7}  ", DIM)],
            (describe_record(record), STYLES[tone_of(Entry.of(record))]),
        )
        previous = moment
