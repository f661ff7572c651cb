"""Tells a plan what admission would do to the next pods of workloads. It writes nothing.

It reads no more than it must, since a plan drops a run that reads what its caller may not.
"""

import asyncio
from collections.abc import Callable

from oarlock import Context, Done, Key, Kind, Object, Remark, Root
from oarlock.errors import OarlockError, describe
from oarlock.fields import dig
from oarlock.keys import LIMIT_RANGE, NAMESPACE
from oarlock.objects import labels
from oarlock.util.time_slices import TimeSlice
from oarlock_cpu_boost.boosts.known import KnownBoosts
from oarlock_cpu_boost.decide.choice import any_covers, choose
from oarlock_cpu_boost.decide.effects import (
    Effect,
    Installation,
    Surroundings,
    change_of_effect,
    effect_on,
)
from oarlock_cpu_boost.model.boost import Boost, parse_boost
from oarlock_cpu_boost.model.kinds import BOOST, CLUSTER_BOOST
from oarlock_cpu_boost.model.next_pods import TEMPLATE_PATHS, pod_template
from oarlock_cpu_boost.model.quotas import RESOURCE_QUOTA
from oarlock_cpu_boost.settings import CpuBoostSettings

WORKLOAD_ROOTS = tuple(Root(kind, fields=["spec"]) for kind in TEMPLATE_PATHS)
"""For plans alone."""

_BOOST_FIELDS = (
    ("metadata", "annotations"),
    ("metadata", "creationTimestamp"),
    ("metadata", "deletionTimestamp"),
    ("namespaceSelector",),
    ("selector",),
    ("spec",),
)
"""All that admission reads of a boost."""
_NAMESPACE_FIELDS = ("metadata.labels", "metadata.annotations")
_WORKLOAD_FIELDS = ("metadata.ownerReferences", "metadata.deletionTimestamp", "spec", "status")
_UNBOOSTED = Done("no boost selects its pods")


class Forecaster:
    def __init__(
        self, settings: CpuBoostSettings, in_force: KnownBoosts, can_resize: Callable[[], bool]
    ) -> None:
        self._settings = settings
        self._in_force = in_force
        self._can_resize = can_resize

    async def of_workload(self, ctx: Context) -> Done:
        """A boost that only the plan has speaks for itself, so those in force say what to read."""
        workload, name = await ctx.object(), ctx.key.namespace
        template, in_force = workload and pod_template(workload), self._in_force.for_namespace(name)
        if not (workload and template and any(_matches(each, template) for each in in_force)):
            return _UNBOOSTED
        [namespace] = await _read_namespaces(ctx)
        if not choose(template, namespace, in_force).selected:
            return _UNBOOSTED
        boosts = await _read_boosts(ctx, BOOST)
        if self._in_force.cluster_wide() and not choose(template, namespace, boosts).selected:
            boosts += await _read_boosts(ctx, CLUSTER_BOOST)
        around = (await self._read_surroundings(ctx, [namespace], boosts))[name]
        if not (effect := effect_on(workload, around, self._installation())):
            return _UNBOOSTED
        ctx.remark(_remark(effect, workload))
        return Done(effect.message)

    async def of_boost(self, ctx: Context) -> None:
        """Only for a boost that the plan changes, unless the service has only observed so far."""
        obj = await ctx.object()
        new, old = parse_boost(obj) if obj else None, self._in_force.get(ctx.key)
        if new:
            ctx.remark(*(Remark.refusal(field, problem) for field, problem in new.problems))
        only_observes = ctx.dry_run_reason and not ctx.paused
        is_news = only_observes or _admission_fields(old) != _admission_fields(new)
        if not is_news or (new and new.problems):
            return
        remarks = await self._remarks_on_workloads(ctx, old, new)
        if new and not remarks:
            why = new.unusable or "it selects the pods of no workload that exists"
            remarks.append(Remark.effect(f"it would boost nothing: {why}"))
        ctx.remark(*remarks)

    async def _remarks_on_workloads(
        self, ctx: Context, old: Boost | None, new: Boost | None
    ) -> list[Remark]:
        namespaces, boosts = await asyncio.gather(_read_namespaces(ctx), _read_boosts(ctx, BOOST))
        # A cluster boost matters to one of the other kind only for the pods that this lets go.
        lets_go = old and not (new and not new.unusable and new.selector == old.selector)
        if ctx.key.kind == CLUSTER_BOOST or (
            lets_go and any_covers(self._in_force.cluster_wide(), namespaces[0])
        ):
            boosts += await _read_boosts(ctx, CLUSTER_BOOST)
        surroundings = await self._read_surroundings(ctx, namespaces, boosts)
        installation, remarks, time_slice = self._installation(), [], TimeSlice()
        for kind in TEMPLATE_PATHS:  # one at a time, since a cluster may have very many
            try:
                workloads = await ctx.list(kind, fields=_WORKLOAD_FIELDS)
            except OarlockError as error:
                remarks.append(Remark.end(f"no {kind.name} is looked at: {describe(error)}"))
                continue
            for workload in workloads:
                if time_slice.is_over():  # the webhook shares this loop
                    await time_slice.give_way()
                around = surroundings.get(workload["metadata"]["namespace"])
                if around and (
                    effect := change_of_effect(workload, old, new, around, installation)
                ):
                    remarks.append(_remark(effect, workload))
        return remarks

    async def _read_surroundings(
        self, ctx: Context, namespaces: list[Object], boosts: list[Boost]
    ) -> dict[str, Surroundings]:
        """By name, of each of these namespaces that is ours."""
        limit_ranges, quotas = await asyncio.gather(ctx.list(LIMIT_RANGE), ctx.list(RESOURCE_QUOTA))
        cluster_wide = [boost for boost in boosts if boost.is_cluster_wide]
        found = {
            name: Surroundings(namespace, list(cluster_wide))
            for namespace in namespaces
            if self._settings.covers(name := namespace["metadata"]["name"])
        }
        elsewhere = Surroundings({})
        for boost in boosts:
            found.get(boost.key.namespace, elsewhere).boosts.append(boost)
        for each in limit_ranges:
            found.get(each["metadata"]["namespace"], elsewhere).limit_ranges.append(each)
        for each in quotas:
            found.get(each["metadata"]["namespace"], elsewhere).quotas.append(each)
        return found

    def _installation(self) -> Installation:
        settings = self._settings
        return Installation(self._can_resize(), settings.remove_limits, settings.system_namespace)


async def _read_boosts(ctx: Context, kind: Kind) -> list[Boost]:
    namespace = "" if kind == CLUSTER_BOOST else ctx.key.namespace
    found = await ctx.list(kind, namespace=namespace, fields=_BOOST_FIELDS, optional=True)
    return [parse_boost(obj) for obj in found]


async def _read_namespaces(ctx: Context) -> list[Object]:
    """The key's own or, if it has none, all."""
    if not (name := ctx.key.namespace):
        return await ctx.list(NAMESPACE, fields=_NAMESPACE_FIELDS)
    found = await ctx.get(NAMESPACE, name, namespace="", fields=_NAMESPACE_FIELDS)
    return [found or {"metadata": {"name": name}}]


def _matches(boost: Boost, template: Object) -> bool:
    return bool(boost.selector and boost.selector.matches(labels(template)))


def _admission_fields(boost: Boost | None) -> list[object] | None:
    return [dig(boost.obj, *path) or None for path in _BOOST_FIELDS] if boost else None


def _remark(effect: Effect, workload: Object) -> Remark:
    named = (effect.boost, *effect.also_names)
    return Remark.effect(effect.message, about=Key.of(workload), reveals=named)
