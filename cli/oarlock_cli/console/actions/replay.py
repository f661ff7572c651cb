"""Tries one dead letter again, or all those of a receiver."""

from oarlock_cli.console.visit import Action, View, Visit
from oarlock_cli.control import dead_letters
from oarlock_cli.output.wording import count


async def _confirm(visit: Visit) -> View:
    receiver, record_id = visit.text("receiver"), visit.text("id")
    values = {
        "receiver": receiver,
        "record_id": record_id,
        "command": dead_letters.replay_command(visit.session.options, receiver, record_id),
    }
    what = "a dead letter" if record_id else "the dead letters"
    title = f"Replay {what} of {receiver}" if receiver else f"Replay {what}"
    return View("actions/replay.html", title, values)


async def _perform(visit: Visit) -> View:
    answer = await dead_letters.replay(visit.session, visit.text("receiver"), visit.text("id"))
    title = "There was nothing to replay"
    if answer.replayed:
        title = f"Trying {count(answer.replayed, 'dead letter')} again"
    return View("actions/replay_outcome.html", title, {"replayed": answer.replayed})


REPLAY = Action(_confirm, _perform)
