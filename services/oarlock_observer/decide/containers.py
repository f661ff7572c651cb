"""The transitions of one container."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

import msgspec

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.quantities import parse_quantity
from oarlock_observer.model.records import Compact, Details, Fact, first_time, severity

_RUNS_KEPT = 4
"""A status shows two runs at most, so older ones cannot come back."""

_ORDINARY_WAITS = ("ContainerCreating", "PodInitializing")

Resources = dict[str, str]
"""Flat: `requests.cpu` to `100m`."""


class ContainerSummary(Compact):
    runs: tuple[str, ...] = ()
    """The latest container IDs, oldest first."""
    started: str = ""
    ended: tuple[str, ...] = ()
    restarts: int = 0
    waiting: str = ""
    """The episode in progress. Only running ends one."""
    backed_off_at: int | None = None
    """The restart count of the last CrashLoopBackOff."""
    wanted: Resources | None = None
    actual: Resources | None = None


class Container(NamedTuple):
    """One container in one version of its pod."""

    spec: Object
    status: Object
    version: str
    deleting_since: datetime | None
    needless_since: datetime | None = None
    """For a sidecar, when its pod's work ended. The kubelet then stops it."""

    def fact(
        self,
        reason: str,
        words: str,
        details: Details,
        *,
        time: datetime | None = None,
        warning: bool = False,
        run: str | None = None,
    ) -> Fact:
        name = self.spec["name"]
        discriminator = self.version if run is None else run
        message = f"Container {name} {words}"
        return Fact(reason, message, time, severity(warning), name, details, discriminator)


def observe_container(
    before: ContainerSummary | None, container: Container
) -> tuple[ContainerSummary, list[Fact]]:
    seen = msgspec.structs.replace(before) if before else ContainerSummary()
    facts = list(_runs(seen, container)) if container.status else []
    return seen, [*facts, *_waiting(seen, container), *_resizes(seen, container)]


def _runs(seen: ContainerSummary, container: Container) -> Iterator[Fact]:
    status = container.status
    running, terminated = dig(status, "state", "running"), dig(status, "state", "terminated")
    previous = dig(status, "lastState", "terminated")
    current = dig(terminated, "containerID", default="")
    if running is not None:
        current = status.get("containerID") or running.get("startedAt") or ""
    for run in (dig(previous, "containerID"), current or status.get("containerID")):
        if run and run not in seen.runs:
            seen.runs = (*seen.runs, run)[-_RUNS_KEPT:]

    if previous is not None:
        # A run that the kubelet lost has no ID. It is the last one known, but never the current.
        earlier = [run for run in seen.runs if run != current]
        yield from _ended(seen, container, previous, earlier[-1] if earlier else "")

    # A run that could not start has only the time at which it failed.
    started_at = first_time(dig(running or terminated, "startedAt"), dig(terminated, "finishedAt"))
    old, new = seen.restarts, status.get("restartCount") or 0
    seen.restarts = new
    if new < old:  # the node restarted, and counts afresh
        seen.backed_off_at = None
    elif new > old:
        details: Details = {"oldCount": old, "newCount": new, "missed": new - old - 1}
        words = f"restarted, {new} in all"
        yield container.fact("container_restarted", words, details, time=started_at, warning=True)

    if running is not None and current != seen.started:
        seen.started = current
        image = status.get("image") or container.spec.get("image", "")
        details = {"image": image, "imageID": status.get("imageID", ""), "containerID": current}
        yield container.fact("container_started", "started", details, time=started_at, run=current)
    if terminated is not None:
        yield from _ended(seen, container, terminated, seen.runs[-1] if seen.runs else "")


def _ended(
    seen: ContainerSummary, container: Container, state: Object, last_known: str
) -> Iterator[Fact]:
    run = state.get("containerID") or last_known
    if run in seen.ended:
        return
    seen.ended = (*seen.ended, run)[-_RUNS_KEPT:]
    started, finished = first_time(state.get("startedAt")), first_time(state.get("finishedAt"))
    during_deletion = _is_after(finished, container.deleting_since)
    told_to_stop = during_deletion or _is_after(finished, container.needless_since)
    code, reason = state.get("exitCode") or 0, state.get("reason") or ""
    actual = _flat(container.status.get("resources") or container.spec.get("resources"))
    details: Details = {
        "exitCode": code,
        "signal": state.get("signal") or "",
        "reason": reason,
        "message": state.get("message") or "",
        "memoryLimit": actual.get("limits.memory", ""),
        "duringDeletion": during_deletion,
        "containerID": run,
    }
    if started and finished:
        details["runSeconds"] = int((finished - started).total_seconds())
    yield container.fact(
        "container_terminated",
        f"exited with code {code}" + (f" ({reason})" if reason else ""),
        details,
        time=finished,
        warning=reason == "OOMKilled" or (code != 0 and not told_to_stop),
        run=run,
    )


def _is_after(finished: datetime | None, since: datetime | None) -> bool:
    return since is not None and (finished is None or finished >= since)


def _waiting(seen: ContainerSummary, container: Container) -> Iterator[Fact]:
    if dig(container.status, "state", "running") is not None:
        seen.waiting = ""
    waiting = dig(container.status, "state", "waiting", default={})
    reason = waiting.get("reason")
    if not reason or reason in _ORDINARY_WAITS:
        return
    if reason == "CrashLoopBackOff":
        is_new, seen.backed_off_at = seen.backed_off_at != seen.restarts, seen.restarts
    else:
        episode = "ErrImagePull" if reason == "ImagePullBackOff" else reason
        is_new, seen.waiting = seen.waiting != episode, episode
    if is_new:
        message = waiting.get("message") or ""
        details: Details = {"reason": reason, "message": message, "restartCount": seen.restarts}
        yield container.fact("container_waiting", f"is waiting: {reason}", details, warning=True)


def _resizes(seen: ContainerSummary, container: Container) -> Iterator[Fact]:
    wanted = _flat(container.spec.get("resources"))
    yield from _resize(container, "resize_requested", "is to be resized", seen.wanted, wanted)
    seen.wanted = wanted
    # A container that is not running may report none, which is not a resize.
    if (reported := container.status.get("resources")) is not None:
        actual = _flat(reported)
        yield from _resize(container, "resized", "was resized", seen.actual, actual)
        seen.actual = actual


def _resize(
    container: Container, reason: str, words: str, old: Resources | None, new: Resources
) -> Iterator[Fact]:
    if old is None or old == new:
        return
    changes = [
        f"{key} {old.get(key, 'none')} to {new.get(key, 'none')}"
        for key in sorted(old | new)
        if key not in old or key not in new or parse_quantity(old[key]) != parse_quantity(new[key])
    ]
    if changes:
        details: Details = {"oldResources": _shown(old), "newResources": _shown(new)}
        yield container.fact(reason, f"{words}: {', '.join(changes)}", details)


def _flat(resources: Object | None) -> Resources:
    return {
        f"{section}.{name}": str(amount)
        for section in ("limits", "requests")
        for name, amount in dig(resources, section, default={}).items()
    }


def _shown(resources: Resources) -> str:
    return ",".join(f"{key}={amount}" for key, amount in sorted(resources.items()))
