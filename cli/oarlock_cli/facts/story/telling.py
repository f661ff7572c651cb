"""A story in words, ready for a terminal or for the console."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from oarlock.v1 import observer_pb2 as pb
from oarlock_cli.facts.story import lines, phrases
from oarlock_cli.facts.story.entries import Entry, Name
from oarlock_cli.facts.story.findings import Tone
from oarlock_cli.facts.story.lines import Line
from oarlock_cli.facts.story.pod_findings import still_unready
from oarlock_cli.facts.story.question import Question
from oarlock_cli.facts.story.summary import summarize
from oarlock_cli.output.local_time import LocalTime
from oarlock_cli.output.wording import count, kind_plural

_NAMES_PODS = ("created", "container_terminated", "evicted")


class Sentence(NamedTuple):
    text: str
    tone: Tone
    time: datetime | None = None
    """When what it tells began."""


class ToldLine(NamedTuple):
    first: Entry
    subject: str
    words: str
    repeats: str
    """Such as `9 times, until 02:25:10`. Empty if it happened once."""
    tone: Tone
    objects: list[Name]
    names_objects: bool
    """Its subject only counts them, and no earlier line has named them."""


def summary(
    question: Question, story: pb.StoryResponse, entries: Sequence[Entry]
) -> list[Sentence]:
    has_changes = not story.omitted and str(question.key.kind) not in story.withheld_kinds
    findings, omitted = summarize(entries, question.root, question.times, has_changes=has_changes)
    told = [Sentence(finding.text, finding.tone, finding.entry.time) for finding in findings]
    if omitted:
        more = f"and {omitted} more, earlier or lesser, in the lines below"
        told.append(Sentence(more, Tone.ASIDE))
    # Before a cut, the record that a pod recovered may be the one that is missing.
    cut = story.cut_time.ToDatetime(UTC)
    if unready := still_unready([entry for entry in entries if entry.time > cut]):
        states = phrases.listing(state for state, _ in unready.most_common())
        when = "at the end" if question.period.until else "now"
        text = f"not ready {when}: {count(unready.total(), 'pod')} ({states})"
        told.append(Sentence(text, Tone.BAD))
    if told:
        return told
    if entries:
        return [Sentence("nothing stands out in the lines below", Tone.PLAIN)]
    that = " that you may see" if story.withheld_kinds else ""
    return [Sentence(f"nothing{that} is recorded in this period", Tone.PLAIN)]


def withheld(kinds: Sequence[str]) -> str:
    return f"{phrases.listing(map(kind_plural, kinds), 10)} that you may not list"


def tell(found: Sequence[Line], root: Name, times: LocalTime) -> Iterator[ToldLine]:
    named: set[frozenset[Name]] = set()
    for line in found:
        first, objects = line.entries[0], frozenset(line.objects)
        name_them = len(objects) > 1 and first.reason in _NAMES_PODS and objects not in named
        if name_them:
            named.add(objects)
        yield ToldLine(
            first=first,
            subject=lines.subject(line, root),
            words=lines.describe(line),
            repeats=_repeats(line, times),
            tone=tone_of(first),
            objects=line.objects,
            names_objects=name_them,
        )


def tone_of(entry: Entry) -> Tone:
    if entry.source == "gap":
        return Tone.WARN
    return Tone.BAD if entry.warning else Tone.PLAIN


def _repeats(line: Line, times: LocalTime) -> str:
    first = line.entries[0]

    def clock(moment: datetime) -> str:
        same_day = times.day(moment) == times.day(first.time)
        return times.clock(moment) if same_day else times.full(moment)

    notes = []
    if line.occurrences > len(line.objects) and not line.tells_all:
        notes.append(f"{line.occurrences} times")
    if (start := min(entry.start for entry in line.entries)) < first.time:
        notes.append(f"since {clock(start)}")
    if (end := max(entry.end for entry in line.entries)) > first.time:
        notes.append(f"until {clock(end)}")
    if not line.tells_all and len({lines.describe(Line([entry])) for entry in line.entries}) > 1:
        notes.append("the last is shown")
    if first.found_late:
        notes.append("noticed at this time")
    return ", ".join(notes)
