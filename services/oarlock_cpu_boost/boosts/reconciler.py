"""Reconciles one boost of either kind: its counts and its Active condition."""

import asyncio
import contextlib
from collections.abc import Callable, Mapping
from datetime import timedelta

from oarlock import POD, Context, Done, Key, NotFound, Object, Retry, Terminal, pause
from oarlock.attention import Attention
from oarlock.errors import OarlockError, describe
from oarlock.fields import Path, dig
from oarlock.keys import NAMESPACE
from oarlock.kube import Unreadable
from oarlock.objects import annotations, condition
from oarlock.selectors import is_label_value
from oarlock.settings import Settings
from oarlock_cpu_boost.boosts.known import KnownBoosts
from oarlock_cpu_boost.decide.conditions import (
    ACTIVE,
    INVALID,
    PODS_REFUSED,
    active_condition,
    is_outdated_refusal,
    with_condition,
)
from oarlock_cpu_boost.decide.counter import ContainerCounter, Tally
from oarlock_cpu_boost.decide.shares import (
    ACTIVE_COUNT,
    MAX_COUNT,
    TOTAL_COUNT,
    own_view,
    share_after_removal,
    status_with_share,
)
from oarlock_cpu_boost.model.boost_parser import parse_boost
from oarlock_cpu_boost.model.kinds import CLUSTER_BOOST, label_value, labelled_boost
from oarlock_cpu_boost.model.marks import ANNOTATION_PATH, MARK
from oarlock_cpu_boost.pods.reconciler import PodReconciler, read_marks_or_report

_LOAD_SECONDS = 5.0
"""Longer than a mirror with no gateway takes to list again."""
_RECHECK_INACTIVE = {"NotFound": timedelta(seconds=1), "ResizeUnavailable": timedelta(seconds=30)}
"""By the Active condition's reason."""
_RECHECK_REFUSAL = timedelta(hours=1)
_PODS_AT_ONCE = 16
_PODS_IN_SUMMARY = 5


