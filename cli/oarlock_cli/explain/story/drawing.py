"""Lays a story out on a page."""

from collections.abc import Sequence
from datetime import UTC

from oarlock.v1 import observer_pb2 as pb
from oarlock_cli.client import hints
from oarlock_cli.client.kinds import NODE
from oarlock_cli.facts.story import lines, phrases, telling
from oarlock_cli.facts.story.entries import Entry, in_order
from oarlock_cli.facts.story.findings import Tone
from oarlock_cli.facts.story.lines import Line
from oarlock_cli.facts.story.question import Question
from oarlock_cli.output.page import BAD, BOLD, DIM, GOOD, WARN, Page
from oarlock_cli.output.wording import count, object_title

STYLES = {
    Tone.PLAIN: "",
    Tone.GOOD: GOOD,
    Tone.WARN: WARN,
    Tone.BAD: BAD,
    Tone.MILESTONE: BOLD,
    Tone.ASIDE: DIM,
}
_MOST_LINES = 400


def draw(question: Question, story: pb.StoryResponse) -> tuple[Page, list[str]]:
    """The page, and the lines of its summary."""
    entries = in_order(story.records)
    page = _heading(question, story)
    summary = telling.summary(question, story, entries)
    page.blank().line(("Summary", BOLD))
    for sentence in summary:
        page.wrap(["  - "], (sentence.text, STYLES[sentence.tone]))
    shown = lines.worth_showing(entries)
    _draw_lines(page, question, lines.fold(shown, question.root))
    page.blank()
    if routine := len(entries) - len(shown):
        page.line((f"Not shown: {count(routine, 'routine record')}. -o json has them all.", DIM))
    if story.omitted:
        page.command("Before the cut", question.up_to(story.cut_time.ToDatetime(UTC)))
    _suggest_pod(page, question, entries)
    return page, [sentence.text for sentence in summary]


def _heading(question: Question, story: pb.StoryResponse) -> Page:
    key, (since, until), times, _ = question
    is_node = key.kind == NODE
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
        page.field("Left out", (telling.withheld(story.withheld_kinds), WARN))
    if story.omitted:
        cut = times.full(story.cut_time.ToDatetime(UTC))
        words = f"{story.omitted:,} records up to {cut} are left out, also of the counts below"
        page.field("Cut", (f"the story is too long: {words}", WARN))
    return page


def _draw_lines(page: Page, question: Question, found: Sequence[Line]) -> None:
    times, day = question.times, ""
    if len(found) > _MOST_LINES:
        purpose = f"{len(found) - _MOST_LINES:,} earlier lines are not shown. To read them"
        found = found[-_MOST_LINES:]
        page.blank().command(purpose, question.up_to(found[0].entries[0].time))
    for line in telling.tell(found, question.root, times):
        if day != (day := times.day(line.first.time)):
            page.blank().line((day, DIM))
        page.wrap(
            [(f"{times.clock(line.first.time)}  ", DIM)],
            (f"{line.subject}: ", BOLD),
            (line.words, STYLES[line.tone]),
            (f" ({line.repeats})" if line.repeats else "", DIM),
        )
        if line.names_objects:
            page.line((phrases.listing(one.name for one in line.objects), DIM), indent=10)


def _suggest_pod(page: Page, question: Question, entries: Sequence[Entry]) -> None:
    troubled = [entry for entry in entries if entry.source == "pod" and entry.warning]
    died = [entry for entry in troubled if entry.reason == "container_terminated"]
    if troubled:
        pod = (died or troubled)[-1]
        words = ["timeline", pod.about.name, "-n", pod.namespace]
        if pod.owner.kind not in ("ReplicaSet", "Job", "DaemonSet"):  # its name may be used again
            words += ["--uid", pod.uid]
        page.command("One pod in full", hints.oarlock(question.options, *words))
