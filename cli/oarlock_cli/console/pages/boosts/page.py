"""What each boost gains and costs."""

from oarlock.keys import NAMESPACE, Key
from oarlock.v1 import boosts_pb2 as pb
from oarlock_cli.client import hints
from oarlock_cli.console.pages.boosts.cards import cards_on, page_count
from oarlock_cli.console.visit import View, Visit
from oarlock_cli.errors import DoesNotExist
from oarlock_cli.facts import boosted_pods, boosts

_REFRESH_SECONDS = 10
"""Each update has cpu-boost judge every workload, and the API server look through its pods."""


async def show(visit: Visit) -> View:
    session, name, page = visit.session, visit.text("name"), visit.number("page", 1)
    listed = (await boosts.gather(session, visit.namespace, name, may_widen=False)).listed
    pages = page_count(listed.boosts)
    page = min(page, pages)
    workloads = [workload for boost in listed.boosts for workload in boost.workloads]
    if visit.namespace and not workloads:
        await _require_namespace(visit)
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


async def _require_namespace(visit: Visit) -> None:
    """One who cannot read it gets the empty list, which is still true."""

    async def is_missing() -> bool:
        return not await (await visit.session.kube()).get(Key("", NAMESPACE, visit.namespace))

    if await visit.attempt(is_missing()) is True:
        listing = hints.kubectl(visit.session.options, "get", "namespaces")
        raise DoesNotExist(f"there is no namespace {visit.namespace}: see `{listing}`")
