"""What each boost gains and costs."""

from oarlock.v1 import boosts_pb2 as pb
from oarlock_cli.client import hints
from oarlock_cli.console.pages.boosts.cards import cards_on, page_count
from oarlock_cli.console.visit import View, Visit
from oarlock_cli.facts import boosted_pods, boosts

_REFRESH_SECONDS = 10
"""Each update has cpu-boost judge every workload, and the API server look through its pods."""


async def show(visit: Visit) -> View:
    session, name, page = visit.session, visit.text("name"), visit.number("page", 1)
    listed = (await boosts.gather(session, visit.namespace, name, may_widen=False)).listed
    pages = page_count(listed.boosts)
    page = min(page, pages)
    workloads = [workload for boost in listed.boosts for workload in boost.workloads]
    scope = hints.namespace_flag(visit.namespace) or ["-A"]
    values = {
        "boosts": listed.boosts,
        "notes": listed.notes,
        "cards": cards_on(page, listed.boosts, session.options),
        "page": page,
        "pages": pages,
        "workloads": len(workloads),
        "faster": sum(each.gain.verdict == pb.GAIN_VERDICT_FASTER for each in workloads),
        "cost": round(sum(each.extra_core_seconds for each in workloads)),
        "findings": sum(len(boost.findings) for boost in listed.boosts),
        "name": name,
        "command": hints.oarlock(session.options, "boosts", *filter(None, [name]), *scope),
        "what_boosts_do": boosts.WHAT_BOOSTS_DO,
    }
    if listed.boosts:
        values["now"] = await visit.attempt(boosted_pods.gather(session, visit.namespace))
    return View("boosts/page.html", "Boosts", values, _REFRESH_SECONDS)
