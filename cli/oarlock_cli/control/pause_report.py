"""Draws what `oarlock pause` and `oarlock resume` have done."""

from collections.abc import Sequence

from oarlock_cli.client.session import Session
from oarlock_cli.control import pauses
from oarlock_cli.output.page import WARN, Page
from oarlock_cli.output.report import Report


async def pause(session: Session, words: Sequence[str], reason: str) -> Report:
    outcome = await pauses.pause(session, words, reason)
    undo = outcome.entry.command(session.options, "resume")
    return Report(_as_json(outcome), _draw(outcome).command("To undo", undo))


async def resume(session: Session, words: Sequence[str]) -> Report:
    outcome = await pauses.resume(session, words)
    return Report(_as_json(outcome), _draw(outcome))


def _draw(outcome: pauses.Outcome) -> Page:
    page = Page().line(outcome.headline, f": {outcome.reason}" if outcome.reason else ".")
    for caveat in outcome.caveats:
        if caveat.command:
            page.command(caveat.text, caveat.command)
        else:
            page.line((caveat.text, WARN))
    return page


def _as_json(outcome: pauses.Outcome) -> dict[str, object]:
    entry, reason = outcome.entry, outcome.reason
    what = {"controller": entry.controller} if entry.controller else {"object": str(entry.key)}
    return {
        **what,
        "paused": reason is not None,
        "reason": reason or "",
        "changed": outcome.changed,
    }
