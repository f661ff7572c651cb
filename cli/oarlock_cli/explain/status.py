"""Draws what needs attention, and then the gateway's overview: its leader and controllers."""

from collections.abc import Sequence

from oarlock.v1 import gateway_pb2 as pb
from oarlock_cli.client import hints
from oarlock_cli.client.session import Session
from oarlock_cli.explain import attention
from oarlock_cli.facts.overview import status as facts
from oarlock_cli.facts.overview.attention import Reported, gather, of_keys
from oarlock_cli.options import ClientOptions
from oarlock_cli.output.page import BAD, BOLD, DIM, GOOD, WARN, Page, Part
from oarlock_cli.output.report import Report, as_json
from oarlock_cli.output.wording import count, kind_name

_HEADINGS = ("CONTROLLER", "STATE", "REPLICAS", "KEYS", "QUEUED", "RUNNING", "FAILING")
_STYLES = {"ok": GOOD, "warn": WARN, "bad": BAD}


async def report(session: Session) -> Report:
    overview = await session.overview()
    return draw(overview, session.options, await gather(session, overview))


def draw(
    overview: pb.OverviewResponse, options: ClientOptions, reports: Sequence[Reported] = ()
) -> Report:
    """`-n` narrows the keys that are listed. The table is always the whole gateway's."""
    reports = reports or of_keys(overview)
    page = Page()
    _draw_trouble(page, overview, reports, options)
    _draw_leader(page.blank(), overview)
    if overview.controllers:
        rows = list(map(_controller_row, overview.controllers, reports))
        page.blank().table(_HEADINGS, rows, left_aligned=2)
    else:
        page.blank().line(("No controller is known to this gateway.", WARN))
    _draw_watches(page, overview)
    failed = facts.has_fault(overview)
    failing_keys = [
        note.key
        for controller in overview.controllers
        for note in facts.in_namespace(controller.failing_keys, options.namespace)
    ]
    if failed:
        page.blank().command("Next", hints.oarlock(options, "doctor"))
    elif failing_keys:
        page.blank().command("Next", hints.oarlock(options, "why", failing_keys[0]))
    data = as_json(overview) | {
        "attention": attention.to_json(reports, options),
        "attentionCount": sum(reported.total for reported in reports),
        "notAsked": {each.controller: each.error for each in reports if each.error},
    }
    return Report(data, page, failed)


def _draw_trouble(
    page: Page, overview: pb.OverviewResponse, reports: Sequence[Reported], options: ClientOptions
) -> None:
    """What the controllers report, and then what is wrong with Oarlock itself."""
    notes = list(facts.notes(overview, reports, options.namespace))
    if total := sum(reported.total for reported in reports):
        page.line((f"{count(total, 'thing')} need{'s' * (total == 1)} attention.", BOLD))
    attention.draw(page, reports, options)
    page.blank()
    for note in notes:
        page.line((f"{note.subject}:", _STYLES[note.tone]))
        page.line("-o json lists up to 20" if note.left_out else note.message, indent=2)
    if not (total or notes or facts.has_fault(overview) or any(each.error for each in reports)):
        page.line(("Nothing needs attention.", GOOD))
    if unchecked := sum(each.unchecked for each in overview.controllers):
        page.line((f"The gateway has yet to check {count(unchecked, 'key')}.", DIM))


def _draw_leader(page: Page, overview: pb.OverviewResponse) -> None:
    if overview.leader:
        version, host = f"Oarlock {overview.version}", facts.leader_host(overview)
        page.line((version, BOLD), f", led by {host} at ", overview.leader_address)
    if problem := facts.leader_problem(overview):
        page.line((problem, BAD))
    if overview.namespaces:
        page.line(f"Confined to the namespaces {', '.join(overview.namespaces)}")


def _controller_row(status: pb.ControllerStatus, reported: Reported) -> list[Part]:
    state, tone = facts.controller_state(status, reported)
    return [
        status.name,
        (state, _STYLES[tone]),
        f"{facts.ready_replicas(status)}/{len(status.replicas)}",
        str(status.keys),
        str(status.depth),
        str(status.running),
        (str(status.failing), BAD if status.failing else ""),
    ]


def _draw_watches(page: Page, overview: pb.OverviewResponse) -> None:
    """In a few lines, so that what needs attention stays on the screen."""
    synced = facts.synced_watches(overview)
    heading = f"Watching {count(len(synced), 'kind')}"
    if synced:
        page.blank().line(f"{heading}, with these objects:")
        counts = (f"{kind_name(each.kind)}={each.objects}" for each in synced)
        page.line(" ".join(counts), indent=2)
    else:
        page.blank().line(heading)
    if absent := facts.kinds_not_served(overview):
        page.line((f"Not served by this cluster: {', '.join(absent)}", DIM))
