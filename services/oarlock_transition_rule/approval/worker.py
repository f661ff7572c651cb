"""Makes this replica's approval calls in the background, and stores what they come to."""

import asyncio
import collections
import functools
import time
from dataclasses import dataclass

from opentelemetry import context as otel
from opentelemetry.trace import SpanKind

from oarlock import Context, Key
from oarlock.errors import OarlockError, describe
from oarlock.host.logs import log
from oarlock.host.tracing import tracer
from oarlock.keys import Object
from oarlock.objects import is_terminating
from oarlock.service import Service
from oarlock.util.backoff import Backoff
from oarlock_transition_rule.approval.client import ApprovalClient
from oarlock_transition_rule.approval.protocol import Result, poll_of
from oarlock_transition_rule.decide.approval_tasks import record_result
from oarlock_transition_rule.decide.planner import Plan
from oarlock_transition_rule.model.ledger import Ledger, Task, read_ledger, space_for_ledger
from oarlock_transition_rule.model.parameters import parameters_for
from oarlock_transition_rule.model.rule_set import Rule, RuleSet, parse_rule_set
from oarlock_transition_rule.store.ledger import store_ledger, until_no_conflict

_CALLER = "approval call"
_STORE_TRIES = 5


@dataclass(frozen=True)
class _Job:
    key: Key
    claim: str
    rule: Rule
    names: dict[str, str]
    """Of the pods that wait, by UID."""
    parameters: dict[str, dict[str, str]]
    """By pod name."""
    trace: otel.Context

    def task_in(self, obj: Object | None) -> tuple[Ledger, Task] | None:
        """Unless the task, its rule or the rule set has ended."""
        if obj and not is_terminating(obj) and (ledger := read_ledger(obj)):
            task = next((t for t in ledger.tasks if t.claim == self.claim and t.running), None)
            if task and parse_rule_set(obj).rule(task.rule, task.digest):
                return ledger, task
        return None


class Calls:
    def __init__(self, service: Service, client: ApprovalClient, runner: str) -> None:
        self._service = service
        self._client = client
        self._runner = runner
        self._in_hand: set[tuple[Key, str]] = set()

    def __len__(self) -> int:
        return len(self._in_hand)

    def start(self, key: Key, rule_set: RuleSet, plan: Plan) -> None:
        """Work on each task that the stored plan gives this replica, unless that is under way."""
        waiting = collections.defaultdict(list)
        for stay in plan.stays:
            waiting[stay.entry.task].append(stay)
        for task in plan.ledger.tasks:
            rule, stays = rule_set.rule(task.rule, task.digest), waiting[task.claim]
            ours = task.running and task.runner == self._runner
            if rule and ours and (key, task.claim) not in self._in_hand:
                names = {stay.entry.uid: stay.name for stay in stays}
                parameters = {stay.name: parameters_for(rule.spec, stay.pod) for stay in stays}
                job = _Job(key, task.claim, rule, names, parameters, otel.get_current())
                self._in_hand.add((key, task.claim))
                self._service.tasks.spawn(self._work(job, task), "approval call")

    async def _work(self, job: _Job, task: Task | None) -> None:
        try:
            while task:
                await asyncio.sleep(task.due - time.time())
                with tracer.start_as_current_span("approve", job.trace, SpanKind.CLIENT):
                    task = await self._step(job)
        finally:
            self._in_hand.discard((job.key, job.claim))

    async def _step(self, job: _Job) -> Task | None:
        """Make one call. Returns the task while it has more to make."""
        # The pass that started the job may have had a stale rule set, and much time may have gone.
        ctx = await self._service.context(job.key, caller=_CALLER)
        _, task = job.task_in(await ctx.object()) or (None, None)
        if not task or task.runner != self._runner or ctx.dry_run:
            return None
        poll = poll_of(job.rule)
        if task.state == "asking" or not poll:
            result = await self._client.ask(job.rule, job.parameters)
        elif time.time() >= task.begin + poll.timeout:
            result = Result("stopped", f"the task did not finish within {poll.timeout}s")
        else:
            result = await self._client.poll(poll, task.id)
        if result.kind == "failed":
            log.warning("approval call failed", key=str(job.key), error=result.message)
        task = await self._store(job, task.state, result)
        self._service.enqueue(job.key, reason="an approval call finished")
        return task

    async def _store(self, job: _Job, state: str, result: Result) -> Task | None:
        """Tries hard, since a result that is lost means asking the server again."""
        backoff = Backoff(0.5, 5)
        while True:
            try:
                ctx = await self._service.context(job.key, caller=_CALLER)
                record = functools.partial(_record, ctx, job, state, result)
                return await until_no_conflict(ctx, await ctx.object(), record)
            except OarlockError as error:
                if backoff.failures >= _STORE_TRIES:
                    raise
                log.warning("cannot store an approval", key=str(job.key), error=describe(error))
            await asyncio.sleep(backoff.next())


async def _record(
    ctx: Context, job: _Job, state: str, result: Result, obj: Object | None
) -> Task | None:
    if not obj or not (found := job.task_in(obj)):
        return None
    ledger, task = found
    if task.state == state:  # else an earlier try, or another replica, has recorded an answer
        before = ledger.copy()
        record_result(ledger, task, job.rule, result, job.names, time.time())
        ledger.trim(space_for_ledger(obj))
        await store_ledger(ctx, obj, ledger, before)
    return task if task.state == "polling" else None
