"""From the observer's lanes to what is drawn. Every place is a percentage of the window."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from oarlock.v1 import observer_pb2 as pb
from oarlock_cli.console.pages.history.axis import Tick, ticks
from oarlock_cli.console.pages.history.window import Window
from oarlock_cli.facts.story import phrases
from oarlock_cli.facts.story.entries import Entry
from oarlock_cli.facts.story.findings import runs
from oarlock_cli.output.local_time import LocalTime
from oarlock_cli.output.wording import count, short_duration


class Look(NamedTuple):
    name: str
    """For the style sheet, and for the id of a pattern or a shape."""
    label: str
    noun: str = ""


STATES = {
    pb.LANE_STATE_PENDING: Look("pending", "Pending"),
    pb.LANE_STATE_RUNNING: Look("running", "Running, not ready"),
    pb.LANE_STATE_READY: Look("ready", "Ready"),
    pb.LANE_STATE_FAILED: Look("failed", "Failed"),
    pb.LANE_STATE_TERMINATING: Look("terminating", "Terminating"),
    pb.LANE_STATE_SUCCEEDED: Look("succeeded", "Succeeded"),
    pb.LANE_STATE_UNSPECIFIED: Look("unknown", "Not known"),
}
MARKS = {
    pb.LANE_MARK_TYPE_OOM_KILL: Look("oom", "OOM kill", "OOM kill"),
    pb.LANE_MARK_TYPE_RESTART: Look("restart", "Restart", "restart"),
    pb.LANE_MARK_TYPE_WARNING: Look("warning", "Warning", "warning"),
    pb.LANE_MARK_TYPE_ROLLOUT: Look("rollout", "Rollout", "rollout"),
    pb.LANE_MARK_TYPE_CHANGE: Look("change", "Change", "change"),
    pb.LANE_MARK_TYPE_WRITE: Look("write", "Oarlock's write", "write"),
    pb.LANE_MARK_TYPE_EVENT: Look("event", "Event", "Event"),
}

_THINNEST = 0.3
"""So that a pod that lived for a moment can still be seen."""
_LONGEST_LABEL = 22
_RANDOM_END = len("-4pmzc")
_LONGEST_PLAIN_END = 10
"""A longer one has a hash, whose length varies, and a workload's labels should look alike."""


class Bar(NamedTuple):
    look: Look
    x: float
    width: float
    tip: str


class Mark(NamedTuple):
    look: Look
    x: float
    tip: str


class Lane(NamedTuple):
    pod: pb.ObjectReference
    label: str
    deleted: bool
    node: str
    bars: list[Bar]
    marks: list[Mark]
    description: str
    """All that it shows, in a few words."""


class Group(NamedTuple):
    workload: pb.LaneGroup
    marks: list[Mark]
    lanes: list[Lane]


class Chart(NamedTuple):
    ticks: list[Tick]
    groups: list[Group]
    bands: list[Bar]
    """The times of which the record is not whole."""
    total: int


def draw(found: pb.ListLanesResponse, window: Window, times: LocalTime) -> Chart:
    groups = [
        Group(
            group,
            _marks(group.marks, window, times),
            [_lane(lane, group.name, window, times) for lane in group.lanes],
        )
        for group in found.groups
    ]
    bands = list(_bands(found, window, times))
    return Chart(ticks(window, times), groups, bands, found.total)


def period(window: Window, times: LocalTime) -> str:
    end = "now" if window.follows else _when(window.end, times)
    return f"{_when(window.start, times)} to {end}"


def short_name(pod: str, workload: str) -> str:
    """A workload's pods differ at their ends, and a Service's also in the Revision before that."""
    end = pod.removeprefix(f"{workload}-")
    if end != pod and (len(end) > _LONGEST_PLAIN_END or len(pod) > _LONGEST_LABEL):
        pod = f"…-{end}"
        if len(pod) > _LONGEST_LABEL:
            return f"{pod[: _LONGEST_LABEL - _RANDOM_END - 1]}…{pod[-_RANDOM_END:]}"
    return pod if len(pod) <= _LONGEST_LABEL else f"…{pod[1 - _LONGEST_LABEL :]}"


