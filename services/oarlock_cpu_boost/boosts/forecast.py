"""Tells a plan what admission would do to the next pods of workloads. It writes nothing.

It reads no more than it must, since a plan drops a run that reads what its caller may not.
"""

import asyncio
from collections.abc import Callable, Mapping

from oarlock import Context, Done, Key, Kind, Object, Remark, Root, Service
from oarlock.errors import OarlockError, describe
from oarlock.fields import dig
from oarlock.keys import LIMIT_RANGE, NAMESPACE
from oarlock.objects import labels
from oarlock.util.time_slices import TimeSlice
from oarlock_cpu_boost.boosts.known import KnownBoosts
from oarlock_cpu_boost.decide.choice import NAMESPACE_FIELDS, any_covers, choose, opts_out
from oarlock_cpu_boost.decide.effects import (
    Effect,
    Installation,
    Surroundings,
    change_by_namespace,
    change_of_effect,
    effect_on,
)
from oarlock_cpu_boost.model.boost import Boost
from oarlock_cpu_boost.model.boost_parser import parse_boost
from oarlock_cpu_boost.model.kinds import BOOST, CLUSTER_BOOST
from oarlock_cpu_boost.model.next_pods import TEMPLATE_PATHS, pod_template
from oarlock_cpu_boost.model.quotas import RESOURCE_QUOTA
from oarlock_cpu_boost.settings import CpuBoostSettings

PLAN_ROOTS = (
    *(Root(kind, fields=["spec"]) for kind in TEMPLATE_PATHS),
    Root(NAMESPACE, fields=NAMESPACE_FIELDS),
)

_BOOST_FIELDS = (
    ("metadata", "annotations"),
    ("metadata", "creationTimestamp"),
    ("metadata", "deletionTimestamp"),
    ("namespaceSelector",),
    ("selector",),
    ("spec",),
)
"""All that admission reads of a boost."""
_LABELS_AND_ANNOTATIONS = ("metadata.labels", "metadata.annotations")
_WORKLOAD_FIELDS = ("metadata.ownerReferences", "metadata.deletionTimestamp", "spec", "status")
_UNBOOSTED = Done("no boost selects its pods")
_SAME_BOOSTS = Done("the same cluster boosts cover its pods")
_WRONG_SHAPE = (AttributeError, LookupError, TypeError, ValueError)
"""No API server has checked an input whose namespace or CRD comes in the same plan."""
_MALFORMED = "no boost is forecast for it, since it or a LimitRange or quota is malformed"


