"""A period in words: its summary and its lines, as `oarlock timeline` tells them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from oarlock.keys import NAMESPACE, POD, Key, Kind
from oarlock.v1 import observer_pb2 as pb
from oarlock_cli.client.session import Session
from oarlock_cli.facts.history.lanes import Selection
from oarlock_cli.facts.history.records import MOST_GAPS, latest, place
from oarlock_cli.facts.story import lines, reading, telling
from oarlock_cli.facts.story.entries import Entry, in_order
from oarlock_cli.facts.story.findings import Tone
from oarlock_cli.facts.story.lines import Line
from oarlock_cli.facts.story.question import Question
from oarlock_cli.facts.story.telling import Sentence
from oarlock_cli.output.local_time import LocalTime, Period

MOST_RECORDS = 1500
"""Far fewer than the command reads, since a page is told anew every few seconds."""

_CHANGES_AND_WRITES = ("change", "write")


@dataclass(frozen=True)
class Account:
    question: Question
    summary: list[Sentence]
    """Of the whole period, whatever the filter."""
    lines: list[Line]
    routine: int
    """How many records are left out of the lines, since others imply them."""
    kinds: dict[int, Kind]
    """Of each record's object, by its `seq`."""
    cut: datetime | None
    """Records up to this time are left out."""
    withheld: Sequence[str]
    latest: datetime | None
    """If the period has no record of the subject, the time of its last."""


async def read_account(
    session: Session, selection: Selection, period: Period, times: LocalTime
) -> Account:
    key = selection.subject or Key("", NAMESPACE, selection.namespace)
    question, last = Question(key, period, times, session.options), None
    if key.kind in (NAMESPACE, POD):
        whole = Selection(selection.namespace, selection.subject)
        story = listed = await _query(session, whole, period)
        if story.omitted and selection.is_filtered:
            listed = await _query(session, selection, period)
    else:
        question, story, last = await reading.find(session, question, limit=MOST_RECORDS)
        listed = story
    entries = in_order(story.records)
    summary = telling.summary(question, story, entries)
    if key.kind == NAMESPACE:  # unrelated workloads, so their order in time explains nothing
        summary.sort(key=lambda one: (one.tone != Tone.BAD, one.tone != Tone.WARN))
    if listed is not story:
        entries = in_order(listed.records)
    shown = list(filter(selection.keeps, lines.worth_showing(entries)))
    return Account(
        question=question,
        summary=summary,
        lines=lines.fold(shown, question.root),
        routine=sum(map(selection.keeps, entries)) - len(shown),
        kinds={record.seq: _kind_of(record.object) for record in listed.records},
        cut=story.cut_time.ToDatetime(UTC) if story.omitted else None,
        withheld=story.withheld_kinds,
        latest=last,
    )


async def _query(session: Session, selection: Selection, period: Period) -> pb.StoryResponse:
    """The observer tells no story of a namespace or of a pod's name, so this makes one."""
    scope = pb.QueryRequest(namespace=selection.namespace, include=_CHANGES_AND_WRITES)
    if period.until:
        scope.until.FromDatetime(period.until)
    own = pb.QueryRequest(
        name_contains=selection.name_contains,
        source=selection.source,
        type="Warning" if selection.warnings_only else "",
    )
    if period.since:
        own.since.FromDatetime(period.since)
    if selection.subject:
        own.kind, own.name = POD.name, selection.subject.name
    own.MergeFrom(scope)
    found = await latest(session, own, MOST_RECORDS)
    # With no `since`: a gap's time is when it began, which may be before the period.
    scope.source = "gap"
    gaps = await latest(session, scope, MOST_GAPS)
    reaching = [
        gap
        for gap in gaps.records
        if not gap.object.namespace and not (period.since and Entry.of(gap).end < period.since)
    ]
    story = pb.StoryResponse(records=sorted([*found.records, *reaching], key=place))
    if found.truncated:
        story.omitted = 1  # a query does not count the rest
        story.cut_time.CopyFrom(found.records[-1].time)
    return story


def _kind_of(about: pb.ObjectReference) -> Kind:
    return Kind(about.kind, about.api_version.rpartition("/")[0])
