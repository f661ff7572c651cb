"""Read, decide, store the ledger: the one transaction behind every way into a stage."""

import asyncio
import dataclasses
from collections.abc import Sequence
from datetime import timedelta

from oarlock import Context, Object
from oarlock.host.logs import log
from oarlock.kube import Kube
from oarlock.objects import is_terminating
from oarlock.times import format_duration
from oarlock.util.recent import Recent
from oarlock_transition_rule.approval.worker import ApprovalWorker
from oarlock_transition_rule.decide.plan import Environment, Evaluation, Plan
from oarlock_transition_rule.decide.planner import decide
from oarlock_transition_rule.decide.staging import StagedPod
from oarlock_transition_rule.metrics import count_new_turn, count_slot_changes
from oarlock_transition_rule.model.changes import Change
from oarlock_transition_rule.model.ledger import Ledger, read_ledger
from oarlock_transition_rule.model.rule_set import parse_rule_set
from oarlock_transition_rule.model.skips import skips_of
from oarlock_transition_rule.store.ledger import read_live_rule_set, retry_on_conflict, store_ledger
from oarlock_transition_rule.store.policy_reads import with_policy_reads
from oarlock_transition_rule.store.snapshot import read_snapshot
from oarlock_transition_rule.store.surge_moves import move_pods

_READ_ONLY_AT_ONCE = 3
_REMEMBERED_SKIP_ERRORS = 1024


class Evaluator:
    """Its methods return None if the rule set is gone or being deleted."""

    def __init__(self, kube: Kube, environment: Environment, approvals: ApprovalWorker) -> None:
        self.environment = environment
        self.read_only_limit = asyncio.Semaphore(_READ_ONLY_AT_ONCE)
        """Hold it for an evaluation that any number of callers can start: each keeps every pod."""
        self._kube = kube
        self._approvals = approvals
        self._logged_skip_errors: Recent[str, str] = Recent(_REMEMBERED_SKIP_ERRORS)
        """By pod UID."""

    async def evaluate_and_store(
        self, ctx: Context, changes: Sequence[Change] = ()
    ) -> Evaluation | None:
        """Grants and releases rest on live reads. The cache only tells whether any are due."""
        obj = await ctx.object()
        if ctx.cached:
            from_cache = await self.evaluate(ctx, obj, changes)
            if not from_cache:
                return None
            if ctx.dry_run or not _grants_or_releases(from_cache):
                return await self._store(ctx, from_cache)
            obj = await read_live_rule_set(ctx)

        async def attempt(obj: Object | None) -> Evaluation | None:
            evaluation = await self.evaluate(ctx, obj, changes, live=True)
            return await self._store(ctx, evaluation) if evaluation else None

        return await retry_on_conflict(ctx, obj, attempt)

    async def evaluate(
        self,
        ctx: Context,
        obj: Object | None,
        changes: Sequence[Change] = (),
        *,
        live: bool = False,
        grant: bool = True,
        preview: bool = False,
    ) -> Evaluation | None:
        """Writes nothing."""
        if obj is None or is_terminating(obj):
            return None
        # Taken before the pods are listed, so that they show all that an expired request did.
        now = ctx.clock().timestamp()
        environment = await self._environment_of(ctx)
        rule_set = parse_rule_set(obj, environment.skipped_types)
        snapshot = await read_snapshot(ctx, self._kube, rule_set, environment, now, live=live)
        if rule_set.is_policy:
            snapshot = await with_policy_reads(ctx, snapshot, changes, environment, live=live)
        plan = decide(snapshot, changes, environment, now, grant=grant, preview=preview)
        if not ctx.in_plan:
            self._log_malformed_skips(plan)
        return Evaluation(snapshot, plan, obj, now)

    async def _environment_of(self, ctx: Context) -> Environment:
        """A replay acts as the replica that was recorded, whose name is in the ledger's tasks."""
        own = self.environment.replica
        name = await ctx.input("the replica's name", str, lambda: own.name, safe_in_plan=True)
        return dataclasses.replace(self.environment, replica=dataclasses.replace(own, name=name))

    async def _store(self, ctx: Context, evaluation: Evaluation) -> Evaluation:
        """Write the ledger, and then make the calls, Events and pods' patches that it implies."""
        snapshot, plan = evaluation.snapshot, evaluation.plan
        stored = await store_ledger(ctx, evaluation.obj, plan.ledger, snapshot.ledger)
        if not ctx.dry_run:
            count_slot_changes(snapshot.ledger, plan.ledger)
            count_new_turn(snapshot.ledger, plan.ledger)
            self._approvals.start(ctx.key, snapshot.rule_set, plan)
        for staged in plan.long_holds:
            message = _long_hold_message(staged, evaluation.now)
            ctx.event(stored, "SlotHeldLong", message, warning=True)
        for warning in plan.warnings:
            ctx.event(stored, warning.reason, warning.message, warning=True)
        for notice in plan.notices:
            ctx.event(stored, notice.reason, notice.message)
        stored = await move_pods(ctx, dataclasses.replace(evaluation, obj=stored))
        return dataclasses.replace(evaluation, obj=stored)

    def _log_malformed_skips(self, plan: Plan) -> None:
        for staged in plan.staged_pods:
            error = skips_of(staged.pod).error
            if error and self._logged_skip_errors.get(staged.entry.uid) != error:
                self._logged_skip_errors[staged.entry.uid] = error
                log.warning("malformed skip annotation skips nothing", pod=staged.name, error=error)


def _long_hold_message(staged: StagedPod, now: float) -> str:
    duration = format_duration(timedelta(seconds=int(now) - staged.entry.slot_since))
    if staged.passed:
        why = "it has passed, and is still in its stage"
    else:
        why = f"the rule {staged.held_by} holds it: {staged.reason}"
    return f"the pod {staged.name} has had a slot for {duration}; {why}"


def _grants_or_releases(evaluation: Evaluation) -> bool:
    """Whether storing the plan would change more than who waits, and in what order."""
    if evaluation.plan.moves:
        return True
    stored = _commitments(read_ledger(evaluation.obj) or Ledger())
    before = _commitments(evaluation.snapshot.ledger)  # differs from `stored` if it was adopted
    return before != stored or _commitments(evaluation.plan.ledger) != before


def _commitments(ledger: Ledger) -> object:
    """The parts of a ledger that only a live read may change, for comparing."""
    entries = {
        (e.uid, e.stage): (e.marks, e.passes, e.keeps_until, e.reported_approval)
        for e in ledger.entries
        if not e.only_waits
    }
    return entries, ledger.workloads, ledger.headcounts, ledger.turn, ledger.surges
