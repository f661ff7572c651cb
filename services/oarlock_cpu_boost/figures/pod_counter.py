"""The part of a pod's reconcile that has it counted. It never delays a revert."""

import contextlib
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import datetime, timedelta

from oarlock import Context, Done, Key, NotFound, Object, Remark, dig
from oarlock.objects import annotations
from oarlock.util.recent import Recent
from oarlock_cpu_boost.decide.figures.facts import Part, Progress, is_boosted
from oarlock_cpu_boost.figures.recorder import Recorder
from oarlock_cpu_boost.model.figures.record import UNCOUNTED, read_record

_CHECK_AFTER = timedelta(seconds=3)
_CHECK_LATER = timedelta(seconds=20)
_BUSY_REVERTS, _BUSY_WITHIN = 20, timedelta(seconds=2)
"""So many reverts in so short a time are a burst."""
_SOONEST_AFTER_A_FAILURE, _LATEST_AFTER_A_FAILURE = timedelta(seconds=30), timedelta(minutes=10)
"""Uncounted pods pile up while nothing can be stored, so each is looked at ever more rarely."""
_MAX_UNFINISHED = 10_000


class PodCounter:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._unfinished: Recent[Key, tuple[str, Progress]] = Recent(_MAX_UNFINISHED)
        """The UID and the last state of each pod that has more to come, in case it is deleted."""
        self._last_reverts: deque[datetime] = deque(maxlen=_BUSY_REVERTS)

    async def around(self, ctx: Context, reconcile: Callable[[Context], Awaitable[Done]]) -> Done:
        """Offer the pod's facts, run `reconcile`, and take the mark off once all are stored."""
        pod = await ctx.object()
        uncounted = UNCOUNTED in annotations(pod)
        record = read_record(pod) if pod and uncounted else None
        progress = Progress.of(pod, record) if pod and record else None
        if not ctx.dry_run:
            self._offer(ctx, dig(pod, "metadata", "uid"), progress)
        done = await reconcile(ctx)
        if ctx.actions and not ctx.dry_run:
            self._last_reverts.append(ctx.now)
        if not (pod and uncounted) or ctx.actions:  # a write runs the key again
            return done
        waits = [done.requeue_after, await self._unmark_if_counted(ctx, pod, progress)]
        return replace(done, requeue_after=min(filter(None, waits), default=None))

    async def cleanup(self, ctx: Context) -> None:
        pod = await ctx.object()
        if pod and UNCOUNTED in annotations(pod):
            await _unmark(ctx, pod, "cpu-boost is being removed", if_unchanged=False)

    def _offer(self, ctx: Context, uid: str | None, progress: Progress | None) -> None:
        earlier_uid, earlier = self._unfinished.pop(ctx.key, (None, None))
        if earlier and earlier_uid != uid:
            self._recorder.offer(earlier.facts(ctx.now, gone=True))
        if uid and progress:
            self._recorder.offer(progress.facts(ctx.now))
            if progress.awaited(ctx.now):
                self._unfinished[ctx.key] = uid, progress

    async def _unmark_if_counted(
        self, ctx: Context, pod: Object, progress: Progress | None
    ) -> timedelta | None:
        """Returns when to look again.

        A boosted pod keeps the mark, since a refused patch would lose the timer of its revert.
        """
        if not progress:
            if not is_boosted(pod):
                await _unmark(ctx, pod, "it has no record of its own to count")
            return None
        if ctx.dry_run:  # it has offered nothing, so it has nothing to wait for
            ctx.remark(Remark.end(f"it keeps {UNCOUNTED} until its start-up has been counted"))
            return None
        seconds = await ctx.input(
            "how long to wait for the figures", float, lambda: self._wait_to_store(ctx, progress)
        )
        if seconds:
            return timedelta(seconds=seconds)
        awaited = progress.awaited(ctx.now)
        if not (awaited or progress.is_boosted):
            await _unmark(ctx, pod, "it is counted in its boost's figures")
        return progress.ready_by - ctx.now if Part.START_UP in awaited else None

    def _wait_to_store(self, ctx: Context, progress: Progress) -> float:
        """Zero if all that is known is stored. In a burst, the marks come off after the reverts."""
        facts = progress.facts(ctx.now)
        if self._recorder.has_stored(facts):
            return 0.0
        if since := self._recorder.failing_since(facts[0]):
            wait = max((ctx.now - since) / 4, _SOONEST_AFTER_A_FAILURE)
            return min(wait, _LATEST_AFTER_A_FAILURE).total_seconds()
        reverts = self._last_reverts
        busy = len(reverts) == _BUSY_REVERTS and ctx.now - reverts[0] < _BUSY_WITHIN
        # Such a pod's next change runs it anyway, so the check only makes up for a lost replica.
        unfinished = progress.is_boosted or progress.awaited(ctx.now)
        return (_CHECK_LATER if busy or unfinished else _CHECK_AFTER).total_seconds()


async def _unmark(ctx: Context, pod: Object, why: str, *, if_unchanged: bool = True) -> None:
    """Conditional, since the revert of a later boost may have left more to count."""
    with contextlib.suppress(NotFound):
        patch = {"metadata": {"annotations": {UNCOUNTED: None}}}
        await ctx.patch(pod, patch, reason=why, if_unchanged=if_unchanged)