class Forecaster:
    def __init__(
        self,
        service: Service,
        settings: CpuBoostSettings,
        in_force: KnownBoosts,
        can_resize: Callable[[], bool],
    ) -> None:
        self._service = service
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
        boosts = await _read_boosts(ctx, BOOST, name)
        if self._in_force.cluster_wide() and not choose(template, namespace, boosts).selected:
            boosts += await _read_boosts(ctx, CLUSTER_BOOST)
        around = (await self._read_surroundings(ctx, name, [namespace], boosts))[name]
        if not (effect := effect_on(workload, around, self._installation())):
            return _UNBOOSTED
        ctx.remark(_remark(effect, workload))
        return Done(effect.message)

    async def of_namespace(self, ctx: Context) -> Done:
        """The workloads of a Namespace that only the plan has speak for themselves."""
        name, mirror = ctx.key.name, self._service.namespaces
        old, new = mirror.get("", name) if mirror else None, await ctx.object()
        if not (old and new and self._settings.covers(name)):
            return _SAME_BOOSTS
        if self._covering(old) == self._covering(new):
            return _SAME_BOOSTS
        boosts = await _read_boosts(ctx, BOOST, name) + await _read_boosts(ctx, CLUSTER_BOOST)
        installation = self._installation()
        remarks = await _remarks_on_workloads(
            ctx,
            name,
            await self._read_surroundings(ctx, name, [new], boosts),
            lambda workload, around: change_by_namespace(workload, old, around, installation),
        )
        ctx.remark(*remarks)
        return Done("it changes which cluster boosts cover its pods")

    def _covering(self, namespace: Object) -> set[Key]:
        boosts = [] if opts_out(namespace) else self._in_force.cluster_wide()
        return {boost.key for boost in boosts if boost.selects_namespace(namespace)}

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
        remarks = await self._remarks_on_change(ctx, old, new)
        if new and not remarks:
            why = new.unusable or "it selects the pods of no workload that exists"
            remarks.append(Remark.effect(f"it would boost nothing: {why}"))
        ctx.remark(*remarks)

    async def _remarks_on_change(
        self, ctx: Context, old: Boost | None, new: Boost | None
    ) -> list[Remark]:
        namespaces, boosts = await asyncio.gather(
            _read_namespaces(ctx), _read_boosts(ctx, BOOST, ctx.key.namespace)
        )
        # A cluster boost matters to one of the other kind only for the pods that this lets go.
        lets_go = old and not (new and not new.unusable and new.selector == old.selector)
        if ctx.key.kind == CLUSTER_BOOST or (
            lets_go and any_covers(self._in_force.cluster_wide(), namespaces[0])
        ):
            boosts += await _read_boosts(ctx, CLUSTER_BOOST)
        surroundings = await self._read_surroundings(ctx, ctx.key.namespace, namespaces, boosts)
        installation = self._installation()
        return await _remarks_on_workloads(
            ctx,
            ctx.key.namespace,
            surroundings,
            lambda workload, around: change_of_effect(workload, old, new, around, installation),
        )

    async def _read_surroundings(
        self, ctx: Context, scope: str, namespaces: list[Object], boosts: list[Boost]
    ) -> dict[str, Surroundings]:
        """By name, of each of these namespaces that is ours. An empty `scope` is the cluster."""
        limit_ranges, quotas = await asyncio.gather(
            ctx.list(LIMIT_RANGE, namespace=scope), ctx.list(RESOURCE_QUOTA, namespace=scope)
        )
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


async def _remarks_on_workloads(
    ctx: Context,
    scope: str,
    surroundings: Mapping[str, Surroundings],
    effect_of: Callable[[Object, Surroundings], Effect | None],
) -> list[Remark]:
    remarks, time_slice = [], TimeSlice()
    for kind in TEMPLATE_PATHS:  # one at a time, since a cluster may have very many
        try:
            workloads = await ctx.list(kind, namespace=scope, fields=_WORKLOAD_FIELDS)
        except OarlockError as error:
            remarks.append(Remark.end(f"no {kind.name} is looked at: {describe(error)}"))
            continue
        for workload in workloads:
            if time_slice.is_over():  # the webhook shares this loop
                await time_slice.give_way()
            around = surroundings.get(workload["metadata"]["namespace"])
            try:
                if around and (effect := effect_of(workload, around)):
                    remarks.append(_remark(effect, workload))
            except _WRONG_SHAPE:
                remarks.append(Remark.end(_MALFORMED, about=Key.of(workload)))
    return remarks


async def _read_boosts(ctx: Context, kind: Kind, namespace: str = "") -> list[Boost]:
    found = await ctx.list(kind, namespace=namespace, fields=_BOOST_FIELDS, optional=True)
    return [parse_boost(obj) for obj in found]


async def _read_namespaces(ctx: Context) -> list[Object]:
    """The key's own or, if it has none, all."""
    if not (name := ctx.key.namespace):
        return await ctx.list(NAMESPACE, fields=_LABELS_AND_ANNOTATIONS)
    found = await ctx.get(NAMESPACE, name, namespace="", fields=_LABELS_AND_ANNOTATIONS)
    return [found or {"metadata": {"name": name}}]


def _matches(boost: Boost, template: Object) -> bool:
    return bool(boost.selector and boost.selector.matches(labels(template)))


def _admission_fields(boost: Boost | None) -> list[object] | None:
    return [dig(boost.obj, *path) or None for path in _BOOST_FIELDS] if boost else None


def _remark(effect: Effect, workload: Object) -> Remark:
    named = (effect.boost, *effect.also_names)
    return Remark.effect(effect.message, about=Key.of(workload), reveals=named)
