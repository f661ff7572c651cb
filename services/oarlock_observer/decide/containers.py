"""The transitions of one container. The helpers update the summary as they yield facts."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

import msgspec

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.quantities import parse_quantity
from oarlock_observer.model.facts import Fact, severity
from oarlock_observer.model.records import Details
from oarlock_observer.model.summaries import ContainerSummary, Resources
from oarlock_observer.model.timestamps import first_real_time

_RUNS_KEPT = 4
"""A status shows two runs at most, so older ones cannot come back."""

_ORDINARY_WAITS = ("ContainerCreating", "PodInitializing")


class Container(NamedTuple):
    """One container in one version of its pod."""

    spec: Object
    status: Object
    version: str
    """The pod's resourceVersion."""
    deleting_since: datetime | None
    work_ended_at: datetime | None = None
    """For a sidecar, when its pod's work ended. The kubelet then stops it."""

    def fact(
        self,
        reason: str,
        text: str,
        details: Details,
        *,
        time: datetime | None = None,
        warning: bool = False,
        run: str | None = None,
    ) -> Fact:
        """One that is about a `run` has the same id in whichever version it is seen."""
        name = self.spec["name"]
        discriminator = self.version if run is None else run
        message = f"Container {name} {text}"
        return Fact(reason, message, time, severity(warning), name, details, discriminator)


def observe_container(
    before: ContainerSummary | None, container: Container
) -> tuple[ContainerSummary, list[Fact]]:
    summary = msgspec.structs.replace(before) if before else ContainerSummary()
    facts = list(_runs(summary, container)) if container.status else []
    return summary, [*facts, *_waiting(summary, container), *_resizes(summary, container)]


def _runs(summary: ContainerSummary, container: Container) -> Iterator[Fact]:
    """In order: the previous run's end, the restart, and the current run's start or end."""
    status = container.status
    running, terminated = dig(status, "state", "running"), dig(status, "state", "terminated")
    previous = dig(status, "lastState", "terminated")
    current = dig(terminated, "containerID", default="")
    if running is not None:
        current = status.get("containerID") or running.get("startedAt") or ""
    for run in (dig(previous, "containerID"), current or status.get("containerID")):
        if run and run not in summary.runs:
            summary.runs = (*summary.runs, run)[-_RUNS_KEPT:]

    if previous is not None:
        # A run that the kubelet lost has no ID. It is the last one known, but never the current.
        earlier = [run for run in summary.runs if run != current]
        yield from _termination(summary, container, previous, earlier[-1] if earlier else "")

    # A run that could not start has only the time at which it failed.
    started_at = first_real_time(
        dig(running or terminated, "startedAt"), dig(terminated, "finishedAt")
    )
    old, new = summary.restarts, status.get("restartCount") or 0
    summary.restarts = new
    if new < old:  # the node restarted, and counts afresh
        summary.backed_off_at = None
    elif new > old:
        details: Details = {"oldCount": old, "newCount": new, "missed": new - old - 1}
        text = f"restarted, {new} in all"
        yield container.fact("container_restarted", text, details, time=started_at, warning=True)

    if running is not None and current != summary.started:
        summary.started = current
        image = status.get("image") or container.spec.get("image", "")
        details = {"image": image, "imageID": status.get("imageID", ""), "containerID": current}
        yield container.fact("container_started", "started", details, time=started_at, run=current)
    if terminated is not None:
        latest = summary.runs[-1] if summary.runs else ""
        yield from _termination(summary, container, terminated, latest)


def _termination(
    summary: ContainerSummary, container: Container, state: Object, last_known: str
) -> Iterator[Fact]:
    run = state.get("containerID") or last_known
    if run in summary.ended:
        return
    summary.ended = (*summary.ended, run)[-_RUNS_KEPT:]
    started = first_real_time(state.get("startedAt"))
    finished = first_real_time(state.get("finishedAt"))
    during_deletion = _ended_after(finished, container.deleting_since)
    told_to_stop = during_deletion or _ended_after(finished, container.work_ended_at)
    code, reason = state.get("exitCode") or 0, state.get("reason") or ""
    actual = _flatten(container.status.get("resources") or container.spec.get("resources"))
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


def _ended_after(finished: datetime | None, since: datetime | None) -> bool:
    return since is not None and (finished is None or finished >= since)


def _waiting(summary: ContainerSummary, container: Container) -> Iterator[Fact]:
    if dig(container.status, "state", "running") is not None:
        summary.waiting = ""
    waiting = dig(container.status, "state", "waiting", default={})
    reason = waiting.get("reason")
    if not reason or reason in _ORDINARY_WAITS:
        return
    if reason == "CrashLoopBackOff":
        is_new = summary.backed_off_at != summary.restarts
        summary.backed_off_at = summary.restarts
    else:
        # A failing pull alternates between these two reasons.
        cause = "ErrImagePull" if reason == "ImagePullBackOff" else reason
        is_new = summary.waiting != cause
        summary.waiting = cause
    if is_new:
        message = waiting.get("message") or ""
        details: Details = {"reason": reason, "message": message, "restartCount": summary.restarts}
        yield container.fact("container_waiting", f"is waiting: {reason}", details, warning=True)


def _resizes(summary: ContainerSummary, container: Container) -> Iterator[Fact]:
    wanted = _flatten(container.spec.get("resources"))
    yield from _resize_fact(
        container, "resize_requested", "is to be resized", summary.wanted, wanted
    )
    summary.wanted = wanted
    # A container that is not running may report none, which is not a resize.
    if (reported := container.status.get("resources")) is not None:
        actual = _flatten(reported)
        yield from _resize_fact(container, "resized", "was resized", summary.actual, actual)
        summary.actual = actual


def _resize_fact(
    container: Container, reason: str, text: str, old: Resources | None, new: Resources
) -> Iterator[Fact]:
    if old is None or old == new:
        return
    changes = [
        f"{key} {old.get(key, 'none')} to {new.get(key, 'none')}"
        for key in sorted(old | new)
        if key not in old or key not in new or parse_quantity(old[key]) != parse_quantity(new[key])
    ]
    if changes:
        details: Details = {"oldResources": _format(old), "newResources": _format(new)}
        yield container.fact(reason, f"{text}: {', '.join(changes)}", details)


def _flatten(resources: Object | None) -> Resources:
    return {
        f"{section}.{name}": str(amount)
        for section in ("limits", "requests")
        for name, amount in dig(resources, section, default={}).items()
    }


def _format(resources: Resources) -> str:
    return ",".join(f"{key}={amount}" for key, amount in sorted(resources.items()))
