"""Reconciles one target: it has the label while a qualifying autoscaler names it."""

import asyncio
from datetime import timedelta

from oarlock import Context, Done, Forbidden, Invalid, Key, Object, Remark, Retry, Terminal, pause
from oarlock.keys import HPA
from oarlock.util.write_limit import WriteLimit
from oarlock_hpa_marker.decide import label
from oarlock_hpa_marker.decide.label import Release
from oarlock_hpa_marker.discovery import KindDiscovery
from oarlock_hpa_marker.live_autoscalers import LiveAutoscalers
from oarlock_hpa_marker.model.autoscalers import (
    AUTOSCALER_KINDS,
    TARGET_NAME,
    Mode,
    describe_scaling,
    sources_in,
)
from oarlock_hpa_marker.model.kinds import KindFacts, describe_missing_rights
from oarlock_hpa_marker.settings import MarkerSettings

_NO_AUTOSCALER = "no qualifying autoscaler names it"
_NO_TARGET = "the target does not exist"


class TargetReconciler:
    def __init__(
        self, settings: MarkerSettings, discovery: KindDiscovery, live: LiveAutoscalers
    ) -> None:
        self._label_key = settings.label
        self._recheck_unscalable = settings.discovery_period * 10
        self._discovery = discovery
        self._live = live
        self._write_limit = WriteLimit(10, timedelta(seconds=10))

    async def reconcile(self, ctx: Context) -> Done:
        if ctx.key.kind in AUTOSCALER_KINDS:  # with a usable reference, the key is the target's
            if await ctx.object():
                raise Terminal("its scaleTargetRef names nothing that could be scaled")
            return Done(f"the {ctx.key.kind.name} does not exist, so it has no target")
        known = await ctx.input(
            f"what discovery knows of {ctx.key.kind}",
            KindFacts,
            lambda: self._discovery.facts_about(ctx.key.kind),
            safe_in_plan=True,
        )
        key = ctx.key._replace(kind=known.declared_as or ctx.key.kind)
        autoscalers = await _find_autoscalers(ctx, key, known.mode)

        if not known.is_target:
            if not autoscalers:
                return Done(_NO_AUTOSCALER)
            if ctx.in_plan and key.kind not in self._discovery.kinds.scalable:
                # A real run would ask discovery, but a plan's caller must not cause requests.
                summary = f"its target gets no label unless {key.kind} turns out to be scalable"
                ctx.remark(Remark.end(summary, about=Key.of(autoscalers[0])))
                return Done(summary)
            if obstacle := await ctx.input(
                f"why {key.kind} cannot be scaled",
                str,
                lambda: self._discovery.why_not_scalable(key.kind),
                safe_in_plan=True,  # for a kind that is known to be scalable, it asks nothing
            ):
                summary = _report_unmarked(ctx, autoscalers, obstacle)
                return Done(summary, requeue_after=self._recheck_unscalable)
            if resource := await ctx.input(
                f"the right that is missing for {key.kind}",
                str,
                lambda: self._discovery.kinds.forbidden.get(key.kind, ""),
                safe_in_plan=True,
            ):
                # A grant changes the roots, and that queues every key.
                obstacle = describe_missing_rights(resource)
                raise Terminal(_report_unmarked(ctx, autoscalers, obstacle))

        target = await _read_target(ctx, key)
        if not target:
            return Done(_NO_TARGET)
        if not autoscalers:
            return await self._release(ctx, key, target)
        if label.is_marked(target, self._label_key):
            return Done(f"labelled: {describe_scaling(autoscalers)}")
        return await self._mark(ctx, key, target, autoscalers)

    async def cleanup(self, ctx: Context) -> None:
        """Withdraw our label, whatever the autoscalers say. Karmada's own stays."""
        if ctx.key.kind not in self._discovery.kinds.targets:
            return
        target = await ctx.object()
        if target and label.MANAGER in label.owners(target, self._label_key):
            await ctx.apply(label.apply_body(target, {}), reason="release the label: cleaning up")

    async def _mark(
        self, ctx: Context, key: Key, target: Object, autoscalers: list[Object]
    ) -> Done:
        uid = target["metadata"]["uid"]
        if wait := await ctx.input(
            "the wait for a label that keeps being removed",
            timedelta,
            lambda: self._write_limit.wait(uid, "set", ctx.now),
            safe_in_plan=True,
        ):
            summary = _report_unmarked(ctx, autoscalers, "something keeps removing the label")
            return Done(summary, requeue_after=wait)
        body = label.apply_body(target, {self._label_key: label.VALUE})
        try:
            await ctx.apply(body, reason=f"set the label: {describe_scaling(autoscalers)}")
        except (Forbidden, Invalid) as error:
            # Of a target that has just gone, the server says that we may not create it.
            if not await ctx.get(key.kind, key.name, live=True):
                return Done(_NO_TARGET)
            raise Retry(_report_unmarked(ctx, autoscalers, error.message)) from None
        if not ctx.dry_run:
            self._write_limit.record(uid, "set", ctx.now)
        return Done(converged=True)

    async def _release(self, ctx: Context, key: Key, target: Object) -> Done:
        is_ours = label.how_to_release(target, self._label_key) is not Release.LEAVE
        if is_ours and ctx.cached and not ctx.in_plan:
            # Losing the label can reset a replica count, so a cache's word is not enough: it may
            # be behind, and it does not hold every owner of the label.
            confirmed, in_namespace = await asyncio.gather(
                ctx.confirm(target), self._live.in_namespace(key.namespace)
            )
            if autoscalers := self._discovery.qualifying(in_namespace, key):
                scaling = describe_scaling(autoscalers)
                raise Retry(f"the label stays: {scaling}, though the cache does not say so")
            if not confirmed:
                return Done(_NO_TARGET)
            target = confirmed

        match label.how_to_release(target, self._label_key):
            case Release.WITHDRAW:
                reason = f"release the label: {_NO_AUTOSCALER}"
                await ctx.apply(label.apply_body(target, {}), reason=reason)
            case Release.REMOVE:
                removal = {"metadata": {"labels": {self._label_key: None}}}
                reason = f"remove the label that Karmada's marker set: {_NO_AUTOSCALER}"
                await ctx.patch(target, removal, reason=reason, if_unchanged=True)
            case Release.LEAVE if label.is_marked(target, self._label_key):
                return Done(f"labelled by someone else, and left so: {_NO_AUTOSCALER}")
            case Release.LEAVE:
                return Done(f"not labelled: {_NO_AUTOSCALER}")
        return Done()


async def _find_autoscalers(ctx: Context, key: Key, mode: Mode) -> list[Object]:
    """Qualifying autoscalers of the key. One is enough, so an HPA saves asking about KEDA."""
    for source in sources_in(mode):
        candidates = await ctx.list(
            source.root.kind,
            where=(TARGET_NAME, key.name),
            fields=source.root.fields,
            optional=source.root.kind != HPA,
        )
        if found := source.qualifying(candidates, key):
            return found
    return []


async def _read_target(ctx: Context, key: Key) -> Object | None:
    if key == ctx.key:
        return await ctx.object()
    # `ctx.key` spells the kind in lower case, so the context has not seen this object or its pause.
    fields = [("metadata", "labels"), ("metadata", "managedFields"), pause.ANNOTATION_PATH]
    target = await ctx.get(key.kind, key.name, fields=fields)
    ctx.pause(pause.object_pause_reason(target))
    return target


def _report_unmarked(ctx: Context, autoscalers: list[Object], obstacle: str) -> str:
    """Say in an Event on the first autoscaler why its target has no label. Returns those words."""
    summary = f"cannot label the target: {obstacle}"
    ctx.event(autoscalers[0], "TargetNotMarked", summary, warning=True)
    return summary
