"""Makes this replica's approval calls in the background, and stores their results."""

import asyncio
import collections
import functools
from dataclasses import dataclass

from opentelemetry import context as otel
from opentelemetry.trace import SpanKind

from oarlock import Context, Key, Object, Service
from oarlock.errors import OarlockError, describe
from oarlock.host.logs import log
from oarlock.host.tracing import tracer
from oarlock.objects import is_terminating
from oarlock.util.backoff import Backoff
from oarlock_transition_rule.approval.client import ApprovalClient
from oarlock_transition_rule.decide.approval_tasks import record_result
from oarlock_transition_rule.decide.plan import Plan
from oarlock_transition_rule.model.approvals import CallResult, poll_config
from oarlock_transition_rule.model.ledger import Ledger, Task, read_ledger, space_for_ledger
from oarlock_transition_rule.model.parameters import parameters_for
from oarlock_transition_rule.model.rule_set import RuleSet, parse_rule_set
from oarlock_transition_rule.model.rules import Rule
from oarlock_transition_rule.store.ledger import retry_on_conflict, store_ledger

_CALLER = "approval call"
_STORE_TRIES = 5


@dataclass(frozen=True)
class _Job:
    """What the calls of one task need, beside the ledger."""

    key: Key
    """The rule set's."""
    task_key: str
    rule: Rule
    names: dict[str, str]
    """Of the pods that wait, by UID."""
    parameters: dict[str, dict[str, str]]
    """By pod name."""
    trace: otel.Context

    def find_task(self, obj: Object | None) -> tuple[Ledger, Task] | None:
        """None if the task has ended, its rule has changed, or the rule set is gone or going."""
        if not obj or is_terminating(obj):
            return None
        ledger = read_ledger(obj) or Ledger()
        task = next((t for t in ledger.tasks if t.key == self.task_key and t.running), None)
        if task and parse_rule_set(obj).rule(task.rule, task.rule_digest):
            return ledger, task
        return None


class ApprovalWorker:
    def __init__(self, service: Service, client: ApprovalClient, replica: str) -> None:
        self._service = service
        self._client = client
        self._replica = replica
        self._active: set[tuple[Key, str]] = set()
        """The key of the rule set and of the task, for each job."""

    @property
    def active_tasks(self) -> int:
        return len(self._active)

    def start(self, key: Key, rule_set: RuleSet, plan: Plan) -> None:
        """Work on each task that the stored plan gives this replica, unless that is under way."""
        by_task = collections.defaultdict(list)
        for staged in plan.staged_pods:
            by_task[staged.entry.task_key].append(staged)
        for task in plan.ledger.tasks:
            rule = rule_set.rule(task.rule, task.rule_digest)
            ours = task.running and task.replica == self._replica
            if rule and ours and (key, task.key) not in self._active:
                pods = by_task[task.key]
                names = {staged.entry.uid: staged.name for staged in pods}
                parameters = {staged.name: parameters_for(rule.spec, staged.pod) for staged in pods}
                job = _Job(key, task.key, rule, names, parameters, otel.get_current())
                self._active.add((key, task.key))
                self._service.tasks.spawn(self._work(job, task), "approval call")

    async def _work(self, job: _Job, task: Task | None) -> None:
        try:
            while task:
                await asyncio.sleep(task.due_at - self._service.clock().timestamp())
                with tracer.start_as_current_span("approve", job.trace, SpanKind.CLIENT):
                    task = await self._call_once(job)
        finally:
            self._active.discard((job.key, job.task_key))

    async def _call_once(self, job: _Job) -> Task | None:
        """Returns the task while it has more calls to make."""
        # The job may have been started from a stale rule set, and much time may have gone since.
        ctx = await self._service.context(job.key, caller=_CALLER)
        found = job.find_task(await ctx.object())
        if not found:
            return None
        _, task = found
        if task.replica != self._replica or ctx.dry_run:
            return None
        poll = poll_config(job.rule)
        if task.state == "asking" or not poll:
            result = await self._client.ask(job.rule, job.parameters)
        elif ctx.clock().timestamp() >= task.began_at + poll.timeout:
            result = CallResult("stopped", f"the task did not finish within {poll.timeout}s")
        else:
            result = await self._client.poll(poll, task.id)
        if result.kind == "failed":
            log.warning("approval call failed", key=str(job.key), error=result.message)
        still_polling = await self._store(job, task.state, result)
        self._service.enqueue(job.key, reason="an approval call finished")
        return still_polling

    async def _store(self, job: _Job, state: str, result: CallResult) -> Task | None:
        """Tries hard, since a result that is lost means asking the server again."""
        backoff = Backoff(0.5, 5)
        while True:
            try:
                ctx = await self._service.context(job.key, caller=_CALLER)
                record = functools.partial(_record, ctx, job, state, result)
                return await retry_on_conflict(ctx, await ctx.object(), record)
            except OarlockError as error:
                if backoff.failures >= _STORE_TRIES:
                    raise
                log.warning("cannot store an approval", key=str(job.key), error=describe(error))
            await asyncio.sleep(backoff.next())


async def _record(
    ctx: Context, job: _Job, state: str, result: CallResult, obj: Object | None
) -> Task | None:
    """Write the result of a call that was made in `state`. Returns the task if it is polling."""
    found = job.find_task(obj)
    if not (obj and found):
        return None
    ledger, task = found
    if task.state == state:  # else an earlier try, or another replica, has recorded an answer
        before = ledger.copy()
        record_result(ledger, task, job.rule, result, job.names, ctx.clock().timestamp())
        ledger.trim(space_for_ledger(obj))
        await store_ledger(ctx, obj, ledger, before)
    return task if task.state == "polling" else None
