"""Read, decide, store the ledger: the one transaction behind every way into a stage."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from oarlock import Context
from oarlock.keys import Object
from oarlock.kube import Kube
from oarlock.objects import is_terminating
from oarlock.times import format_duration
from oarlock_transition_rule.approval.worker import Calls
from oarlock_transition_rule.decide.planner import Environment, Plan, Snapshot, decide
from oarlock_transition_rule.decide.staging import Change
from oarlock_transition_rule.metrics import count_pass
from oarlock_transition_rule.model.ledger import Ledger, read_ledger
from oarlock_transition_rule.model.rule_set import parse_rule_set
from oarlock_transition_rule.store.ledger import reread, store_ledger, until_no_conflict
from oarlock_transition_rule.store.snapshot import Reader

_READ_ONLY_AT_ONCE = 3


@dataclass(frozen=True)
class Pass:
    seen: Snapshot
    plan: Plan
    stored: Object
    """The rule set with the plan's ledger."""
    now: float


class Passes:
    def __init__(self, kube: Kube, environment: Environment, calls: Calls) -> None:
        self.environment = environment
        self.read_only_turns = asyncio.Semaphore(_READ_ONLY_AT_ONCE)
        """For the passes that any number of callers can start, each of which holds every pod."""
        self._kube = kube
        self._calls = calls

    async def run(self, ctx: Context, changes: Sequence[Change] = ()) -> Pass | None:
        """None if the rule set is gone or going. The cache only decides whether to read live."""
        obj = await ctx.object()
        if ctx.cached:
            cached = await self.evaluate(ctx, obj, changes)
            if not cached or ctx.dry_run or not _grants_or_releases(cached):
                return cached and await self._store(ctx, cached)
            obj = await reread(ctx)

        async def attempt(obj: Object | None) -> Pass | None:
            result = await self.evaluate(ctx, obj, changes, live=True)
            return result and await self._store(ctx, result)

        return await until_no_conflict(ctx, obj, attempt)

    async def evaluate(
        self,
        ctx: Context,
        obj: Object | None,
        changes: Sequence[Change] = (),
        *,
        live: bool = False,
        grant: bool = True,
    ) -> Pass | None:
        """Writes nothing."""
        if obj is None or is_terminating(obj):
            return None
        # Taken before the pods are listed, so that they show all that an expired request did.
        now = time.time()
        rule_set = parse_rule_set(obj, self.environment.skipped_types)
        seen = await Reader(ctx, self._kube, rule_set, self.environment, live).snapshot(now)
        return Pass(seen, decide(seen, changes, self.environment, now, grant=grant), obj, now)

    async def _store(self, ctx: Context, result: Pass) -> Pass:
        seen, plan = result.seen, result.plan
        stored = await store_ledger(ctx, seen.rule_set.obj, plan.ledger, seen.ledger)
        if not ctx.dry_run:
            count_pass(seen.ledger, plan.ledger)
            self._calls.start(ctx.key, seen.rule_set, plan)
        for stay in plan.long_holds:
            held = format_duration(timedelta(seconds=int(result.now) - stay.entry.held))
            why = f"the rule {stay.held_by} holds it: {stay.reason}"
            message = f"the pod {stay.name} has had a slot for {held}; "
            message += "it has passed, and is still in its stage" if stay.passed else why
            ctx.event(stored, "SlotHeldLong", message, warning=True)
        for reason, message in plan.warnings:
            ctx.event(stored, reason, message, warning=True)
        return Pass(seen, plan, stored, result.now)


def _grants_or_releases(result: Pass) -> bool:
    """Whether the plan changes more than who waits, and in what order."""
    stored = read_ledger(result.stored) or Ledger()
    return not _stakes(stored) == _stakes(result.seen.ledger) == _stakes(result.plan.ledger)


def _stakes(ledger: Ledger) -> object:
    entries = {
        (entry.uid, entry.stage): (entry.marks, entry.passes)
        for entry in ledger.entries
        if entry.passes or entry.requests or entry.task
    }
    return entries, ledger.workloads, ledger.headcounts
