"""The writes that change a pod's CPU and its marks, in an order that survives a crash."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import datetime

from oarlock import POD, Conflict, Context, Forbidden, Invalid, Key, Object
from oarlock.objects import annotations, has_finished
from oarlock.times import parse_time
from oarlock_cpu_boost.decide.figures.marking import note_revert
from oarlock_cpu_boost.decide.restore import cpu_to_restore
from oarlock_cpu_boost.model.cpu import CpuByContainer, containers_cpu, describe_changes
from oarlock_cpu_boost.model.figures.record import Outcome, read_record
from oarlock_cpu_boost.model.marks import MARK, REMOVE_MARKS, Marks
from oarlock_cpu_boost.model.pod_status import terminations

_TRIES = 5


async def revert(
    ctx: Context, pod: Object, marks: Marks, why: str, *, keep_marks: bool, boost_on_restart: bool
) -> str:
    """The CPU first and the marks after, so that a crash between the two loses nothing.

    Returns what it changed, in words.
    """
    before = containers_cpu(pod)
    restored = cpu_to_restore(pod, marks) if marks.active else {}
    if restored:
        try:
            pod = await _resize(ctx, pod, restored, f"restore the original CPU: {why}")
        except (Forbidden, Invalid):
            if not has_finished(pod):  # a finished pod holds no CPU, whatever its spec says
                raise
            restored = {}

    if keep_marks:
        reverted = replace(marks, active=False, terminations=terminations(pod))
        patch, reason = reverted.as_patch(), "mark the boost as reverted"
    else:
        patch, reason = REMOVE_MARKS, "remove the boost's marks"
    if noted := await _note_revert(ctx, pod, marks, just_resized=bool(restored)):
        metadata = patch["metadata"]
        patch = {"metadata": metadata | {"annotations": metadata["annotations"] | noted}}
    # The node answers a resize with a status write, which a conditional patch would often lose to.
    # Just after a resize, only a second boost could make the patch wrong.
    guarded = not restored or boost_on_restart
    await _while_marked(
        ctx, pod, lambda latest: ctx.patch(latest, patch, reason=reason, if_unchanged=guarded)
    )
    return describe_changes(before, restored) or "its marks"


async def resize_while_marked(ctx: Context, pod: Object, cpu: CpuByContainer, reason: str) -> None:
    await _while_marked(ctx, pod, lambda latest: _resize(ctx, latest, cpu, reason))


async def _note_revert(
    ctx: Context, pod: Object, marks: Marks, *, just_resized: bool
) -> dict[str, str]:
    """The annotations that tell the figures when the boost ended."""
    record = read_record(pod)
    if not (record and record.outcome is Outcome.BOOSTED and marks.active):
        return {}
    ended_at = ctx.now if just_resized else await _earlier_resize(ctx, pod, marks)
    if not ended_at and marks.boosted_at != record.admitted_at:
        return {}  # a boost after a restart, which was refused
    return note_revert(pod, record, marks, ended_at or ctx.now)


async def _earlier_resize(ctx: Context, pod: Object, marks: Marks) -> datetime | None:
    """When the CPU was put back, if a crash followed. The cache lacks the fields that tell."""
    live = await ctx.confirm(pod) or pod
    entries = live["metadata"].get("managedFields") or ()
    resizes = [each for each in entries if each.get("subresource") == "resize" and "time" in each]
    latest = max((parse_time(each["time"]) for each in resizes), default=None)
    if not latest or latest < marks.boosted_at.replace(microsecond=0):
        return None
    return max(latest, marks.boosted_at)


async def _while_marked(
    ctx: Context, pod: Object, write: Callable[[Object], Awaitable[Object]]
) -> Object:
    """A restarting pod's status changes fast, so a lost race is retried while the marks stand.

    A later reconcile could not do that: it would not know that a second boost was refused.
    """
    for _ in range(_TRIES - 1):
        try:
            return await write(pod)
        except Conflict:
            namespace, _, name = Key.of(pod)
            fresh = await ctx.get(POD, name, namespace=namespace, live=True)
            if not fresh or annotations(fresh).get(MARK) != annotations(pod).get(MARK):
                raise
            if containers_cpu(fresh) != containers_cpu(pod):  # someone else's resize stands
                raise
            pod = fresh
    return await write(pod)


async def _resize(ctx: Context, pod: Object, cpu: CpuByContainer, reason: str) -> Object:
    containers = [{"name": name, "resources": each.as_resources()} for name, each in cpu.items()]
    patch = {"spec": {"containers": containers}}
    return await ctx.patch(
        pod, patch, reason=reason, type="strategic", subresource="resize", if_unchanged=True
    )
