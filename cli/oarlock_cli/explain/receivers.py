"""Draws the observer's receivers: how their deliveries go, and what they have refused."""

from collections.abc import Sequence
from datetime import UTC

from oarlock.v1 import observer_pb2 as pb
from oarlock_cli.client import hints
from oarlock_cli.client.session import Session
from oarlock_cli.facts.overview.receivers import (
    Receiver,
    read_dead_letters,
    read_receiver,
    read_receivers,
)
from oarlock_cli.options import ClientOptions
from oarlock_cli.output.local_time import LocalTime
from oarlock_cli.output.page import BAD, BOLD, DIM, GOOD, Page, Part
from oarlock_cli.output.report import Report, as_json
from oarlock_cli.output.wording import count

_HEADINGS = ("RECEIVER", "STATE", "BACKLOG", "DELIVERED", "DEAD LETTERS", "HELD", "PRUNED")


async def report(session: Session, name: str) -> Report:
    """Of all the receivers, or of one with its first dead letters."""
    receivers = [await read_receiver(session, name)] if name else await read_receivers(session)
    letters = list((await read_dead_letters(session, name)).dead_letters) if name else []
    data = {
        "receivers": [_as_json(each) for each in receivers],
        "deadLetters": [as_json(letter) for letter in letters],
    }
    return Report(data, draw(receivers, letters, session.options))


def report_replay(
    answer: pb.ReplayDeadLettersResponse, name: str, options: ClientOptions
) -> Report:
    page = Page().line(f"Trying {count(answer.replayed, 'dead letter')} again.")
    page.command("Next", hints.oarlock(options, "receivers", *filter(None, [name])))
    return Report(as_json(answer), page)


def _as_json(receiver: Receiver) -> dict[str, object]:
    return {
        "name": receiver.name,
        "state": receiver.state,
        "lastError": receiver.last_error,
        "backlog": receiver.backlog,
        "delivered": receiver.delivered,
        "deadLetters": receiver.dead_letters,
        "held": receiver.held,
        "pruned": receiver.pruned,
    }


def draw(
    receivers: Sequence[Receiver], letters: Sequence[pb.DeadLetter], options: ClientOptions
) -> Page:
    page = Page()
    if not receivers:
        return page.line("The observer has no receivers: its routes file names them.")
    page.table(_HEADINGS, [_row(each) for each in receivers], left_aligned=2)
    for each in receivers:
        if each.last_error:
            page.blank().line((f"The last error of {each.name}:", BOLD))
            page.line(each.last_error, indent=2)
    times = LocalTime.current()
    if letters:
        zone = times.zone_name(times.now)
        page.blank().line(("The oldest dead letters", BOLD), f", with times in {zone}:")
    for letter in letters:
        about = letter.record.object
        subject = "/".join(filter(None, (about.namespace, about.kind, about.name)))
        lead = [(f"  {times.short(letter.record.time.ToDatetime(UTC))}  ", DIM)]
        page.wrap(lead, f"{letter.record.reason} of {subject}: ", (letter.error, BAD))
    refusing = [each.name for each in receivers if each.dead_letters]
    if letters:
        words = ("receivers", *refusing, "--replay", *hints.namespace_flag(options.namespace))
        page.blank().command("Once the cause is mended", hints.oarlock(options, *words))
    elif refusing and len(receivers) > 1:
        page.blank().command("Next", hints.oarlock(options, "receivers", refusing[0]))
    return page


def _row(each: Receiver) -> list[Part]:
    counts = (each.backlog, each.delivered, each.dead_letters, each.held, each.pruned)
    return [each.name, (each.state, GOOD if each.state == "ok" else BAD), *map(str, counts)]
