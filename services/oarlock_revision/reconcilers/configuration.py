"""One reconcile of one Configuration: make its Revision, report, then wake, park and collect."""

import functools
from dataclasses import replace
from datetime import datetime

from oarlock import ApiError, Conflict, Context, Done, Object, Retry
from oarlock.errors import OarlockError
from oarlock.objects import is_terminating, merge
from oarlock_revision.cluster import configuration_reads as reads
from oarlock_revision.cluster.refusals import RETRY_AFTER_REFUSAL, is_refusal
from oarlock_revision.cluster.revision_sync import RevisionSync
from oarlock_revision.cluster.staleness import require_current
from oarlock_revision.decide.configuration import latest, report, template
from oarlock_revision.decide.configuration.collection import Collection, plan_collection
from oarlock_revision.decide.configuration.record import ConfigurationRecord, OwnedRevision
from oarlock_revision.decide.configuration.routing_state import (
    Demand,
    is_stopping,
    state_patch,
    stop_deadline,
)
from oarlock_revision.model.conditions import (
    INVALID_SPEC,
    READY,
    Condition,
    failed,
    status_with,
    unknown,
)
from oarlock_revision.model.errors import InvalidSpec
from oarlock_revision.model.names import ACTIVE_STATE
from oarlock_revision.reconcilers import remarks
from oarlock_revision.reconcilers.absent import done_without
from oarlock_revision.settings import RevisionSettings

_DELETIONS_PER_RUN = 20
"""Each runs the key again, so a rollback does not wait behind a long backlog."""


class ConfigurationReconciler:
    def __init__(self, settings: RevisionSettings) -> None:
        self._settings = settings

    async def reconcile(self, ctx: Context) -> Done:
        configuration = await ctx.object()
        if not configuration or is_terminating(configuration):
            return done_without(ctx, configuration)
        return await _Run(ctx, configuration, self._settings).run()

    async def explain(self, ctx: Context) -> str:
        """From the stored status, since a dry run cannot know that a Revision is being refused."""
        configuration = await ctx.object()
        if not configuration or is_terminating(configuration):
            return (await self.reconcile(ctx)).summary
        revisions = (await reads.read_revisions(ctx, configuration)).values()
        routes = await reads.read_routes(ctx, configuration, revisions)
        demand = Demand(ctx.key.name, ConfigurationRecord.of(configuration), routes, ctx.now)
        return report.explanation(configuration, revisions, demand)


