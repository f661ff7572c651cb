"""Lays a story out on a page."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from oarlock.keys import Key, Kind
from oarlock.times import format_time
from oarlock.v1 import observer_pb2 as pb
from oarlock_cli.client import hints
from oarlock_cli.explain.story import lines, phrases
from oarlock_cli.explain.story.entries import Entry, Name, in_order
from oarlock_cli.explain.story.lines import Line
from oarlock_cli.explain.story.pod_findings import still_unready
from oarlock_cli.explain.story.summary import summarize
from oarlock_cli.options import ClientOptions
from oarlock_cli.output.local_time import LocalTime, Period
from oarlock_cli.output.page import BAD, BOLD, DIM, WARN, Page
from oarlock_cli.output.wording import count, kind_name, kind_plural, object_title

_MOST_LINES = 400
_SECOND = timedelta(seconds=1)
_NAMES_PODS = ("created", "container_terminated", "evicted")


class Question(NamedTuple):
    key: Key
    period: Period
    times: LocalTime
    options: ClientOptions

    @property
    def root(self) -> Name:
        return Name(kind_name(self.key.kind), self.key.name)

    def command(self, *flags: str) -> str:
        """This command, with other flags for the period."""
        utc = ["--utc"] if self.times.zone is UTC else []
        return hints.timeline(self.options, self.key, *flags, *utc)

    def up_to(self, moment: datetime) -> str:
        """The command for the part of the period that ends with this second."""
        since = ["--since", format_time(self.period.since)] if self.period.since else []
        return self.command(*since, "--until", format_time(moment + _SECOND))


def draw(question: Question, story: pb.StoryResponse) -> tuple[Page, list[str]]:
    """The page, and the lines of its summary."""
    entries = in_order(story.records)
    page = _heading(question, story)
    summary = _summary(question, story, entries)
    page.blank().line(("Summary", BOLD))
    for text, style in summary:
        page.wrap(["  - "], (text, style))
    shown = lines.worth_showing(entries)
    _draw_lines(page, question, lines.fold(shown, question.root))
    page.blank()
    if routine := len(entries) - len(shown):
        page.line((f"Not shown: {count(routine, 'routine record')}. -o json has them all.", DIM))
    if story.omitted:
        page.command("Before the cut", question.up_to(story.cut_time.ToDatetime(UTC)))
    _suggest_pod(page, question, entries)
    return page, [text for text, _ in summary]


def _heading(question: Question, story: pb.StoryResponse) -> Page:
    key, (since, until), times, _ = question
    is_node = key.kind == Kind("Node")
    page = Page().line((object_title(key._replace(namespace="") if is_node else key), BOLD))
    start = story.history_start_time.ToDatetime(UTC)
    if since:
        period = times.span(since, until)
    else:
        period = f"up to {times.short(until)}" if until else "all of the history"
    page.field("Period", f"{period}; times are in {times.zone_name(times.now)}")
    if story.HasField("history_start_time") and (not since or since < start):
        page.field("History", f"begins at {times.short(start)}")
    if is_node and key.namespace:
        page.field("Pods", f"only those in the namespace {key.namespace}")
    if story.withheld_kinds:
        kinds = phrases.listing(map(kind_plural, story.withheld_kinds), 10)
        page.field("Left out", (f"{kinds} that you may not list", WARN))
    if story.omitted:
        cut = times.full(story.cut_time.ToDatetime(UTC))
        words = f"{story.omitted:,} records up to {cut} are left out, also of the counts below"
        page.field("Cut", (f"the story is too long: {words}", WARN))
    return page


def _summary(
    question: Question, story: pb.StoryResponse, entries: Sequence[Entry]
) -> list[tuple[str, str]]:
    has_changes = not story.omitted and str(question.key.kind) not in story.withheld_kinds
    findings, omitted = summarize(entries, question.root, question.times, has_changes=has_changes)
    summary = [(finding.text, finding.style) for finding in findings]
    if omitted:
        summary.append((f"and {omitted} more, earlier or lesser, in the lines below", DIM))
    # Before a cut, the record that a pod recovered may be the one that is missing.
    cut = story.cut_time.ToDatetime(UTC)
    if unready := still_unready([entry for entry in entries if entry.time > cut]):
        states = phrases.listing(state for state, _ in unready.most_common())
        when = "at the end" if question.period.until else "now"
        summary.append((f"not ready {when}: {count(unready.total(), 'pod')} ({states})", BAD))
    if summary:
        return summary
    if entries:
        return [("nothing stands out in the lines below", "")]
    that = " that you may see" if story.withheld_kinds else ""
    return [(f"nothing{that} is recorded in this period", "")]


def _draw_lines(page: Page, question: Question, found: Sequence[Line]) -> None:
    times, day = question.times, ""
    if len(found) > _MOST_LINES:
        purpose = f"{len(found) - _MOST_LINES:,} earlier lines are not shown. To read them"
        found = found[-_MOST_LINES:]
        page.blank().command(purpose, question.up_to(found[0].entries[0].time))
    named: set[frozenset[Name]] = set()
    for line in found:
        first, objects = line.entries[0], frozenset(line.objects)
        name_them = len(objects) > 1 and first.reason in _NAMES_PODS and objects not in named
        if day != (day := times.day(first.time)):
            page.blank().line((day, DIM))
        page.wrap(
            [(f"{times.clock(first.time)}  ", DIM)],
            (f"{lines.subject(line, question.root)}: ", BOLD),
            (lines.describe(line), _style(first)),
            (_repeats(line, times), DIM),
        )
        if name_them:
            named.add(objects)
            page.line((phrases.listing(one.name for one in line.objects), DIM), indent=10)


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
    return f" ({', '.join(notes)})" if notes else ""


def _style(entry: Entry) -> str:
    if entry.source == "gap":
        return WARN
    return BAD if entry.warning else ""


def _suggest_pod(page: Page, question: Question, entries: Sequence[Entry]) -> None:
    troubled = [entry for entry in entries if entry.source == "pod" and entry.warning]
    died = [entry for entry in troubled if entry.reason == "container_terminated"]
    if troubled:
        pod = (died or troubled)[-1]
        words = ["timeline", pod.about.name, "-n", pod.namespace]
        if pod.owner.kind not in ("ReplicaSet", "Job", "DaemonSet"):  # its name may be used again
            words += ["--uid", pod.uid]
        page.command("One pod in full", hints.oarlock(question.options, *words))
