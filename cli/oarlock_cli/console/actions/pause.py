"""Pauses a controller, a namespace or an object, and ends such a pause."""

from oarlock_cli.client.session import Session
from oarlock_cli.console.visit import Action, View, Visit
from oarlock_cli.control import pauses


async def _confirm_pause(visit: Visit) -> View:
    return await _confirmation(visit, "pause", visit.text("reason").strip())


async def _confirm_resume(visit: Visit) -> View:
    return await _confirmation(visit, "resume", "")


async def _pause(visit: Visit) -> View:
    return _outcome(visit, await pauses.pause(*_target(visit), visit.text("reason").strip()))


async def _resume(visit: Visit) -> View:
    return _outcome(visit, await pauses.resume(*_target(visit)))


def _target(visit: Visit) -> tuple[Session, list[str]]:
    """With the words that the command would be given."""
    names_object = visit.text("kind") or visit.text("name")
    word = str(visit.key()) if names_object else visit.required("controller")
    return visit.session.in_namespace(None), [word]


async def _confirmation(visit: Visit, verb: str, reason: str) -> View:
    entry, obj = await pauses.find(*_target(visit))
    values = {
        "entry": entry,
        "reason": reason,
        "present_reason": entry.reason_in(obj),
        "command": entry.command(visit.session.options, verb, reason),
    }
    return View(f"actions/{verb}.html", f"{verb.capitalize()} {entry.subject}", values)


def _outcome(visit: Visit, outcome: pauses.Outcome) -> View:
    values = {"outcome": outcome, "undo": outcome.entry.command(visit.session.options, "resume")}
    return View("actions/pause_outcome.html", outcome.headline, values)


PAUSE = Action(_confirm_pause, _pause)
RESUME = Action(_confirm_resume, _resume)