def _lane(lane: pb.Lane, workload: str, window: Window, times: LocalTime) -> Lane:
    bars = []
    for span in lane.spans:
        look = STATES.get(span.state, STATES[pb.LANE_STATE_UNSPECIFIED])
        start, end = span.start_time.ToDatetime(UTC), span.end_time.ToDatetime(UTC)
        if start <= window.now:  # the observer lets a living pod last to the window's end
            bars.append(_bar(look, start, min(end, window.now), window, times))
    states = list(dict.fromkeys(bar.look.label for bar in reversed(bars)))[::-1]
    told = [", then ".join(states + ["Deleted"] * lane.deleted), _counts(lane.marks)]
    return Lane(
        pod=lane.pod,
        label=short_name(lane.pod.name, workload),
        deleted=lane.deleted,
        node=lane.node,
        bars=bars,
        marks=_marks(lane.marks, window, times),
        description="; ".join(filter(None, told)),
    )


def _bar(look: Look, start: datetime, end: datetime, window: Window, times: LocalTime) -> Bar:
    x = min(window.percent(start), 100 - _THINNEST)
    width = round(max(window.percent(end) - x, _THINNEST), 2)
    began, goes_on = start <= window.start, end >= min(window.end, window.now)
    length = short_duration(timedelta(seconds=round((end - start).total_seconds())))
    ends = [
        *([] if began else [f"from {_when(start, times)}"]),
        *([] if goes_on else [f"until {_when(end, times)}"]),
    ]
    when = " ".join(ends) or "throughout this period"
    return Bar(look, x, width, f"{look.label}\n{when}" + ("" if began else f" ({length})"))


def _marks(marks: Sequence[pb.LaneMark], window: Window, times: LocalTime) -> list[Mark]:
    """The weightiest last, so that they are drawn on top."""
    drawn = []
    for mark in sorted(marks, key=lambda each: each.type):
        look = MARKS.get(mark.type, MARKS[pb.LANE_MARK_TYPE_EVENT])
        moment = mark.time.ToDatetime(UTC)
        tip = [f"{look.label} at {_when(moment, times)}", mark.message]
        if sum(each.count for each in mark.counts) > 1:
            tip.append(f"Around then: {_counts([mark])}")
        drawn.append(Mark(look, window.percent(moment), "\n".join(tip)))
    return drawn


def _counts(marks: Sequence[pb.LaneMark]) -> str:
    totals = dict.fromkeys(MARKS, 0)
    for each in (each for mark in marks for each in mark.counts if each.type in totals):
        totals[each.type] += each.count
    return ", ".join(count(total, MARKS[type_].noun) for type_, total in totals.items() if total)


def _bands(found: pb.ListLanesResponse, window: Window, times: LocalTime) -> Iterator[Bar]:
    if found.HasField("history_start_time"):
        start = found.history_start_time.ToDatetime(UTC)
        if start > window.start:
            tip = f"Before the history\nIt begins at {times.full(start)}."
            yield Bar(Look("before", "Before the history"), 0, window.percent(start), tip)
    # An upgrade can leave a gap in the writes of every controller, and no lane depends on those.
    gaps = [Entry.of(gap) for gap in found.gaps if gap.object.kind != "Write"]
    for run in runs(sorted(gaps, key=lambda gap: gap.time), timedelta()):
        band = _bar(Look("gap", "Gap"), run[0].time, max(gap.end for gap in run), window, times)
        yield band._replace(tip=f"{band.tip}: {phrases.missed(run)} may be missing")


def _when(moment: datetime, times: LocalTime) -> str:
    is_today = times.local(moment).date() == times.local(times.now).date()
    return times.clock(moment) if is_today else f"{times.local(moment):%Y-%m-%d %H:%M:%S}"
