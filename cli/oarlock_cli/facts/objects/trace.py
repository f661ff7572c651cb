"""A trace's spans, from the sandbox's receiver."""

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

from oarlock.errors import InvalidInput
from oarlock.v1.gateway_pb2 import Run
from oarlock_cli.errors import DoesNotExist, NoAnswer
from oarlock_cli.facts.objects.results import has_failed
from oarlock_cli.output.wording import short_duration, short_key

Span = dict[str, Any]

_EXPORT_SECONDS = 2.0
"""Spans reach the receiver in batches, so a trace this young may still grow."""


def parse_id(text: str) -> str:
    trace_id = text.strip().lower()
    if not re.fullmatch("[0-9a-f]{32}", trace_id):
        raise InvalidInput(
            f"{trace_id[:40]!r} is not a trace id: give the 32 hex digits that `oarlock why` prints"
        )
    return trace_id


async def read(trace_id: str, directory: Path, timeout: float) -> list[Span]:
    """Those that have arrived so far."""
    return await _fetch(_receiver_url(directory), trace_id, timeout)


async def read_whole(trace_id: str, directory: Path, timeout: float) -> list[Span]:
    """Waits for the rest of a trace that has only just ended."""
    spans = await read(trace_id, directory, timeout)
    age = time.time() - max(span["end_ns"] for span in spans) / 1e9 if spans else 0
    if age < _EXPORT_SECONDS:
        await asyncio.sleep(_EXPORT_SECONDS - max(age, 0))
        spans = await read(trace_id, directory, timeout)
    if not spans:
        raise DoesNotExist(
            f"the sandbox has no trace {trace_id}: it keeps only the newest spans, "
            "so make a fresh one with `oarlock reconcile`"
        )
    return spans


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


def outline(controller: str, key: str, run: Run) -> list[Span]:
    """The gateway's three spans, rebuilt from what it remembers of a run."""
    dispatched = run.start_time.ToNanoseconds()
    woken = dispatched - run.queue_wait.ToNanoseconds()

    def span(name: str, start: int, end: int, parent: str, **attributes: str) -> Span:
        failed = name == "dispatch" and has_failed(run.result)
        return {
            "service": "gateway",
            "name": name,
            "span_id": name,
            "parent_id": parent,
            "start_ns": start,
            "end_ns": end,
            "status": "error" if failed else "ok",
            "status_message": run.result.summary if failed else "",
            "attributes": {f"oarlock.{name}": value for name, value in attributes.items()},
        }

    ended = dispatched + run.duration.ToNanoseconds()
    return [
        span("woken", woken, woken, "", cause=run.cause, object=run.cause_object),
        span("queue wait", woken, dispatched, "woken", controller=controller, key=key),
        span("dispatch", dispatched, ended, "woken", controller=controller, key=key),
    ]


def extent(spans: list[Span]) -> tuple[int, int]:
    """When the first began, and how long it was until the last ended, in nanoseconds."""
    begin = min(span["start_ns"] for span in spans)
    return begin, max(span["end_ns"] for span in spans) - begin


def causes(spans: list[Span]) -> list[str]:
    """The ids of the traces whose writes set this one off."""
    linked = dict.fromkeys(link["trace_id"] for span in spans for link in span["links"])
    return [trace_id for trace_id in linked if trace_id != spans[0]["trace_id"]]


def depth_first(spans: list[Span]) -> Iterator[tuple[int, Span]]:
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


def detail_of(span: Span) -> str:
    attributes = span["attributes"]
    if span["name"] == "dispatch":
        return str(attributes.get("oarlock.key", ""))
    if "oarlock.verb" in attributes:
        key = str(attributes.get("oarlock.object", ""))
        namespace = key.partition("/")[0]
        return f"{attributes['oarlock.verb']} {short_key(key, namespace)}"
    return str(attributes.get("oarlock.cause", ""))


def service_of(span: Span) -> str:
    return str(span["service"]).removeprefix("oarlock-")


def duration(nanoseconds: int) -> str:
    return short_duration(timedelta(microseconds=nanoseconds / 1000))
