"""Draws what needs attention, and then the gateway's overview: its leader and controllers."""

from collections.abc import Iterable, Iterator, Sequence

from oarlock.v1 import gateway_pb2 as pb
from oarlock_cli.client import hints
from oarlock_cli.client.health import is_broken, is_down
from oarlock_cli.client.session import Session
from oarlock_cli.explain import attention
from oarlock_cli.explain.attention import Reported
from oarlock_cli.options import ClientOptions
from oarlock_cli.output.page import BAD, BOLD, DIM, GOOD, WARN, Page, Part
from oarlock_cli.output.report import Report, as_json
from oarlock_cli.output.wording import count, kind_name

Note = tuple[str, str, str]
"""A subject, its style, and the cause."""

_HEADINGS = ("CONTROLLER", "STATE", "REPLICAS", "KEYS", "QUEUED", "RUNNING", "FAILING")
_KEYS_SHOWN = 5


async def report(session: Session) -> Report:
    overview = await session.overview()
    return draw(overview, session.options, await attention.gather(session, overview))


def draw(
    overview: pb.OverviewResponse, options: ClientOptions, reports: Sequence[Reported] = ()
) -> Report:
    """`-n` narrows the keys that are listed. The table is always the whole gateway's."""
    reports = reports or attention.of_keys(overview)
    page = Page()
    _draw_trouble(page, overview, reports, options)
    _draw_leader(page.blank(), overview)
    if overview.controllers:
        rows = list(map(_controller_row, overview.controllers, reports))
        page.blank().table(_HEADINGS, rows, left_aligned=2)
    else:
        page.blank().line(("No controller is known to this gateway.", WARN))
    _draw_watches(page, overview)
    failed = _has_fault(overview)
    failing_keys = [
        note.key
        for controller in overview.controllers
        for note in _in_namespace(controller.failing_keys, options.namespace)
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
    namespace = options.namespace
    notes = [note for each in overview.controllers for note in _controller_notes(each, namespace)]
    notes += [note for watch in overview.watches for note in _watch_notes(watch)]
    notes += [("The gateway", BAD, problem) for problem in overview.problems]
    if total := sum(reported.total for reported in reports):
        page.line((f"{count(total, 'thing')} need{'s' * (total == 1)} attention.", BOLD))
    attention.draw(page, reports, options)
    page.blank()
    for subject, style, message in notes:
        page.line((f"{subject}:", style)).line(message, indent=2)
    if not (total or notes or _has_fault(overview) or any(each.error for each in reports)):
        page.line(("Nothing needs attention.", GOOD))
    if unchecked := sum(each.unchecked for each in overview.controllers):
        page.line((f"The gateway has yet to check {count(unchecked, 'key')}.", DIM))


def _has_fault(overview: pb.OverviewResponse) -> bool:
    """A failing key does not count, since it is often its owner's matter and not Oarlock's."""
    return (
        not overview.leading
        or bool(overview.problems)
        or any(map(is_down, overview.controllers))
        or any(map(is_broken, overview.watches))
    )


def _draw_leader(page: Page, overview: pb.OverviewResponse) -> None:
    host = overview.leader.rpartition("_")[0] or overview.leader
    if not overview.leader:
        page.line(("No gateway leads, so nothing is reconciled.", BAD))
    else:
        page.line(
            (f"Oarlock {overview.version}", BOLD), f", led by {host} at ", overview.leader_address
        )
        if not overview.leading:
            page.line(("The leader does not answer. This is a standby, with no queues.", BAD))
    if overview.namespaces:
        page.line(f"Confined to the namespaces {', '.join(overview.namespaces)}")


def _controller_row(status: pb.ControllerStatus, reported: Reported) -> list[Part]:
    ready = sum(replica.ready for replica in status.replicas)
    return [
        status.name,
        _state(status, reported),
        f"{ready}/{len(status.replicas)}",
        str(status.keys),
        str(status.depth),
        str(status.running),
        (str(status.failing), BAD if status.failing else ""),
    ]


def _state(status: pb.ControllerStatus, reported: Reported) -> Part:
    if is_down(status):
        return "down", BAD
    if status.paused_reason:
        return "paused", WARN
    if status.problem:
        return "waiting", WARN
    if status.failing:
        return "failing", BAD
    if status.observing_reason:
        return "observing", WARN
    if not all(replica.ready for replica in status.replicas):
        return "degraded", WARN
    return ("attention", WARN) if reported.total else ("ok", GOOD)


def _draw_watches(page: Page, overview: pb.OverviewResponse) -> None:
    """In a few lines, so that what needs attention stays on the screen."""
    synced = [
        watch
        for watch in overview.watches
        if watch.synced and watch.state != pb.WATCH_STATE_NOT_SERVED
    ]
    heading = f"Watching {count(len(synced), 'kind')}"
    if synced:
        page.blank().line(f"{heading}, with these objects:")
        counts = (f"{kind_name(each.kind)}={each.objects}" for each in synced)
        page.line(" ".join(counts), indent=2)
    else:
        page.blank().line(heading)
    if absent := [w.kind for w in overview.watches if w.state == pb.WATCH_STATE_NOT_SERVED]:
        page.line((f"Not served by this cluster: {', '.join(absent)}", DIM))


def _watch_notes(watch: pb.WatchStatus) -> Iterator[Note]:
    if is_broken(watch):
        yield f"The watch of {watch.kind} is broken", BAD, watch.problem
    elif watch.state == pb.WATCH_STATE_LISTING:
        yield f"The watch of {watch.kind} is not current", WARN, watch.problem or "it is listing"
    shown = watch.unreadable_objects[:_KEYS_SHOWN]
    for note in shown:
        yield f"{note.key} cannot be decoded, so keys that read it wait", BAD, note.message
    more = watch.unreadable - len(shown)
    if more > 0:
        yield f"{more} more of {watch.kind} cannot be decoded", BAD, "-o json lists up to 20"


def _controller_notes(status: pb.ControllerStatus, namespace: str | None) -> Iterator[Note]:
    name = status.name
    if is_down(status):
        yield f"{name} is down, so its keys wait", BAD, status.problem
    else:
        if status.problem:
            yield f"{name} cannot work yet", WARN, status.problem
        for replica in status.replicas:
            if not replica.ready:
                yield f"{name} has lost its replica {replica.address}", WARN, replica.problem
    if status.observing_reason:
        yield f"{name} only observes", WARN, status.observing_reason
    if status.paused_reason:
        yield f"{name} writes nothing", WARN, status.paused_reason
    for what, style, total, notes in (
        ("fails on", BAD, status.failing, status.failing_keys),
        ("holds back", WARN, len(status.throttled_keys), status.throttled_keys),
        ("leaves alone", WARN, status.paused, () if status.paused_reason else status.paused_keys),
    ):
        shown = _in_namespace(notes, namespace)[:_KEYS_SHOWN]
        for note in shown:
            tries = f" ({note.failures} times in a row)" if note.failures > 1 else ""
            yield f"{name} {what} {note.key}", style, note.message + tries
        if shown and not namespace and total > len(shown):
            yield f"{name} {what} {total - len(shown)} more", style, "-o json lists up to 20"


def _in_namespace(notes: Iterable[pb.KeyNote], namespace: str | None) -> list[pb.KeyNote]:
    return [note for note in notes if not namespace or note.key.startswith(f"{namespace}/")]
