"""One list of what needs attention: Oarlock's own faults, and then what the controllers report."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from oarlock.keys import POD
from oarlock.v1.controller_pb2 import Attention
from oarlock.v1.gateway_pb2 import OverviewResponse
from oarlock_cli.client import hints
from oarlock_cli.console.addresses import key_url, url
from oarlock_cli.facts.objects.transitions import split_approve_command, wanted_approvals
from oarlock_cli.facts.overview import status
from oarlock_cli.facts.overview.attention import Reported, key_in, next_command, since_of, title_of
from oarlock_cli.options import ClientOptions
from oarlock_cli.output.wording import object_title

_RECEIVER = "receiver "


@dataclass(frozen=True)
class Concern:
    title: str
    problem: str
    command: str
    tone: status.Tone = "bad"
    address: str = ""
    controller: str = ""
    since: datetime | None = None
    approve_address: str = ""


@dataclass(frozen=True)
class Concerns:
    listed: dict[str, Concern]
    """By an id that lasts from one update to the next."""
    left_out: int

    @property
    def total(self) -> int:
        return len(self.listed) + self.left_out

    @property
    def tone(self) -> status.Tone:
        if any(each.tone == "bad" for each in self.listed.values()):
            return "bad"
        return "warn" if self.total else "ok"


def concerns_of(
    overview: OverviewResponse, reports: Sequence[Reported], options: ClientOptions
) -> Concerns:
    """Pauses are not among them: somebody wanted those."""
    notes = [n for n in status.notes(overview, reports, options.namespace) if not n.is_pause]
    noted = [_noted(note, options) for note in notes if not note.left_out]
    found = [
        *_unanswered(overview, reports, options),
        *(each for each in noted if not each.address),
        *(each for reported in reports for each in _reported(reported, options)),
        *(each for each in noted if each.address),
    ]
    left_out = sum(note.left_out for note in notes)
    left_out += sum(reported.total - len(reported.items) for reported in reports)
    listed: dict[str, Concern] = {}
    for each in found:
        identity = hashlib.sha256(f"{each.controller} {each.title}".encode()).hexdigest()[:10]
        while identity in listed:
            identity += "+"
        listed[identity] = each
    return Concerns(listed, left_out)


def _unanswered(
    overview: OverviewResponse, reports: Sequence[Reported], options: ClientOptions
) -> Iterator[Concern]:
    doctor = hints.oarlock(options, "doctor")
    if problem := status.leader_problem(overview):
        yield Concern("The gateway", problem, doctor)
    for each in reports:
        if each.error:
            title = f"{each.controller} could not be asked what needs attention"
            yield Concern(title, each.error, doctor, "warn")


def _noted(note: status.Note, options: ClientOptions) -> Concern:
    if not (key := key_in(note.key)):
        return Concern(note.subject, note.message, hints.oarlock(options, "doctor"), note.tone)
    title = note.subject.replace(note.key, object_title(key))
    why = hints.oarlock(options, "why", note.key)
    return Concern(title, note.message, why, note.tone, key_url(key))


def _reported(reported: Reported, options: ClientOptions) -> Iterator[Concern]:
    for item in reported.items:
        address = ""
        if key_in(item.object):
            address = key_url(item.object)
        elif item.subject.startswith(_RECEIVER):
            receiver = item.subject.removeprefix(_RECEIVER)
            address = url("/", namespace=options.namespace, receiver=receiver) + "#receivers"
        yield Concern(
            title_of(item) or reported.controller,
            split_approve_command(item.problem)[0],  # the Approve button takes its place
            next_command(item, options),
            address=address,
            controller=reported.controller,
            since=since_of(item),
            approve_address=_approve_address(item),
        )


def _approve_address(item: Attention) -> str:
    pod, wanted = key_in(item.object), wanted_approvals(item.problem)
    if not (pod and pod.kind == POD and wanted):
        return ""
    policy, uid = wanted[0]
    return url("/actions/approve", namespace=pod.namespace, pod=pod.name, policy=policy, uid=uid)
