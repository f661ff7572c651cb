"""Reads the address, and gathers the chart and the words."""

import asyncio
import time
from collections.abc import Mapping
from functools import partial

from oarlock.errors import OarlockError
from oarlock.keys import NAMESPACE
from oarlock.times import format_time
from oarlock.v1 import observer_pb2 as pb
from oarlock_cli.client import hints
from oarlock_cli.console.addresses import url
from oarlock_cli.console.pages.history import chart, start
from oarlock_cli.console.pages.history.window import (
    PRESETS,
    SHORTEST,
    Query,
    Window,
    default_preset,
)
from oarlock_cli.console.pages.paging import Paged, page_of
from oarlock_cli.console.problems import Problem, problem_of
from oarlock_cli.console.visit import REFRESH_SECONDS, Redirect, View, Visit
from oarlock_cli.facts.history.account import Account, read_account
from oarlock_cli.facts.history.lanes import Selection, read_lanes
from oarlock_cli.facts.history.records import history_start
from oarlock_cli.facts.story import telling
from oarlock_cli.output.local_time import LocalTime
from oarlock_cli.output.wording import object_title

SOURCES = {
    "": "All entries",
    "pod": "Pod transitions",
    "event": "Events",
    "change": "Changes",
    "write": "Oarlock's writes",
}
LANES_PER_PAGE = 40
LINES_PER_PAGE = 100
_COLUMNS = 50
"""On the narrowest chart, each is as wide as a mark."""
_SLOW_REFRESH_SECONDS = 10
"""For a fixed window, and for a page of which a part has failed."""
_REST_PER_WORK = 10
"""A costly page waits this many times as long as it took, to leave the observer to its work."""


async def show(visit: Visit) -> View | Redirect:
    subject = visit.key() if visit.text("kind") or visit.text("name") else None
    if not (subject or visit.namespace):
        return await start.show(visit)
    if subject and subject.kind == NAMESPACE:
        return Redirect(url("/history", visit.query, namespace=subject.name, kind=None, name=None))
    selection = Selection(
        visit.namespace,
        subject,
        name_contains=visit.text("q").strip(),
        source=visit.choice("source", list(SOURCES)),
        warnings_only=visit.choice("warnings", ["", "1"]) == "1",
    )
    times, since, until = LocalTime.current(), visit.text("from"), visit.text("to")
    if not (since or until):
        since = default_preset(await history_start(visit.session, visit.namespace), times.now)
    window, began = Window.parse(since, until, times), time.monotonic()
    parts = await _parts(visit, selection, window, times)
    is_live = window.follows and not any(isinstance(part, Problem) for part in parts.values())
    refresh_seconds = max(
        REFRESH_SECONDS if is_live else _SLOW_REFRESH_SECONDS,
        round((time.monotonic() - began) * _REST_PER_WORK),
    )
    values = {
        "selection": selection,
        "window": window,
        "period": chart.period(window, times),
        "times": times,
        "preset": since if window.follows else "",
        "presets": PRESETS,
        "shortest": SHORTEST,
        "sources": SOURCES,
        "states": chart.STATES.values(),
        "marks": chart.MARKS.values(),
        "move_to": partial(_move_to, visit.query),
        "command": _command(visit, selection, window),
        "command_lacks": _filters_without_a_flag(selection),
    }
    title = f"History of {object_title(subject) if subject else visit.namespace}"
    return View("history/page.html", title, values | parts, refresh_seconds)


async def _parts(
    visit: Visit, selection: Selection, window: Window, times: LocalTime
) -> dict[str, object]:
    """The chart and the words. Either may be a problem, but if both fail the page does."""
    first = (visit.number("page", 1) - 1) * LANES_PER_PAGE
    lanes, account = await asyncio.gather(
        _page_of_lanes(visit, selection, window, first),
        visit.attempt(read_account(visit.session, selection, window.period, times)),
    )
    words = {} if isinstance(account, Problem) else _words(visit, account)
    if not isinstance(lanes, OarlockError):
        found, paged = lanes
        drawn = chart.draw(found, window, times)
        return {"chart": drawn, "lanes": paged, "account": account, **words}
    if not words:
        raise lanes
    return {"chart": problem_of(lanes), "account": account, **words}


async def _page_of_lanes(
    visit: Visit, selection: Selection, window: Window, first: int
) -> tuple[pb.ListLanesResponse, Paged[int]] | OarlockError:
    wanted, period = range(first, first + LANES_PER_PAGE), (window.start, window.end)
    try:
        found = await read_lanes(visit.session, selection, period, wanted, _COLUMNS)
    except OarlockError as error:
        return error
    paged = page_of(visit, range(found.total), LANES_PER_PAGE)
    if paged.items and first >= found.total:
        return await _page_of_lanes(visit, selection, window, paged.items[0])
    return found, paged


def _words(visit: Visit, account: Account) -> dict[str, object]:
    """The first page has the latest lines."""
    paged, question = page_of(visit, account.lines[::-1], LINES_PER_PAGE, "lines"), account.question
    told = list(telling.tell(paged.items[::-1], question.root, question.times))
    withheld = telling.withheld(account.withheld) if account.withheld else ""
    return {"told": told, "lines": paged, "withheld": withheld}


def _move_to(query: Mapping[str, str], window: Query) -> str:
    """The page of lanes stays, so that zooming keeps the same pods in view."""
    return url("/history", {**query, **window}, lines=None)


def _command(visit: Visit, selection: Selection, window: Window) -> str:
    period = ["--since", format_time(window.start)]
    if not window.follows:
        period += ["--until", format_time(window.end)]
    elif (preset := window.following()["from"]) in PRESETS:
        period = ["--since", preset]
    if selection.subject:
        return hints.timeline(visit.session.options, selection.subject, *period)
    flags = [*period, *(["--warnings"] if selection.warnings_only else [])]
    return hints.oarlock(visit.session.options, "events", "-n", selection.namespace, *flags)


def _filters_without_a_flag(selection: Selection) -> list[str]:
    chosen = {
        "by name": selection.name_contains,
        "by kind of entry": selection.source,
        "for warnings": selection.warnings_only and selection.subject,
    }
    return [words for words, is_chosen in chosen.items() if is_chosen]
