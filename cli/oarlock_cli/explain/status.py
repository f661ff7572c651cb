"""`oarlock status`."""

import shlex
from collections.abc import Iterable, Iterator

from oarlock.v1 import gateway_pb2 as pb
from oarlock_cli.client.session import Session
from oarlock_cli.output.page import BAD, BOLD, DIM, GOOD, WARN, Page, Part, Report, as_json, count

Note = tuple[str, str, str]
"""A subject, its style, and the cause."""

_KEYS_SHOWN = 5
BROKEN_WATCHES = (pb.WATCH_STATE_FORBIDDEN, pb.WATCH_STATE_UNAVAILABLE)


async def report(session: Session) -> Report:
    return draw(await session.overview(), session.options.namespace)


def draw(overview: pb.OverviewResponse, namespace: str | None = None) -> Report:
    """`namespace` narrows the keys that are listed. The counts are always the whole gateway's."""
    page = Page()
    _leader(page, overview)
    if overview.controllers:
        heads = ("CONTROLLER", "STATE", "REPLICAS", "KEYS", "QUEUED", "RUNNING", "FAILING")
        page.blank().table(heads, [_controller(each) for each in overview.controllers], left=2)
    else:
        page.blank().line(("No controller is known to this gateway.", WARN))
    _watches(page, overview)
    notes = [note for each in overview.controllers for note in _notes(each, namespace)]
    notes += [note for watch in overview.watches for note in _watch_notes(watch)]
    notes += [("The gateway", BAD, problem) for problem in overview.problems]
    page.blank()
    for subject, style, message in notes:
        page.line((f"{subject}:", style)).line(message, indent=2)
    # A failing key is often its owner's matter, so only Oarlock's own troubles set the exit code.
    failed = (
        not overview.leading
        or bool(overview.problems)
        or any(map(is_down, overview.controllers))
        or any(watch.state in BROKEN_WATCHES for watch in overview.watches)
    )
    failing = [n.key for c in overview.controllers for n in _within(c.failing_keys, namespace)]
    if failed:
        page.blank().command("Next", "oarlock doctor")
    elif failing:
        page.blank().command("Next", f"oarlock why {shlex.quote(failing[0])}")
    elif not notes:
        page.line(("Nothing needs attention.", GOOD))
    return Report(as_json(overview), page, failed)


def is_down(status: pb.ControllerStatus) -> bool:
    return not any(replica.ready for replica in status.replicas)


def _leader(page: Page, overview: pb.OverviewResponse) -> None:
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


def _controller(status: pb.ControllerStatus) -> list[Part]:
    ready = sum(replica.ready for replica in status.replicas)
    states = [
        (not ready, ("down", BAD)),
        (status.paused_reason, ("paused", WARN)),
        (status.problem, ("waiting", WARN)),
        (status.failing, ("failing", BAD)),
        (status.observing_reason, ("observing", WARN)),
        (ready < len(status.replicas), ("degraded", WARN)),
    ]
    return [
        status.name,
        next((state for applies, state in states if applies), ("ok", GOOD)),
        f"{ready}/{len(status.replicas)}",
        *map(str, (status.keys, status.depth, status.running)),
        (str(status.failing), BAD if status.failing else ""),
    ]


def _watches(page: Page, overview: pb.OverviewResponse) -> None:
    """In a few lines, so that the notes stay on the screen."""
    synced = [
        watch
        for watch in overview.watches
        if watch.synced and watch.state != pb.WATCH_STATE_NOT_SERVED
    ]
    page.blank().line(
        f"Watching {count(len(synced), 'kind')}", ", with these objects:" * bool(synced)
    )
    if synced:
        page.line(" ".join(f"{w.kind.partition('.')[0]}={w.objects}" for w in synced), indent=2)
    if absent := [w.kind for w in overview.watches if w.state == pb.WATCH_STATE_NOT_SERVED]:
        page.line((f"Not served by this cluster: {', '.join(absent)}", DIM))


def _watch_notes(watch: pb.WatchStatus) -> Iterator[Note]:
    if watch.state in BROKEN_WATCHES:
        yield f"The watch of {watch.kind} is broken", BAD, watch.problem
    elif watch.state == pb.WATCH_STATE_LISTING:
        yield f"The watch of {watch.kind} is not current", WARN, watch.problem or "it is listing"
    shown = watch.unreadable_objects[:_KEYS_SHOWN]
    for note in shown:
        yield f"{note.key} cannot be decoded, so keys that read it wait", BAD, note.message
    if (more := watch.unreadable - len(shown)) > 0:
        yield f"{more} more of {watch.kind} cannot be decoded", BAD, "-o json lists up to 20"


def _notes(status: pb.ControllerStatus, namespace: str | None) -> Iterator[Note]:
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
        shown = _within(notes, namespace)[:_KEYS_SHOWN]
        for note in shown:
            tries = f" ({note.failures} times in a row)" if note.failures > 1 else ""
            yield f"{name} {what} {note.key}", style, note.message + tries
        if shown and not namespace and total > len(shown):
            yield f"{name} {what} {total - len(shown)} more", style, "-o json lists up to 20"


def _within(notes: Iterable[pb.KeyNote], namespace: str | None) -> list[pb.KeyNote]:
    return [note for note in notes if not namespace or note.key.startswith(f"{namespace}/")]
