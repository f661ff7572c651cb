"""Reconciles one boost: its counts and its Active condition."""

import asyncio
import contextlib
from collections.abc import Callable, Mapping
from datetime import timedelta

from oarlock import Context, Done, Object, Retry, Terminal, pause
from oarlock.cluster.mirror import Mirror
from oarlock.errors import OarlockError, describe, one_line
from oarlock.fields import dig
from oarlock.keys import POD
from oarlock.kube import NotFound
from oarlock.objects import annotations, condition, stamp_conditions
from oarlock.selectors import is_label_value
from oarlock_cpu_boost.boosts.refusal_checks import PODS_REFUSED, is_outdated
from oarlock_cpu_boost.decide.counter import Tally
from oarlock_cpu_boost.model.boost import Boost, parse_boost
from oarlock_cpu_boost.model.marks import ANNOTATION_PATH, MARK
from oarlock_cpu_boost.pods.reconciler import PodReconciler

_INT32 = 2**31 - 1
_LOAD_SECONDS = 5.0
"""Longer than a mirror with no gateway takes to list again."""
_RECHECK = {
    "NotFound": timedelta(seconds=1),
    "ResizeUnavailable": timedelta(seconds=30),
    PODS_REFUSED: timedelta(hours=1),
}
_PODS_AT_ONCE = 16
_PODS_SHOWN = 5


def active_condition(boost: Boost, *, can_resize: bool, loaded: bool) -> Object:
    reason, message = "Ready", "Can boost new containers"
    if boost.unusable:
        reason, message = "Invalid", one_line(boost.unusable, 4000)
    elif not can_resize:
        reason, message = "ResizeUnavailable", "The API server does not offer pods/resize"
    elif not loaded:
        reason, message = "NotFound", "StartupCPUBoost not found"
    return {
        "type": "Active",
        "status": str(reason == "Ready"),
        "reason": reason,
        "message": message,
        "observedGeneration": boost.obj["metadata"]["generation"],
    }


class BoostReconciler:
    def __init__(
        self,
        pods: PodReconciler,
        tallies: Mapping[str, Tally],
        admitting: Mirror[Boost],
        can_resize: Callable[[], bool],
    ) -> None:
        self._pods = pods
        self._tallies = tallies
        self._admitting = admitting
        self._can_resize = can_resize

    async def reconcile(self, ctx: Context) -> Done:
        obj = await ctx.object()
        # Pods are keys of their own, but a direct call or a preview has no queue to run them.
        notes: list[str] = []
        failure = ""
        if ctx.dry_run or not ctx.can_requeue:
            notes, failure = await self._end_due_boosts(ctx, obj)
        done = await self._report(ctx, obj) if obj else Done("the boost is gone")
        if failure:
            raise Retry(failure)
        if len(notes) > _PODS_SHOWN:
            notes[_PODS_SHOWN:] = [f"and {len(notes) - _PODS_SHOWN} more pods"]
        return Done("; ".join([done.summary, *notes]), done.requeue_after)

    async def _report(self, ctx: Context, obj: Object) -> Done:
        loaded = ctx.dry_run or await self._loaded(obj)
        wanted = active_condition(parse_boost(obj), can_resize=self._can_resize(), loaded=loaded)
        marked = await _marked_pods(ctx, ANNOTATION_PATH)

        tally, stored = self._tallies[obj["metadata"]["uid"]], obj.get("status") or {}
        active = tally.active(marked)
        pods, before = tally.with_noted(active), stored.get("totalContainerBoosts", 0)
        now_boosted = sum(active.values())
        total = tally.total(pods, stored.get("activeContainerBoosts", 0), before)
        total = min(max(total, now_boosted), _INT32)
        counts = {"activeContainerBoosts": now_boosted, "totalContainerBoosts": total}
        status = {name: count for name, count in counts.items() if count}
        others = [
            entry
            for entry in stored.get("conditions") or ()
            if entry["type"] != "Active" and not is_outdated(entry, obj, ctx.now)
        ]
        conditions = [*stamp_conditions(obj, [wanted], ctx.now), *others]
        try:
            await ctx.set_status(
                obj, {**status, "conditions": conditions}, reason="update the status"
            )
        except NotFound:
            return Done("the boost is gone")
        if not ctx.dry_run:
            tally.stored(pods, total, ctx.now)

        summary = f"containers boosted: {now_boosted} now, {total} in all"
        if wanted["status"] == "False":
            summary = f"inactive: {wanted['message']}; {summary}"
            if dig(condition(obj, "Active"), "message") != wanted["message"]:
                ctx.event(obj, "BoostInactive", wanted["message"], warning=True)
        recheck = _RECHECK.get(wanted["reason"])
        if (refused := condition(obj, PODS_REFUSED)) and refused in others:
            return Done(f"{summary}; {refused['message']}", recheck or _RECHECK[PODS_REFUSED])
        return Done(summary, recheck)

    async def _loaded(self, obj: Object) -> bool:
        """Wait for admission to have this spec, so that a pod made on seeing Active is boosted."""
        wanted = obj["metadata"]
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LOAD_SECONDS):
                while True:
                    known = self._admitting.get(wanted["namespace"], wanted["name"])
                    held = known.obj["metadata"] if known else {"uid": None}
                    if held["uid"] == wanted["uid"] and held["generation"] >= wanted["generation"]:
                        return True
                    await asyncio.sleep(0.02)
        return False

    async def _end_due_boosts(self, ctx: Context, boost: Object | None) -> tuple[list[str], str]:
        """A note on each boosted pod, and the first failure."""
        turn = asyncio.Semaphore(_PODS_AT_ONCE)
        failures: list[str] = []

        async def visit(pod: Object) -> str:
            name = pod["metadata"]["name"]
            if pause.ANNOTATION in annotations(pod):
                return f"{name} is paused"
            try:
                if not ((marks := self._pods.marks_of(ctx, pod)) and marks.active):
                    return ""
                async with turn:
                    done = await self._pods.end_if_due(ctx, pod, marks, boost)
            except OarlockError as error:
                if not isinstance(error, Terminal):
                    failures.append(f"{name}: {describe(error)}")
                return f"{name}: {describe(error)}"
            return f"{name} {done.summary}"

        notes = await asyncio.gather(*map(visit, await _marked_pods(ctx)))
        return [note for note in notes if note], next(iter(failures), "")


async def _marked_pods(ctx: Context, *fields: tuple[str, ...]) -> list[Object]:
    if not is_label_value(ctx.key.name):
        return []
    return await ctx.list(POD, selector={MARK: ctx.key.name}, fields=fields)
