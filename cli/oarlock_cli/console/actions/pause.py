"""Pauses a controller, a namespace or an object, and ends such a pause."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

from oarlock_cli.client.session import Session
from oarlock_cli.console.problems import Problem
from oarlock_cli.console.visit import Action, View, Visit
from oarlock_cli.control import pauses

_CAVEAT_SECONDS = 3
"""A gateway that hangs must not hold up a pause."""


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
    caveats: list[pauses.Caveat] | Problem = []
    if verb == "pause":
        asking = pauses.pause_caveats(visit.session, entry, obj)
        caveats = await visit.attempt(asking, _CAVEAT_SECONDS)
    values = {
        "entry": entry,
        "caveats": [] if isinstance(caveats, Problem) else _with_reason(caveats, reason),
        "reason": reason,
        "present_reason": entry.reason_in(obj),
        "command": entry.command(visit.session.options, verb, reason),
    }
    return View(f"actions/{verb}.html", f"{verb.capitalize()} {entry.subject}", values)


def _outcome(visit: Visit, outcome: pauses.Outcome) -> View:
    values = {
        "outcome": outcome,
        "caveats": _with_reason(outcome.caveats, outcome.reason),
        "undo": outcome.entry.command(visit.session.options, "resume"),
    }
    return View("actions/pause_outcome.html", outcome.headline, values)


def _with_reason(caveats: Sequence[pauses.Caveat], reason: str | None) -> list[pauses.Caveat]:
    """A further pause that a caveat advises is for the same reason."""
    flag = f" --reason {shlex.quote(reason)}" if reason else ""
    return [replace(each, command=each.command and each.command + flag) for each in caveats]


PAUSE = Action(_confirm_pause, _pause)
RESUME = Action(_confirm_resume, _resume)
