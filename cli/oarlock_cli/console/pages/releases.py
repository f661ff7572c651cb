"""The Releases page, and the page of one Knative Service."""

import asyncio
import json
from collections import Counter
from collections.abc import Mapping, Sequence

from oarlock import times
from oarlock.keys import Key
from oarlock_cli.client import hints
from oarlock_cli.client.kinds import KNATIVE_SERVICE
from oarlock_cli.console.pages.bars import segments
from oarlock_cli.console.pages.paging import page_of
from oarlock_cli.console.visit import View, Visit
from oarlock_cli.facts.controller_state import doubt_about
from oarlock_cli.facts.kept_answers import KeptAnswers
from oarlock_cli.facts.listing import list_kind
from oarlock_cli.facts.releases.revisions import CONTROLLER, Revision, find_revisions
from oarlock_cli.facts.releases.services import Service, State, choose, read_service
from oarlock_cli.options import ClientOptions

_SERVICES = 10
_REVISIONS = 20
_REVISIONS_IN_A_CARD = 4
_COLOURS = 6


async def show(visit: Visit) -> View:
    state, text = visit.choice("state", ("", *State)), visit.text("q").strip()
    session, answers = visit.session, visit.store.get(KeptAnswers)
    listing, doubt = await asyncio.gather(
        list_kind(session, answers, KNATIVE_SERVICE, Service.of, visit.namespace),
        doubt_about(session, CONTROLLER),
    )
    matching = choose(listing.items, text)
    services = page_of(visit, [each for each in matching if state in ("", each.state)], _SERVICES)
    values = {
        "listing": listing,
        "doubt": doubt,
        "counts": Counter(each.state for each in matching),
        "services": services,
        "revisions": await find_revisions(session, answers, services.items),
        "notable": notable,
        "colours_of": colours_of,
        "segments": segments,
        "now": times.now(),
    }
    return View("releases/page.html", "Releases", values)


async def show_service(visit: Visit) -> View:
    key = Key.parse(f"{visit.required('namespace')}/{KNATIVE_SERVICE}/{visit.required('name')}")
    session = visit.session
    service, doubt = await asyncio.gather(
        read_service(session, key), doubt_about(session, CONTROLLER)
    )
    revisions = await find_revisions(session, visit.store.get(KeptAnswers), [service])
    earlier = rollback_target(service, revisions.of(service))
    values = {
        "service": service,
        "earlier": earlier,
        "roll_back": _roll_back(session.options, key, earlier) if earlier else "",
        "doubt": doubt,
        "revisions": revisions,
        "shown": page_of(visit, revisions.of(service), _REVISIONS),
        "why": hints.oarlock(session.options, "why", f"ksvc/{key.name}", "-n", key.namespace),
        "colours_of": colours_of,
        "segments": segments,
        "now": times.now(),
    }
    return View("releases/service.html", f"{key.namespace}/{key.name}", values)


def notable(service: Service, revisions: Sequence[Revision]) -> list[Revision]:
    """The few that a card has room for, in their order. Parked ones are left to its own page."""
    routed = {share.revision for share in (*service.actual, *service.wanted)}
    routed.add(service.latest_created)
    running = [each for each in revisions if each.key.name in routed or not each.is_parked]
    kept = sorted(running, key=lambda each: each.key.name not in routed)[:_REVISIONS_IN_A_CARD]
    return [each for each in running if each in kept]


def rollback_target(service: Service, revisions: Sequence[Revision]) -> Revision | None:
    """The newest that has been Ready, among those before the newest one that serves."""
    serving = [each.generation for each in revisions if service.percent_of(each.key.name)]
    earlier = (each for each in revisions if each.generation < max(serving, default=0))
    return next((each for each in earlier if each.readiness == "ready"), None)


def _roll_back(options: ClientOptions, key: Key, revision: Revision) -> str:
    patch = json.dumps({"spec": {"traffic": [{"revisionName": revision.key.name, "percent": 100}]}})
    target = ("-n", key.namespace, f"ksvc/{key.name}")
    return hints.kubectl(options, "patch", *target, "--type", "merge", "-p", patch)


def colours_of(service: Service) -> Mapping[str, str]:
    """A CSS class for each Revision in its bars, so that it looks the same in both."""
    names = dict.fromkeys(share.revision for share in (*service.actual, *service.wanted))
    return {name: f"series-{index % _COLOURS + 1}" for index, name in enumerate(names)}
