"""The Trace page: a waterfall from the watch event to the API write."""

import os
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from oarlock_cli.client import hints
from oarlock_cli.console.problems import Problem
from oarlock_cli.console.visit import REFRESH_SECONDS, View, Visit
from oarlock_cli.facts.objects import results, runs, trace
from oarlock_cli.facts.objects.trace import Span
from oarlock_cli.options import DEFAULT_SANDBOX_DIR, SANDBOX_VARIABLE

MOST_SPANS = 300
_DEEPEST = 6
_THINNEST_PERCENT = 0.4
_MAY_GROW_SECONDS = 60
_SETTLED_REFRESH_SECONDS = 30


@dataclass(frozen=True)
class Row:
    span: Span
    depth: int
    left: float
    """In percent of the trace's length, as `width` is."""
    width: float
    start: str
    duration: str

    @property
    def key(self) -> str:
        """Of the object that the span is about, if it is about one."""
        attributes = self.span["attributes"]
        return str(attributes.get("oarlock.object") or attributes.get("oarlock.key") or "")


async def show(visit: Visit) -> View:
    trace_id, session = trace.parse_id(visit.required("id")), visit.session
    directory = Path(os.getenv(SANDBOX_VARIABLE) or DEFAULT_SANDBOX_DIR)
    read = await visit.attempt(trace.read(trace_id, directory, session.options.timeout_seconds))
    spans = [] if isinstance(read, Problem) else read
    controller, key = visit.text("controller"), visit.text("key")
    asked = await visit.attempt(runs.find(session, controller, key, trace_id)) if key else None
    run = None if isinstance(asked, Problem) else asked
    # Outside the sandbox the spans are in a tracing backend, but the gateway has the run's times.
    shown = spans or (trace.outline(controller, key, run) if run else [])
    values: dict[str, object] = {
        "trace_id": trace_id,
        "controller": controller,
        "key": key,
        "run": run,
        "run_problem": asked if isinstance(asked, Problem) else None,
        "writes": runs.writes_in(run.result, {}) if run else [],
        "has_receiver": not isinstance(read, Problem),
        "span_count": len(spans),
        "rows": lay_out(shown),
        "of_run": _spans_of_run(spans, controller, key),
        "causes": trace.causes(spans),
        "command": hints.trace(trace_id, directory),
        "results": results,
        "trace_facts": trace,
    }
    may_grow = True
    if shown:
        begin, total = trace.extent(shown)
        values["began"] = datetime.fromtimestamp(begin / 1e9, UTC)
        values["ticks"] = [trace.duration(total * quarter // 4) for quarter in range(5)]
        may_grow = time.time() - (begin + total) / 1e9 < _MAY_GROW_SECONDS
    seconds = REFRESH_SECONDS if may_grow or values["run_problem"] else _SETTLED_REFRESH_SECONDS
    return View("objects/trace.html", f"Trace {trace_id[:8]}", values, seconds)


def _spans_of_run(spans: list[Span], controller: str, key: str) -> set[str]:
    """The ids of those that name the key, and of all below them."""
    found: set[str] = set()
    for _, span in trace.depth_first(spans):
        named = span["attributes"].get("oarlock.controller"), span["attributes"].get("oarlock.key")
        if named == (controller, key) or span["parent_id"] in found:
            found.add(span["span_id"])
    return found


def lay_out(spans: list[Span]) -> list[Row]:
    """A span too short to see is still drawn, and inside the chart."""
    if not spans:
        return []
    begin, total = trace.extent(spans)
    rows = []
    for depth, span in list(trace.depth_first(spans))[:MOST_SPANS]:
        start, length = span["start_ns"] - begin, span["end_ns"] - span["start_ns"]
        width = max(100 * length / (total or 1), _THINNEST_PERCENT)
        left = min(100 * start / (total or 1), 100 - width)
        times = trace.duration(start), trace.duration(length)
        rows.append(Row(span, min(depth, _DEEPEST), round(left, 2), round(width, 2), *times))
    return rows
