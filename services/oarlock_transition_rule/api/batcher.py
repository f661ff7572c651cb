"""Applies requests and releases to one rule set. Those that arrive together share an evaluation."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from oarlock import Context, Key, Service
from oarlock.errors import OarlockError, describe
from oarlock.host.logs import log
from oarlock_transition_rule.api.batches import Batches
from oarlock_transition_rule.api.memos import Memos
from oarlock_transition_rule.decide.memo import memo_of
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


class ChangeBatcher:
    """It reads live, so it needs no gateway."""

    def __init__(self, service: Service, evaluator: Evaluator, memos: Memos) -> None:
        self._service = service
        self._evaluator = evaluator
        self._extensions = evaluator.environment.extensions
        self._memos = memos
        self._batches = Batches(self._apply)

    async def submit(self, key: Key, change: Change, caller: str) -> BatchResult:
        return await self._batches.submit(key, change, caller)

    async def preview(self, key: Key, change: Change, caller: str) -> BatchResult:
        """What the change alone would come to. Nothing is written."""
        async with self._evaluator.read_only_limit:
            ctx = await self._service.context(key, caller=caller, dry_run=True)
            obj = await ctx.object()
            evaluation = await self._evaluator.evaluate(ctx, obj, [change], live=True, preview=True)
            return BatchResult(evaluation, ctx.dry_run_reason)

    async def _apply(self, key: Key, changes: Sequence[Change], callers: str) -> BatchResult:
        ctx = await self._service.context(key, caller=callers)
        evaluation = await self._evaluator.evaluate_and_store(ctx, changes)
        if evaluation and not ctx.dry_run:
            evaluation = await self._publish(ctx, evaluation, changes)
            self._memos.replace(key, memo_of(evaluation, self._extensions))
        return BatchResult(evaluation, ctx.dry_run_reason)

    async def _publish(
        self, ctx: Context, evaluation: Evaluation, changes: Sequence[Change]
    ) -> Evaluation:
        """For the pods with requests only. A failure is no error, as the ledger is what counts."""
        uids = {change.uid for change in changes}
        uids.update(entry.uid for entry in evaluation.snapshot.ledger.entries if entry.requests)
        annotator = PodAnnotator(ctx, _PUBLISH_SECONDS)
        try:
            obj = await publish(ctx, annotator, evaluation, self._evaluator.environment, only=uids)
        except OarlockError as error:
            log.debug("verdicts not published", key=str(ctx.key), error=describe(error))
            return evaluation
        return dataclasses.replace(evaluation, obj=obj)
