"""One reconcile of one Revision: read, decide, write."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta

from oarlock import ApiError, Context, Done, Object, Remark, Retry, Terminal, dig
from oarlock.errors import OarlockError
from oarlock.objects import annotations, condition, is_terminating
from oarlock_revision.cluster import reads
from oarlock_revision.cluster.child_sync import ChildSync
from oarlock_revision.cluster.refusals import is_refusal
from oarlock_revision.cluster.staleness import require_current
from oarlock_revision.decide import health, status
from oarlock_revision.decide.attention import attention_for, is_made_for_a_service
from oarlock_revision.decide.builds import build_condition
from oarlock_revision.decide.children import wanted_children
from oarlock_revision.decide.health import Health
from oarlock_revision.decide.other_autoscalers import effective_scaling
from oarlock_revision.decide.steps import Step, plan_steps
from oarlock_revision.digests.resolver import RECHECK_AFTER, DigestResolver
from oarlock_revision.model.builds import Build
from oarlock_revision.model.conditions import (
    BUILD,
    CONTAINER,
    CONTAINER_MISSING,
    FAILED_CREATE,
    READY,
    RESOLVING_DIGESTS,
    RESOURCES,
    Condition,
    failed,
    unknown,
)
from oarlock_revision.model.errors import InvalidSpec
from oarlock_revision.model.names import OPTIONAL_CHILDREN, SPEC_HASH, Child
from oarlock_revision.model.observed import Observed
from oarlock_revision.model.persisted_status import PersistedStatus
from oarlock_revision.model.spec import ParsedSpec, ServingState, is_retired, parse_spec
from oarlock_revision.reconcilers import remarks
from oarlock_revision.reconcilers.absent import done_without
from oarlock_revision.settings import RevisionSettings


class RevisionReconciler:
    def __init__(self, settings: RevisionSettings, resolver: DigestResolver) -> None:
        self._settings = settings
        self._resolver = resolver
        self._child_sync = ChildSync()

    async def reconcile(self, ctx: Context) -> Done:
        revision = await ctx.object()
        if not revision or is_terminating(revision):
            self._resolver.forget(ctx)
            return done_without(ctx, revision)
        return await _Run(ctx, revision, self._settings, self._resolver, self._child_sync).run()

    async def explain(self, ctx: Context) -> str:
        revision = await ctx.object()
        reason = dig(condition(revision, READY), "reason")
        # A dry run would ask the registry, and wait for it.
        if revision and reason in (RESOLVING_DIGESTS, CONTAINER_MISSING):
            return status.summary(revision)
        summary = (await self.reconcile(ctx)).summary
        # A dry run sends nothing, so only the stored status knows that a write is being refused.
        pending = any(action.subresource != "status" for action in ctx.actions)
        if revision and pending and reason == FAILED_CREATE:
            return status.summary(revision)
        return summary


class _Run:
    """Lives for one reconcile. `run` is the outline."""

    def __init__(
        self,
        ctx: Context,
        revision: Object,
        settings: RevisionSettings,
        resolver: DigestResolver,
        child_sync: ChildSync,
    ) -> None:
        self._ctx = ctx
        self._settings = settings
        self._resolver = resolver
        self._child_sync = child_sync
        self._revision = revision
        """As it was read, or as the latest write of its status left it."""
        self._persisted = PersistedStatus.of(revision)
        """What the next write of the status will store."""
        self._observed = Observed(revision["metadata"]["uid"])
        """Follows our own writes."""
        self._limit_ranges: list[Object] = []

    async def run(self) -> Done:
        enabled = _enabled_children(self._settings)
        self._observed = await reads.observe(
            self._ctx, self._revision, enabled, self._persisted.optional_children
        )
        if self._observed.is_run_by_knative(self._revision):
            return Done(f"{self._ctx.key.name} is left alone: its Deployment is Knative's")
        if is_retired(self._revision):
            return await self._retire()
        as_read = self._revision
        try:
            spec = await self._accept_spec()
            if waiting := await self._check_build(spec.build):
                return waiting
            if waiting := await self._pin_images(spec):
                return waiting
            return await self._deploy(spec)
        finally:
            stored = as_read if self._ctx.dry_run else self._revision
            items = attention_for(self._revision, stored, self._observed.pods)
            self._ctx.report(*(() if is_made_for_a_service(self._revision) else items))

    # The stages

    async def _retire(self) -> Done:
        for step in await self._plan(wanted={}):
            await self._apply(step)
        self._persisted = replace(
            self._persisted, optional_children=frozenset(), overruled=frozenset()
        )
        return await self._report(health.retired())

    async def _accept_spec(self) -> ParsedSpec:
        # The Deployment is made before the first status is written, so it bears the hash too.
        deployed_hash = annotations(self._observed.owned(Child.DEPLOYMENT)).get(SPEC_HASH, "")
        accepted_hash = self._persisted.spec_hash or deployed_hash
        try:
            spec = parse_spec(self._revision, accepted_hash, self._settings.spec_options())
        except InvalidSpec as error:
            done = await self._report_blocked(RESOURCES, failed("InvalidSpec", str(error)))
            raise Terminal(done.summary) from None
        self._persisted = replace(self._persisted, spec_hash=spec.spec_hash)
        return spec

    async def _check_build(self, build: Build | None) -> Done | None:
        """Returns None once there is no build to wait for."""
        if not build or self._persisted.build_succeeded:  # a finished build may be pruned
            return None
        try:
            found = await reads.read_build(self._ctx, build)
        except OarlockError:
            if not condition(self._revision, BUILD):  # else what was last known stands
                cause = unknown("Building", f"Oarlock cannot read {build}")
                await self._report_blocked(BUILD, cause)
            raise
        outcome = build_condition(build, found)
        if outcome.status != "True":
            self._ctx.remark(Remark.end(f"it is deployed only once {build} has succeeded"))
            return await self._report_blocked(BUILD, outcome)
        self._persisted = replace(self._persisted, build_succeeded=True)
        return None

    async def _pin_images(self, spec: ParsedSpec) -> Done | None:
        """Returns None once every image has a digest, or is known to run by tag."""
        if self._persisted.all_digests.keys() == spec.workload.images.keys():
            self._resolver.forget(self._ctx)
            return None
        reported = condition(self._revision, CONTAINER) or {}
        earlier = reported.get("message") if reported.get("reason") == CONTAINER_MISSING else None
        result = await self._resolver.look_up(self._ctx, self._observed.uid, spec.workload)
        if self._ctx.in_plan and earlier and not result.problem:
            # The registry has said no, so a stand-in would mislead.
            self._ctx.remark(Remark.end("it is deployed only once its images can be resolved"))
            return Done(earlier)
        if result.digests is not None:
            pod = spec.workload.pod
            self._persisted = replace(
                self._persisted,
                digests={c["name"]: result.digests[c["image"]] for c in pod["containers"]},
                init_digests={c["name"]: result.digests[c["image"]] for c in pod["initContainers"]},
            )
            return None
        # A failure stands while the next try runs, even if another process met it.
        if problem := result.problem or earlier:
            done = await self._report_blocked(CONTAINER, failed(CONTAINER_MISSING, problem))
            raise Retry(done.summary)
        waiting = unknown(RESOLVING_DIGESTS, "its images' digests are being looked up")
        done = await self._report_blocked(RESOURCES, waiting)
        return replace(done, requeue_after=RECHECK_AFTER)

    async def _deploy(self, spec: ParsedSpec) -> Done:
        expects_pods = spec.state == ServingState.ACTIVE and self._observed.owned(Child.DEPLOYMENT)
        if expects_pods and not health.is_serving(spec, self._observed, self._persisted):
            pods = await reads.read_pods(self._ctx, self._revision)
            self._observed = replace(self._observed, pods=pods)
        if spec.log_sidecar:
            self._limit_ranges = await reads.read_limit_ranges(self._ctx)
        replicas = self._replicas(spec)
        done = await self._sync_children(spec)
        if self._replicas(spec) != replicas:  # the first readiness ends the initial scale
            done = await self._sync_children(spec)
        if self._ctx.in_plan:
            changes_pods = await reads.is_deployment_ahead(self._ctx)
            self._ctx.remark(
                *remarks.assumed_digests(self._persisted.all_digests),
                *remarks.end_of_revision(self._revision, changes_pods=changes_pods),
            )
        return done

    # The children

    async def _sync_children(self, spec: ParsedSpec) -> Done:
        spec = await self._with_effective_scaling(spec)
        wanted = self._wanted_children(spec)
        await self._require_free_names(wanted)

        # Until the steps are done, both the old optional children and the new may exist.
        optional = frozenset(wanted).intersection(OPTIONAL_CHILDREN)
        self._persisted = replace(
            self._persisted, optional_children=self._persisted.optional_children | optional
        )
        steps = await self._plan(wanted)
        # What the children depend on is stored before they are written. That write is conditional,
        # so neither a crash nor a stale view can give pods a second digest.
        if steps and self._has_unstored_decisions(spec):
            await self._report_health(spec)
        delays = await self._apply_or_delay(spec, steps)

        overruled = self._child_sync.still_overruled(
            self._observed, wanted, await self._overruled()
        )
        self._persisted = replace(self._persisted, optional_children=optional, overruled=overruled)
        done = await self._report_health(spec)
        if not delays:
            return done
        if done.requeue_after:
            delays.append(done.requeue_after)
        summary = f"{done.summary}; a repair waits, because something keeps undoing it"
        return Done(summary, requeue_after=min(delays))

    def _replicas(self, spec: ParsedSpec) -> int:
        if spec.state != ServingState.ACTIVE:
            return 0
        return spec.scaling.replicas(self._observed.replicas, was_ready=self._persisted.was_ready)

    async def _with_effective_scaling(self, spec: ParsedSpec) -> ParsedSpec:
        """Other autoscalers are looked for only when we are about to change the count."""
        deployment = self._observed.owned(Child.DEPLOYMENT)
        changes_count = self._replicas(spec) != self._observed.replicas
        if not (deployment and spec.state == ServingState.ACTIVE and changes_count):
            return spec
        hpas = []
        if not spec.scaling.foreign:
            hpas = await reads.read_hpas_targeting(self._ctx, deployment)
        scaling = effective_scaling(self._revision, deployment, spec.scaling, hpas)
        return replace(spec, scaling=scaling)

    def _wanted_children(self, spec: ParsedSpec) -> Mapping[Child, Object]:
        vpa_is_served = Child.VPA in self._observed.found
        return wanted_children(
            self._revision,
            spec,
            digests=self._persisted.all_digests,
            replicas=self._replicas(spec),
            with_vpa=self._settings.vertical_pod_autoscaling and vpa_is_served,
            limit_ranges=self._limit_ranges,
        )

    async def _require_free_names(self, wanted: Mapping[Child, Object]) -> None:
        for child in wanted:
            if self._observed.is_foreign(child):
                what = f"the {child.kind.name} {child.name_for(self._ctx.key.name)}"
                cause = failed("NotOwned", f"{what} exists and is not controlled by this Revision")
                done = await self._report_blocked(RESOURCES, cause)
                raise Retry(done.summary)

    def _has_unstored_decisions(self, spec: ParsedSpec) -> bool:
        images = spec.workload.images
        stored = PersistedStatus.of(self._revision)
        return self._persisted.irreproducible(images) != stored.irreproducible(images)

    async def _overruled(self) -> frozenset[str]:
        remembered = await self._ctx.input(
            "the overruled differences in memory",
            frozenset[str],
            lambda: self._child_sync.remembered(self._observed),
            safe_in_plan=True,
        )
        return self._persisted.overruled | remembered

    async def _delay_for(self, step: Step) -> timedelta:
        name, now = f"the wait to {step}", self._ctx.now
        return await self._ctx.input(
            name, timedelta, lambda: self._child_sync.delay_for(step, now), safe_in_plan=True
        )

    async def _plan(self, wanted: Mapping[Child, Object]) -> list[Step]:
        steps = plan_steps(self._observed, wanted, await self._overruled())
        # A write to a child cannot be conditional on the Revision, whose cached copy may be old.
        if any(step.is_destructive for step in steps):
            await require_current(self._ctx, self._revision)
        return steps

    async def _apply_or_delay(self, spec: ParsedSpec, steps: list[Step]) -> list[timedelta]:
        """Returns how long each delayed step has to wait."""
        delays = []
        for step in steps:
            if delay := await self._delay_for(step):
                delays.append(delay)
                message = f"waiting to {step}: something keeps undoing the change"
                self._ctx.event(self._revision, "RepairDelayed", message, warning=True)
                continue
            try:
                await self._apply(step)
            except OarlockError as error:
                await self._report_failed_step(spec, step, error)
                raise
        return delays

    async def _apply(self, step: Step) -> None:
        written = await self._child_sync.apply(self._ctx, step)
        self._observed = self._observed.with_child(step.child, written)

    # The status

    async def _report_failed_step(self, spec: ParsedSpec, step: Step, error: OarlockError) -> None:
        if isinstance(error, ApiError) and is_refusal(error):
            cause = failed(FAILED_CREATE, f"cannot {step}: {error.message}")
            await self._report_blocked(RESOURCES, cause)
        else:
            await self._report_health(spec)

    async def _report_health(self, spec: ParsedSpec) -> Done:
        if health.is_serving(spec, self._observed, self._persisted):
            self._persisted = replace(self._persisted, was_ready=True)
        assessed = health.assess(spec, self._observed, self._persisted, self._ctx.now)
        return await self._report(assessed)

    async def _report_blocked(self, type_: str, cause: Condition) -> Done:
        self._ctx.remark(*remarks.refusals(cause))
        return await self._report(health.blocked(type_, cause, self._observed, self._persisted))

    async def _report(self, assessed: Health) -> Done:
        """Write the status if it has changed, and record the Events that go with the change."""
        ctx, old = self._ctx, self._revision
        new_status = status.build_status(
            old, assessed, self._persisted, self._observed, self._settings.log_url_template, ctx.now
        )
        summary = status.summary(old | {"status": new_status})
        self._revision = await ctx.set_status(old, new_status, reason=f"report that {summary}")
        self._persisted = PersistedStatus.of(self._revision)
        for event in status.events(old, self._revision):
            ctx.event(old, event.reason, event.message, warning=event.warning)
        requeue_after = assessed.changes_at - ctx.now if assessed.changes_at else None
        return Done(summary, requeue_after)


def _enabled_children(settings: RevisionSettings) -> set[Child]:
    """The optional children that the operator has switched on."""
    enabled = set()
    if settings.log_collection:
        enabled.add(Child.LOG_CONFIG)
    if settings.vertical_pod_autoscaling:
        enabled.add(Child.VPA)
    return enabled
