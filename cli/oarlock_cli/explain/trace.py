"""Draws a trace from the sandbox's receiver as a waterfall."""

import asyncio
import json
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

import aiohttp
from rich.cells import cell_len, set_cell_size

from oarlock.errors import InvalidInput, one_line
from oarlock_cli.client import hints
from oarlock_cli.client.session import Session
from oarlock_cli.errors import DoesNotExist, NoAnswer
from oarlock_cli.output.page import BAD, BOLD, COMMAND, DIM, Page, bar
from oarlock_cli.output.report import Report
from oarlock_cli.output.wording import count, short_duration, short_key

Span = dict[str, Any]

_EXPORT_SECONDS = 2.0
"""Spans reach the receiver in batches, so a trace this young may still grow."""
_DEEPEST_INDENT = 8
_WIDEST_NAME = 28
_WIDEST_SERVICE = 16


async def report(session: Session, trace_id: str, directory: Path) -> Report:
    trace_id = trace_id.strip().lower()
    if not re.fullmatch("[0-9a-f]{32}", trace_id):
        raise InvalidInput(
            f"{trace_id[:40]!r} is not a trace id: give the 32 hex digits that `oarlock why` prints"
        )
    url, timeout = _receiver_url(directory), session.options.timeout_seconds
    spans = await _fetch(url, trace_id, timeout)
    age = time.time() - max(span["end_ns"] for span in spans) / 1e9 if spans else 0
    if age < _EXPORT_SECONDS:
        await asyncio.sleep(_EXPORT_SECONDS - max(age, 0))
        spans = await _fetch(url, trace_id, timeout)
    if not spans:
        raise DoesNotExist(
            f"the sandbox has no trace {trace_id}: it keeps only the newest spans, "
            "so make a fresh one with `oarlock reconcile`"
        )
    return Report({"spans": spans}, draw(spans, directory))


def _receiver_url(directory: Path) -> str:
    try:
        url = json.loads((directory / "state.json").read_bytes())["spans_url"]
    except (OSError, ValueError, LookupError, TypeError):
        raise NoAnswer(
            f"there is no sandbox in {directory}: give --dir or, for a cluster, "
            "look the trace up in your tracing backend"
        ) from None
    if not url:
        raise NoAnswer("this sandbox sends its spans where OTEL_* says: look the trace up there")
    return str(url)


async def _fetch(url: str, trace_id: str, timeout: float) -> list[Span]:
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=timeout)) as http,
            http.get(url, params={"trace_id": trace_id}, raise_for_status=True) as response,
        ):
            spans: list[Span] = (await response.json())["spans"]
    except (aiohttp.ClientError, TimeoutError):
        raise NoAnswer(
            f"the sandbox's receiver at {url} does not answer: start it with `oarlock up`"
        ) from None
    return spans


def draw(spans: list[Span], directory: Path) -> Page:
    begin = min(span["start_ns"] for span in spans)
    total = max(span["end_ns"] for span in spans) - begin
    trace_id = spans[0]["trace_id"]
    page = Page().line(
        (f"Trace {trace_id}", BOLD), f": {count(len(spans), 'span')} in {_duration(total)}"
    )
    rows = [("  " * min(depth, _DEEPEST_INDENT), span) for depth, span in _depth_first(spans)]
    name_width = min(max(len(indent + span["name"]) for indent, span in rows), _WIDEST_NAME)
    service_width = min(max(len(_service(span)) for span in spans), _WIDEST_SERVICE)
    page.blank()
    for indent, span in rows:
        start, end = span["start_ns"] - begin, span["end_ns"] - begin
        name = _fit(indent + span["name"], name_width)
        service = _fit(_service(span), service_width)
        lead = f"{name}  {service}  {_duration(end - start):>7}  "
        drawn = bar(start, end, total, max(page.width - cell_len(lead), 10))
        page.unwrapped(lead, (drawn, BAD if span["status"] == "error" else COMMAND))
        if detail := _detail(span):
            page.line((detail, DIM), indent=len(indent) + 2)
        if span["status_message"]:
            page.line((span["status_message"], BAD), indent=len(indent) + 2)
    causes = dict.fromkeys(link["trace_id"] for span in spans for link in span["links"])
    causes.pop(trace_id, None)
    for cause in causes:
        page.blank().command("What caused it", hints.trace(cause, directory))
    return page


def _depth_first(spans: list[Span]) -> Iterator[tuple[int, Span]]:
    """Each span with its depth, after its parent. One whose parent is not there is a root."""
    known = {span["span_id"] for span in spans}
    children: defaultdict[str, list[Span]] = defaultdict(list)
    for span in spans:
        children[span["parent_id"] if span["parent_id"] in known else ""].append(span)
    stack = [(0, span) for span in reversed(children.pop("", []))]
    while stack:
        depth, span = stack.pop()
        yield depth, span
        stack += [(depth + 1, child) for child in reversed(children.pop(span["span_id"], []))]


def _detail(span: Span) -> str:
    attributes = span["attributes"]
    if span["name"] == "dispatch":
        return str(attributes.get("oarlock.key", ""))
    if "oarlock.verb" in attributes:
        key = str(attributes.get("oarlock.object", ""))
        namespace = key.partition("/")[0]
        return f"{attributes['oarlock.verb']} {short_key(key, namespace)}"
    return str(attributes.get("oarlock.cause", ""))


def _fit(text: str, columns: int) -> str:
    return set_cell_size(one_line(text), columns)


def _service(span: Span) -> str:
    return str(span["service"]).removeprefix("oarlock-")


def _duration(nanoseconds: int) -> str:
    return short_duration(timedelta(microseconds=nanoseconds / 1000))