class _Run:
    """Lives for one reconcile. `run` is the outline."""

    def __init__(self, ctx: Context, configuration: Object, settings: RevisionSettings) -> None:
        self._ctx = ctx
        self._settings = settings
        self._configuration = configuration
        """As it was read, or as the write of its status left it."""
        self._record = replace(ConfigurationRecord.of(configuration), name_taken=False)
        """What that write will store."""
        self._revisions: dict[str, OwnedRevision] = {}
        self._routes: list[Object] = []
        self._errors: list[OarlockError] = []
        """They wait for the end, so that one refused write holds up no other Revision."""
        self._timers: list[datetime | None] = []

    async def run(self) -> Done:
        ctx = self._ctx
        self._revisions = await reads.read_revisions(ctx, self._configuration)
        self._routes = await reads.read_routes(ctx, self._configuration, self._revisions.values())
        obstacle = await self._provide_revision()
        generation = self._configuration["metadata"]["generation"]
        if obstacle:  # this generation may yet get a Revision, which must count as newer
            generation -= 1
        self._record = latest.with_latest_ready(self._record, self._revisions, generation)
        # The latest ready is stored before its predecessor can be parked or collected.
        summary = await self._report(obstacle)
        if ctx.in_plan:
            ctx.remark(*remarks.on_configuration(self._configuration))
        await self._sync_revisions()
        if self._errors:
            raise self._errors[0]
        next_at = min(filter(None, self._timers), default=None)
        return Done(summary, next_at - ctx.now if next_at else None)

    async def _provide_revision(self) -> Condition | None:
        """Find or make the template's Revision. Returns why there is none."""
        configuration = self._configuration
        try:
            template.check_template(configuration, self._settings.spec_options())
        except InvalidSpec as error:
            return failed(INVALID_SPEC, str(error))
        name = latest.wanted_name(configuration, self._record)
        revision = await reads.read_revision(self._ctx, name)
        if not revision:
            try:
                revision = await self._create(name)
            except ApiError as error:
                message = f"cannot create the Revision {name}: {error.message}"
                if is_refusal(error):
                    self._timers.append(self._ctx.now + RETRY_AFTER_REFUSAL)
                    return failed(latest.REVISION_FAILED, message)
                self._errors.append(error)
                return unknown("Deploying", message)
        if obstacle := latest.obstacle(configuration, self._record, revision):
            self._record = replace(self._record, name_taken=obstacle.status == "False")
            return obstacle
        self._revisions[name] = OwnedRevision(revision)
        template_hash = template.template_hash(configuration)
        self._record = replace(self._record, latest_created=name, template_hash=template_hash)
        return None

    async def _create(self, name: str) -> Object:
        """Returns the Revision of that name, which another run may have made first."""
        ctx = self._ctx
        await require_current(ctx, self._configuration)
        active = state_patch(ACTIVE_STATE, self._demand().followers, ctx.now)
        wanted: Object = merge(template.new_revision(self._configuration, name), active)
        try:
            created = await ctx.create(wanted, reason=f"create the Revision {name}")
        except Conflict:
            if existing := await reads.read_revision(ctx, name, live=True):
                return existing
            raise Retry(f"the Revision {name} came and went") from None
        ctx.event(self._configuration, "Created", f"created the Revision {name}")
        return created

    async def _report(self, obstacle: Condition | None) -> str:
        """Write the status if it has changed, and record the Events that go with the change."""
        ctx, old = self._ctx, self._configuration
        ready = obstacle or latest.readiness(self._revisions[self._record.latest_created])
        status = status_with(old, {READY: ready}, self._record.status_fields(), ctx.now)
        summary = report.summary(old | {"status": status})
        ctx.report(*report.attention_for(old, obstacle, self._revisions.values()))
        self._configuration = await ctx.set_status(old, status, reason=f"report that {summary}")
        for event in latest.events(old, self._configuration, has_revision=not obstacle):
            ctx.event(old, event.reason, event.message, warning=event.warning)
        return summary

    async def _sync_revisions(self) -> None:
        ctx, demand = self._ctx, self._demand()
        sync = RevisionSync(ctx, self._configuration, self._record)
        needs = [(each, demand.need_for(each)) for each in self._revisions.values()]
        needed = [(each, need) for each, need in needs if need]
        unneeded = [each for each, need in needs if not need]
        collection = await self._plan_collection(unneeded)
        steps = [
            *(functools.partial(sync.keep_active, each, need) for each, need in needed),
            *(functools.partial(sync.park, each) for each in unneeded),
            *(functools.partial(sync.collect, e) for e in collection.due[:_DELETIONS_PER_RUN]),
        ]
        for step in steps:
            try:
                await step()
            except (ApiError, Retry) as error:
                self._errors.append(error)
        self._timers += [
            collection.next_at,
            *(need.until for _, need in needed),
            *(stop_deadline(each) for each, _ in needed if is_stopping(each, ctx.now)),
        ]

    async def _plan_collection(self, unneeded: list[OwnedRevision]) -> Collection:
        """The Service is read only when something is due, which spares most runs a read."""
        retention, now = self._settings.retention(), self._ctx.now
        collection = plan_collection(unneeded, self._record, retention, now)
        if not collection.due:
            return collection
        named = await reads.read_names_in_service(self._ctx, self._configuration)
        unnamed = [each for each in unneeded if each.name not in named]
        return plan_collection(unnamed, self._record, retention, now)

    def _demand(self) -> Demand:
        return Demand(self._ctx.key.name, self._record, self._routes, self._ctx.now)
