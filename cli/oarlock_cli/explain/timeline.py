"""`oarlock timeline`."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from oarlock import times
from oarlock.errors import InvalidInput
from oarlock.keys import POD, Key
from oarlock.v1 import observer_pb2 as pb
from oarlock_cli.client import object_names
from oarlock_cli.client.session import Session
from oarlock_cli.errors import Unknown
from oarlock_cli.output.page import (
    BAD,
    BOLD,
    DIM,
    GOOD,
    WARN,
    Page,
    Report,
    as_json,
    bar,
    brief,
    count,
)

_PHASES = {
    "created": "scheduling",
    "scheduled": "starting",
    "ready": "ready",
    "not_ready": "not ready",
    "succeeded": "finished",
    "failed": "failed",
    "terminating": "terminating",
}
"""By the record that begins each."""
_LATE_PHASES = ("finished", "failed", "terminating")
_STYLES = {"ready": GOOD, "not ready": BAD, "failed": BAD}
_MOST_PHASES = 12

Phase = tuple[str, datetime, datetime]


async def report(session: Session, pod: str, uid: str) -> Report:
    if "/" in pod:
        key = await object_names.resolve(session, [pod])
        if key.kind != POD:
            raise InvalidInput(f"only a pod has a timeline: try `oarlock why {pod}`")
    else:
        key = Key.parse(f"{await session.namespace()}/{pod}", POD)
    request = pb.TimelineRequest(namespace=key.namespace, name=key.name, uid=uid)
    story = await session.ask_service("observer", request, pb.TimelineResponse)
    if not story.uid:
        gaps = f", though it has {count(len(story.records), 'gap')}" if story.records else ""
        raise Unknown(
            f"the history has no {object_names.title(key)}{f' with the UID {uid}' if uid else ''}"
            f"{gaps}: check the name and -n"
        )
    while story.next_page_token:
        request.uid, request.page_token = story.uid, story.next_page_token
        more = await session.ask_service("observer", request, pb.TimelineResponse)
        story.records.extend(more.records)
        story.next_page_token = more.next_page_token
    return Report(as_json(story), draw(key, story, times.now().replace(microsecond=0)))


def draw(key: Key, story: pb.TimelineResponse, now: datetime) -> Page:
    own = [record for record in story.records if record.source == "pod"]
    page = Page().line((object_names.title(key), BOLD))
    if owner := next((record.owner for record in own if record.owner.name), None):
        page.field("Owner", f"{owner.kind}/{owner.name}")
    page.field("UID", story.uid)
    if own:
        page.field("State", "deleted" if _deletion(own) else own[-1].pod_status)
    _draw_phases(page, phases(own, now))
    previous = None
    for record in story.records:
        moment = _time(record)
        if not previous or previous.date() != moment.date():
            page.blank().line((f"{moment:%Y-%m-%d}, UTC", DIM))
        gap = moment - (previous or moment)
        lead = f"{moment:%H:%M:%S} {f'+{brief(gap)}' if gap else '':>7}  "
        style = WARN if record.source == "gap" else BAD if record.type == "Warning" else ""
        page.hang([(lead, DIM)], (_words(record), style))
        previous = moment
    if story.other_uids:
        page.blank().command(
            f"{count(len(story.other_uids), 'other pod')} had this name",
            f"oarlock timeline {key.name} -n {key.namespace} --uid {story.other_uids[0]}",
        )
    return page


def phases(records: Sequence[pb.Record], now: datetime) -> list[Phase]:
    starts: list[tuple[str, datetime]] = []
    for record in records:
        name, current = _PHASES.get(record.reason), starts[-1][0] if starts else ""
        # A pod that is leaving turns unready and ends, and neither is news.
        settled = current == "terminating" or (current in _LATE_PHASES and name != "terminating")
        if name and name != current and not settled:
            starts.append((name, _time(record)))
    ended = pairwise([*starts, ("", _deletion(records) or now)])
    return [(name, start, max(start, end)) for (name, start), (_, end) in ended]


def _draw_phases(page: Page, found: list[Phase]) -> None:
    if len(found) > _MOST_PHASES:
        page.blank().line((f"The last {_MOST_PHASES} of {len(found)} phases:", DIM))
        found = found[-_MOST_PHASES:]
    elif found:
        page.blank()
    for name, start, end in found:
        lead = f"  {name:<11} {brief(end - start):>7}  "
        left, right, total = ((t - found[0][1]).total_seconds() for t in (start, end, found[-1][2]))
        drawn = bar(left, right, total, max(page.width - len(lead), 10))
        page.picture(lead, (drawn, _STYLES.get(name, WARN)))


def _words(record: pb.Record) -> str:
    if record.source == "event":
        times_seen = f" ({record.event.count} times)" if record.event.count > 1 else ""
        return f"Event {record.reason}: {record.message}{times_seen}"
    if record.source == "gap":
        return f"Gap: {record.message}"
    words, details = record.message, dict(record.details)
    if seconds := details.get("runSeconds", ""):
        words += f" after {brief(timedelta(seconds=float(seconds)))}"
    if details.get("reason") == "OOMKilled" and (limit := details.get("memoryLimit")):
        words += f", with a memory limit of {limit}"
    if (message := details.get("message")) and message not in words:
        words += f": {message}"
    return words


def _deletion(records: Sequence[pb.Record]) -> datetime | None:
    return next((_time(record) for record in records if record.reason == "deleted"), None)


def _time(record: pb.Record) -> datetime:
    """To the second, as Kubernetes gives most of them."""
    return record.time.ToDatetime(UTC).replace(microsecond=0)
