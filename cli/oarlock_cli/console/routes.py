"""Every page, by its path, and every action, by its name under /actions/."""

from oarlock_cli.console.actions import approve, pause, reconcile, replay
from oarlock_cli.console.namespace_check import with_namespace_check
from oarlock_cli.console.pages import drain_plan, drains, releases
from oarlock_cli.console.pages.boosts import page as boosts
from oarlock_cli.console.pages.history import page as history
from oarlock_cli.console.pages.objects import explanation, search, trace
from oarlock_cli.console.pages.overview import page as overview
from oarlock_cli.console.pages.plan import page as plan
from oarlock_cli.console.visit import Action, Show

_PAGES: dict[str, Show] = {
    "/": overview.show,
    "/history": history.show,
    "/drains": drains.show,
    "/drains/plan": drain_plan.show,
    "/releases": releases.show,
    "/releases/service": releases.show_service,
    "/boosts": boosts.show,
    "/plan": plan.show,
    "/search": search.show,
    "/object": explanation.show,
    "/trace": trace.show,
}
PAGES = {path: with_namespace_check(show) for path, show in _PAGES.items()}

ACTIONS: dict[str, Action] = {
    "pause": pause.PAUSE,
    "resume": pause.RESUME,
    "replay": replay.REPLAY,
    "approve": Action(approve.confirm, approve.perform),
    "preview": Action(reconcile.preview, reconcile.preview),
    "reconcile": Action(reconcile.confirm, reconcile.perform),
}
