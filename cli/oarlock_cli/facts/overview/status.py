"""Judges the gateway's overview: each controller's state, and what is wrong with Oarlock itself."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from oarlock.v1 import gateway_pb2 as pb
from oarlock_cli.client.health import is_broken, is_down
from oarlock_cli.facts.overview.attention import Reported

Tone = Literal["ok", "warn", "bad"]

_KEYS_SHOWN = 5


class Note(NamedTuple):
    subject: str
    tone: Tone
    message: str
    key: str = ""
    """That of the object, if it is about one."""
    left_out: int = 0
    """If set, it only says that this many more are like the last."""
    is_pause: bool = False


def notes(
    overview: pb.OverviewResponse, reports: Sequence[Reported], namespace: str | None
) -> Iterator[Note]:
    """What the gateway has noticed, but for what `reports` already say."""
    for status, reported in zip(overview.controllers, reports, strict=True):
        yield from _controller_notes(status)
        yield from _key_notes(status, reported, namespace)
    for watch in overview.watches:
        yield from _watch_notes(watch)
    for problem in overview.problems:
        yield Note("The gateway", "bad", problem)


def has_fault(overview: pb.OverviewResponse) -> bool:
    """A failing key does not count, since it is often its owner's matter and not Oarlock's."""
    return (
        not overview.leading
        or bool(overview.problems)
        or any(map(is_down, overview.controllers))
        or any(map(is_broken, overview.watches))
    )


def leader_host(overview: pb.OverviewResponse) -> str:
    return overview.leader.rpartition("_")[0] or overview.leader


def leader_problem(overview: pb.OverviewResponse) -> str:
    if not overview.leader:
        return "No gateway leads, so nothing is reconciled."
    if not overview.leading:
        return "The leader does not answer. This is a standby, with no queues."
    return ""


def synced_watches(overview: pb.OverviewResponse) -> list[pb.WatchStatus]:
    return [w for w in overview.watches if w.synced and w.state != pb.WATCH_STATE_NOT_SERVED]


def kinds_not_served(overview: pb.OverviewResponse) -> list[str]:
    return [w.kind for w in overview.watches if w.state == pb.WATCH_STATE_NOT_SERVED]


def ready_replicas(status: pb.ControllerStatus) -> int:
    return sum(replica.ready for replica in status.replicas)


def controller_state(status: pb.ControllerStatus, reported: Reported) -> tuple[str, Tone]:
    if is_down(status):
        return "down", "bad"
    if status.paused_reason:
        return "paused", "warn"
    if status.problem:
        return "waiting", "warn"
    if status.failing:
        return "failing", "bad"
    if status.observing_reason:
        return "observing", "warn"
    if not all(replica.ready for replica in status.replicas):
        return "degraded", "warn"
    return ("attention", "warn") if reported.total else ("ok", "ok")


def in_namespace(notes: Iterable[pb.KeyNote], namespace: str | None) -> list[pb.KeyNote]:
    return [note for note in notes if not namespace or note.key.startswith(f"{namespace}/")]


def _watch_notes(watch: pb.WatchStatus) -> Iterator[Note]:
    kind = watch.kind
    if is_broken(watch):
        yield Note(f"The watch of {kind} is broken", "bad", watch.problem)
    elif watch.state == pb.WATCH_STATE_LISTING:
        yield Note(f"The watch of {kind} is not current", "warn", watch.problem or "it is listing")
    shown = watch.unreadable_objects[:_KEYS_SHOWN]
    for note in shown:
        subject = f"{note.key} cannot be decoded, so keys that read it wait"
        yield Note(subject, "bad", note.message, note.key)
    if (more := watch.unreadable - len(shown)) > 0:
        yield Note(f"{more} more of {kind} cannot be decoded", "bad", "", left_out=more)


def _controller_notes(status: pb.ControllerStatus) -> Iterator[Note]:
    name = status.name
    if is_down(status):
        yield Note(f"{name} is down, so its keys wait", "bad", status.problem)
    else:
        if status.problem:
            yield Note(f"{name} cannot work yet", "warn", status.problem)
        for replica in status.replicas:
            if not replica.ready:
                subject = f"{name} has lost its replica {replica.address}"
                yield Note(subject, "warn", replica.problem)
    if status.observing_reason:
        yield Note(f"{name} only observes", "warn", status.observing_reason)
    if status.paused_reason:
        yield Note(f"{name} writes nothing", "warn", status.paused_reason, is_pause=True)


def _key_notes(
    status: pb.ControllerStatus, reported: Reported, namespace: str | None
) -> Iterator[Note]:
    def some(verb: str, tone: Tone, total: int, keys: Sequence[pb.KeyNote]) -> Iterator[Note]:
        shown = in_namespace(keys, namespace)[:_KEYS_SHOWN]
        for note in shown:
            tries = f" ({note.failures} times in a row)" if note.failures > 1 else ""
            yield Note(f"{status.name} {verb} {note.key}", tone, note.message + tries, note.key)
        if shown and not namespace and (more := total - len(shown)) > 0:
            yield Note(f"{status.name} {verb} {more} more", tone, "", left_out=more)

    failing = [note for note in status.failing_keys if not _is_reported(note, reported)]
    repeated = len(status.failing_keys) - len(failing)
    yield from some("fails on", "bad", status.failing - repeated, failing)
    yield from some("holds back", "warn", len(status.throttled_keys), status.throttled_keys)
    if not status.paused_reason:
        for note in some("leaves alone", "warn", status.paused, status.paused_keys):
            yield note._replace(is_pause=True)


def _is_reported(failure: pb.KeyNote, reported: Reported) -> bool:
    """With the same cause. An item may add, after a semicolon, what follows from that."""
    causes = (i.problem.partition("; ")[0] for i in reported.items if i.object == failure.key)
    return any(cause and cause in failure.message for cause in causes)
