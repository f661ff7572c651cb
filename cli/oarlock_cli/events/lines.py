"""Draws records one after the other, under a heading for each day."""

from collections.abc import Iterable
from datetime import UTC
from typing import Any

from oarlock import times
from oarlock.v1.observer_pb2 import Record
from oarlock_cli.events.criteria import Criteria
from oarlock_cli.events.search import Found
from oarlock_cli.output.local_time import LocalTime
from oarlock_cli.output.page import BAD, BOLD, DIM, WARN, Page
from oarlock_cli.output.report import Report, as_json
from oarlock_cli.output.wording import count, kind_in, object_title


class Lines:
    """It remembers the day, so that a stream gets each heading once."""

    def __init__(self, clock: LocalTime, namespace: str) -> None:
        self._clock = clock
        self._namespace = namespace
        self._day = ""

    def draw(self, page: Page, records: Iterable[Record]) -> Page:
        for record in records:
            moment = record.time.ToDatetime(UTC)
            if (day := self._clock.day(moment)) != self._day:
                self._day = day
                page.blank().line((day, DIM))
            lead = [(f"{self._clock.clock(moment)}  ", DIM)]
            if record.source == "gap":
                page.wrap(lead, (f"Gap: {record.message}", WARN))
            else:
                warning = ("Warning " if record.type == "Warning" else "", BAD)
                page.wrap(lead, warning, (self._subject(record), BOLD), " ", _words(record))
        return page

    def _subject(self, record: Record) -> str:
        about = record.object
        namespace = "" if about.namespace == self._namespace else about.namespace
        return "/".join(filter(None, (namespace, kind_in(about), about.name)))


def report(found: Found, criteria: Criteria, clock: LocalTime, lines: Lines) -> Report:
    page = lines.draw(Page(), found.records).blank()
    matching = [record for record in found.records if record.source != "gap"]
    if found.truncated:
        last = "record" if len(matching) == 1 else count(len(matching), "record")
        page.line(
            (f"This shows only the last {last} ", WARN),
            f"{_scope(criteria, clock)}. Raise --limit, or narrow the search, as with --until.",
        )
    elif not matching:
        page.line(f"Nothing is recorded{_conditions(criteria)} {_scope(criteria, clock)}.")
        if advice := _what_to_check(criteria, found):
            page.line((advice, DIM))
    start = found.history_start
    if start and start > criteria.since and not found.truncated:
        whose = " of this namespace" if criteria.namespace else ""
        page.line((f"The history{whose} begins at {clock.full(start)}.", DIM))
    data: dict[str, Any] = {
        "records": [as_json(record) for record in found.records],
        "truncated": found.truncated,
        "since": times.format_time(criteria.since),
        "until": times.format_time(criteria.until or clock.now),
        "historyStartTime": start and times.format_time(start),
    }
    return Report(data, page)


def _words(record: Record) -> str:
    """With its reason first, which is what `--reason` takes."""
    words, details = f"{record.reason}: {record.message}", record.details
    if record.event.count > 1:
        words += f" ({record.event.count} times)"
    if details.get("reason") == "OOMKilled" and (limit := details.get("memoryLimit")):
        words += f", with a memory limit of {limit}"
    message = details.get("message", "")
    return words if message in words else f"{words}: {message}"


def _what_to_check(criteria: Criteria, found: Found) -> str:
    """A misspelling finds nothing, which must not be taken for a quiet night."""
    if criteria.namespace and not found.history_start:
        return "The history has nothing at all of this namespace: check -n."
    if criteria.reason:
        return "A reason must be spelt exactly, with its capitals, as in OOMKilled."
    return "If you expected records, check the name." if criteria.subject else ""


def _conditions(criteria: Criteria) -> str:
    warning = " as a warning" if criteria.warnings else ""
    return warning + (f" with the reason {criteria.reason}" if criteria.reason else "")


def _scope(criteria: Criteria, clock: LocalTime) -> str:
    place = f"in {criteria.namespace}" if criteria.namespace else "in any namespace"
    if criteria.subject:
        place = f"for {object_title(criteria.subject)}"
    until = f" until {clock.full(criteria.until)}" if criteria.until else ""
    return f"{place} since {clock.full(criteria.since)}{until}"
