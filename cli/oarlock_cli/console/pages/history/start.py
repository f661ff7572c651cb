"""Where to begin, when no namespace is chosen."""

import asyncio
from datetime import timedelta

from oarlock import times
from oarlock.keys import NAMESPACE
from oarlock_cli.console.visit import View, Visit
from oarlock_cli.facts.history.trouble import MOST_WARNINGS, recent_trouble

_RECENT = timedelta(hours=1)
_MOST_PLACES = 10
_MOST_NAMESPACES = 60
_REFRESH_SECONDS = 10


async def show(visit: Visit) -> View:
    trouble, namespaces = await asyncio.gather(
        visit.attempt(recent_trouble(visit.session, times.now() - _RECENT)),
        visit.attempt(_namespaces(visit)),
    )
    values = {
        "trouble": trouble,
        "namespaces": namespaces,
        "most_warnings": MOST_WARNINGS,
        "most_places": _MOST_PLACES,
        "most_namespaces": _MOST_NAMESPACES,
    }
    return View("history/start.html", "History", values, _REFRESH_SECONDS)


async def _namespaces(visit: Visit) -> list[str]:
    kube = await visit.session.kube()
    return [each["metadata"]["name"] for each in await kube.list(NAMESPACE)]
