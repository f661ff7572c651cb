"""What a version of an Event adds to the history. Both API shapes are read."""

import re
from datetime import datetime

import msgspec

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock_observer.model.facts import Fact
from oarlock_observer.model.records import Occurrence, Reference, digest
from oarlock_observer.model.summaries import EventSummary
from oarlock_observer.model.timestamps import first_real_time, is_real

_CONTAINER = re.compile(r"spec\.(?:containers|initContainers|ephemeralContainers)\{(.+)\}")


def subject_reference(event: Object) -> Reference:
    reference = event.get("involvedObject") or event.get("regarding") or {}
    return msgspec.convert({key: value for key, value in reference.items() if value}, Reference)


def observe_event(
    before: EventSummary | None, event: Object, now: datetime
) -> tuple[EventSummary, Fact | None]:
    """The new summary, and a fact if the count, the last-seen time or the message has changed."""
    metadata = event["metadata"]
    created, event_time = metadata.get("creationTimestamp"), event.get("eventTime")
    first = event.get("firstTimestamp") or event.get("deprecatedFirstTimestamp")
    last = event.get("lastTimestamp") or event.get("deprecatedLastTimestamp")
    series = event.get("series") or {}
    last_candidates = (series.get("lastObservedTime"), last, event_time, first, created)
    first_candidates = (event_time, first, created)
    # These two only tell versions apart and go into the id, so a time in 1970 is accepted.
    last_seen = first_real_time(*last_candidates, accept=_is_set)
    first_given = first_real_time(*first_candidates, accept=_is_set)
    first_seen = first_given or last_seen or now
    count = int(series.get("count") or event.get("count") or event.get("deprecatedCount") or 1)
    message = str(event.get("message") or event.get("note") or "")

    content = digest(count, last_seen, message)
    summary = EventSummary(metadata["uid"], metadata["resourceVersion"], first_seen, count, content)
    # An Event that expired and recurred has a new UID, but its first-seen time and count go on.
    if before and before.first_seen != first_seen and before.uid != summary.uid:
        before = None
    if before and before.content == content:
        return summary, None

    source = event.get("source") or event.get("deprecatedSource")
    reporter = event.get("reportingComponent") or event.get("reportingController")
    counted = before.count if before and before.first_seen == first_seen else 0
    about = event.get("involvedObject") or event.get("regarding")
    container = _CONTAINER.fullmatch(dig(about, "fieldPath") or "")
    began = _if_real(first_given) or first_real_time(*first_candidates, *last_candidates)
    return summary, Fact(
        reason=str(event.get("reason") or ""),
        message=message,
        time=_if_real(last_seen) or first_real_time(*last_candidates),
        type=str(event.get("type") or ""),
        container=container[1] if container else "",
        discriminator=content,
        event=Occurrence(
            namespace=metadata.get("namespace", ""),
            name=metadata["name"],
            uid=metadata["uid"],
            action=event.get("action") or "",
            component=dig(source, "component") or reporter or "",
            host=dig(source, "host") or "",
            first_seen=began or now,
            count=count,
            delta=max(0, count - counted),
        ),
    )


def _if_real(moment: datetime | None) -> datetime | None:
    return moment if moment and is_real(moment) else None


def _is_set(moment: datetime) -> bool:
    return moment.year > 1
