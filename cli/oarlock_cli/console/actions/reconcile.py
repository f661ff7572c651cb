"""Preview and reconcile. A preview is a dry run, so it needs no confirmation."""

from oarlock.keys import Key
from oarlock.v1.gateway_pb2 import InspectRequest, InspectResponse
from oarlock_cli.client import hints
from oarlock_cli.console.visit import View, Visit
from oarlock_cli.control.reconcile import trigger
from oarlock_cli.facts.objects import results, runs

MOST_WRITES = 50


async def confirm(visit: Visit) -> View:
    controller, key = _target(visit)
    request = InspectRequest(controller=controller, key=str(key))
    inspection = await visit.session.ask_gateway(request, InspectResponse)
    values = _values(visit) | {"paused": inspection.paused}
    return View("objects/reconcile.html", f"Reconcile {key.name}", values)


async def perform(visit: Visit) -> View:
    return await _run(visit, dry_run=False)


async def preview(visit: Visit) -> View:
    return await _run(visit, dry_run=True)


async def _run(visit: Visit, *, dry_run: bool) -> View:
    controller, key = _target(visit)
    result, before = await trigger(visit.session, controller, str(key), dry_run=dry_run)
    values = _values(visit, *(["--dry-run"] if dry_run else [])) | {
        "is_preview": dry_run,
        "result": result,
        "writes": runs.writes_in(result, before, MOST_WRITES),
        "results": results,
    }
    verb = "Preview" if dry_run else "Reconcile"
    return View("objects/reconciled.html", f"{verb} {key.name}", values)


def _target(visit: Visit) -> tuple[str, Key]:
    return visit.required("controller"), Key.parse(visit.required("key"))


def _values(visit: Visit, *flags: str) -> dict[str, object]:
    controller, key = _target(visit)
    command = hints.oarlock(visit.session.options, "reconcile", controller, str(key), *flags)
    return {"controller": controller, "key": key, "command": command}
