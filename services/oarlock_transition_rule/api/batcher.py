"""Applies requests and releases to one rule set. Those that arrive together share an evaluation."""

import asyncio
import dataclasses
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field

from oarlock import Context, Key
from oarlock.errors import OarlockError, describe
from oarlock.host.logs import log
from oarlock.service import Service
from oarlock_transition_rule.decide.plan import Evaluation
from oarlock_transition_rule.evaluator import Evaluator
from oarlock_transition_rule.model.changes import Change
from oarlock_transition_rule.publish.annotator import PodAnnotator
from oarlock_transition_rule.publish.publisher import publish

_PUBLISH_SECONDS = 1.0


@dataclass(frozen=True)
class BatchResult:
    evaluation: Evaluation | None
    """None if the rule set has gone."""
    not_stored_reason: str = ""
    """Why nothing was written: a pause, or observing."""


@dataclass(eq=False)
class _Submission:
    change: Change
    caller: str
    result: BatchResult | None = None


@dataclass
class _Queue:
    """The changes that wait for one rule set. Whoever gets the lock applies them all."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    submissions: list[_Submission] = field(default_factory=list)


class ChangeBatcher:
    """It reads live, so it needs no gateway."""

    def __init__(self, service: Service, evaluator: Evaluator) -> None:
        self._service = service
        self._evaluator = evaluator
        self._queues: weakref.WeakValueDictionary[Key, _Queue] = weakref.WeakValueDictionary()

    async def submit(self, key: Key, change: Change, caller: str) -> BatchResult:
        queue = self._queues.setdefault(key, _Queue())
        own = _Submission(change, caller)
        queue.submissions.append(own)
        try:
            async with queue.lock:
                if own.result:
                    return own.result
                batch = [submission for submission in queue.submissions if not submission.result]
                result = await self._apply(key, batch)
                for submission in batch:
                    submission.result = result
                return result
        finally:
            queue.submissions.remove(own)

    async def preview(self, key: Key, change: Change, caller: str) -> BatchResult:
        """What the change alone would come to. Nothing is written."""
        async with self._evaluator.read_only_limit:
            return await self._apply(key, [_Submission(change, caller)], dry_run=True)

    async def _apply(
        self, key: Key, batch: Sequence[_Submission], *, dry_run: bool = False
    ) -> BatchResult:
        callers = ", ".join(sorted({submission.caller for submission in batch}))
        changes = [submission.change for submission in batch]
        ctx = await self._service.context(key, caller=callers, dry_run=dry_run)
        evaluation = await self._evaluator.evaluate_and_store(ctx, changes)
        if evaluation and not ctx.dry_run:
            evaluation = await self._publish(ctx, evaluation, changes)
        return BatchResult(evaluation, ctx.dry_run_reason)

    async def _publish(
        self, ctx: Context, evaluation: Evaluation, changes: Sequence[Change]
    ) -> Evaluation:
        """For the pods with requests only. A failure is no error, as the ledger is what counts."""
        uids = {change.uid for change in changes}
        uids.update(entry.uid for entry in evaluation.snapshot.ledger.entries if entry.requests)
        annotator = PodAnnotator(ctx, _PUBLISH_SECONDS)
        extensions = self._evaluator.environment.extensions
        try:
            obj = await publish(ctx, annotator, evaluation, extensions, only=uids)
        except OarlockError as error:
            log.debug("verdicts not published", key=str(ctx.key), error=describe(error))
            return evaluation
        return dataclasses.replace(evaluation, obj=obj)
