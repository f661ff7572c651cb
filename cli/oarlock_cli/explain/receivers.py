"""Draws the observer's receivers: how their deliveries go, and what they have refused."""

from collections.abc import Mapping, Sequence
from datetime import UTC

from oarlock.errors import suggestion
from oarlock.v1 import observer_pb2 as pb
from oarlock.v1.controller_pb2 import StatusRequest, StatusResponse
from oarlock_cli.client import hints
from oarlock_cli.client.session import Session
from oarlock_cli.errors import AccessDenied, DoesNotExist
from oarlock_cli.options import ClientOptions
from oarlock_cli.output.local_time import LocalTime
from oarlock_cli.output.page import BAD, BOLD, DIM, GOOD, Page, Part
from oarlock_cli.output.report import Report, as_json
from oarlock_cli.output.wording import count

Facts = Mapping[str, str]
"""What the observer's Status says of one receiver, by the last part of each detail's name."""

_COUNTS = ("backlog", "delivered", "dead_letters", "held", "pruned")
_JSON_NAMES = {"dead_letters": "deadLetters"}
_HEADINGS = ("RECEIVER", "STATE", "BACKLOG", "DELIVERED", "DEAD LETTERS", "HELD", "PRUNED")
_LETTERS_SHOWN = 10


async def report(session: Session, name: str) -> Report:
    """Of all the receivers, or of one with its first dead letters."""
    receivers, letters = await _read_receivers(session), []
    if name:
        if name not in receivers:
            known = suggestion(name, receivers) or f": it has {', '.join(receivers) or 'none'}"
            raise DoesNotExist(f"the observer has no receiver {name[:80]!r}{known}")
        receivers = {name: receivers[name]}
        request = pb.ListDeadLettersRequest(
            namespace=session.options.namespace or "",
            receiver=name,
            page_size=_LETTERS_SHOWN,
            include=["change", "write"],
        )
        answer = await session.ask_service("observer", request, pb.ListDeadLettersResponse)
        letters = list(answer.dead_letters)
    data = {
        "receivers": [_as_json(*each) for each in receivers.items()],
        "deadLetters": [as_json(letter) for letter in letters],
    }
    return Report(data, draw(receivers, letters, session.options))


async def replay(session: Session, name: str) -> Report:
    namespace = session.options.namespace or ""
    request = pb.ReplayDeadLettersRequest(namespace=namespace, receiver=name)
    answer = await session.ask_service("observer", request, pb.ReplayDeadLettersResponse)
    page = Page().line(f"Trying {count(answer.replayed, 'dead letter')} again.")
    page.command("Next", hints.oarlock(session.options, "receivers", *filter(None, [name])))
    return Report(as_json(answer), page)


async def _read_receivers(session: Session) -> dict[str, Facts]:
    status = await session.ask_service("observer", StatusRequest(), StatusResponse)
    if not status.details:
        raise AccessDenied("receivers serve all namespaces: ask for the role oarlock-viewer in all")
    receivers: dict[str, dict[str, str]] = {}
    for key, value in sorted(status.details.items()):
        if key.startswith("receiver."):
            name, _, fact = key.removeprefix("receiver.").rpartition(".")
            receivers.setdefault(name, {})[fact] = value
    return dict(receivers)


def _as_json(name: str, facts: Facts) -> dict[str, object]:
    counts = {_JSON_NAMES.get(fact, fact): int(facts.get(fact, 0)) for fact in _COUNTS}
    error = facts.get("last_error", "")
    return {"name": name, "state": facts.get("state", ""), "lastError": error, **counts}


def draw(
    receivers: Mapping[str, Facts], letters: Sequence[pb.DeadLetter], options: ClientOptions
) -> Page:
    page = Page()
    if not receivers:
        return page.line("The observer has no receivers: its routes file names them.")
    page.table(_HEADINGS, [_row(*each) for each in receivers.items()], left_aligned=2)
    for name, facts in receivers.items():
        if error := facts.get("last_error"):
            page.blank().line((f"The last error of {name}:", BOLD)).line(error, indent=2)
    times = LocalTime.current()
    if letters:
        zone = times.zone_name(times.now)
        page.blank().line(("The oldest dead letters", BOLD), f", with times in {zone}:")
    for letter in letters:
        about = letter.record.object
        subject = "/".join(filter(None, (about.namespace, about.kind, about.name)))
        lead = [(f"  {times.short(letter.record.time.ToDatetime(UTC))}  ", DIM)]
        page.wrap(lead, f"{letter.record.reason} of {subject}: ", (letter.error, BAD))
    refusing = [name for name, facts in receivers.items() if facts.get("dead_letters", "0") != "0"]
    if letters:
        words = ("receivers", *refusing, "--replay", *hints.namespace_flag(options.namespace))
        page.blank().command("Once the cause is mended", hints.oarlock(options, *words))
    elif refusing and len(receivers) > 1:
        page.blank().command("Next", hints.oarlock(options, "receivers", refusing[0]))
    return page


def _row(name: str, facts: Facts) -> list[Part]:
    state = facts.get("state", "")
    return [name, (state, GOOD if state == "ok" else BAD), *(facts.get(c, "0") for c in _COUNTS)]
