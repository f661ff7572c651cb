"""Draws a trace from the sandbox's receiver as a waterfall."""

from pathlib import Path

from rich.cells import cell_len, set_cell_size

from oarlock.errors import one_line
from oarlock_cli.client import hints
from oarlock_cli.client.session import Session
from oarlock_cli.facts.objects.trace import (
    Span,
    causes,
    depth_first,
    detail_of,
    duration,
    extent,
    parse_id,
    read_whole,
    service_of,
)
from oarlock_cli.output.page import BAD, BOLD, COMMAND, DIM, Page, bar
from oarlock_cli.output.report import Report
from oarlock_cli.output.wording import count

_DEEPEST_INDENT = 8
_WIDEST_NAME = 28
_WIDEST_SERVICE = 16


async def report(session: Session, trace_id: str, directory: Path) -> Report:
    spans = await read_whole(parse_id(trace_id), directory, session.options.timeout_seconds)
    return Report({"spans": spans}, draw(spans, directory))


def draw(spans: list[Span], directory: Path) -> Page:
    begin, total = extent(spans)
    trace_id = spans[0]["trace_id"]
    page = Page().line(
        (f"Trace {trace_id}", BOLD), f": {count(len(spans), 'span')} in {duration(total)}"
    )
    rows = [("  " * min(depth, _DEEPEST_INDENT), span) for depth, span in depth_first(spans)]
    name_width = min(max(len(indent + span["name"]) for indent, span in rows), _WIDEST_NAME)
    service_width = min(max(len(service_of(span)) for span in spans), _WIDEST_SERVICE)
    page.blank()
    for indent, span in rows:
        start, end = span["start_ns"] - begin, span["end_ns"] - begin
        name = _fit(indent + span["name"], name_width)
        who = _fit(service_of(span), service_width)
        lead = f"{name}  {who}  {duration(end - start):>7}  "
        drawn = bar(start, end, total, max(page.width - cell_len(lead), 10))
        page.unwrapped(lead, (drawn, BAD if span["status"] == "error" else COMMAND))
        if detail := detail_of(span):
            page.line((detail, DIM), indent=len(indent) + 2)
        if span["status_message"]:
            page.line((span["status_message"], BAD), indent=len(indent) + 2)
    for cause in causes(spans):
        page.blank().command("What caused it", hints.trace(cause, directory))
    return page


def _fit(text: str, columns: int) -> str:
    return set_cell_size(one_line(text), columns)
