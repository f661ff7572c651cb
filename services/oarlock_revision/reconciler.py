"""One pass over one Revision: read, decide, write."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta

from oarlock import Context, Done, Object, Retry, Terminal
from oarlock.errors import OarlockError
from oarlock.fields import dig
from oarlock.kube import ApiError
from oarlock.objects import annotations, condition
from oarlock_revision.cluster.child_sync import Step, Upkeep
from oarlock_revision.decide import health, status
from oarlock_revision.decide.children import wanted_children
from oarlock_revision.decide.health import Health
from oarlock_revision.decide.other_autoscalers import scaling_in_force
from oarlock_revision.digests.resolver import RECHECK, Digests
from oarlock_revision.model.builds import Build, build_condition
from oarlock_revision.model.conditions import (
    BUILD,
    CONTAINER,
    RESOURCES,
    Condition,
    failed,
    unknown,
)
from oarlock_revision.model.errors import InvalidSpec
from oarlock_revision.model.names import LIMIT_RANGE, OPTIONAL_CHILDREN, SPEC_HASH, Child
from oarlock_revision.model.observed import Observed, observe, with_pods
from oarlock_revision.model.persisted_status import Record
from oarlock_revision.model.spec import Intent, State, is_retired, read_intent
from oarlock_revision.settings import RevisionSettings

RESOLVING_DIGESTS = "ResolvingDigests"
CONTAINER_MISSING = "ContainerMissing"
FAILED_CREATE = "FailedCreate"

_TRANSIENT_CODES = (401, 404, 408, 409, 429)


class Reconciler:
    def __init__(
        self,
        ctx: Context,
        revision: Object,
        settings: RevisionSettings,
        digests: Digests,
        upkeep: Upkeep,
    ) -> None:
        self._ctx = ctx
        self._revision = revision
        self._settings = settings
        self._digests = digests
        self._upkeep = upkeep
        self._record = Record.of(revision)
        self._seen = Observed(revision["metadata"]["uid"])
        self._limit_ranges: list[Object] = []

    async def run(self) -> Done:
        enabled, recorded = _enabled_children(self._settings), self._record.optional_children
        self._seen = await observe(self._ctx, self._revision, enabled, recorded)
        if self._seen.is_run_by_knative(self._revision):
            return Done(f"{self._ctx.key.name} is left alone: its Deployment is Knative's")
        if is_retired(self._revision):
            return await self._retire()
        # The Deployment is made before the first status is written, so it bears the hash too.
        deployed = annotations(self._seen.owned(Child.DEPLOYMENT)).get(SPEC_HASH, "")
        try:
            intent = read_intent(self._revision, self._record.spec_hash or deployed, self._settings)
        except InvalidSpec as refusal:
            done = await self._report_block(RESOURCES, failed("InvalidSpec", str(refusal)))
            raise Terminal(done.summary) from None
        self._record = replace(self._record, spec_hash=intent.spec_hash)
        return (
            await self._await_build(intent.build)
            or await self._await_digests(intent)
            or await self._deploy(intent)
        )

    async def _retire(self) -> Done:
        for step in await self._plan({}):
            await self._take(step)
        self._record = replace(self._record, optional_children=frozenset(), overruled=frozenset())
        return await self._report(health.retired())

    async def _await_build(self, build: Build | None) -> Done | None:
        if not build or self._record.built:  # a finished build may be pruned
            return None
        try:
            found = await self._ctx.get(
                build.kind, build.name, fields=["status.conditions"], optional=True
            )
        except OarlockError:
            if not condition(self._revision, BUILD):  # else what was last known stands
                await self._report_block(BUILD, unknown("Building", f"Oarlock cannot read {build}"))
            raise
        outcome = build_condition(build, found)
        if outcome.status != "True":
            return await self._report_block(BUILD, outcome)
        self._record = replace(self._record, built=True)
        return None

    async def _await_digests(self, intent: Intent) -> Done | None:
        if self._record.all_digests.keys() == intent.workload.images.keys():
            self._digests.forget(self._ctx)
            return None
        answer = await self._digests.ask(self._ctx, self._seen.uid, intent.workload)
        if answer.digests is not None:
            main, init = (
                {c["name"]: answer.digests[c["image"]] for c in intent.workload.pod[group]}
                for group in ("containers", "initContainers")
            )
            self._record = replace(self._record, digests=main, init_digests=init)
            return None
        # A failure stands while the next try runs, even if another process met it.
        told = condition(self._revision, CONTAINER) or {}
        earlier = told.get("message") if told.get("reason") == CONTAINER_MISSING else None
        if problem := answer.problem or earlier:
            done = await self._report_block(CONTAINER, failed(CONTAINER_MISSING, problem))
            raise Retry(done.summary)
        waiting = unknown(RESOLVING_DIGESTS, "its images' digests are being looked up")
        return replace(await self._report_block(RESOURCES, waiting), requeue_after=RECHECK)

    async def _deploy(self, intent: Intent) -> Done:
        waiting = intent.state == State.ACTIVE and self._seen.owned(Child.DEPLOYMENT)
        if waiting and not health.is_serving(intent, self._seen, self._record):
            self._seen = await with_pods(self._ctx, self._revision, self._seen)
        if intent.collect_logs:
            self._limit_ranges = await self._ctx.list(LIMIT_RANGE, fields=["spec"])
        replicas = self._replicas(intent)
        done = await self._converge(intent)
        # The first readiness ends the initial scale.
        return done if self._replicas(intent) == replicas else await self._converge(intent)

    async def _converge(self, intent: Intent) -> Done:
        deployment = self._seen.owned(Child.DEPLOYMENT)
        rescales = intent.state == State.ACTIVE and self._replicas(intent) != self._seen.replicas
        if deployment and rescales:
            scaling = await scaling_in_force(self._ctx, self._revision, deployment, intent.scaling)
            intent = replace(intent, scaling=scaling)
        wanted = self._wanted(intent)
        if taken := next(filter(self._seen.is_foreign, wanted), None):
            name = taken.name_for(self._ctx.key.name)
            message = f"the {taken.kind.name} {name} exists and is not controlled by this Revision"
            raise Retry((await self._report_block(RESOURCES, failed("NotOwned", message))).summary)

        optional = frozenset(wanted).intersection(OPTIONAL_CHILDREN)
        self._record = replace(
            self._record, optional_children=self._record.optional_children | optional
        )
        steps = await self._plan(wanted)
        # What the children depend on is stored before they are written. That write is conditional,
        # so neither a crash nor a stale view can give pods a second digest.
        images = intent.workload.images
        if steps and self._record.decisions(images) != Record.of(self._revision).decisions(images):
            await self._report_health(intent)
        waits = await self._take_or_delay(intent, steps)
        overruled = self._upkeep.overruled(self._seen, wanted, self._record.overruled)
        self._record = replace(self._record, optional_children=optional, overruled=overruled)
        done = await self._report_health(intent)
        if not waits:
            return done
        summary = f"{done.summary}; a repair waits, because something keeps undoing it"
        return Done(summary, min(filter(None, (*waits, done.requeue_after))))

    def _replicas(self, intent: Intent) -> int:
        if intent.state != State.ACTIVE:
            return 0
        return intent.scaling.replicas(self._seen.replicas, was_ready=self._record.was_ready)

    def _wanted(self, intent: Intent) -> Mapping[Child, Object]:
        return wanted_children(
            self._revision,
            intent,
            self._settings,
            digests=self._record.all_digests,
            replicas=self._replicas(intent),
            with_vpa=self._settings.vertical_pod_autoscaling and Child.VPA in self._seen.found,
            limit_ranges=self._limit_ranges,
        )

    async def _plan(self, wanted: Mapping[Child, Object]) -> list[Step]:
        steps = self._upkeep.plan(self._seen, wanted, self._record.overruled)
        # A write to a child cannot be conditional on the Revision, whose cached copy may be old.
        if any(step.takes_down for step in steps):
            live = await self._ctx.confirm(self._revision)
            version = self._revision["metadata"]["resourceVersion"]
            if dig(live, "metadata", "resourceVersion") != version:
                raise Retry(f"{self._ctx.key.name} has changed since the gateway last saw it")
        return steps

    async def _take_or_delay(self, intent: Intent, steps: list[Step]) -> list[timedelta]:
        """Returns how long each delayed step has to wait."""
        waits = []
        for step in steps:
            if wait := self._upkeep.wait(step, self._ctx.now):
                waits.append(wait)
                message = f"waiting to {step}: something keeps undoing the change"
                self._ctx.event(self._revision, "RepairDelayed", message, warning=True)
                continue
            try:
                await self._take(step)
            except OarlockError as error:
                await self._report_failed_step(intent, step, error)
                raise
        return waits

    async def _take(self, step: Step) -> None:
        self._seen = self._seen.having(step.child, await self._upkeep.take(self._ctx, step))

    async def _report_failed_step(self, intent: Intent, step: Step, error: OarlockError) -> None:
        if isinstance(error, ApiError) and error.code < 500 and error.code not in _TRANSIENT_CODES:
            cause = failed(FAILED_CREATE, f"cannot {step}: {error.message}")
            await self._report_block(RESOURCES, cause)
        else:
            await self._report_health(intent)

    async def _report_health(self, intent: Intent) -> Done:
        if health.is_serving(intent, self._seen, self._record):
            self._record = replace(self._record, was_ready=True)
        return await self._report(health.assess(intent, self._seen, self._record, self._ctx.now))

    async def _report_block(self, type_: str, cause: Condition) -> Done:
        return await self._report(health.blocked(type_, cause, self._seen, self._record))

    async def _report(self, found: Health) -> Done:
        ctx, old = self._ctx, self._revision
        log_url = self._settings.log_url_template
        new = status.build_status(old, found, self._record, self._seen, log_url, ctx.now)
        summary = status.sentence(old | {"status": new})
        self._revision = await ctx.set_status(old, new, reason=f"report that {summary}")
        self._record = Record.of(self._revision)
        for event in status.events(old, self._revision):
            ctx.event(old, event.reason, event.message, warning=event.warning)
        return Done(summary, found.changes_at - ctx.now if found.changes_at else None)


def _enabled_children(settings: RevisionSettings) -> set[Child]:
    switches = {
        Child.LOG_CONFIG: settings.log_collection,
        Child.VPA: settings.vertical_pod_autoscaling,
    }
    return {child for child, on in switches.items() if on}
