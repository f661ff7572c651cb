"""Repeats a refusal from memos, at a cost that does not grow with the number of pods."""

import asyncio
import dataclasses
from collections.abc import Sequence

from oarlock import Key, Object, Service
from oarlock.errors import OarlockError, describe
from oarlock.host.logs import log
from oarlock_transition_rule import metrics
from oarlock_transition_rule.api.batches import Batches
from oarlock_transition_rule.api.memos import Memos
from oarlock_transition_rule.api.verdicts import RuleSetVerdict, verdict_from_memo
from oarlock_transition_rule.decide.memo import Memo
from oarlock_transition_rule.decide.renewal import needs_renewal, renewed
from oarlock_transition_rule.model.changes import Request
from oarlock_transition_rule.model.ledger import read_ledger
from oarlock_transition_rule.model.pods import uid_of
from oarlock_transition_rule.model.policy.disruption_approvals import (
    DisruptionApproval,
    newest_approvals,
)
from oarlock_transition_rule.model.rule_set import RuleSet
from oarlock_transition_rule.store.disruption_approvals import approvals_of_pod
from oarlock_transition_rule.store.ledger import retry_on_conflict, store_ledger


class RefusalRepeater:
    def __init__(self, service: Service, memos: Memos) -> None:
        self._service = service
        self._memos = memos
        self._renewals = Batches(self._renew)

    async def repeat(
        self, rule_sets: Sequence[RuleSet], pod: Object, request: Request, caller: str
    ) -> list[RuleSetVerdict]:
        """The verdicts up to and including the first refusal. Empty if they must be evaluated.

        So a remembered pass is given only ahead of a refusal, where it lets nothing through.
        """
        recalled = self._recall_until_refusal(rule_sets, pod, request)
        verdicts = []
        for rule_set, memo in recalled:
            try:
                verdict = await self._confirm(rule_set, memo, pod, request, caller)
            except OarlockError as error:  # the evaluation will say what is wrong, if it still is
                log.debug("refusal not repeated", rule_set=rule_set.name, error=describe(error))
                return []
            if not verdict:
                return []
            verdicts.append(verdict)
        if verdicts:
            metrics.repeated_refusals.inc()
        return verdicts

    def _recall_until_refusal(
        self, rule_sets: Sequence[RuleSet], pod: Object, request: Request
    ) -> list[tuple[RuleSet, Memo]]:
        """Reads nothing, so a request that no memo refuses is not slowed."""
        now = self._service.clock().timestamp()
        recalled = []
        for rule_set in rule_sets:
            memo = self._memos.get(Key.of(rule_set.obj))
            staged = memo.recall(rule_set.obj, pod, request, now) if memo else None
            if not (memo and staged):
                break
            recalled.append((rule_set, memo))
            if not staged.passed:
                return recalled
        return []

    async def _confirm(
        self, rule_set: RuleSet, memo: Memo, pod: Object, request: Request, caller: str
    ) -> RuleSetVerdict | None:
        """Look for a pause, at the witnesses and the pod's approval, and renew the request."""
        key = Key.of(rule_set.obj)
        ctx, witnesses_agree, approval = await asyncio.gather(
            self._service.context(key, caller=caller),
            self._witnesses_agree(memo),
            self._newest_approval(rule_set, pod),
        )
        if ctx.dry_run or not witnesses_agree:
            return None
        obj = await ctx.object() or {}
        now = ctx.clock().timestamp()
        staged = memo.recall(obj, pod, request, now)
        if staged and staged.disruption_approval != approval:
            return None
        if staged and needs_renewal(staged.entry, request):
            obj = await self._renewals.submit(key, request, caller)
            staged = memo.recall(obj, pod, request, ctx.clock().timestamp())
        if not staged:
            return None
        return verdict_from_memo(dataclasses.replace(rule_set, obj=obj), memo, staged, request)

    async def _witnesses_agree(self, memo: Memo) -> bool:
        found = await asyncio.gather(*map(self._service.kube.get, memo.witnesses))
        return all(map(memo.is_unchanged, memo.witnesses, found))

    async def _newest_approval(self, rule_set: RuleSet, pod: Object) -> DisruptionApproval | None:
        if not rule_set.of_type("approval"):
            return None
        found = await approvals_of_pod(self._service.kube, pod)
        return newest_approvals(found, rule_set.name).get(uid_of(pod))

    async def _renew(self, key: Key, requests: Sequence[Request], callers: str) -> Object:
        """Returns the rule set as it is stored. Empty if it has gone, or may not be written."""
        ctx = await self._service.context(key, caller=callers)

        async def attempt(obj: Object | None) -> Object:
            ledger = read_ledger(obj or {})
            if not (obj and ledger) or ctx.dry_run:
                return {}
            now = ctx.clock().timestamp()
            return await store_ledger(ctx, obj, renewed(ledger, requests, now), ledger)

        return await retry_on_conflict(ctx, await ctx.object(), attempt)