class BoostReconciler:
    def __init__(
        self,
        settings: Settings,
        pods: PodReconciler,
        counters: Mapping[str, ContainerCounter],
        webhook_boosts: KnownBoosts,
        can_resize: Callable[[], bool],
    ) -> None:
        self._settings = settings
        self._install = settings.system_namespace
        self._pods = pods
        self._counters = counters
        self._webhook_boosts = webhook_boosts
        self._can_resize = can_resize

    async def reconcile(self, ctx: Context) -> Done:
        if ctx.key.kind == CLUSTER_BOOST and ctx.key.namespace:
            whole = ctx.key._replace(namespace="")
            raise Terminal(f"a {CLUSTER_BOOST.name} has no namespace: its key is {whole}")
        boost = await ctx.object()
        # Pods are keys of their own, but a direct call or a preview has no queue to run them.
        notes: list[str] = []
        failures: list[str] = []
        if (ctx.dry_run or not ctx.can_requeue) and not ctx.in_plan:
            notes, failures = await self._revert_due_pods(ctx, boost)
        done = await self._update_status(ctx, boost) if boost else Done("the boost is gone")
        if failures:
            raise Retry(failures[0])
        if len(notes) > _PODS_IN_SUMMARY:
            notes = [*notes[:_PODS_IN_SUMMARY], f"and {len(notes) - _PODS_IN_SUMMARY} more pods"]
        return Done("; ".join([done.summary, *notes]), done.requeue_after)

    async def cleanup(self, ctx: Context) -> None:
        """Other installations go on with a cluster boost, and must not add up a stale share."""
        boost = await ctx.object() if ctx.key.kind == CLUSTER_BOOST else None
        if boost and own_view(boost, self._install)["status"]:
            share = share_after_removal(boost, self._install)
            status = status_with_share(boost, self._install, share, ctx.now)
            with contextlib.suppress(NotFound):
                await ctx.set_status(boost, status, reason="withdraw from the status")

    async def _update_status(self, ctx: Context, boost: Object) -> Done:
        loaded = ctx.dry_run or await self._wait_until_loaded(boost)
        can_resize = await ctx.input(
            "whether pods can be resized", bool, self._can_resize, safe_in_plan=True
        )
        active = active_condition(parse_boost(boost), can_resize=can_resize, loaded=loaded)
        if active.reason == INVALID and ctx.key.kind == CLUSTER_BOOST:
            # Its webhook lets it in while no install answers, so its author may not know.
            ctx.report(Attention(f"it boosts nothing: {active.message}"))
        own = own_view(boost, self._install)
        stored = own.get("status") or {}
        kept_conditions = [
            entry
            for entry in stored.get("conditions") or ()
            if not is_outdated_refusal(entry, boost, ctx.now)
        ]
        conditions = with_condition(own, kept_conditions, active, ctx.now)
        try:
            marked_pods = await self._marked_pods(ctx, ANNOTATION_PATH)
        except Unreadable:
            # One team's pod holds up the counts, but must not hide whether the boost is active.
            await self._store_share(ctx, boost, {**stored, "conditions": conditions})
            raise

        # A plan counts from the status alone, or each of its runs would add the same pods again.
        counter = ContainerCounter() if ctx.in_plan else self._counters[boost["metadata"]["uid"]]
        active_pods = counter.count_active(marked_pods)
        boosted_now = sum(active_pods.values())
        tally = await ctx.input(
            "the pods counted so far", Tally, counter.tally, reveals=[POD], safe_in_plan=True
        )
        seen_pods = tally.with_noted(active_pods)
        total = tally.total(seen_pods, stored.get(ACTIVE_COUNT, 0), stored.get(TOTAL_COUNT, 0))
        total = min(max(total, boosted_now), MAX_COUNT)

        counts = {ACTIVE_COUNT: boosted_now, TOTAL_COUNT: total}
        share: Object = {name: count for name, count in counts.items() if count}
        try:
            await self._store_share(ctx, boost, {**share, "conditions": conditions})
        except NotFound:
            return Done("the boost is gone")
        if not ctx.dry_run:
            counter.note_stored(seen_pods, total, ctx.now)

        summary = f"containers boosted: {boosted_now} now, {total} in all"
        if active.status == "False":
            summary = f"inactive: {active.message}; {summary}"
            if dig(condition(own, ACTIVE), "message") != active.message:
                ctx.event(boost, "BoostInactive", active.message, warning=True)
        recheck = _RECHECK_INACTIVE.get(active.reason)
        refusal = condition(own, PODS_REFUSED)
        if refusal and refusal in kept_conditions:
            return Done(f"{summary}; {refusal['message']}", recheck or _RECHECK_REFUSAL)
        return Done(summary, recheck)

    async def _store_share(self, ctx: Context, boost: Object, share: Object) -> None:
        status = status_with_share(boost, self._install, share, ctx.now)
        await ctx.set_status(boost, status, reason="update the status")

    async def _wait_until_loaded(self, boost: Object) -> bool:
        """Until the webhook has this spec, so that a pod made on seeing Active is boosted."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LOAD_SECONDS):
                while not self._is_loaded(boost):
                    await asyncio.sleep(0.02)
                return True
        return False

    def _is_loaded(self, boost: Object) -> bool:
        wanted = boost["metadata"]
        mirrored = self._webhook_boosts.get(Key.of(boost))
        if not mirrored:
            return False
        held = mirrored.obj["metadata"]
        return bool(held["uid"] == wanted["uid"] and held["generation"] >= wanted["generation"])

    async def _revert_due_pods(
        self, ctx: Context, boost: Object | None
    ) -> tuple[list[str], list[str]]:
        """Returns a note on each boosted pod, and the failures that are worth a retry."""
        slots = asyncio.Semaphore(_PODS_AT_ONCE)
        failures: list[str] = []

        pods = await self._marked_pods(ctx)
        paused_namespaces = await _paused_namespaces(ctx) if pods else set()

        async def revert_if_due(pod: Object) -> str:
            namespace, _, name = Key.of(pod)
            name = name if ctx.key.namespace else f"{namespace}/{name}"
            if pause.ANNOTATION in annotations(pod) or namespace in paused_namespaces:
                return f"{name} is paused"
            try:
                marks = read_marks_or_report(ctx, pod)
                if not marks or not marks.active:
                    return ""
                async with slots:
                    done = await self._pods.revert_if_due(ctx, pod, marks, boost)
            except OarlockError as error:
                note = f"{name}: {describe(error)}"
                if not isinstance(error, Terminal):
                    failures.append(note)
                return note
            return f"{name} {done.summary}"

        notes = await asyncio.gather(*map(revert_if_due, pods))
        return [note for note in notes if note], failures

    async def _marked_pods(self, ctx: Context, *fields: Path) -> list[Object]:
        """Those of the key's boost, in this installation's namespaces."""
        value = label_value(ctx.key)
        if not is_label_value(value) or labelled_boost(ctx.key.namespace, value) != ctx.key:
            return []
        pods = await ctx.list(POD, selector={MARK: value}, fields=fields)
        return [pod for pod in pods if self._settings.covers(pod["metadata"]["namespace"])]


async def _paused_namespaces(ctx: Context) -> set[str]:
    """Only for a cluster boost, since the SDK heeds a pause on the namespace of any other key."""
    if ctx.key.namespace:
        return set()
    found = await ctx.list(NAMESPACE, fields=[pause.ANNOTATION_PATH])
    return {each["metadata"]["name"] for each in found if pause.ANNOTATION in annotations(each)}
