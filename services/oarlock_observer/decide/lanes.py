"""From an object's records to its lane: the states of a pod, and the marks of any object.

Times are microseconds since 1970.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from itertools import groupby, pairwise
from typing import NamedTuple

from oarlock_observer.model.steps import Step
from oarlock_observer.model.summaries import PodSummary

_SECOND = 1_000_000
_MOST_SPANS = 50


class State(IntEnum):
    """As `LaneState` numbers them."""

    UNKNOWN = 0
    PENDING = 1
    RUNNING = 2
    READY = 3
    FAILED = 4
    SUCCEEDED = 5
    TERMINATING = 6


class MarkType(IntEnum):
    """As `LaneMarkType` numbers them, the least important first."""

    EVENT = 1
    WRITE = 2
    CHANGE = 3
    WARNING = 4
    ROLLOUT = 5
    RESTART = 6
    OOM_KILL = 7


_WORST_FIRST = (State.FAILED, State.RUNNING, State.PENDING, State.TERMINATING)
_ENDS = {"succeeded": State.SUCCEEDED, "failed": State.FAILED}
_BY_SOURCE = {"event": MarkType.EVENT, "write": MarkType.WRITE, "change": MarkType.CHANGE}


class Span(NamedTuple):
    state: State
    start: int
    end: int


class Mark(NamedTuple):
    type: MarkType
    step: Step
    counts: Counter[MarkType]


def spans(
    steps: Iterable[Step], living: PodSummary | None, since: int, until: int, shortest: int
) -> list[Span]:
    """`steps` are those of the pod's whole life. `living` is its present state, if it has one."""
    own = sorted((step for step in steps if step.source == "pod"), key=_place)
    found: list[Span] = []
    for (state, start), (_, end) in pairwise([*_changes(own, living, since), (None, until)]):
        if state is not None and start < until and (end > since or start >= since):
            start = max(start, found[-1].end if found else since)
            found.append(Span(state, start, max(start, min(end, until))))
    found = _joined(_without_flicker(_joined(found), shortest))
    while len(found) > _MOST_SPANS:
        shortest = shortest * 2 + 1
        found = _joined(_without_flicker(found, shortest))
    return found


def _place(step: Step) -> tuple[int, int]:
    """Most times are whole seconds, so within one the order of arrival is truer."""
    return step.time // _SECOND, step.seq


def _changes(
    steps: Sequence[Step], living: PodSummary | None, since: int
) -> Iterator[tuple[State | None, int]]:
    """Each state with its start. None is the deletion."""
    pod = _Pod()
    if not any(step.reason == "created" for step in steps):
        pod.guess_pruned_past(steps, living)
        yield pod.state, min([since, *(step.time for step in steps)])
    # A pod that is first seen after a restart tells nothing of its earlier runs.
    found_late = {"created", "container_restarted"} <= {s.reason for s in steps if s.backfilled}
    for step in steps:
        if step.reason == "deleted":
            yield None, step.time
            return
        pod.follow(step)
        if found_late and step.reason == "scheduled":
            pod.base = State.UNKNOWN
        yield pod.state, step.time


class _Pod:
    def __init__(self) -> None:
        self.base = State.PENDING
        """Its state while nothing below says otherwise."""
        self.ready = False
        self.failing: set[str] = set()
        self.final: State | None = None

    @property
    def state(self) -> State:
        if self.final is not None:
            return self.final
        if self.ready:
            return State.READY
        return State.FAILED if self.failing else self.base

    def follow(self, step: Step) -> None:
        match step.reason:
            case "container_started":
                self.base = State.RUNNING
                self.failing.discard(step.container)
            case "container_terminated" | "container_waiting" if step.warning:
                self.failing.add(step.container)
            case "container_terminated":
                self.failing.discard(step.container)
            case "ready":
                self.base, self.ready = State.RUNNING, True
                self.failing.clear()
            case "not_ready":
                self.base, self.ready = State.RUNNING, False
            case "terminating":
                self.final = State.TERMINATING
            case "succeeded" | "failed" if self.final is None:
                self.final = _ENDS[step.reason]

    def guess_pruned_past(self, steps: Sequence[Step], living: PodSummary | None) -> None:
        """What the remaining records, or the lack of them, prove of the time before them."""
        self.base = State.UNKNOWN
        reasons = {step.reason for step in steps}
        if readiness := [step for step in steps if step.reason in ("ready", "not_ready")]:
            self.ready = min(readiness, key=lambda step: step.first_seq).reason == "not_ready"
        elif living:
            self.ready = living.ready == "True"
        if living and not living.scheduled:
            self.base = State.PENDING
        if living and living.phase.lower() not in reasons:
            self.final = _ENDS.get(living.phase.lower())
        if living and living.terminating and "terminating" not in reasons:
            self.final = State.TERMINATING


def _joined(found: Iterable[Span]) -> list[Span]:
    runs = (list(run) for _, run in groupby(found, key=lambda span: span.state))
    return [run[0]._replace(end=run[-1].end) for run in runs]


def _without_flicker(found: Sequence[Span], shortest: int) -> Iterator[Span]:
    """The last is kept as it is, since it tells how the pod ended or is now."""
    for is_short, group in groupby(found[:-1], key=lambda span: span.end - span.start <= shortest):
        run = list(group)
        if not is_short:
            yield from run
            continue
        lasting = {
            span.state for span in run if span.end > span.start or span.state == State.FAILED
        }
        if lasting:
            worst = next((state for state in _WORST_FIRST if state in lasting), max(lasting))
            yield Span(worst, run[0].start, run[-1].end)
    yield from found[-1:]


def marks(steps: Iterable[Step], width: int) -> list[Mark]:
    """One for each column. Columns are counted from 1970, so they stay as the period moves."""
    typed = sorted(
        ((type_, step) for step in steps if (type_ := _mark_type(step))),
        key=lambda pair: _place(pair[1]),
    )
    best: dict[int, Mark] = {}
    for type_, step in typed:
        column = step.time // width
        mark = best.get(column) or Mark(type_, step, Counter())
        mark.counts[type_] += step.count
        best[column] = Mark(type_, step, mark.counts) if type_ >= mark.type else mark
    return [best[column] for column in sorted(best)]


def _mark_type(step: Step) -> MarkType | None:
    if step.notable:
        return MarkType.OOM_KILL if step.source == "pod" else MarkType.ROLLOUT
    if step.source == "pod" and step.reason == "container_restarted":
        return MarkType.RESTART
    return MarkType.WARNING if step.warning else _BY_SOURCE.get(step.source)
