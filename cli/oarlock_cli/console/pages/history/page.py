"""Reads the address, and gathers the chart and the words."""

import asyncio
from collections.abc import Mapping
from functools import partial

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
    around,
    default_preset,
)
from oarlock_cli.console.pages.paging import Paged, page_of
from oarlock_cli.console.problems import Problem
from oarlock_cli.console.visit import REFRESH_SECONDS, View, Visit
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
_MANY_PODS = 1000
_SLOW_REFRESH_SECONDS = 10
"""For a window that stays still, and for one that is costly to draw."""


async def show(visit: Visit) -> View:
    subject = visit.key() if visit.text("kind") or visit.text("name") else None
    if not (subject or visit.namespace):
        return await start.show(visit)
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
    window = Window.parse(since, until, times)
    (found, lanes), account = await asyncio.gather(
        _page_of_lanes(visit, selection, window),
        visit.attempt(read_account(visit.session, selection, window.period, times)),
    )
    values = {
        "selection": selection,
        "window": window,
        "times": times,
        "preset": since if window.follows else "",
        "presets": PRESETS,
        "shortest": SHORTEST,
        "sources": SOURCES,
        "states": chart.STATES.values(),
        "marks": chart.MARKS.values(),
        "move_to": partial(_move_to, visit.query),
        "around": around,
        "command": _command(visit, selection, window),
        "chart": chart.draw(found, window, times),
        "lanes": lanes,
        "account": account,
    }
    if not isinstance(account, Problem):
        values |= _words(visit, account)
    is_cheap = window.follows and lanes.total <= _MANY_PODS
    title = f"History of {object_title(subject) if subject else visit.namespace}"
    refresh_seconds = REFRESH_SECONDS if is_cheap else _SLOW_REFRESH_SECONDS
    return View("history/page.html", title, values, refresh_seconds)


async def _page_of_lanes(
    visit: Visit, selection: Selection, window: Window
) -> tuple[pb.ListLanesResponse, Paged[int]]:
    async def read(first: int) -> pb.ListLanesResponse:
        wanted, period = range(first, first + LANES_PER_PAGE), (window.start, window.end)
        return await read_lanes(visit.session, selection, period, wanted, _COLUMNS)

    first = (visit.number("page", 1) - 1) * LANES_PER_PAGE
    found = await read(first)
    paged = page_of(visit, range(found.total), LANES_PER_PAGE)
    if paged.items and paged.items[0] != first:  # that page was past the end
        found = await read(paged.items[0])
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
    return hints.oarlock(visit.session.options, "events", "-n", selection.namespace, *period)
